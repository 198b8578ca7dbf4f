//! The names and addresses that a host has for its children.

use std::net::IpAddr;

use types::Hostname;

use super::Addresses;

/// Finding a free name takes a walk past those that are taken, so even a host without a pool has only so many.
pub const MOST_UNPOOLED: usize = 1000;

/// Names pair with addresses by position, and with one address of each IP version if there are both.
///
/// Where names run out, further names are derived from the host's. A pool without addresses leaves the children on
/// their host's address. A pool with neither addresses nor names has room for a thousand children.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Pool {
    pub addresses: Vec<IpAddr>,
    pub hostnames: Vec<Hostname>,
}

/// What one child gets.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Slot {
    pub hostname: Hostname,
    pub addresses: Addresses,
}

impl Pool {
    pub fn is_empty(&self) -> bool {
        self.addresses.is_empty() && self.hostnames.is_empty()
    }

    /// The number of IPv4 and of IPv6 addresses.
    pub(super) fn versions(&self) -> (usize, usize) {
        let v4 = self.addresses.iter().filter(|address| address.is_ipv4()).count();
        (v4, self.addresses.len() - v4)
    }

    /// The most children that the pool has room for, unless the pool is empty and so sets no limit.
    pub fn size(&self) -> Option<usize> {
        match self.versions() {
            (0, 0) => (!self.hostnames.is_empty()).then_some(self.hostnames.len()),
            (v4, v6) => Some(v4.max(v6)),
        }
    }

    /// Every slot, used or not, in order.
    pub fn slots(&self, host: &Hostname) -> impl Iterator<Item = Slot> {
        let mut v4 = self.addresses.iter().copied().filter(IpAddr::is_ipv4);
        let mut v6 = self.addresses.iter().copied().filter(IpAddr::is_ipv6);
        (0..self.size().unwrap_or(MOST_UNPOOLED)).map_while(move |position| {
            let hostname = self.hostnames.get(position).cloned().or_else(|| host.child(position + 1))?;
            Some(Slot { hostname, addresses: v4.next().into_iter().chain(v6.next()).collect() })
        })
    }
}
