//! `status` and `check`.

use std::collections::BTreeMap;
use std::process::ExitCode;

use api::Client;
use api::zone_v1::{Check, InsufficientCluster, MissingCopies, Server, ShortCluster, Status};
use types::{State, counted, listed};

use crate::output::{Output, table, with_progress};
use crate::problem::Problem;

const STUCK_SHOWN: usize = 20;

pub(super) async fn status(client: &Client, output: &Output) -> Result<(), Problem> {
    output.show(&client.status().await?, |status: &Status| {
        let Status { environment, region, revision, version, now, spare_hosts, .. } = status;
        let rehearsal = if status.rehearsal { format!(", in rehearsal at {now:.0}") } else { String::new() };
        let spares = if spare_hosts.is_empty() { String::new() } else { format!(" (spare: {})", listed(spare_hosts)) };
        let overview = [
            ["Zone".into(), format!("{environment}.{region} at revision {revision}, on noderepo {version}{rehearsal}")],
            ["Hosts".into(), census(&status.hosts) + &spares],
            ["Nodes".into(), census(&status.nodes)],
            ["Applications".into(), status.applications.to_string()],
        ];
        let cost = ["Cost".into(), format!("${:.2} an hour", status.cost_per_hour)];
        let overview = overview.into_iter().chain((status.cost_per_hour > 0.0).then_some(cost));
        let server = |Server { url, leading, node, fault, version }: &Server| {
            let facts = [
                Some(format!("{url}, version {version}")),
                node.as_ref().map(|node| format!("on {node}")),
                leading.then(|| "leads".into()),
                fault.clone(),
            ];
            ["Server".into(), Vec::from_iter(facts.into_iter().flatten()).join(", ")]
        };
        let mut text = table(["", ""], overview.chain(status.servers.iter().map(server))) + &usage(status);
        text.extend(
            status.refusals.iter().map(|(id, refusal)| format!("\n! a deployment of {id} was given up: {refusal}")),
        );
        for ShortCluster { application, cluster, wanted, serving } in &status.short_clusters {
            text += &format!("\n! {application} {cluster} has {serving} of its {wanted} nodes");
        }
        for MissingCopies { application, cluster, wanted, available } in &status.missing_copies {
            text += &format!("\n! {application} {cluster} has {available} of {wanted} copies of some data up");
        }
        for InsufficientCluster { application, cluster, description } in &status.insufficient_clusters {
            text += &format!("\n! {application} {cluster} cannot grow: {description}");
        }
        text.extend((status.down_count > 0).then(|| format!("\n! down: {}", listed(&status.down))));
        let unnamed = status.down_count.saturating_sub(status.down.len());
        text.extend((unnamed > 0).then(|| format!(" and {unnamed} more")));
        text.extend(status.brakes.iter().map(|brake| format!("\n! {brake}")));
        if status.stuck_count > 0 {
            let shown = status.stuck.get(..STUCK_SHOWN).unwrap_or(&status.stuck);
            text = format!("{}\n\nWaiting, the longest first:\n{}", text.trim_end(), super::waits::lines(shown));
            text.extend(
                (status.stuck_count > shown.len())
                    .then(|| format!("  … and {} more", status.stuck_count - shown.len())),
            );
        }
        text
    });
    Ok(())
}

fn census(counts: &BTreeMap<State, usize>) -> String {
    let parts: Vec<_> = counts.iter().map(|(state, count)| format!("{count} {state}")).collect();
    if parts.is_empty() { "none".into() } else { parts.join(", ") }
}

fn usage(Status { allocated, capacity, .. }: &Status) -> String {
    const WIDTH: usize = 20;
    let resources = [
        ("vcpu", allocated.vcpu, capacity.vcpu),
        ("memory GB", allocated.memory_gb, capacity.memory_gb),
        ("disk GB", allocated.disk_gb, capacity.disk_gb),
        ("GPUs", allocated.gpu_count.into(), capacity.gpu_count.into()),
    ];
    let row = |(name, used, all): (&str, f64, f64)| {
        let filled = ((used / all * WIDTH as f64).ceil() as usize).min(WIDTH);
        let bar = format!("{}{} {:.0} %", "█".repeat(filled), "░".repeat(WIDTH - filled), 100.0 * used / all);
        [name.into(), format!("{used:.0}"), format!("{all:.0}"), bar]
    };
    let rows: Vec<_> = resources.into_iter().filter(|&(.., all)| all > 0.0).map(row).collect();
    if rows.is_empty() {
        String::new()
    } else {
        format!("\n{}", table(["RESOURCE", "ALLOCATED", "CAPACITY", ""], rows))
    }
}

pub(super) async fn check(client: &Client, output: &Output) -> Result<ExitCode, Problem> {
    let check = with_progress("Checking".into(), client.check()).await?;
    output.show(&check, |Check { violations }| match violations.len() {
        0 => "The zone keeps all its invariants.".into(),
        count => {
            let rows = violations.iter().map(|violation| [violation.invariant.clone(), violation.message.clone()]);
            table(["INVARIANT", "VIOLATION"], rows) + &counted(count, "violation") + "."
        }
    });
    Ok(super::exit_code(check.violations.is_empty()))
}
