//! The values that a cell can hold.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::{IpAddrRange, IpNet, Ipv4AddrRange, Ipv6AddrRange};
use types::{
    ApplicationId, ClusterId, ClusterType, Copies, FailureDomain, FlavorName, Hostname, LabelKey, LabelValue, Market,
    Quantity, Switch, Version, abridged,
};

use super::error::CellError;
use super::number::Notation;

/// The most addresses in one cell, which is far more than any host has nodes.
const MOST_ADDRESSES: usize = 4096;

pub(in crate::files) trait Cell: Sized {
    /// Reads a cell that is not empty, or says what is wrong with it.
    fn read(text: &str, notation: Notation) -> Result<Self, CellError>;
}

macro_rules! read_as_text {
    ($($type:ty),+) => {$(
        impl Cell for $type {
            fn read(text: &str, _: Notation) -> Result<Self, CellError> {
                Ok(text.parse()?)
            }
        }
    )+};
}

pub(super) use read_as_text;

read_as_text!(ApplicationId, ClusterId, ClusterType, Copies, FailureDomain, FlavorName);
read_as_text!(Hostname, Market, Switch, Version);

impl Cell for String {
    fn read(text: &str, _: Notation) -> Result<Self, CellError> {
        Ok(text.into())
    }
}

impl Cell for Quantity {
    fn read(text: &str, notation: Notation) -> Result<Self, CellError> {
        Ok(notation.read(text)?.try_into()?)
    }
}

impl Cell for u32 {
    fn read(text: &str, notation: Notation) -> Result<Self, CellError> {
        let number = Quantity::read(text, notation)?;
        let whole = Some(number.units()).filter(|&whole| Quantity::whole(whole) == number);
        whole.ok_or_else(|| CellError::NotWhole(abridged(text)))
    }
}

/// Addresses, ranges such as `10.0.0.1-10.0.0.9`, and networks such as `10.0.0.0/28`.
impl Cell for Vec<IpAddr> {
    fn read(text: &str, _: Notation) -> Result<Self, CellError> {
        let joined = text.split('-').map(str::trim).collect::<Vec<_>>().join("-");
        let mut addresses = Vec::new();
        for item in joined.split(|c: char| ",;".contains(c) || c.is_whitespace()).filter(|item| !item.is_empty()) {
            let range = address_range(item).ok_or_else(|| CellError::NotAnAddress(abridged(item)))?;
            addresses.extend(range.take(MOST_ADDRESSES + 1));
            if addresses.len() > MOST_ADDRESSES {
                return Err(CellError::TooManyAddresses(MOST_ADDRESSES));
            }
        }
        Ok(addresses)
    }
}

/// A machine's own addresses. On a link between two machines, an address with its netmask can look like a network.
pub(in crate::files) struct OwnAddresses(pub(in crate::files) Vec<IpAddr>);

impl Cell for OwnAddresses {
    fn read(text: &str, notation: Notation) -> Result<Self, CellError> {
        Cell::read(&text.replace("/31", "").replace("/127", ""), notation).map(Self)
    }
}

fn address_range(item: &str) -> Option<IpAddrRange> {
    if let Ok(network) = item.parse::<IpNet>() {
        // 10.0.0.5/24 is how people write one address and its netmask.
        return if network.addr() == network.network() {
            Some(network.hosts())
        } else {
            address_range(&network.addr().to_string())
        };
    }
    let (first, last) = item.split_once('-').unwrap_or((item, item));
    match (first.parse().ok()?, last.parse().ok()?) {
        (IpAddr::V4(first), IpAddr::V4(last)) if first <= last => Some(Ipv4AddrRange::new(first, last).into()),
        (IpAddr::V6(first), IpAddr::V6(last)) if first <= last => Some(Ipv6AddrRange::new(first, last).into()),
        _ => None,
    }
}

/// `name=value` pairs. A name alone has the value `true`.
impl Cell for BTreeMap<LabelKey, LabelValue> {
    fn read(text: &str, _: Notation) -> Result<Self, CellError> {
        let joined = text.split('=').map(str::trim).collect::<Vec<_>>().join("=");
        // Spaces divide labels only where nothing else does, so that a value can have some.
        let has_separator = joined.contains([',', ';', '\n']);
        let items = joined.split(|c: char| ",;\n".contains(c) || (c == ' ' && !has_separator)).map(str::trim);
        let mut labels = Self::new();
        for item in items.filter(|item| !item.is_empty()) {
            let (key, value) = item.split_once('=').unwrap_or((item, "true"));
            let key: LabelKey = key.parse()?;
            let value: LabelValue = value.parse()?;
            if labels.insert(key.clone(), value.clone()).is_some_and(|other| other != value) {
                return Err(CellError::LabelTwice(key));
            }
        }
        Ok(labels)
    }
}
