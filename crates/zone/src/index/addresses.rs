//! Which nodes claim an address.
//!
//! Pools hold several times as many addresses as there are nodes, but mostly in runs. So addresses are indexed in
//! blocks of 64, with a bit for each, and a host with its whole pool usually takes one entry.

use std::net::IpAddr;

use imbl::OrdMap;
use types::Hostname;

use crate::Node;

/// How a node claims an address.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Use {
    Own,
    Pool,
}

type Block = [u64; 2];

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Claims {
    own: u64,
    pool: u64,
}

/// The hostname in a key is always present. A key with `None` only marks where a search of a block begins.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct AddressIndex(OrdMap<(Block, Option<Hostname>), Claims>);

fn block_and_bit(address: IpAddr) -> (Block, u64) {
    let number = match address {
        IpAddr::V4(v4) => v4.to_ipv6_mapped().to_bits(),
        IpAddr::V6(v6) => v6.to_bits(),
    };
    ([(number >> 64) as u64, number as u64 & !63], 1 << (number & 63))
}

/// A node's own addresses, and then those of its pool.
pub(crate) fn claimed_addresses(node: &Node) -> impl Iterator<Item = (IpAddr, Use)> {
    let own = node.addresses.iter().map(|&address| (address, Use::Own));
    own.chain(node.site.pool.addresses.iter().map(|&address| (address, Use::Pool)))
}

fn claims_of(node: &Node) -> Vec<(Block, Claims)> {
    let mut blocks: Vec<_> = claimed_addresses(node)
        .map(|(address, claim)| match (block_and_bit(address), claim) {
            ((block, own), Use::Own) => (block, Claims { own, pool: 0 }),
            ((block, pool), Use::Pool) => (block, Claims { own: 0, pool }),
        })
        .collect();
    blocks.sort_unstable_by_key(|(block, _)| *block);
    blocks.dedup_by(|(block, claims), (kept_block, kept)| {
        if block == kept_block {
            *kept = Claims { own: kept.own | claims.own, pool: kept.pool | claims.pool };
        }
        block == kept_block
    });
    blocks
}

impl AddressIndex {
    pub(crate) fn holders(&self, address: IpAddr) -> impl Iterator<Item = (&Hostname, Use)> {
        let (block, bit) = block_and_bit(address);
        let entries = self.0.range((block, None)..).take_while(move |((other, _), _)| *other == block);
        entries.flat_map(move |((_, holder), claims)| {
            let uses = [(claims.own, Use::Own), (claims.pool, Use::Pool)];
            uses.into_iter()
                .filter(move |(bits, _)| bits & bit != 0)
                .filter_map(|(_, held)| Some((holder.as_ref()?, held)))
        })
    }

    pub(super) fn update(&mut self, before: Option<&Node>, after: Option<&Node>) {
        if let (Some(before), Some(after)) = (before, after)
            && before.addresses == after.addresses
            && before.site.pool.addresses == after.site.pool.addresses
        {
            return;
        }
        if let Some(node) = before {
            for (block, _) in claims_of(node) {
                self.0.remove(&(block, Some(node.hostname.clone())));
            }
        }
        if let Some(node) = after {
            for (block, claims) in claims_of(node) {
                self.0.insert((block, Some(node.hostname.clone())), claims);
            }
        }
    }
}
