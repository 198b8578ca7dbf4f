//! Applications as the autoscaler's clients see them, infrastructure included.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use api::vespa::nodes_v2 as wire;
use api::zone_v1::Message;
use rules::autoscaling::ScalingTimes;
use rules::deployment::{DeployError, TrafficPatch};
use rules::{autoscaling, deployment, infrastructure, lifecycle, sizing};
use types::{ApplicationId, ClusterId, NodeType};
use zone::{Decision, Draft, Node, PeerTraffic, ScalingEvent, Size, Zone};

use crate::http::{Answer, ApiError, App, Base, Json, NoBody, Path, Query, Write, json, list, query};
use crate::vespa::translate::show_resources;

pub(super) async fn all(app: App, Base(base): Base) -> Answer<wire::ApplicationLinks> {
    let ids = app.compute(|zone| {
        let own =
            NodeType::ALL.iter().filter_map(|&node_type| infrastructure::application_of(zone.settings(), node_type));
        let deployed = zone.applications().map(|application| application.id.clone());
        own.filter(|id| exists(zone, id)).chain(deployed).collect::<BTreeSet<_>>()
    });
    let link = move |id| wire::ApplicationLink { url: format!("{base}/nodes/v2/application/{id}"), id };
    Ok(list("applications", ids.await?.into_iter().map(link)))
}

fn exists(zone: &Zone, id: &ApplicationId) -> bool {
    zone.application(id).is_some() || zone.nodes_of(id).any(|node| node.is_active())
}

pub(super) async fn show(app: App, Base(base): Base, Path(id): Path<ApplicationId>) -> Answer<wire::Application> {
    let show = move |zone: &Arc<Zone>| match exists(zone, &id) {
        true => Ok(json(&application(zone, id, &base))),
        false => Err(DeployError::NotFound(id).into()),
    };
    app.compute(show).await?
}

fn application(zone: &Zone, id: ApplicationId, base: &str) -> wire::Application {
    let active: Vec<&Node> = zone.nodes_of(&id).map(Arc::as_ref).filter(|node| node.is_active()).collect();
    let versions = active.iter().filter_map(|node| node.status.version.as_ref().or(Some(&node.cluster()?.version)));
    let account = active.iter().find_map(|node| node.account.as_ref());
    let mut serving = BTreeMap::<&ClusterId, Vec<&Node>>::new();
    for (cluster, node) in
        active.iter().filter(|node| !node.is_retired()).filter_map(|&node| Some((node.cluster()?, node)))
    {
        serving.entry(&cluster.id).or_default().push(node);
    }
    wire::Application {
        url: format!("{base}/nodes/v2/applications/{id}"),
        version: versions.min().unwrap_or(&zone.settings().own_version).clone(),
        cloud_account: account.map(ToString::to_string).unwrap_or_default(),
        clusters: serving.into_iter().filter_map(|(id, nodes)| Some((id.clone(), cluster(zone, &nodes)?))).collect(),
        id,
    }
}

fn cluster(zone: &Zone, serving: &[&Node]) -> Option<wire::Cluster> {
    let settings = zone.settings();
    let spec = serving.first()?.cluster()?;
    let current = Size::of(serving.iter().copied())?;
    let application = zone.application(&spec.owner);
    let document = application.and_then(|application| application.latest_document());
    let requested = document.and_then(|document| {
        let request = document.clusters.get(&spec.id).filter(|request| request.size.nodes.max() > 0)?;
        Some(sizing::limits_of(zone, &spec.owner, document, &spec.id, request))
    });
    let limits = requested.unwrap_or_else(|| current.clone().into());
    let size = |size: &Size| wire::Size {
        nodes: size.nodes,
        groups: size.groups,
        resources: show_resources(settings, &size.resources),
    };
    let record = application.and_then(|it| it.clusters.get(&spec.id));
    let event = |it: &ScalingEvent| wire::ScalingEvent {
        from: size(&it.from),
        to: size(&it.to),
        at: it.at,
        completion: it.completed,
    };
    let decision = |Decision { status, description, at, peak, ideal, traffic, target }: &Decision| {
        let PeerTraffic { query_rate, growth_rate_headroom, cpu_cost_per_query } = *traffic;
        wire::Autoscaling {
            status: *status,
            description: description.clone(),
            resources: target.as_ref().map(size),
            at: *at,
            peak: (*peak).into(),
            ideal: (*ideal).into(),
            metrics: wire::Traffic { query_rate, growth_rate_headroom, cpu_cost_per_query },
        }
    };
    let scaled = application.and_then(|application| autoscaling::Cluster::of(zone, application, &spec.id));
    Some(wire::Cluster {
        cluster_type: spec.cluster_type,
        min: size(&limits.min()),
        max: size(&limits.max()),
        group_size: limits.group_size.map(|range| wire::GroupSize { from: range.min(), to: range.max() }),
        current: size(&current),
        suggestions: scaled.iter().flat_map(autoscaling::Cluster::suggestions).map(decision).collect(),
        target: decision(&zone.decision(&spec.owner, &spec.id).cloned().unwrap_or_default()),
        scaling_events: record.iter().flat_map(|record| &record.scaling_events).map(event).collect(),
        scaling_duration: ScalingTimes::of(zone, record).scaling.as_millis() as u64,
    })
}

pub(super) async fn patch(
    write: Write,
    Path(id): Path<ApplicationId>,
    Json(given): Json<wire::ApplicationPatch>,
) -> Answer<Message> {
    let traffic = |(cluster, patch): (String, wire::ClusterPatch)| {
        let wire::Traffic { query_rate, growth_rate_headroom, cpu_cost_per_query } = patch.bcp_group_info?;
        Some((cluster.parse().ok()?, PeerTraffic { query_rate, growth_rate_headroom, cpu_cost_per_query }))
    };
    let patch = TrafficPatch {
        current_read_share: given.current_read_share,
        max_read_share: given.max_read_share,
        clusters: given.clusters.into_iter().filter_map(traffic).collect(),
    };
    let what = format!("patch {id}");
    let rule = move |draft: &mut Draft| match deployment::patch_traffic(draft, &id, &patch) {
        Ok(()) => Ok(format!("Updated application '{id}'")),
        Err(unknown) => Err(ApiError::bad_request(unknown)),
    };
    write.message(what, rule).await
}

query! { ClusterQuery:
    /// Only the nodes of this cluster
    cluster as "clusterId": Option<ClusterId> = one,
}

pub(super) async fn drop_documents(
    write: Write,
    _: NoBody,
    Path(id): Path<ApplicationId>,
    Query(query): Query<ClusterQuery>,
) -> Answer<Message> {
    let what = format!("drop the documents of {id}");
    let rule = move |draft: &mut Draft| {
        let count = lifecycle::drop_documents(draft, &id, query.cluster.as_ref());
        count.map(|count| format!("Triggered dropping of documents on {count} nodes"))
    };
    write.message(what, rule).await
}
