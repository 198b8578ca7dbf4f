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

#[derive(Debug, Clone, PartialEq)]
pub struct Report {
    pub deployments: u64,
    pub refused: u64,
    pub first_refusal: Option<String>,
    /// The most hosts that had a node at once.
    pub peak_hosts: usize,
    /// From the workload's first row to its last, at the flavors' prices.
    pub cost: f64,
    pub baselines: Option<CostBaselines>,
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
    /// How long it took until every host had a new OS.
    pub upgrade: Option<Duration>,
    pub traffic: TrafficStats,
    pub violations: Vec<String>,
    /// Of the zone at the end.
    pub digest: String,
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

#[derive(Default)]
pub(crate) struct Ledger {
    pub(crate) deployments: u64,
    refused: u64,
    first_refusal: Option<String>,
    pub(crate) faults: u64,
    pub(crate) restarts: u64,
    pub(crate) upgrade: Option<Duration>,
    pub(crate) traffic: TrafficStats,
    pub(crate) baselines: Option<CostBaselines>,
    pub(crate) violations: Vec<String>,
    in_use: BTreeSet<Hostname>,
    peak_hosts: usize,
    node_seconds: f64,
    moved_at: Vec<Timestamp>,
    short_since: BTreeMap<ApplicationId, Timestamp>,
    max_wait: Duration,
}

impl Ledger {
    pub(crate) fn pass_time(&mut self, zone: &Zone, time: Duration) {
        self.node_seconds += zone.count(State::Active, NodeType::Tenant) as f64 * time.as_secs_f64();
    }

    pub(crate) fn refuse(&mut self, now: Timestamp, cause: impl Display) {
        self.refused += 1;
        self.first_refusal.get_or_insert_with(|| format!("at {} s: {cause}", now.since(BEGINNING).as_secs()));
    }

    pub(crate) fn count(&mut self, zone: &Zone, changes: &ChangeSet, now: Timestamp) {
        let mut resized: BTreeSet<_> = changes.applications.iter().map(|change| &change.record().id).collect();
        for change in &changes.applications {
            let refusal = change.after().and_then(|it| it.refusal.as_ref());
            if let Some(refusal) =
                refusal.filter(|it| it.is_of_new_document && change.before().is_none_or(|it| it.refusal.is_none()))
            {
                self.refuse(now, &refusal.message);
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
                let is_move = before.is_serving() && (is_lost || cause.is_some_and(|it| it != RetireCause::Surplus));
                self.moved_at.extend(is_move.then_some(now));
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

    /// `paid` is from the workload's first row to its last.
    pub(crate) fn close(mut self, zone: &Zone, cloud: &SimulatedCloud, paid: Range<Timestamp>) -> Report {
        let second = |at: Timestamp| at.clamp(paid.start, paid.end).since(BEGINNING).as_secs();
        let given = zone.nodes().filter(|node| node.is_host() && node.site.purchase.is_none());
        let given = given.map(|host| (&host.hostname, host.flavor.clone(), paid.start, None));
        let bought = cloud.instances().map(|it| (&it.order.hostname, Some(it.order.flavor.clone()), it.from, it.until));
        let life = |(hostname, flavor, from, until): (&Hostname, Option<_>, _, Option<_>)| BilledPeriod {
            cost_per_hour: zone.settings().price(flavor.as_ref()).as_f64(),
            hostname: hostname.clone(),
            flavor,
            from_s: second(from),
            until_s: second(until.unwrap_or(paid.end)),
        };
        let mut timeline: Vec<_> = given.chain(bought).map(life).collect();
        timeline.sort_by(|a, b| (a.from_s, &a.hostname).cmp(&(b.from_s, &b.hostname)));
        let cost = |life: &BilledPeriod| life.cost_per_hour * (life.until_s - life.from_s) as f64;
        let is_on_record = |it: &&Instance| {
            zone.node(&it.order.hostname)
                .is_some_and(|host| host.state != State::Deprovisioned && host.machine_id().as_ref() == Some(&it.id))
        };
        let leaked = Vec::from_iter(cloud.running().filter(|it| !is_on_record(it)).map(|it| &it.order.hostname));
        if self.violations.is_empty() {
            self.violations.extend(leaked.first().map(|host| format!("{host} is paid for, and not on record")));
        }
        Report {
            deployments: self.deployments,
            refused: self.refused,
            first_refusal: self.first_refusal,
            peak_hosts: self.peak_hosts,
            cost: timeline.iter().map(cost).fold(0.0, |sum, cost| sum + cost) / 3600.0,
            baselines: self.baselines,
            node_days: self.node_seconds / 86_400.0,
            node_moves: self.moved_at.len() as u64,
            moved_at: self.moved_at.into_iter().map(second).collect(),
            max_wait: self.max_wait,
            leaked_hosts: leaked.len(),
            faults: self.faults,
            restarts: self.restarts,
            commits: zone.revision(),
            upgrade: self.upgrade,
            traffic: self.traffic,
            violations: self.violations,
            digest: hex::encode(Sha256::digest(format!("{:?}", zone.records()))),
            timeline,
        }
    }
}

/// Whether some cluster of an application has fewer nodes serving than it wants.
pub(crate) fn is_short(zone: &Zone, id: &ApplicationId) -> bool {
    let Some(application) = zone.application(id) else { return false };
    let is_short = |cluster, nodes: u32| {
        zone.nodes_of_cluster(id, cluster)
            .filter(|node| node.is_serving())
            .nth(nodes.saturating_sub(1) as usize)
            .is_none()
    };
    match &application.pending {
        Some(pending) => pending.plan.sizes.iter().any(|(cluster, planned)| is_short(cluster, planned.size.nodes)),
        None => application.clusters.iter().any(|(id, it)| it.size().is_some_and(|size| is_short(id, size.nodes))),
    }
}

/// How a cluster has fared while the curve lasted.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TrafficStats {
    /// Of its nodes in every state, at list prices.
    pub node_cost: f64,
    pub host_cost: f64,
    pub overloaded: Duration,
    pub resizes: u32,
    pub fewest_nodes: Option<u32>,
    pub most_nodes: u32,
    /// At the end.
    pub size: Size,
}
