//! The state of the whole zone.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use api::zone_v1::{self as wire, InsufficientCluster, MissingCopies, ShortCluster, Status};
use rules::data::{self, Shortfall};
use rules::upgrades::RollOut;
use rules::{agents, explain, health, jobs, orchestrator};
use types::{ClusterId, NodeType, ScalingStatus, State, counted};
use zone::{Amounts, Application, Zone};

use super::explain::show_wait;
use crate::app::App;
use crate::http::{Answer, json};
use crate::translate::totals;

const STUCK_SHOWN: usize = 100;
const DOWN_SHOWN: usize = 5;
const LOSSES_SHOWN_FOR: Duration = Duration::from_hours(24);

pub(super) async fn status(app: App) -> Answer<Status> {
    let rehearsal = app.engine.is_rehearsal();
    let now = app.engine.now();
    let events_since = app.engine.oldest_event().await?;
    let show = |journal::Server { url, version, node, fault, .. }| wire::Server {
        leading: url == app.url,
        url,
        version,
        node,
        fault,
    };
    let servers = app.engine.servers().iter().cloned().map(show).collect();
    let mut warnings = crate::certificates::warnings(&app.expiries, &app.url);
    warnings.extend(app.engine.servers().iter().filter(|it| it.url != app.url).flat_map(|it| it.warnings.clone()));
    let vault = app.vault.clone();
    let summarise = move |zone: &Arc<Zone>| {
        let settings = zone.settings();
        let hosts = || zone.nodes_in(State::Active, NodeType::Host);
        let capacity: Amounts = hosts().map(|host| host.resources.amounts).sum();
        let room: Amounts = hosts().filter_map(|host| Some(zone.offer(&host.hostname)?.room)).sum();
        let stuck = explain::stuck(zone, now);
        let losing = jobs::losing(zone).filter(|it| now.since(it.losses.last_at) < LOSSES_SHOWN_FOR);
        let brakes = [
            orchestrator::hold(zone, now).map(|it| it.to_string()),
            health::outage(zone).map(|it| it.to_string()),
            losing.map(|it| it.to_string()),
            zone.memory().spare_capacity.as_ref().and_then(|it| it.shortage.as_ref()).map(|(host, node)| {
                format!("if {host} were lost, {node} would have no place; `noderepo capacity {host}` says why")
            }),
            vault.complaint(zone.secrets()),
            Some(data::unchecked_hosts(zone).count()).filter(|&count| count > 0).map(|count| {
                format!("{} may have data of nodes that are not on record; see `noderepo data`", counted(count, "host"))
            }),
        ];
        let halts = RollOut::all(zone, now).filter_map(|roll_out| Some(roll_out.halt()?.to_string()));
        let clones = agents::cloned_hosts(zone, now).map(|host| {
            format!("a second agent has the identity of {host}, and runs nothing; give the copy another hostname and an empty data folder")
        });
        let missing = |Shortfall { application, cluster, wanted, available }| MissingCopies {
            application,
            cluster,
            wanted,
            available,
        };
        let down = || NodeType::ALL.iter().map(|&node_type| zone.down_nodes(node_type));
        let refusal = |it: &Arc<Application>| Some((it.id.clone(), it.refusal.as_ref()?.message.clone()));
        Status {
            servers,
            paused: zone.control().pause.is_some(),
            brakes: warnings.into_iter().chain(halts).chain(brakes.into_iter().flatten()).chain(clones).collect(),
            missing_copies: data::shortfalls(zone).into_iter().map(missing).collect(),
            stuck_count: stuck.len(),
            stuck: stuck.into_iter().take(STUCK_SHOWN).map(|waiting| show_wait(waiting, now)).collect(),
            environment: settings.environment,
            region: settings.region.clone(),
            version: settings.own_version.clone(),
            rehearsal,
            now: zone.wall_clock(now).into(),
            revision: zone.revision(),
            events_since,
            hosts: census(zone, true),
            nodes: census(zone, false),
            down: down().flatten().take(DOWN_SHOWN).cloned().collect(),
            down_count: down().map(|nodes| nodes.len()).sum(),
            applications: zone.applications().len(),
            capacity: totals(capacity),
            allocated: totals(capacity - room),
            spare_hosts: zone.spare_hosts().cloned().collect(),
            cost_per_hour: zone.cost_per_hour().as_f64(),
            refusals: zone.applications().filter_map(refusal).collect(),
            insufficient_clusters: zone.applications().flat_map(|it| insufficient_clusters(zone, it)).collect(),
            short_clusters: zone.applications().flat_map(|application| short_clusters(zone, application)).collect(),
        }
    };
    Ok(json(&app.compute(summarise).await?))
}

/// The number of hosts, or of other nodes, in each state that has any.
fn census(zone: &Zone, hosts: bool) -> BTreeMap<State, usize> {
    let types = || NodeType::ALL.iter().filter(|node_type| node_type.is_host() == hosts);
    let counts = State::ALL.iter().map(|&state| (state, types().map(|&node_type| zone.count(state, node_type)).sum()));
    counts.filter(|&(_, count)| count > 0).collect()
}

fn short_clusters<'a>(zone: &'a Zone, application: &'a Application) -> impl Iterator<Item = ShortCluster> {
    application.clusters.iter().filter_map(|(cluster, record)| {
        let wanted = record.size()?.nodes;
        let serving = serving(zone, application, cluster);
        let short = || ShortCluster { application: application.id.clone(), cluster: cluster.clone(), wanted, serving };
        (serving < wanted).then(short)
    })
}

fn serving(zone: &Zone, application: &Application, cluster: &ClusterId) -> u32 {
    zone.nodes_of_cluster(&application.id, cluster).filter(|node| node.is_serving()).count() as u32
}

fn insufficient_clusters<'a>(
    zone: &'a Zone,
    application: &'a Application,
) -> impl Iterator<Item = InsufficientCluster> {
    application.clusters.keys().filter_map(|cluster| {
        let decision = zone.decision(&application.id, cluster).filter(|it| it.status == ScalingStatus::Insufficient)?;
        let application = application.id.clone();
        let description = decision.description.clone();
        Some(InsufficientCluster { application, cluster: cluster.clone(), description })
    })
}
