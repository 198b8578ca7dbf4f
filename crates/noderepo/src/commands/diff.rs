//! Changes, drawn like a diff.

use std::collections::BTreeMap;

use api::zone_v1::{Bill, Change, Deployment, HolderChange};
use types::{Action, counted};

use crate::output::{cell, table};

/// The mark of a change, and what is said of it before and after it is made.
fn words(action: Action) -> (char, &'static str, &'static str) {
    match action {
        Action::Add => ('+', "add", "added"),
        Action::Activate => ('+', "activate", "activated"),
        Action::Unretire => ('+', "unretire", "unretired"),
        Action::Resize => ('~', "resize", "resized"),
        Action::Move => ('~', "move", "moved"),
        Action::Update => ('~', "update", "updated"),
        Action::Retire => ('-', "retire", "retired"),
        Action::Release => ('-', "release", "released"),
        Action::Delete => ('-', "delete", "deleted"),
    }
}

/// A line for each change, up to `most`.
pub(super) fn lines(changes: &[Change], most: usize) -> String {
    let rows = changes.iter().take(most).map(|change| {
        let (mark, verb, _) = words(change.action);
        let seat = change.cluster.as_ref().zip(change.index).map(|(cluster, index)| format!("{cluster}/{index}"));
        [format!("{mark} {verb}"), seat.unwrap_or_default(), change.subject.clone(), change.detail.clone()]
    });
    match changes.len() {
        0 => String::new(),
        all if all > most => format!("{}  … and {} more\n", table(["", "", "", ""], rows), all - most),
        _ => table(["", "", "", ""], rows),
    }
}

/// A line for each node with data that will move or go.
pub(super) fn holders(holders: &[HolderChange]) -> String {
    let row = |HolderChange { application, cluster, index, hostname, fate, detail, .. }: &HolderChange| {
        [format!("  {fate}"), format!("{application} {cluster}/{index}"), hostname.to_string(), detail.clone()]
    };
    if holders.is_empty() {
        String::new()
    } else {
        format!("Data:\n{}", table(["", "", "", ""], holders.iter().map(row)))
    }
}

/// "2 to add, 1 to retire", or once it is done "2 added, 1 retired".
pub(super) fn summary(changes: &[Change], dry_run: bool) -> String {
    let count = |&action: &Action| {
        let count = changes.iter().filter(|change| change.action == action).count();
        let (_, verb, done) = words(action);
        (count > 0).then(|| if dry_run { format!("{count} to {verb}") } else { format!("{count} {done}") })
    };
    Vec::from_iter(Action::ALL.iter().filter_map(count)).join(", ")
}

pub(super) fn endpoints(deployment: &Deployment) -> String {
    deployment.endpoints.iter().map(|(name, address)| format!("Clients reach {name} at {address}.\n")).collect()
}

pub(super) fn deployment(deployment: &Deployment, dry_run: bool) -> String {
    let Deployment { id, revision, changes, nodes, warnings, bill, awaited_hosts, awaited_endpoints, .. } = deployment;
    let mut of_nodes: Vec<Change> = changes.iter().filter(|change| change.cluster.is_some()).cloned().collect();
    for change in of_nodes.iter_mut().filter(|change| change.action == Action::Add) {
        let is_grouped = nodes.iter().any(|node| node.cluster == change.cluster && node.group > Some(0));
        let position = nodes.binary_search_by(|node| (&node.cluster, node.index).cmp(&(&change.cluster, change.index)));
        if let Some(group) = position.ok().filter(|_| is_grouped).and_then(|position| nodes.get(position)?.group) {
            change.detail += &format!(", in group {group}");
        }
    }
    let mut text = format!("{id}\n{}", lines(&of_nodes, usize::MAX));
    text += &holders(&deployment.holders);
    text.extend(deployment.notices.iter().map(|notice| format!("{notice}\n")));
    text.extend(bill.iter().map(costs));
    text.extend(warnings.iter().map(|warning| format!("! {warning}\n")));
    let size = size(deployment);
    let counts = [(awaited_hosts.len(), "host"), (awaited_endpoints.len(), "load balancer")];
    let awaited = counts.into_iter().filter(|&(count, _)| count > 0).map(|(count, noun)| counted(count, noun));
    if let Some(awaited) = awaited.reduce(|hosts, balancers| format!("{hosts} and {balancers}")) {
        return text
            + &match dry_run {
                true => format!("Plan: wait for {awaited}, and then have {size}. Nothing was changed.\n"),
                false => {
                    format!("Accepted as revision {revision}. It waits for {awaited}, and the zone then finishes it.\n")
                }
            };
    }
    text += &endpoints(deployment);
    text + &match (of_nodes.is_empty(), changes.is_empty(), dry_run) {
        (_, true, _) => format!("No changes: it has its {size}.\n"),
        (true, _, true) => format!("Plan: its document changes, and its {size} stay as they are.\n"),
        (true, _, false) => format!("Deployed as revision {revision}: its {size} stay as they are.\n"),
        (false, _, true) => format!("Plan: {}, leaving {size}. Nothing was changed.\n", summary(&of_nodes, true)),
        (false, _, false) => {
            format!("Deployed as revision {revision}: {}, leaving {size}.\n", summary(&of_nodes, false))
        }
    }
}

pub(super) fn size(deployment: &Deployment) -> String {
    counted(deployment.nodes.iter().filter(|node| !node.retired).count(), "node")
}

/// A line for each kind of host that is bought or freed, and the sum.
fn costs(Bill { bought, freed, change_per_hour }: &Bill) -> String {
    let mut kinds = BTreeMap::<_, usize>::new();
    for (verb, host) in bought.iter().map(|host| ("+ buy", host)).chain(freed.iter().map(|host| ("- free", host))) {
        *kinds.entry((verb, &host.flavor, &host.failure_domain, host.cost_per_hour)).or_default() += 1;
    }
    let rows = kinds.into_iter().map(|((verb, flavor, domain, price), hosts)| {
        [verb.into(), counted(hosts, "host"), cell(flavor), cell(domain), format!("${price} an hour each")]
    });
    let sign = if *change_per_hour < 0.0 { '-' } else { '+' };
    format!("{}Cost: {sign}${:.2} an hour\n", table(["", "", "", "", ""], rows), change_per_hour.abs())
}
