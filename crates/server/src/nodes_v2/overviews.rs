//! Small views of the whole zone: its cost, its WireGuard peers, and the locks that it does not have.

use std::sync::Arc;

use api::nodes_v2::{Load, Wireguard};
use axum::extract::State as With;
use axum::response::Response;
use rules::autoscaling::{self, Usage};
use serde_json::json;
use terms::{NodeType, State};
use zone::{Node, is_private};

use crate::App;
use crate::http::{Answer, json};

pub(super) async fn statistics(With(app): With<App>) -> Answer {
    let (samples, now) = (app.engine.samples(), app.engine.now());
    let statistics = app.study(move |zone| autoscaling::statistics(zone, &samples, now)).await?;
    let show = |(id, usage): &(_, Usage)| json!({"id": id, "load": Load::from(usage.load()), "cost": usage.cost, "unutilizedCost": usage.unused_cost});
    Ok(json(&json!({
        "totalCost": statistics.cost_of_hosts,
        "totalAllocatedCost": statistics.cost_of_nodes,
        "load": Load::from(statistics.load_of_hosts),
        "activeLoad": Load::from(statistics.load_of_nodes),
        "applications": Vec::from_iter(statistics.most_wasteful.iter().map(show)),
    })))
}

pub(super) async fn wireguard(With(app): With<App>) -> Response {
    let zone = app.engine.zone();
    let show = |server: &Arc<Node>| {
        let key = server.status.wireguard.clone().map(|it| Wireguard { key: it.key, timestamp: it.set_at })?;
        let public = Vec::from_iter(zone.addresses_of(server).iter().filter(|&&address| !is_private(address)));
        (!public.is_empty()).then(|| json!({"hostname": server.hostname, "ipAddresses": public, "wireguard": key}))
    };
    json(&json!({"configservers": Vec::from_iter(zone.nodes_in(State::Active, NodeType::Config).filter_map(show))}))
}

pub(super) async fn locks(With(app): With<App>) -> Response {
    let hostname = app.engine.zone().settings().own_node.as_ref().map_or("localhost".into(), ToString::to_string);
    let time = jiff::Timestamp::from(app.engine.now());
    json(&json!({"hostname": hostname, "time": time, "threads": [], "slow-locks": [], "lock-paths": []}))
}
