//! Nodes and applications as the gate sees them. Each node runs one service, which is named after its cluster.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::State;
use rules::{health, infrastructure, orchestrator};
use serde_json::{Map, Value, json};
use terms::{ApplicationId, Invalid, NodeType};
use zone::{Node, Zone};

use super::hostname;
use crate::App;
use crate::http::{Answer, Base, Params, Refusal, Segments, json};

/// The cluster id, service type and config id of a node's service.
fn service_of(node: &Node) -> [String; 3] {
    let Some(allocation) = &node.allocation else { return Default::default() };
    let service_type = match node.node_type {
        _ if node.is_host() => "hostadmin",
        NodeType::Config => "configserver",
        NodeType::Controller => "controller",
        _ => allocation.cluster.cluster_type.as_str(),
    };
    [allocation.cluster.id.to_string(), service_type.into(), format!("{}/{}", allocation.cluster.id, allocation.index)]
}

fn status_of(node: &Node) -> &'static str {
    node.suspension().map_or("NO_REMARKS", |suspension| suspension.leave.as_str())
}

/// An object without its nulls.
fn present(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

fn status_info(zone: &Zone, node: &Node) -> Value {
    let health = node.health.as_deref();
    let (since, error) =
        (health.map(|health| health.since.to_string()), health.and_then(|health| health.error.as_ref()));
    present(json!({"serviceStatus": health::status(zone, node), "since": since, "error": error}))
}

fn suspended_since(node: &Node) -> Option<String> {
    node.suspension().map(|suspension| suspension.since.to_string())
}

fn reference(zone: &Zone, id: &ApplicationId) -> String {
    let ([tenant, application, instance], settings) = (id.parts(), zone.settings());
    match infrastructure::application_of(settings, NodeType::Config).as_ref() == Some(id) {
        true => format!("{tenant}:{application}"),
        false => format!("{tenant}:{application}:{}:{}:{instance}", settings.environment, settings.region),
    }
}

fn referred_to(reference: &str) -> Result<ApplicationId, Invalid> {
    match *Vec::from_iter(reference.split(':')) {
        [tenant, application, _, _, instance] => ApplicationId::new(tenant, application, instance),
        [tenant, application] => ApplicationId::new(tenant, application, "default"),
        _ => Err(Invalid::new("reference", reference, "write tenant:application:environment:region:instance")),
    }
}

/// The applications that have a node which passes a test.
fn applications(zone: &Zone, test: fn(&Node) -> bool) -> impl Iterator<Item = ApplicationId> {
    let own = NodeType::ALL.iter().filter_map(|&node_type| infrastructure::application_of(zone.settings(), node_type));
    let all: BTreeSet<_> = own.chain(zone.applications().map(|application| application.id.clone())).collect();
    all.into_iter().filter(move |id| zone.nodes_of(id).any(|node| node.is_active() && test(node)))
}

pub(super) async fn host(State(app): State<App>, Base(base): Base, Segments(name): Segments<String>) -> Answer {
    let zone = app.engine.zone();
    let node = orchestrator::member(&zone, &hostname(&name)?)?;
    let [cluster, service_type, config] = service_of(&node);
    let status = health::status(&zone, &node);
    Ok(json(&present(json!({
        "hostname": node.hostname,
        "state": status_of(&node),
        "suspendedSince": suspended_since(&node),
        "applicationUrl": node.owner().map(|id| format!("{base}/orchestrator/v1/instances/{}", reference(&zone, id))),
        "services": [{"clusterId": cluster, "serviceType": service_type, "configId": config, "serviceStatus": status}],
    }))))
}

pub(super) async fn instances(State(app): State<App>) -> Answer {
    let references =
        |zone: &Arc<Zone>| BTreeSet::from_iter(applications(zone, |_| true).map(|id| reference(zone, &id)));
    Ok(json(&app.study(references).await?))
}

pub(super) async fn monitored(State(app): State<App>, Base(base): Base) -> Answer {
    let link = move |id: ApplicationId| json!({"url": format!("{base}/orchestrator/v1/health/{}", id.with_colons())});
    let links =
        app.study(move |zone| Vec::from_iter(applications(zone, |node| node.health.is_some()).map(link))).await?;
    Ok(json(&json!({"applications": links})))
}

/// An answer about an application's active nodes, made where a large one holds nobody up.
async fn about(
    app: App,
    id: ApplicationId,
    answer: impl FnOnce(&Zone, &[Arc<Node>]) -> Option<Value> + Send + 'static,
) -> Answer {
    let work = move |zone: &Arc<Zone>| {
        let found = answer(zone, &orchestrator::members_of(zone, &id)?);
        found
            .map(|value| json(&value))
            .ok_or_else(|| Refusal::bad_request("no service has that clusterId, serviceType and configId"))
    };
    app.study(work).await?
}

pub(super) async fn instance(State(app): State<App>, Segments(reference): Segments<String>) -> Answer {
    let id = referred_to(&reference)?;
    about(app, id, move |zone, members| {
        let clusters = members.chunk_by(|a, b| a.cluster().map(|it| &it.id) == b.cluster().map(|it| &it.id)).filter_map(|nodes| {
            let [cluster, service_type, _] = service_of(nodes.first()?);
            let instances = nodes.iter().map(|node| {
                let [.., config] = service_of(node);
                json!({"configId": config, "hostName": node.hostname, "serviceStatusInfo": status_info(zone, node)})
            });
            Some(json!({"clusterId": cluster, "serviceType": service_type, "serviceInstances": Vec::from_iter(instances)}))
        });
        let info = |node: &Arc<Node>| present(json!({"hostStatus": status_of(node), "suspendedSince": suspended_since(node)}));
        let (tenant, instance) = reference.split_once(':')?;
        Some(json!({
            "applicationInstance": {"tenantId": tenant, "applicationInstanceId": instance, "serviceClusters": Vec::from_iter(clusters)},
            "hostInfos": Map::from_iter(members.iter().map(|node| (node.hostname.to_string(), info(node)))),
        }))
    })
    .await
}

pub(super) async fn service(State(app): State<App>, params: Params, Segments(reference): Segments<String>) -> Answer {
    let wanted = ["clusterId", "serviceType", "configId"].map(|name| params.get(name).unwrap_or_default().to_owned());
    about(app, referred_to(&reference)?, move |zone, members| {
        members.iter().find(|node| service_of(node) == wanted).map(|node| status_info(zone, node))
    })
    .await
}

pub(super) async fn health(State(app): State<App>, Segments(id): Segments<String>) -> Answer {
    about(app, id.parse()?, |zone, members| {
        let services = members.iter().map(|node| {
            let [cluster, service_type, config] = service_of(node);
            json!({"clusterId": cluster, "serviceType": service_type, "configId": config, "status": status_info(zone, node)})
        });
        Some(json!({"services": Vec::from_iter(services)}))
    })
    .await
}
