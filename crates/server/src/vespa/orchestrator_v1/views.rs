//! Nodes and applications as the gate sees them. Each node runs one service, which is named after its cluster.

use std::collections::BTreeSet;
use std::sync::Arc;

use api::vespa::nodes_v2::Link;
use api::vespa::orchestrator_v1::*;
use rules::{health, infrastructure, orchestrator};
use serde::Serialize;
use types::{ApplicationId, Invalid, NodeType};
use zone::{Node, Zone};

use super::name::MemberName;
use crate::http::{Answer, ApiError, App, Base, Path, Query, json, query};

fn service_of(node: &Node) -> ServiceId {
    let Some(allocation) = &node.allocation else { return ServiceId::default() };
    let service_type = match node.node_type {
        _ if node.is_host() => "hostadmin",
        NodeType::Config => "configserver",
        NodeType::Controller => "controller",
        _ => allocation.cluster.cluster_type.as_str(),
    };
    ServiceId {
        cluster_id: allocation.cluster.id.to_string(),
        service_type: service_type.into(),
        config_id: format!("{}/{}", allocation.cluster.id, allocation.index),
    }
}

fn status_of(node: &Node) -> HostStatus {
    node.suspension().map_or(HostStatus::NoRemarks, |suspension| HostStatus::Suspended(suspension.kind))
}

fn status_info(zone: &Zone, node: &Node) -> ServiceStatusInfo {
    let health = node.health.as_deref();
    ServiceStatusInfo {
        service_status: health::status(zone, node),
        since: health.map(|health| health.since.to_string()),
        error: health.and_then(|health| health.error.clone()),
    }
}

fn suspended_since(node: &Node) -> Option<String> {
    node.suspension().map(|suspension| suspension.since.to_string())
}

fn reference(zone: &Zone, id: &ApplicationId) -> String {
    let [tenant, application, instance] = id.parts();
    let settings = zone.settings();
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

pub(super) async fn host(
    app: App,
    Base(base): Base,
    Path(MemberName(hostname)): Path<MemberName>,
) -> Answer<GatedNode> {
    let zone = app.engine.zone();
    let node = orchestrator::member(&zone, &hostname)?;
    Ok(json(&GatedNode {
        hostname: node.hostname.clone(),
        state: status_of(&node),
        suspended_since: suspended_since(&node),
        application_url: node.owner().map(|id| format!("{base}/orchestrator/v1/instances/{}", reference(&zone, id))),
        services: vec![Service { id: service_of(&node), service_status: health::status(&zone, &node) }],
    }))
}

pub(super) async fn instances(app: App) -> Answer<BTreeSet<String>> {
    let references =
        |zone: &Arc<Zone>| BTreeSet::from_iter(applications(zone, |_| true).map(|id| reference(zone, &id)));
    Ok(json(&app.compute(references).await?))
}

pub(super) async fn monitored(app: App, Base(base): Base) -> Answer<MonitoredApplications> {
    let link = move |id: ApplicationId| Link { url: format!("{base}/orchestrator/v1/health/{}", id.with_colons()) };
    let links =
        app.compute(move |zone| Vec::from_iter(applications(zone, |node| node.health.is_some()).map(link))).await?;
    Ok(json(&MonitoredApplications { applications: links }))
}

/// An answer about an application's active nodes, made where a large one holds nobody up.
async fn about<T: Serialize + 'static>(
    app: App,
    id: ApplicationId,
    answer: impl FnOnce(&Zone, &[Arc<Node>]) -> Option<T> + Send + 'static,
) -> Answer<T> {
    let work = move |zone: &Arc<Zone>| {
        let found = answer(zone, &orchestrator::members_of(zone, &id)?);
        found
            .map(|value| json(&value))
            .ok_or_else(|| ApiError::bad_request("no service has that clusterId, serviceType and configId"))
    };
    app.compute(work).await?
}

pub(super) async fn instance(app: App, Path(reference): Path<String>) -> Answer<GatedApplication> {
    about(app, referred_to(&reference)?, move |zone, members| {
        let clusters = members.chunk_by(|a, b| a.cluster().map(|it| &it.id) == b.cluster().map(|it| &it.id));
        let info = |node: &Node| HostInfo { host_status: status_of(node), suspended_since: suspended_since(node) };
        let (tenant, instance) = reference.split_once(':')?;
        Some(GatedApplication {
            application_instance: ApplicationInstance {
                tenant_id: tenant.into(),
                application_instance_id: instance.into(),
                service_clusters: clusters.filter_map(|nodes| service_cluster(zone, nodes)).collect(),
            },
            host_infos: members.iter().map(|node| (node.hostname.clone(), info(node))).collect(),
        })
    })
    .await
}

fn service_cluster(zone: &Zone, nodes: &[Arc<Node>]) -> Option<ServiceCluster> {
    let ServiceId { cluster_id, service_type, .. } = service_of(nodes.first()?);
    let instance = |node: &Arc<Node>| ServiceInstance {
        config_id: service_of(node).config_id,
        host_name: node.hostname.clone(),
        service_status_info: status_info(zone, node),
    };
    Some(ServiceCluster { cluster_id, service_type, service_instances: nodes.iter().map(instance).collect() })
}

query! { ServiceQuery:
    /// The name of the service's cluster
    cluster_id as "clusterId": String = required,
    /// The service's type
    service_type as "serviceType": String = required,
    /// The service's config id
    config_id as "configId": String = required,
}

pub(super) async fn service(
    app: App,
    Path(reference): Path<String>,
    Query(query): Query<ServiceQuery>,
) -> Answer<ServiceStatusInfo> {
    let ServiceQuery { cluster_id, service_type, config_id } = query;
    let wanted = ServiceId { cluster_id, service_type, config_id };
    about(app, referred_to(&reference)?, move |zone, members| {
        members.iter().find(|node| service_of(node) == wanted).map(|node| status_info(zone, node))
    })
    .await
}

pub(super) async fn health(app: App, Path(id): Path<ApplicationId>) -> Answer<ApplicationHealth> {
    about(app, id, |zone, members| {
        let service = |node: &Arc<Node>| ServiceHealth { id: service_of(node), status: status_info(zone, node) };
        Some(ApplicationHealth { services: members.iter().map(service).collect() })
    })
    .await
}
