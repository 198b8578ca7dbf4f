//! Deciding to buy hosts.
//!
//! A purchase is a host on record, with a token that fixes its flavor and place. A purchase is committed together with
//! the node that it is for, before the provider hears of it, so no crash can leak a machine. The jobs place the order,
//! and give hosts back.

mod disks;
mod limits;
pub(crate) mod model;
mod quote;
mod servers;
mod sharing;
pub(crate) mod spare;

use std::sync::Arc;

use types::{Agent, EventKind, FailureDomain, Hostname, NodeType, Sharing};
use zone::{Draft, Node, Purchase, Stage, Zone};

pub(crate) use self::disks::{grow_disks, lacks_only_disk};
pub use self::limits::CannotBuy;
pub(crate) use self::limits::throttle;
pub(crate) use self::quote::{Buyer, Quote, quote, quote_for_load};
pub(crate) use self::servers::{lacks_server, replace_server};
pub(crate) use self::sharing::sharing_limit;

/// Hosts are numbered as in Vespa's node repository, so that an imported zone's names look alike.
const FIRST_HOST_NUMBER: u64 = 100;

/// The failure domains in which hosts can be ordered.
pub(crate) fn domains(zone: &Zone) -> &[FailureDomain] {
    zone.settings().cloud.buying.as_ref().map_or(&[], |buying| &buying.failure_domains)
}

/// The number of addresses that a bought host gets for its nodes. With 0, nodes use their host's address.
fn node_addresses(zone: &Zone) -> u32 {
    zone.settings().cloud.buying.as_ref().map_or(0, |buying| buying.node_addresses)
}

/// Records a tenant host.
pub(crate) fn buy(draft: &mut Draft, quote: Quote, agent: Agent) -> Result<Arc<Node>, CannotBuy> {
    let hostname = new_hostname(draft, quote.most_nodes)?;
    Ok(buy_as(draft, quote, hostname, agent))
}

/// Records a tenant host under a given name, which the provider must not have heard of.
pub(crate) fn buy_as(draft: &mut Draft, quote: Quote, hostname: Hostname, agent: Agent) -> Arc<Node> {
    let pool = (1..=quote.most_nodes as usize).filter_map(|child| hostname.child(child)).collect();
    record(draft, quote, NodeType::Host, hostname, pool, agent)
}

/// Returns a hostname that the zone has never given out, and for which the names of `children` children are free.
pub(crate) fn new_hostname(draft: &mut Draft, children: u32) -> Result<Hostname, CannotBuy> {
    loop {
        let number = FIRST_HOST_NUMBER.saturating_add(draft.control().hosts_named);
        draft.control_mut().hosts_named += 1;
        let hostname = name(draft, "host", number)?;
        let children = (1..=children.max(1) as usize).filter_map(|child| hostname.child(child));
        let is_used_by_stray = draft.memory().cloud.strays.values().any(|stray| stray.machine.hostname == hostname);
        if !is_used_by_stray && children.chain([hostname.clone()]).all(|name| draft.node(&name).is_none()) {
            return Ok(hostname);
        }
    }
}

fn name(zone: &Zone, stem: &str, number: u64) -> Result<Hostname, CannotBuy> {
    let hostname = format!("{stem}{number}.{}", zone.settings().domain).parse().ok();
    hostname.filter(|hostname: &Hostname| hostname.child(1000).is_some()).ok_or(CannotBuy::LongDomain)
}

fn record(
    draft: &mut Draft,
    Quote { host, sharing, most_nodes, is_urgent }: Quote,
    node_type: NodeType,
    hostname: Hostname,
    pool: Vec<Hostname>,
    agent: Agent,
) -> Arc<Node> {
    let mut host = Node { hostname, node_type, id: draft.new_node_id(), ..host };
    host.site.pool.hostnames = pool;
    if let Some(version) = crate::upgrades::os_to_buy(draft, node_type) {
        host.status.os_version = Some(version.clone());
        host.status.wanted_os_version = Some(version);
    }
    let disk_gb = host.resources.amounts.disk_gb;
    host.site.purchase = Some(Purchase {
        token: draft.new_id(),
        stage: Stage::Wanted,
        at: draft.now(),
        sharing: if node_type == NodeType::Host { sharing } else { Sharing::Shared },
        node_addresses: if node_addresses(draft) > 0 { most_nodes } else { 0 },
        disk_gb,
        is_urgent,
    });
    host.history.record(EventKind::Provisioned, agent, draft.now());
    let host = Arc::new(host);
    draft.put(host.clone());
    host
}
