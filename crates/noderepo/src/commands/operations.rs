//! `retire`, `fail`, `park`, `recover`, `restart`, `reboot`, `pause`, `resume` and `jobs`.

use api::zone_v1::{Job, Jobs, Operation, Outcome};
use api::{Client, WriteOptions};
use types::{Hostname, NodeType};

use super::{diff, joined, show_message};
use crate::arguments::{Reboot, Restart};
use crate::output::{Output, cell, table, with_progress};
use crate::problem::Problem;

pub(super) async fn operate(
    client: &Client,
    verb: &str,
    (operation, options): (Operation, WriteOptions),
    output: &Output,
) -> Result<(), Problem> {
    let outcome = with_progress("Placing replacements".into(), client.operate(verb, &operation, &options)).await?;
    output.show(&outcome, |Outcome { revision, changes, holders, warnings }| {
        // A folder that was not on record is named by its id, which `explain` does not know.
        let named =
            operation.hostnames.iter().map(Hostname::as_str).find(|name| changes.iter().any(|it| it.subject == *name));
        let first = named.or(changes.first().map(|change| change.subject.as_str())).unwrap_or_default();
        let mut text = diff::lines(changes, usize::MAX) + &diff::holders(holders);
        text.extend(warnings.iter().map(|warning| format!("! {warning}\n")));
        text + &match (changes.is_empty(), options.dry_run) {
            (true, _) if verb == "recover" && !options.dry_run => format!("Done as revision {revision}."),
            (true, _) => "No changes.".into(),
            (false, true) => format!("Plan: {}. Nothing was changed.", diff::summary(changes, true)),
            (false, false) => format!("Done as revision {revision}. `noderepo explain {first}` shows what is left."),
        }
    });
    Ok(())
}

pub(super) async fn restart(
    client: &Client,
    Restart { application, cluster, hostname, force, write }: Restart,
    output: &Output,
) -> Result<(), Problem> {
    let id = &application;
    let nodes = super::applications::find(client, id).await?.nodes;
    let is_meant = |node: &api::zone_v1::Node| {
        node.state == types::State::Active
            && (cluster.is_none() || node.cluster == cluster)
            && hostname.as_ref().is_none_or(|name| node.hostname == *name)
    };
    if !nodes.iter().any(is_meant) {
        return Err(Problem::new(format!("no active node of {id} matches; `noderepo nodes {id}` lists its nodes")));
    }
    let filter = [("application", id.to_string()), ("cluster", cell(&cluster)), ("hostname", cell(&hostname))];
    let filter = filter.into_iter().filter(|(_, value)| !value.is_empty());
    let filter = Vec::from_iter(filter.chain(force.then(|| ("force", "true".into()))));
    let answer = client.restart(&filter, &write.into()).await?;
    show_message(output, &answer, &format!("`noderepo explain {id}` shows what they wait for."));
    Ok(())
}

pub(super) async fn reboot(
    client: &Client,
    Reboot { hostnames, all, write }: Reboot,
    output: &Output,
) -> Result<(), Problem> {
    let named = [("hostname", joined(&hostnames, ","))];
    let hosts = if all { Vec::new() } else { client.hosts(&named).await?.hosts };
    if let Some(name) = hostnames.iter().find(|&name| !hosts.iter().any(|host| host.hostname == *name)) {
        return Err(Problem::new(format!(
            "there is no host {name}; `noderepo hosts` lists them, and `restart` is for nodes"
        )));
    }
    if all && client.status().await?.hosts.is_empty() {
        return Err(Problem::new("the zone has no hosts to reboot; check --server"));
    }
    let types = Vec::from_iter(NodeType::ALL.iter().filter(|node_type| node_type.is_host()));
    let filter = if all { [("type", joined(&types, ","))] } else { named };
    let answer = client.reboot(&filter, &write.into()).await?;
    show_message(output, &answer, "`noderepo status` shows what they wait for.");
    Ok(())
}

pub(super) async fn set_paused(
    client: &Client,
    paused: bool,
    options: WriteOptions,
    output: &Output,
) -> Result<(), Problem> {
    output.show(&client.set_paused(paused, &options).await?, |outcome| {
        let text = match (paused, outcome.changes.is_empty(), options.dry_run) {
            (true, true, _) => "The zone is paused already.",
            (false, true, _) => "The zone is not paused.",
            (true, _, true) => "Plan: pause the zone. Nothing was changed.",
            (false, _, true) => "Plan: resume the zone. Nothing was changed.",
            (true, ..) => "The zone is paused. Nodes that fail are still replaced, and requests still work.",
            (false, ..) => "The zone is resumed.",
        };
        diff::holders(&outcome.holders) + text
    });
    Ok(())
}

pub(super) async fn jobs(client: &Client, output: &Output) -> Result<(), Problem> {
    let row = |Job { name, purpose, active, last_pass }: &Job| {
        [
            name.clone(),
            if *active { "active" } else { "inactive" }.into(),
            cell(&last_pass.map(|pass| format!("{:.0}", pass.at))),
            cell(&last_pass.map(|pass| format!("{:.2}", pass.success_factor))),
            purpose.clone(),
        ]
    };
    output.show(&client.jobs().await?, |Jobs { jobs }| {
        table(["JOB", "STATE", "LAST PASS", "SUCCESS", "DOES"], jobs.iter().map(row))
    });
    Ok(())
}

pub(super) async fn run_job(client: &Client, job: &str, dry_run: bool, output: &Output) -> Result<(), Problem> {
    let options = WriteOptions { dry_run, ..WriteOptions::default() };
    let answer = with_progress(format!("Running {job}"), client.run_job(job, &options)).await?;
    show_message(output, &answer, "`noderepo events` shows what it did.");
    Ok(())
}
