//! Replacing the host of a config server or a controller.
//!
//! A host is bought only when an earlier one is entirely gone from the record, so there is never one more than there
//! should be. The gate lets the next server leave only once the new one is active, so they are replaced one at a time.

use types::{Agent, Hostname, NodeType, State};
use zone::{Allocation, ClusterSpec, Draft, Node, Resources, Zone};

use super::{Buyer, CannotBuy, name, quote, record};
use crate::placement::{Demand, Exclusivity, Footprint};
use crate::state_change::enter;

/// The types of a host and of its server, and how their names begin.
fn kind(zone: &Zone) -> ([NodeType; 2], [&'static str; 2]) {
    match zone.settings().controller {
        true => ([NodeType::ControllerHost, NodeType::Controller], ["controllerhost", "controller"]),
        false => ([NodeType::ConfigHost, NodeType::Config], ["cfghost", "cfg"]),
    }
}

fn living(zone: &Zone, node_type: NodeType) -> impl Iterator<Item = &Node> {
    zone.nodes_of_type(node_type).map(|node| &**node).filter(|node| node.state != State::Deprovisioned)
}

/// Returns a server to model a new one on, if the zone has some servers but too few. A zone's first servers are added
/// by hand.
pub(crate) fn lacks_server(zone: &Zone) -> Option<&Node> {
    let (types @ [_, server], _) = kind(zone);
    let is_short = |node_type| living(zone, node_type).count() < zone.settings().gate.config_servers as usize;
    // A server that has outlived its own record must not order its successor, which would have its name.
    let is_own = || free_names(zone).is_ok_and(|[_, name]| zone.settings().own_node == Some(name));
    zone.nodes_in(State::Active, server).next().map(|it| &**it).filter(|_| types.into_iter().all(is_short) && !is_own())
}

pub(crate) fn replace_server(draft: &mut Draft) -> Result<(), CannotBuy> {
    let Some((peer, allocation)) = lacks_server(draft).and_then(|it| Some((it.clone(), it.allocation.clone()?))) else {
        return Ok(());
    };
    let ([host_type, server_type], _) = kind(draft);
    let like = ClusterSpec { requested: peer.resources.clone(), ..ClusterSpec::clone(&allocation.cluster) };
    let footprint = Footprint::of(living(draft, host_type).map(|host| &*host.site));
    let demand = Demand { is_repair: true, ..Demand::plain(draft, &like, Exclusivity::default()) };
    let buyer = Buyer { throttle: Ok(()), ..Buyer::for_zone(draft, draft.now()) };
    let Some(mut quote) = quote(&demand, &buyer, &footprint, &[None])?.pop() else { return Ok(()) };
    quote.most_nodes = 1;

    let [hostname, server_name] = free_names(draft)?;
    let resources = Resources::new(peer.resources.amounts, quote.host.resources.hardware.clone());
    let host = record(draft, quote, host_type, hostname, vec![server_name.clone()], Agent::Application);
    let index = draft.lowest_free_index(&allocation.cluster.owner);
    let mut server = Node {
        id: draft.new_node_id(),
        parent: Some(host.hostname.clone()),
        account: host.account.clone(),
        allocation: Some(Allocation::new(allocation.cluster, 0, index)),
        ..Node::new(server_name, server_type, resources)
    };
    enter(&mut server, State::Reserved, Agent::Application, draft.now(), "");
    draft.put(server);
    Ok(())
}

/// Returns names for a host and its server. They have the lowest number that ends the first label of no such host, so
/// that names are reused.
fn free_names(zone: &Zone) -> Result<[Hostname; 2], CannotBuy> {
    let ([host_type, _], [host_stem, server_stem]) = kind(zone);
    let number_of = |host: &Node| {
        let label = host.hostname.as_str().split('.').next()?;
        label.rsplit(|c: char| !c.is_ascii_digit()).next()?.parse::<u64>().ok()
    };
    let taken = Vec::from_iter(living(zone, host_type).filter_map(number_of));
    let mut number = 1;
    loop {
        let names = [name(zone, host_stem, number)?, name(zone, server_stem, number)?];
        let is_free = |name| zone.node(name).is_none_or(|node| node.state == State::Deprovisioned);
        if !taken.contains(&number) && names.iter().all(is_free) {
            return Ok(names);
        }
        number += 1;
    }
}
