//! `explain`, and how a wait is shown.

use std::collections::BTreeSet;
use std::time::Duration;

use api::Client;
use api::zone_v1::{Explanation, Node, Wait};
use types::Hostname;

use crate::output::{Output, cell};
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

/// The active nodes that have these names, or are on these hosts.
pub(super) async fn active_nodes(client: &Client, names: &[Hostname]) -> Result<Vec<Node>, Problem> {
    let mut nodes = Vec::new();
    for name in names {
        let is_host = !client.hosts(&[("hostname", name.to_string())]).await?.hosts.is_empty();
        let filter = [(if is_host { "host" } else { "search" }, name.to_string()), ("state", "active".into())];
        nodes.extend(client.nodes(&filter).await?.nodes.into_iter().filter(|node| is_host || node.hostname == *name));
    }
    Ok(nodes)
}

/// Reports each new thing that these nodes wait for, until none is active and those that were relocated are healthy.
pub(super) async fn follow_retirement(client: &Client, nodes: &[Node], output: &Output) -> Result<(), Problem> {
    let mut shown = BTreeSet::new();
    for node in nodes {
        while let Some(lines) = progress(client, node).await? {
            lines.difference(&shown).for_each(|line| output.progress(line));
            shown = lines;
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        output.progress(&format!("{} has handed over its work.", node.hostname));
    }
    Ok(())
}

/// What the node with a retiring node's index waits for, unless that has gone or is healthy elsewhere.
async fn progress(client: &Client, old: &Node) -> Result<Option<BTreeSet<String>>, Problem> {
    let filter = [("application", cell(&old.application)), ("cluster", cell(&old.cluster)), ("state", "active".into())];
    let is_unfinished =
        |node: &Node| node.index == old.index && (node.hostname == old.hostname || !node.remarks.is_empty());
    let Some(node) = client.nodes(&filter).await?.nodes.into_iter().find(is_unfinished) else { return Ok(None) };
    let waits = client.explain(node.hostname.as_str()).await?.waits;
    let hint = (node.hostname != old.hostname).then(|| {
        format!(
            "{} has become {1}, which is not healthy yet; `noderepo explain {1}` says more",
            old.hostname, node.hostname
        )
    });
    Ok(Some(waits.iter().map(|wait| format!("{}: {}", wait.subject, wait.obstacle)).chain(hint).collect()))
}

pub(super) fn lines(waits: &[Wait]) -> String {
    let line = |Wait { subject, job, since, until, obstacle, overdue }: &Wait| {
        let when = until.map_or_else(|| format!("since {since:.0}"), |until| format!("until {until:.0}"));
        format!("  {subject}, {when}{} ({job}):\n    {obstacle}\n", if *overdue { ", overdue" } else { "" })
    };
    waits.iter().map(line).collect()
}
