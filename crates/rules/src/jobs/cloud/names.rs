//! Holding a new host back until DNS has its names.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use types::balancer::Records;
use types::provider::{Call, CloudError, Delivery, Reply};
use types::{CloudErrorKind, Hostname, listed};
use zone::{Draft, Pool, Subject, Zone};

use super::host;
use crate::jobs::{Job, Outcome};

/// A delivery that is taken only if each name has just the address that goes with it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Verification {
    pub expected: BTreeMap<Hostname, BTreeSet<IpAddr>>,
    call: Call,
    delivery: Delivery,
}

impl Verification {
    pub(super) fn of(zone: &Zone, subject: &Subject, call: &Call, delivery: &Delivery) -> Option<Self> {
        let host = host(zone, subject).filter(|_| zone.settings().verifies_dns)?;
        let pool = Pool { addresses: delivery.node_addresses.clone(), hostnames: host.site.pool.hostnames.clone() };
        let ordered = host.site.purchase.as_ref()?.node_addresses as usize;
        let children = pool.slots(&host.hostname).take(ordered).map(|slot| (slot.hostname, slot.addresses.to_vec()));
        // The servers cannot see the private addresses of another network.
        let is_seen = |address: &IpAddr| address.is_ipv6() || !zone.settings().cloud.is_exclave(host.account.as_ref());
        let all = [(host.hostname.clone(), delivery.addresses.clone())].into_iter().chain(children);
        let seen = all.map(|(name, addresses)| (name, BTreeSet::from_iter(addresses.into_iter().filter(is_seen))));
        let expected = seen.filter(|(_, addresses)| !addresses.is_empty()).collect();
        Some(Self { expected, call: call.clone(), delivery: delivery.clone() })
    }

    fn miss(&self, found: &BTreeMap<Hostname, Result<Records, String>>) -> Option<String> {
        self.expected.iter().find_map(|(name, expected)| {
            let is_of_a_kind = |has: &&IpAddr| expected.iter().any(|it| it.is_ipv4() == has.is_ipv4());
            let has: BTreeSet<_> = match found.get(name) {
                Some(Err(error)) => return Some(error.clone()),
                found => {
                    found.into_iter().flatten().flat_map(|it| &it.addresses).filter(is_of_a_kind).copied().collect()
                }
            };
            let has_text = if has.is_empty() { "nothing".into() } else { listed(&has) };
            (has != *expected).then(|| format!("DNS has {has_text} for {name}, which is {}", listed(expected)))
        })
    }
}

impl Job {
    /// Takes what DNS has for the names of a verification. A miss is no failure, since records take a while to spread.
    pub fn resolved(
        self,
        draft: &mut Draft,
        subject: &Subject,
        verification: Verification,
        found: &BTreeMap<Hostname, Result<Records, String>>,
    ) -> Outcome {
        let miss = verification.miss(found).map(|miss| CloudError::new(CloudErrorKind::NotReady, miss));
        self.take_answer(
            draft,
            subject,
            &verification.call,
            miss.map_or(Ok(Reply::Delivered(verification.delivery)), Err),
        )
    }
}
