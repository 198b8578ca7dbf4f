//! Deciding to buy hosts.
//!
//! A purchase is a host on record, with a token that fixes its flavor and place. It is committed together with the node
//! that it is for, before the provider hears of it, so no crash can leak a machine. Placing the order, and giving hosts
//! back, is for the jobs.

mod limits;
mod quote;
mod servers;
pub(crate) mod spare;

use std::sync::Arc;

use terms::{Agent, EventKind, FailureDomain, Hostname, NodeType, Sharing};
use zone::{Draft, Node, Purchase, Stage, Tag, Zone};

pub use self::limits::CannotBuy;
pub(crate) use self::limits::throttle;
pub(crate) use self::quote::{Buyer, Quote, quote};
pub(crate) use self::servers::{lacks_server, replace_server};

/// Upstream's first, so that an imported zone's names look alike.
const FIRST_HOST_NUMBER: u64 = 100;

/// The failure domains in which hosts can be ordered.
pub(crate) fn domains(zone: &Zone) -> &[FailureDomain] {
    zone.settings().cloud.buying.as_ref().map_or(&[], |buying| &buying.failure_domains)
}

/// What the zone's machines are tagged with, which is made up when it is first needed.
pub fn tag(draft: &mut Draft) -> Tag {
    draft.control().tag.clone().unwrap_or_else(|| {
        let tag = Tag { zone: draft.new_id(), epoch: 1 };
        draft.control_mut().tag.insert(tag).clone()
    })
}

/// Records a tenant host, under a name that the zone has never given out.
pub(crate) fn buy(draft: &mut Draft, quote: Quote, agent: Agent) -> Result<Arc<Node>, CannotBuy> {
    loop {
        let number = FIRST_HOST_NUMBER.saturating_add(draft.control().hosts_named);
        draft.control_mut().hosts_named += 1;
        let hostname = name(draft, "host", number)?;
        let names = Vec::from_iter((1..=quote.most_nodes.max(1)).filter_map(|child| hostname.child(child as usize)));
        if names.iter().chain([&hostname]).all(|name| draft.node(name).is_none()) {
            let pool = if quote.most_nodes > 0 { names } else { Vec::new() };
            return Ok(record(draft, quote, NodeType::Host, hostname, pool, agent));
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
    let has_pools = draft.settings().cloud.buying.as_ref().is_some_and(|buying| buying.node_addresses > 0);
    let mut host = Node { hostname, node_type, id: draft.new_node_id(), ..host };
    host.site.pool.hostnames = pool;
    host.site.purchase = Some(Purchase {
        token: draft.new_id(),
        stage: Stage::Wanted,
        at: draft.now(),
        sharing: if node_type == NodeType::Host { sharing } else { Sharing::Shared },
        node_addresses: if has_pools { most_nodes } else { 0 },
        is_urgent,
    });
    host.history.record(EventKind::Provisioned, agent, draft.now());
    let host = Arc::new(host);
    draft.put(host.clone());
    host
}
