//! `hosts` and `hosts add`.

use std::cmp::Reverse;

use api::zone_v1::{Change, Host, Hosts, Inventory, Outcome};
use api::{Client, WriteOptions};
use types::{Action, Quantity, counted};

use super::{diff, joined};
use crate::arguments::{self, AddHosts, HostOrder};
use crate::files::{Source, Tables};
use crate::output::{Output, cell, titled_table, with_progress};
use crate::problem::Problem;

/// New hosts are in the table that the operator has just given, so a few show enough.
const ADDITIONS_SHOWN: usize = 10;

pub(super) async fn add(client: &Client, arguments: AddHosts, output: &Output) -> Result<(), Problem> {
    let AddHosts { file, ready, nodes, decimal, write } = arguments;
    let read = |path: Option<std::path::PathBuf>| path.as_deref().map(Source::read).transpose();
    let tables = Tables::read(read(file)?, read(nodes)?, decimal)?;
    tables.notes().for_each(|note| output.note(note));
    let inventory = tables.inventory(ready)?;
    let options = WriteOptions::from(write);
    let what = format!("Entering {}", counted(inventory.hosts.len(), "host"));
    let outcome = with_progress(what, client.add_hosts(&inventory, &options)).await;
    output
        .show(&outcome.map_err(|error| tables.explain(error))?, |outcome| report(&inventory, outcome, options.dry_run));
    Ok(())
}

fn report(inventory: &Inventory, outcome: &Outcome, dry_run: bool) -> String {
    let listed: std::collections::BTreeSet<_> = inventory.hosts.iter().map(|host| host.hostname.as_str()).collect();
    let of_hosts = |change: &&Change| listed.contains(change.subject.as_str());
    let hosts: Vec<_> = outcome.changes.iter().filter(of_hosts).cloned().collect();
    let nodes: Vec<_> = outcome.changes.iter().filter(|change| change.cluster.is_some()).cloned().collect();
    let (added, changed): (Vec<_>, Vec<_>) = hosts.iter().cloned().partition(|change| change.action == Action::Add);
    let summary = |what: &str, changes: &[Change], rows: usize| {
        let unchanged = rows.saturating_sub(changes.len());
        let parts = [
            diff::summary(changes, dry_run),
            if unchanged > 0 { format!("{unchanged} unchanged") } else { String::new() },
        ];
        if rows == 0 { String::new() } else { format!("{what}: {}.\n", parts.join(", ").trim_matches([',', ' '])) }
    };
    let mut text = diff::lines(&added, ADDITIONS_SHOWN)
        + &diff::lines(&changed, usize::MAX)
        + &diff::lines(&nodes, ADDITIONS_SHOWN)
        + &diff::holders(&outcome.holders);
    text += &(summary("Hosts", &hosts, listed.len()) + &summary("Nodes", &nodes, inventory.nodes.len()));
    if dry_run {
        text += "Nothing was changed.";
    } else if !added.is_empty() && !inventory.ready {
        text += "New hosts take no nodes until they are ready. Run this again with --ready to put them in service.";
    }
    text
}

pub(super) async fn list(client: &Client, arguments: arguments::Hosts, output: &Output) -> Result<(), Problem> {
    let arguments::Hosts { state, failure_domain, switch, search, sort, .. } = arguments;
    let filter = [
        ("state", joined(&state, ",")),
        ("failure_domain", cell(&failure_domain)),
        ("switch", cell(&switch)),
        ("search", cell(&search)),
    ];
    // With the pools, `hosts add` can make the same hosts from the answer.
    let pools = output.json.then(|| ("pools", "true".to_owned()));
    let mut answer = client.hosts(&Vec::from_iter(filter.iter().cloned().chain(pools))).await?;
    let free = |all: Quantity, used| all - Quantity::near(used);
    match sort {
        HostOrder::Name => {}
        HostOrder::State => answer.hosts.sort_by_key(|host| host.state),
        HostOrder::Domain => answer.hosts.sort_by_key(|host| (host.failure_domain.clone(), host.switch.clone())),
        HostOrder::Nodes => answer.hosts.sort_by_key(|host| Reverse(host.nodes)),
        HostOrder::FreeVcpu => answer.hosts.sort_by_key(|it| Reverse(free(it.resources.vcpu, it.allocated.vcpu))),
        HostOrder::FreeMemory => {
            answer.hosts.sort_by_key(|it| Reverse(free(it.resources.memory_gb, it.allocated.memory_gb)))
        }
    }
    output.show(&answer, |Hosts { hosts, .. }| match hosts.is_empty() {
        true if filter.iter().all(|(_, value)| value.is_empty()) => {
            "There are no hosts. Add some with `noderepo hosts add FILE --ready`.".into()
        }
        true => "No host matches.".into(),
        false => titled_table(hosts.iter().map(row)),
    });
    Ok(())
}

fn row(host: &Host) -> [(&'static str, String); 12] {
    let used = host.allocated;
    let all = &host.resources;
    let labels: Vec<_> = host.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
    [
        ("HOST", host.hostname.to_string()),
        ("STATE", host.state.to_string()),
        ("FLAVOR", cell(&host.flavor)),
        ("NODES", host.pool_size.map_or(host.nodes.to_string(), |most| format!("{}/{most}", host.nodes))),
        ("VCPU", format!("{}/{}", used.vcpu, all.vcpu)),
        ("MEMORY GB", format!("{}/{}", used.memory_gb, all.memory_gb)),
        ("DISK GB", format!("{}/{}", used.disk_gb, all.disk_gb)),
        ("GPUS", if all.gpu_count == 0 { String::new() } else { format!("{}/{}", used.gpu_count, all.gpu_count) }),
        ("DOMAIN", cell(&host.failure_domain)),
        ("SWITCH", cell(&host.switch)),
        ("LABELS", labels.join(",")),
        ("REMARKS", host.remarks.join("; ")),
    ]
}
