//! The world that stories take place in, and the words that they are told with.

mod buying;
mod clusters;
mod hosts;
mod jobs;
mod load;
mod runtime;
mod views;
mod world;

use std::fmt::Debug;
use std::net::IpAddr;
use std::str::FromStr;

use types::Quantity;
use zone::Amounts;

pub(crate) use self::buying::flavor;
pub(crate) use self::clusters::{Cluster, admin, container, content, document};
pub(crate) use self::hosts::{Host, child, host, machine};
pub(crate) use self::jobs::{BEHIND, DAY, DRAINED, HOUR, job};
pub(crate) use self::load::{load, reading, rounded};
pub(crate) use self::world::Verb::*;
pub(crate) use self::world::{Verb, World};

/// The first host that a zone buys, and the first node on it.
pub(crate) const HOST: &str = "host100.zone.internal";
pub(crate) const NODE: &str = "host100-1.zone.internal";

pub(crate) const SHOP: &str = "shop.search.default";
/// Another application of the same tenant.
pub(crate) const CART: &str = "shop.cart.default";
/// An application of another tenant.
pub(crate) const BANK: &str = "bank.ledger.default";

/// A name, version or address, from its text.
pub(crate) fn the<T: FromStr<Err: Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

/// Several names, versions or addresses, from text with spaces between them.
pub(crate) fn all<T: FromStr<Err: Debug>, C: FromIterator<T>>(text: &str) -> C {
    text.split_whitespace().map(the).collect()
}

pub(crate) fn addresses(text: &str) -> Vec<IpAddr> {
    all(text)
}

pub(crate) fn quantity(number: f64) -> Quantity {
    number.try_into().unwrap()
}

/// Amounts written `vcpu/memory/disk/bandwidth`. Those left off the end are zero.
pub(crate) fn amounts(text: &str) -> Amounts {
    let mut numbers = text.split('/').map(|number| quantity(the(number)));
    let [vcpu, memory_gb, disk_gb, bandwidth_gbps] = [(); 4].map(|()| numbers.next().unwrap_or_default());
    Amounts { vcpu, memory_gb, disk_gb, bandwidth_gbps, gpus: Quantity::ZERO }
}

/// The items as text, with spaces between.
pub(crate) fn spaced<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(" ")
}

#[track_caller]
pub(crate) fn assert_says(message: impl ToString, words: &str) {
    let message = message.to_string();
    assert!(message.contains(words), "expected \"{words}\" in \"{message}\"");
}

/// The hosts with these numbers.
pub(crate) fn hosts(numbers: impl IntoIterator<Item = u32>) -> String {
    spaced(numbers.into_iter().map(|number| format!("h{number:02}")))
}

/// The first node on each of the hosts with these numbers.
pub(crate) fn first_nodes(numbers: impl IntoIterator<Item = u32>) -> String {
    spaced(numbers.into_iter().map(|number| format!("h{number:02}-1")))
}
