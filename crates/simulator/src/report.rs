//! The figures of a run.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::ops::Range;
use std::time::Duration;

use cloud::{Instance, SimulatedCloud};
use sha2::{Digest, Sha256};
use types::{ApplicationId, FlavorName, Hostname, NodeType, RetireCause, State, Timestamp};
use zone::{Change, ChangeSet, Size, Zone};

use crate::CostBaselines;
use crate::time::BEGINNING;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Report {
    pub deployments: u64,
    pub refused: u64,
    pub first_refusal: Option<String>,
    /// The most hosts that had a node at once.
    pub peak_hosts: usize,
    /// The cost of the hosts from the workload's first row to its last, at the flavors' prices.
    pub cost: f64,
    pub baselines: Option<CostBaselines>,
    pub node_days: f64,
    /// Nodes that were replaced while their clusters still wanted them.
    pub node_moves: u64,
    /// The moves in which the zone copied the node's data folder.
    pub relocations: u64,
    /// The longest that a wanted node was not active.
    pub max_wait: Duration,
    /// Machines that the zone has no record of.
    pub leaked_hosts: usize,
    pub faults: u64,
    pub restarts: u64,
    pub commits: u64,
    /// How long it took until every host had a new OS.
    pub upgrade: Option<Duration>,
    pub traffic: TrafficStats,
    pub violations: Vec<String>,
    /// A hash of the zone at the end.
    pub digest: String,
    /// The writes that a simulated primary has acknowledged, and the elections that an operator has had to force.
    pub acknowledged_writes: u64,
    pub forced_elections: u64,
    pub timeline: Vec<BilledPeriod>,
    /// The second of each move.
    pub moved_at: Vec<u64>,
}

/// The time for which a machine was paid, in the workload's seconds.
#[derive(Debug, Clone, PartialEq)]
pub struct BilledPeriod {
    pub hostname: Hostname,
    pub flavor: Option<FlavorName>,
    pub cost_per_hour: f64,
    pub from_s: u64,
    pub until_s: u64,
}

/// The running totals from which some figures of the report are worked out.
#[derive(Default)]
pub(crate) struct Totals {
    /// The hosts that have a node.
    in_use: BTreeSet<Hostname>,
    node_seconds: f64,
    moved_at: Vec<Timestamp>,
    /// When each application that is short of nodes became so.
    short_since: BTreeMap<ApplicationId, Timestamp>,
}

impl Report {
    pub(crate) fn refuse(&mut self, now: Timestamp, cause: impl Display) {
        self.refused += 1;
        self.first_refusal.get_or_insert_with(|| format!("at {} s: {cause}", now.since(BEGINNING).as_secs()));
    }
}

impl Totals {
    pub(crate) fn pass_time(&mut self, zone: &Zone, time: Duration) {
        self.node_seconds += zone.count(State::Active, NodeType::Tenant) as f64 * time.as_secs_f64();
    }

    pub(crate) fn count(&mut self, report: &mut Report, zone: &Zone, changes: &ChangeSet, now: Timestamp) {
        let mut resized: BTreeSet<_> = changes.applications.iter().map(|change| &change.record().id).collect();
        for change in &changes.applications {
            let refusal = change.after().and_then(|it| it.refusal.as_ref());
            let is_first = change.before().is_none_or(|it| it.refusal.is_none());
            if let Some(refusal) = refusal.filter(|it| it.is_of_new_document && is_first) {
                report.refuse(now, &refusal.message);
            }
        }
        for change in changes.nodes.iter().filter(|change| change.record().node_type == NodeType::Tenant) {
            let node = change.record();
            if let Change::Updated { before, after } = change {
                if before.is_serving() == after.is_serving() {
                    continue;
                }
                let cause = after.allocation.as_ref().and_then(|allocation| allocation.retired);
                let is_lost = matches!(after.state, State::Failed | State::Parked);
                let is_relocated = before.is_serving() && after.successor().is_some();
                report.relocations += u64::from(is_relocated);
                let is_move = before.is_serving()
                    && (is_lost || is_relocated || cause.is_some_and(|it| it != RetireCause::Surplus));
                self.moved_at.extend(is_move.then_some(now));
            }
            resized.extend(node.owner());
            match &node.parent {
                Some(host) if zone.children_of(host).is_empty() => drop(self.in_use.remove(host)),
                host => self.in_use.extend(host.clone()),
            }
        }
        report.peak_hosts = report.peak_hosts.max(self.in_use.len());
        for id in resized {
            if is_short(zone, id) {
                self.short_since.entry(id.clone()).or_insert(now);
            } else if let Some(since) = self.short_since.remove(id) {
                report.max_wait = report.max_wait.max(now.since(since));
            }
        }
    }

