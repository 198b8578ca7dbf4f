//! Holding a new host back until DNS has its names.

use std::collections::BTreeSet;
use std::net::IpAddr;

use types::provider::{CloudError, Delivery};
use types::{CloudErrorKind, listed};
use zone::{Node, Pool, Zone};

use crate::jobs::effect::{Addresses, DnsAnswers};

/// The addresses that DNS must have for a delivered host and its nodes. Returns `None` if the zone does not verify DNS.
pub(super) fn expected(zone: &Zone, host: &Node, delivery: &Delivery) -> Option<Addresses> {
    let ordered = host.site.purchase.as_ref().filter(|_| zone.settings().verifies_dns)?.node_addresses as usize;
    let pool = Pool { addresses: delivery.node_addresses.clone(), hostnames: host.site.pool.hostnames.clone() };
    let children = pool.slots(&host.hostname).take(ordered).map(|slot| (slot.hostname, slot.addresses.to_vec()));
    // The servers cannot see the private addresses of another network.
    let is_seen = |address: &IpAddr| address.is_ipv6() || !zone.settings().cloud.is_exclave(host.account.as_ref());
    let all = [(host.hostname.clone(), delivery.addresses.clone())].into_iter().chain(children);
    let seen = all.map(|(name, addresses)| (name, BTreeSet::from_iter(addresses.into_iter().filter(is_seen))));
    Some(seen.filter(|(_, addresses)| !addresses.is_empty()).collect())
}

/// Checks that each name has exactly its addresses. A mismatch only means "not ready", since records take time to
/// spread.
pub(super) fn verify(expected: &Addresses, found: &DnsAnswers) -> Result<(), CloudError> {
    for (name, expected) in expected {
        let records = found.get(name).map(Result::as_ref).transpose();
        let records = records.map_err(|error| CloudError::new(CloudErrorKind::NotReady, error))?;
        let is_of_a_kind = |has: &&IpAddr| expected.iter().any(|it| it.is_ipv4() == has.is_ipv4());
        let has = BTreeSet::from_iter(records.into_iter().flat_map(|it| &it.addresses).filter(is_of_a_kind).copied());
        if has != *expected {
            let has = if has.is_empty() { "nothing".into() } else { listed(&has) };
            let message = format!("DNS has {has} for {name}, which is {}", listed(expected));
            return Err(CloudError::new(CloudErrorKind::NotReady, message));
        }
    }
    Ok(())
}
