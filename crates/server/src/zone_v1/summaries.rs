//! The list of applications, with the size, load and cost of each cluster.

use std::sync::Arc;

use api::zone_v1::{self as wire, ClusterSummary};
use rules::autoscaling::Usage;
use rules::costs;
use rules::deployment::{self, Deployment};
use samples::Samples;
use types::{ApplicationId, Quantity, Timestamp};
use zone::{Application, ClusterRecord, Member, Zone};

use super::endpoints::ApplicationQuery;
use crate::http::{Answer, App, Caller, Page, Query};
use crate::translate::view_resources;

pub(super) async fn applications(
    app: App,
    caller: Caller,
    Query(ApplicationQuery { application: named }): Query<ApplicationQuery>,
    Query(page): Query<Page>,
) -> Answer<wire::Applications> {
    let search = page.search();
    let after = page.after()?;
    let reach = page.reach();
    let select = move |zone: &Arc<Zone>| {
        let is_sought =
            |id: &ApplicationId| search.as_ref().is_none_or(|part| id.as_str().to_ascii_lowercase().contains(part));
        let shown = zone.applications_after(after).filter(|it| {
            caller.may_see(&it.id) && named.as_ref().is_none_or(|named| named.contains(&it.id)) && is_sought(&it.id)
        });
        (zone.clone(), Vec::from_iter(shown.take(reach).cloned()))
    };
    let (zone, all) = app.compute(select).await?;
    let samples = app.engine.samples();
    let now = app.engine.now();
    page.answer(&app, "applications", all, |it| &it.id, move |it| summary(&zone, &samples, &it, now))
}

fn summary(zone: &Zone, samples: &Samples, application: &Application, now: Timestamp) -> wire::Application {
    let Deployment { members, progress, .. } = deployment::current(zone, &application.id);
    let document = application.accepted_document().or(application.latest_document());
    let clusters = document.into_iter().flat_map(|document| &document.clusters).map(|(id, request)| {
        let (retired, staying): (Vec<&Member>, Vec<&Member>) =
            members.iter().filter(|member| member.cluster.id == *id).partition(|member| member.retired.is_some());
        let awaited = application.pending.as_ref().and_then(|pending| Some(&pending.plan.sizes.get(id)?.size));
        let record = application.clusters.get(id);
        let given = awaited.or_else(|| record?.size());
        let resources = staying.first().map(|member| &member.resources).or(given.map(|size| &size.resources));
        let active = || zone.nodes_of_cluster(&application.id, id).filter(|node| node.is_active());
        let is_down = |node: &zone::Node| {
            node.is_down() || (!node.is_managed() && zone.host_of(node).is_some_and(|it| it.is_down()))
        };
        let serving = || active().filter(|node| node.is_serving() && !is_down(node));
        let cost = active().map(|node| costs::of_node(zone, node)).sum::<Quantity>();
        let listed = active().map(|node| zone.settings().prices.of(&node.resources)).sum();
        let usage = Some(Usage::of(zone, samples, active(), now)).filter(|usage| usage.nodes > 0);
        let status = zone.decision(&application.id, id).map(|decision| decision.status).unwrap_or_default();
        ClusterSummary {
            id: id.clone(),
            cluster_type: request.cluster_type,
            wanted: given.map_or(staying.len() as u32, |size| size.nodes),
            serving: serving().count() as u32,
            behind: serving().filter(|node| rules::agents::is_behind(zone, node)).count() as u32,
            retired: retired.len() as u32,
            groups: given.map_or(request.size.groups.min(), |size| size.groups),
            resources: view_resources(resources.unwrap_or(&request.size.min().resources)),
            version: request.version.clone().stated(),
            cost_per_hour: cost.as_f64(),
            at_list_prices: active().any(|node| costs::share_of_host(zone, node).is_none()),
            usage: usage.map(|it| wire::Usage {
                nodes: it.nodes,
                load: it.load(),
                unused_cost_per_hour: cost.share(it.unused_cost, listed).as_f64(),
            }),
            autoscaling: (!request.size.is_fixed()).then_some(status),
            generation: record.map_or(0, ClusterRecord::generation),
            election: active().find_map(|node| node.cluster()).and_then(|it| super::switchover::summary(zone, it)),
        }
    });
    let status = super::applications::status(&progress);
    wire::Application { id: application.id.clone(), status, clusters: clusters.collect() }
}
