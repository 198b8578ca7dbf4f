//! Small views of the whole zone: its cost, its WireGuard peers, and the locks that it does not have.

use std::sync::Arc;

use api::nodes_v2::{Load, Wireguard};
use axum::extract::State as With;
use axum::response::Response;
use serde_json::json;
use terms::{NodeType, Quantity, State};
use zone::{Node, Zone, is_private};

use crate::App;
use crate::http::{Answer, json};

const APPLICATIONS_SHOWN: usize = 6;

/// No load is measured, so none is known to be unused either.
pub(super) async fn statistics(With(app): With<App>) -> Answer {
    let study = |zone: &Arc<Zone>| {
        let cost = |node: &Arc<Node>| node.resources.cost_per_hour();
        let hosts = zone.nodes_of_type(NodeType::Host).filter(|host| host.state != State::Deprovisioned);
        let (load, shown) = (Load::default(), zone.applications().take(APPLICATIONS_SHOWN));
        json(&json!({
            "totalCost": hosts.map(cost).sum::<Quantity>(),
            "totalAllocatedCost": zone.nodes_in(State::Active, NodeType::Tenant).map(cost).sum::<Quantity>(),
            "load": load,
            "activeLoad": load,
            "applications": Vec::from_iter(shown.map(|it| json!({"id": it.id, "load": load, "cost": 0.0, "unutilizedCost": 0.0}))),
        }))
    };
    Ok(app.engine.study(study).await?)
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
