//! Small views of the whole zone: its cost, its WireGuard peers, and the locks that it does not have.

use std::sync::Arc;

use api::vespa::nodes_v2::{ApplicationStatistics, Locks, Statistics, Wireguard, WireguardPeer, WireguardPeers};
use rules::autoscaling::{self, Usage};
use types::{NodeType, State};
use zone::{Node, is_private};

use crate::http::{Answer, App, Reply, json};

pub(super) async fn statistics(app: App) -> Answer<Statistics> {
    let samples = app.engine.samples();
    let now = app.engine.now();
    let statistics = app.compute(move |zone| autoscaling::statistics(zone, &samples, now)).await?;
    let show = |(id, usage): (_, Usage)| ApplicationStatistics {
        id,
        load: usage.load().into(),
        cost: usage.cost,
        unutilized_cost: usage.unused_cost,
    };
    Ok(json(&Statistics {
        total_cost: statistics.cost_of_hosts,
        total_allocated_cost: statistics.cost_of_nodes,
        load: statistics.load_of_hosts.into(),
        active_load: statistics.load_of_nodes.into(),
        applications: statistics.most_wasteful.into_iter().map(show).collect(),
    }))
}

pub(super) async fn wireguard(app: App) -> Reply<WireguardPeers> {
    let zone = app.engine.zone();
    let show = |server: &Arc<Node>| {
        let key = server.status.wireguard.clone().map(|it| Wireguard { key: it.key, timestamp: it.set_at })?;
        let public = Vec::from_iter(zone.addresses_of(server).iter().copied().filter(|&address| !is_private(address)));
        (!public.is_empty()).then(|| WireguardPeer {
            hostname: server.hostname.clone(),
            ip_addresses: public,
            wireguard: key,
        })
    };
    json(&WireguardPeers { configservers: zone.nodes_in(State::Active, NodeType::Config).filter_map(show).collect() })
}

pub(super) async fn locks(app: App) -> Reply<Locks> {
    let hostname = app.engine.zone().settings().own_node.as_ref().map_or("localhost".into(), ToString::to_string);
    json(&Locks { hostname, time: app.engine.now().into(), ..Locks::default() })
}