    /// Completes the report. `paid` is the time from the workload's first row to its last.
    pub(crate) fn close(
        self,
        mut report: Report,
        zone: &Zone,
        cloud: &SimulatedCloud,
        paid: Range<Timestamp>,
    ) -> Report {
        let second = |at: Timestamp| at.clamp(paid.start, paid.end).since(BEGINNING).as_secs();
        let given = zone.nodes().filter(|node| node.is_host() && node.site.purchase.is_none());
        let given = given.map(|host| (&host.hostname, host.flavor.clone(), paid.start, None));
        let bought = cloud.instances().map(|it| (&it.order.hostname, Some(it.order.flavor.clone()), it.from, it.until));
        let period = |(hostname, flavor, from, until): (&Hostname, Option<_>, _, Option<_>)| BilledPeriod {
            cost_per_hour: zone.settings().price(flavor.as_ref()).as_f64(),
            hostname: hostname.clone(),
            flavor,
            from_s: second(from),
            until_s: second(until.unwrap_or(paid.end)),
        };
        let mut timeline: Vec<_> = given.chain(bought).map(period).collect();
        timeline.sort_by(|a, b| (a.from_s, &a.hostname).cmp(&(b.from_s, &b.hostname)));
        let cost = |period: &BilledPeriod| period.cost_per_hour * (period.until_s - period.from_s) as f64;
        let is_on_record = |it: &&Instance| {
            zone.node(&it.order.hostname)
                .is_some_and(|host| host.state != State::Deprovisioned && host.machine_id().as_ref() == Some(&it.id))
        };
        let leaked = Vec::from_iter(cloud.running().filter(|it| !is_on_record(it)).map(|it| &it.order.hostname));
        if report.violations.is_empty() {
            report.violations.extend(leaked.first().map(|host| format!("{host} is paid for, and not on record")));
        }
        Report {
            cost: timeline.iter().map(cost).fold(0.0, |sum, cost| sum + cost) / 3600.0,
            node_days: self.node_seconds / 86_400.0,
            node_moves: self.moved_at.len() as u64,
            moved_at: self.moved_at.into_iter().map(second).collect(),
            leaked_hosts: leaked.len(),
            commits: zone.revision(),
            digest: hex::encode(Sha256::digest(format!("{:?}", zone.records()))),
            timeline,
            ..report
        }
    }
}

/// Whether some cluster of an application has fewer nodes serving than it wants.
pub(crate) fn is_short(zone: &Zone, id: &ApplicationId) -> bool {
    let Some(application) = zone.application(id) else { return false };
    let is_short = |cluster, nodes: u32| {
        let mut serving = zone.nodes_of_cluster(id, cluster).filter(|node| node.is_serving());
        serving.nth(nodes.saturating_sub(1) as usize).is_none()
    };
    match &application.pending {
        Some(pending) => pending.plan.sizes.iter().any(|(cluster, planned)| is_short(cluster, planned.size.nodes)),
        None => application.clusters.iter().any(|(id, it)| it.size().is_some_and(|size| is_short(id, size.nodes))),
    }
}

/// How a cluster has fared while the curve lasted.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TrafficStats {
    /// The cost of the cluster's nodes in every state, at list prices.
    pub node_cost: f64,
    pub host_cost: f64,
    pub overloaded: Duration,
    pub resizes: u32,
    pub fewest_nodes: Option<u32>,
    pub most_nodes: u32,
    /// The cluster's size at the end.
    pub size: Size,
}
