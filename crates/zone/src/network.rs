//! Who has which address, and who can see it.

use std::net::IpAddr;

use types::{CloudAccount, Hostname};

use crate::index::{Use, claimed_addresses};
use crate::{Node, Slot, Zone};

/// An address that two nodes both claim.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{hostname} cannot have the address {address}, which belongs to {holder}; choose another")]
pub struct AddressClash {
    pub hostname: Hostname,
    pub address: IpAddr,
    pub holder: Hostname,
}

/// Whether an address means something only on its own network.
pub fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(v4) => v4.is_loopback() || v4.is_link_local() || v4.is_private(),
        IpAddr::V6(v6) => {
            let [first, ..] = v6.segments();
            let site_local = first & 0xffc0 == 0xfec0;
            v6.is_loopback() || v6.is_unicast_link_local() || v6.is_unique_local() || site_local
        }
    }
}

impl Zone {
    /// The addresses at which a node is reached: its host's, if it shares those.
    pub fn addresses_of<'a>(&'a self, node: &'a Node) -> &'a [IpAddr] {
        if !node.addresses.is_empty() || self.settings.require_addresses {
            return &node.addresses;
        }
        self.host_of(node).map_or(&[], |host| &host.addresses)
    }

    /// Whether an address in one account means the same machine in another.
    pub fn is_visible(&self, address: IpAddr, of: Option<&CloudAccount>, from: Option<&CloudAccount>) -> bool {
        let cloud = &self.settings.cloud;
        of == from || !is_private(address) || !(cloud.is_exclave(of) || cloud.is_exclave(from))
    }

    /// The names and addresses in a host's pool that no node has. The names that were freed last come last, since a
    /// peer or a client may still take them for the nodes that had them.
    pub fn free_slots<'a>(&'a self, host: &'a Node) -> impl Iterator<Item = Slot> {
        let children = self.children_of(&host.hostname);
        let is_used = move |&address: &IpAddr| self.holders_seen_by(host, address).any(|(_, held)| held == Use::Own);
        let slots = || host.site.pool.slots(&host.hostname);
        let freed = &host.site.freed_names;
        let reused = freed.iter().filter_map(move |name| slots().find(|slot| slot.hostname == *name));
        slots().filter(|slot| !freed.contains(&slot.hostname)).chain(reused).filter(move |slot| {
            // Asking the children first is quick, and nearly always settles it.
            children.binary_search_by(|child| child.hostname.cmp(&slot.hostname)).is_err()
                && self.node(&slot.hostname).is_none()
                && !slot.addresses.iter().any(is_used)
        })
    }

    /// Checks that no other node claims an address that this one does.
    ///
    /// A child may take any pool's address, but a pool may not take in a stranger's. A child may have its own host's
    /// address, if it is that host's only child by type, or the host has no pool.
    pub fn check_new_addresses(&self, node: &Node) -> Result<(), AddressClash> {
        self.find_clash(node, |holder| holder.parent.as_ref() == Some(&node.hostname))
    }

    /// Checks for a clash among addresses that are on record, where it is no longer known whether pool or child came
    /// first.
    pub fn check_addresses(&self, node: &Node) -> Result<(), AddressClash> {
        self.find_clash(node, |holder| !holder.is_host())
    }

    fn find_clash(&self, node: &Node, may_use_pool: impl Fn(&Node) -> bool) -> Result<(), AddressClash> {
        for (address, claimed) in claimed_addresses(node) {
            let clashes = |(other, held): &(&Node, Use)| match (claimed, held) {
                _ if other.hostname == node.hostname => false,
                (Use::Own, Use::Own) => !self.may_share(node, other, address) && !self.may_share(other, node, address),
                (Use::Own, Use::Pool) => node.is_host(),
                (Use::Pool, Use::Own) => !may_use_pool(other),
                (Use::Pool, Use::Pool) => true,
            };
            if let Some((holder, _)) = self.holders_seen_by(node, address).find(clashes) {
                return Err(AddressClash { hostname: node.hostname.clone(), address, holder: holder.hostname.clone() });
            }
        }
        Ok(())
    }

    fn may_share(&self, child: &Node, other: &Node, address: IpAddr) -> bool {
        let Some(host) = self.host_of(child).filter(|host| host.addresses.contains(&address)) else { return false };
        let is_host = other.hostname == host.hostname;
        let alone_by_type = child.node_type != types::NodeType::Tenant;
        host.node_type.child_type() == Some(child.node_type)
            && ((is_host && alone_by_type)
                || (host.site.pool.addresses.is_empty() && (is_host || other.parent == child.parent)))
    }

    fn holders_seen_by<'a>(&'a self, node: &'a Node, address: IpAddr) -> impl Iterator<Item = (&'a Node, Use)> {
        let holders = self.indexes.addresses.holders(address);
        holders
            .filter_map(|(hostname, held)| Some((&**self.node(hostname)?, held)))
            .filter(move |(holder, _)| self.is_visible(address, holder.account.as_ref(), node.account.as_ref()))
    }
}
