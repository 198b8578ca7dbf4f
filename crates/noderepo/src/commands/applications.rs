//! `plan`, `deploy`, `remove` and `apps`.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use api::zone_v1::{Application, Applications, ClusterSummary, Deployment, DeploymentStatus, Outcome, Usage};
use api::{Client, ClientError, ErrorCode, WriteOptions};
use types::{ApplicationId, Load, ScalingStatus, counted, nearest};

use super::{diff, size_cells};
use crate::arguments::AppOrder;
use crate::files::{ApplicationFile, Source};
use crate::output::{Output, cell, titled_table, with_progress};
use crate::problem::Problem;

pub(super) async fn deploy(
    client: &Client,
    path: &Path,
    options: WriteOptions,
    wait: bool,
    output: &Output,
) -> Result<(), Problem> {
    let file = ApplicationFile::read(Source::read(path)?)?;
    let answer = with_progress(format!("Placing {}", file.id), client.deploy(&file.id, &file.document, &options)).await;
    let accepted = answer.map_err(|error| file.explain(error))?;
    let must_wait = wait && !options.dry_run && accepted.status == DeploymentStatus::Waiting;
    if !must_wait || !output.json {
        output.show(&accepted, |answer| diff::deployment(answer, options.dry_run));
    }
    if must_wait {
        let Deployment { status, revision, nodes, endpoints, .. } = await_hosts(client, &accepted, output).await?;
        let awaited_hosts = Vec::new();
        let awaited_endpoints = Vec::new();
        let done = Deployment { status, revision, nodes, endpoints, awaited_hosts, awaited_endpoints, ..accepted };
        output.show(&done, |done| {
            format!("{}Deployed as revision {revision}, with {}.", diff::endpoints(done), diff::size(done))
        });
    }
    Ok(())
}

/// Follows a deployment that waits, until it is active or given up. The zone finishes it even if nobody follows.
async fn await_hosts(client: &Client, accepted: &Deployment, output: &Output) -> Result<Deployment, Problem> {
    const POLL: Duration = Duration::from_millis(500);
    const POLLS_PER_EXPLANATION: u32 = 10;
    let id = &accepted.id;
    let mut all = accepted.awaited_hosts.len();
    let mut told = all;
    let mut is_away = false;
    let mut obstacles = BTreeSet::new();
    let mut polls = 0_u32;
    loop {
        polls = polls.wrapping_add(1);
        tokio::time::sleep(POLL).await;
        let now = match client.application(id).await {
            Err(error @ (ClientError::Unreachable { .. } | ClientError::Interrupted { .. })) => {
                if !std::mem::replace(&mut is_away, true) {
                    output.note(&format!("{error}. The deployment is stored, so this waits on"));
                }
                continue;
            }
            answer => answer?,
        };
        is_away = false;
        if let Some(refusal) = &now.refusal {
            let problem = Problem::new(format!("the deployment was given up: {refusal}"));
            return Err(problem.with_code(ErrorCode::NodeAllocationFailure));
        }
        if now.status != DeploymentStatus::Waiting {
            return Ok(now);
        }
        if polls.is_multiple_of(POLLS_PER_EXPLANATION)
            && let Ok(explanation) = client.explain(id.as_str()).await
        {
            // Many hosts mostly wait for one thing, so one is named for each job.
            let stuck =
                explanation.waits.into_iter().filter(|wait| wait.until.is_none() && wait.subject != id.as_str());
            for wait in stuck.filter(|wait| obstacles.insert(wait.job.clone())) {
                output.progress(&format!("{}: {}", wait.subject, wait.obstacle));
            }
        }
        let left = now.awaited_hosts.len();
        all = all.max(left);
        if std::mem::replace(&mut told, left) != left {
            output.progress(&format!("{} of {} in service", all - left, counted(all, "host")));
        }
    }
}

pub(super) async fn remove(
    client: &Client,
    id: &ApplicationId,
    options: WriteOptions,
    output: &Output,
) -> Result<(), Problem> {
    let outcome = client.remove(id, &options).await?;
    // The route succeeds for an application that is not there, so that it can be repeated. A person has made a slip.
    if outcome.changes.is_empty() {
        return Err(no_such_application(client, id).await);
    }
    outcome.warnings.iter().for_each(|warning| output.note(warning));
    output.show(&outcome, |Outcome { revision, changes, holders, .. }| {
        let of_nodes: Vec<_> = changes.iter().filter(|change| change.cluster.is_some()).cloned().collect();
        let lines = diff::lines(&of_nodes, usize::MAX) + &diff::holders(holders);
        let nodes = counted(of_nodes.len(), "node");
        match options.dry_run {
            true => format!("{id}\n{lines}Plan: remove it, and give up {nodes} with their data. Nothing was changed."),
            false => format!("{id}\n{lines}Removed as revision {revision}: {nodes} given up."),
        }
    });
    Ok(())
}

