//! The figures of a run.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use sha2::{Digest, Sha256};
use terms::{ApplicationId, FlavorName, Hostname, NodeType, RetireCause, State, Timestamp};
use zone::{Change, ChangeSet, Zone};

#[derive(Debug, Clone, PartialEq)]
pub struct Report {
    pub deployments: u64,
    pub refused: u64,
    pub first_refusal: Option<String>,
    /// The most hosts that had a node at once.
    pub peak_hosts: usize,
    /// From the workload's first row to its last, at the flavors' prices.
    pub cost: f64,
    pub node_days: f64,
    /// Nodes that were replaced while their clusters still wanted them.
    pub node_moves: u64,
    /// The longest that a wanted node was not active.
    pub max_wait: Duration,
    /// Machines that the zone has no record of.
    pub leaked_hosts: usize,
    pub faults: u64,
    pub restarts: u64,
    pub commits: u64,
    pub violations: Vec<String>,
    /// Of the zone at the end.
    pub digest: String,
    pub timeline: Vec<Life>,
}

/// The time for which a machine was paid, in the workload's seconds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Life {
    pub hostname: Hostname,
    pub flavor: Option<FlavorName>,
    pub from_s: u64,
    pub until_s: u64,
}

#[derive(Default)]
pub(crate) struct Ledger {
    pub(crate) deployments: u64,
    pub(crate) refused: u64,
    pub(crate) first_refusal: Option<String>,
    pub(crate) faults: u64,
    pub(crate) restarts: u64,
    pub(crate) violations: Vec<String>,
    in_use: BTreeSet<Hostname>,
    peak_hosts: usize,
    node_seconds: f64,
    node_moves: u64,
    short_since: BTreeMap<ApplicationId, Timestamp>,
    max_wait: Duration,
}

impl Ledger {
    pub(crate) fn pass_time(&mut self, zone: &Zone, time: Duration) {
        self.node_seconds += zone.count(State::Active, NodeType::Tenant) as f64 * time.as_secs_f64();
    }

    pub(crate) fn count(&mut self, zone: &Zone, changes: &ChangeSet, now: Timestamp) {
        let mut resized: BTreeSet<_> = changes.applications.iter().map(|change| &change.record().id).collect();
        for change in changes.nodes.iter().filter(|change| change.record().node_type == NodeType::Tenant) {
            let node = change.record();
            if let Change::Updated { before, after } = change {
                if before.is_serving() == after.is_serving() {
                    continue;
                }
                let cause = after.allocation.as_ref().and_then(|allocation| allocation.retired);
                let is_lost = matches!(after.state, State::Failed | State::Parked);
                self.node_moves +=
                    u64::from(before.is_serving() && (is_lost || cause.is_some_and(|it| it != RetireCause::Surplus)));
            }
            resized.extend(node.owner());
            match &node.parent {
                Some(host) if zone.children_of(host).is_empty() => drop(self.in_use.remove(host)),
                host => self.in_use.extend(host.clone()),
            }
        }
        self.peak_hosts = self.peak_hosts.max(self.in_use.len());
        for id in resized {
            if is_short(zone, id) {
                self.short_since.entry(id.clone()).or_insert(now);
            } else if let Some(since) = self.short_since.remove(id) {
                self.max_wait = self.max_wait.max(now.since(since));
            }
        }
    }

    /// `paid` is the workload's first and last second.
    pub(crate) fn close(self, zone: &Zone, machines: impl Iterator<Item = Hostname>, paid: (u64, u64)) -> Report {
        let (known, leaked): (Vec<_>, Vec<_>) = machines.partition(|hostname| zone.node(hostname).is_some());
        let life = |host: &std::sync::Arc<zone::Node>| Life {
            hostname: host.hostname.clone(),
            flavor: host.flavor.clone(),
            from_s: paid.0,
            until_s: paid.1,
        };
        let timeline: Vec<_> = zone.named(known.iter()).map(life).collect();
        let price = |life: &Life| Some(zone.settings().flavors.get(life.flavor.as_ref()?)?.cost_per_hour.as_f64());
        let per_hour = timeline.iter().filter_map(price).fold(0.0, |sum, price| sum + price);
        Report {
            deployments: self.deployments,
            refused: self.refused,
            first_refusal: self.first_refusal,
            peak_hosts: self.peak_hosts,
            cost: per_hour * (paid.1 - paid.0) as f64 / 3600.0,
            node_days: self.node_seconds / 86_400.0,
            node_moves: self.node_moves,
            max_wait: self.max_wait,
            leaked_hosts: leaked.len(),
            faults: self.faults,
            restarts: self.restarts,
            commits: zone.revision(),
            violations: self.violations,
            digest: hex::encode(Sha256::digest(format!("{:?}", zone.records()))),
            timeline,
        }
    }
}

/// Whether some cluster of an application has fewer nodes serving than it wants.
pub(crate) fn is_short(zone: &Zone, id: &ApplicationId) -> bool {
    zone.application(id).into_iter().flat_map(|application| &application.clusters).any(|(cluster, record)| {
        let serving = zone.nodes_of_cluster(id, cluster).filter(|node| node.is_serving()).count();
        record.size().is_some_and(|size| serving < size.nodes as usize)
    })
}
