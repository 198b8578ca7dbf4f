//! `explain`, and how a wait is shown.

use std::collections::BTreeSet;
use std::io::Write;
use std::time::Duration;

use api::Client;
use api::zone_v1::{Explanation, Node, Wait};
use types::Hostname;

use crate::output::Output;
use crate::problem::Problem;

const POLL_INTERVAL: Duration = Duration::from_secs(1);

pub(super) async fn explain(client: &Client, name: &str, output: &Output) -> Result<(), Problem> {
    output.show(&client.explain(name).await?, |Explanation { name, facts, waits }| {
        let facts: String = facts.iter().map(|fact| format!("  {}\n", fact.replace('\n', "\n      "))).collect();
        match waits.is_empty() {
            true => format!("{name}\n{facts}\nIt waits for nothing."),
            false => format!("{name}\n{facts}\nWaiting:\n{}", lines(waits)),
        }
    });
    Ok(())
}

/// Reports each new thing that these hosts or nodes wait for, until none of the nodes is active.
pub(super) async fn follow_retirement(client: &Client, names: &[Hostname]) -> Result<(), Problem> {
    let mut shown = BTreeSet::new();
    for name in names {
        while has_active_node(client, name).await? {
            let waits = client.explain(name.as_str()).await?.waits;
            let lines = BTreeSet::from_iter(waits.iter().map(|wait| format!("{}: {}", wait.subject, wait.obstacle)));
            lines.difference(&shown).for_each(|line| _ = writeln!(std::io::stderr(), "{line}"));
            shown = lines;
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        let _ = writeln!(std::io::stderr(), "{name} has handed over its work.");
    }
    Ok(())
}

async fn has_active_node(client: &Client, name: &Hostname) -> Result<bool, Problem> {
    let is_host = !client.hosts(&[("hostname", name.to_string())]).await?.hosts.is_empty();
    let filter = [(if is_host { "host" } else { "search" }, name.to_string()), ("state", "active".into())];
    let is_meant = |node: &Node| is_host || node.hostname == *name;
    Ok(client.nodes(&filter).await?.nodes.iter().any(is_meant))
}

pub(super) fn lines(waits: &[Wait]) -> String {
    let line = |Wait { subject, job, since, until, obstacle, overdue }: &Wait| {
        let when = until.map_or_else(|| format!("since {since:.0}"), |until| format!("until {until:.0}"));
        format!("  {subject}, {when}{} ({job}):\n    {obstacle}\n", if *overdue { ", overdue" } else { "" })
    };
    waits.iter().map(line).collect()
}