pub(super) async fn show(client: &Client, id: &ApplicationId, output: &Output) -> Result<(), Problem> {
    output.show(&find(client, id).await?, |Deployment { document, .. }| toml::to_string(document).unwrap_or_default());
    Ok(())
}

pub(super) async fn find(client: &Client, id: &ApplicationId) -> Result<Deployment, Problem> {
    match client.application(id).await {
        Err(ClientError::Refused(body)) if body.code == ErrorCode::NotFound => {
            Err(no_such_application(client, id).await)
        }
        answer => Ok(answer?),
    }
}

async fn no_such_application(client: &Client, id: &ApplicationId) -> Problem {
    let known = client.applications(&[]).await.map(|all| all.applications).unwrap_or_default();
    let similar = nearest(id.as_str(), known.iter().map(|application| application.id.as_str()));
    let remedy = similar.map_or("`noderepo apps` lists them".into(), |similar| format!("did you mean {similar}?"));
    Problem::new(format!("there is no application {id}; {remedy}")).with_code(ErrorCode::NotFound)
}

pub(super) async fn list(
    client: &Client,
    search: Option<String>,
    sort: AppOrder,
    output: &Output,
) -> Result<(), Problem> {
    let mut answer = client.applications(&[("search", cell(&search))]).await?;
    let amount = |cluster: &ClusterSummary| match sort {
        AppOrder::Name => 0.0,
        AppOrder::Nodes => cluster.serving.into(),
        AppOrder::Cost => cluster.cost_per_hour,
        AppOrder::Unused => cluster.usage.as_ref().map_or(0.0, |usage| usage.unused_cost_per_hour),
    };
    let total = |application: &Application| application.clusters.iter().map(amount).fold(0.0, |sum, it| sum + it);
    answer.applications.sort_by(|a, b| f64::total_cmp(&total(b), &total(a)));
    output.show(&answer, |Applications { applications, .. }| {
        if applications.is_empty() && search.is_some() {
            return "No application matches.".into();
        }
        if applications.is_empty() {
            return "There are no applications. Deploy one with `noderepo deploy FILE`.".into();
        }
        let refused = applications.iter().filter(|it| it.status == DeploymentStatus::Refused);
        let refused: String =
            refused.map(|it| format!("! {0} was refused; `noderepo explain {0}` says why\n", it.id)).collect();
        let is_listed = applications.iter().flat_map(|it| &it.clusters).any(|cluster| cluster.at_list_prices);
        titled_table(applications.iter().flat_map(|it| it.clusters.iter().map(move |cluster| row(it, cluster))))
            + if is_listed { "Nodes on hosts that have no price are counted at list prices.\n" } else { "" }
            + &refused
    });
    Ok(())
}

fn row(application: &Application, cluster: &ClusterSummary) -> [(&'static str, String); 18] {
    let percent = |usage: &Usage| {
        let Load { cpu, memory, disk, .. } = usage.load.map(|share| 100.0 * share);
        format!("{cpu:.0}/{memory:.0}/{disk:.0}")
    };
    let status = match (application.status, cluster.autoscaling) {
        (DeploymentStatus::Active, None) => "",
        (DeploymentStatus::Active, Some(ScalingStatus::Unavailable)) => "not scaling",
        (DeploymentStatus::Active, Some(ScalingStatus::Waiting)) => "waits to scale",
        (DeploymentStatus::Active, Some(status)) => status.as_str(),
        (DeploymentStatus::Reserved, _) => "reserved",
        (DeploymentStatus::Waiting, _) => "waiting",
        (DeploymentStatus::Refused, _) => "refused",
    };
    let [vcpu, memory, disk, gpus] = size_cells(&cluster.resources);
    let election = cluster.election.as_ref();
    [
        ("APPLICATION", application.id.to_string()),
        ("CLUSTER", cluster.id.to_string()),
        ("TYPE", cluster.cluster_type.to_string()),
        ("SERVING", format!("{}/{}", cluster.serving, cluster.wanted)),
        ("RETIRED", cell(&Some(cluster.retired).filter(|&retired| retired > 0))),
        ("PRIMARY", cell(&election.map(|it| it.primary.as_ref().map_or("none".into(), ToString::to_string)))),
        ("TERM", cell(&election.map(|it| it.term))),
        ("LAG", cell(&election.and_then(|it| it.lag))),
        ("GROUPS", cluster.groups.to_string()),
        ("VCPU", vcpu),
        ("MEMORY GB", memory),
        ("DISK GB", disk),
        ("GPUS", gpus),
        ("VERSION", cell(&cluster.version)),
        ("CPU/MEM/DISK %", cell(&cluster.usage.as_ref().map(percent))),
        ("$/H", format!("{:.2}", cluster.cost_per_hour)),
        ("UNUSED $/H", cell(&cluster.usage.as_ref().map(|usage| format!("{:.2}", usage.unused_cost_per_hour)))),
        ("STATUS", status.into()),
    ]
}
