//! `plan`, `deploy`, `remove` and `apps`.

use std::path::Path;

use api::zone_v1::{Application, Applications, ClusterSummary, Deployment, Outcome};
use api::{Client, ClientError, ErrorCode, WriteOptions};
use terms::{ApplicationId, counted, nearest};

use super::{diff, size_cells};
use crate::files::{ApplicationFile, Source};
use crate::output::{Output, cell, table, with_progress};
use crate::problem::Problem;

pub(super) async fn deploy(
    client: &Client,
    path: &Path,
    options: WriteOptions,
    output: &Output,
) -> Result<(), Problem> {
    let file = ApplicationFile::read(Source::read(path)?)?;
    let answer = with_progress(format!("Placing {}", file.id), client.deploy(&file.id, &file.document, &options)).await;
    output.show(&answer.map_err(|error| file.explain(error))?, |answer| diff::deployment(answer, options.dry_run));
    Ok(())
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
    output.show(&outcome, |Outcome { revision, changes, .. }| {
        let of_nodes: Vec<_> = changes.iter().filter(|change| change.cluster.is_some()).cloned().collect();
        let (lines, nodes) = (diff::lines(&of_nodes, usize::MAX), counted(of_nodes.len(), "node"));
        match options.dry_run {
            true => format!("{id}\n{lines}Plan: remove it, and give up {nodes} with their data. Nothing was changed."),
            false => format!("{id}\n{lines}Removed as revision {revision}: {nodes} to be wiped."),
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
    let known = client.applications().await.map(|all| all.applications).unwrap_or_default();
    let similar = nearest(id.as_str(), known.iter().map(|application| application.id.as_str()));
    let remedy = similar.map_or("`noderepo apps` lists them".into(), |similar| format!("did you mean {similar}?"));
    let mut problem = Problem::new(format!("there is no application {id}; {remedy}"));
    problem.code = Some(ErrorCode::NotFound);
    problem
}

pub(super) async fn list(client: &Client, output: &Output) -> Result<(), Problem> {
    output.show(&client.applications().await?, |Applications { applications }| {
        if applications.is_empty() {
            return "There are no applications. Deploy one with `noderepo deploy FILE`.".into();
        }
        let header = [
            "APPLICATION",
            "CLUSTER",
            "TYPE",
            "SERVING",
            "RETIRED",
            "GROUPS",
            "VCPU",
            "MEMORY GB",
            "DISK GB",
            "GPUS",
            "VERSION",
        ];
        table(header, applications.iter().flat_map(|it| it.clusters.iter().map(move |cluster| row(it, cluster))))
    });
    Ok(())
}

fn row(application: &Application, cluster: &ClusterSummary) -> [String; 11] {
    let [vcpu, memory, disk, gpus] = size_cells(&cluster.resources);
    [
        application.id.to_string(),
        cluster.id.to_string(),
        cluster.cluster_type.to_string(),
        format!("{}/{}", cluster.serving, cluster.wanted),
        cell(&Some(cluster.retired).filter(|&retired| retired > 0)),
        cluster.groups.to_string(),
        vcpu,
        memory,
        disk,
        gpus,
        cell(&cluster.version),
    ]
}
