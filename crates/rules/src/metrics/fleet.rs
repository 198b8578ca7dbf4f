//! The metrics of the zone as a whole.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use types::{EventKind, NodeType, State, Timestamp, ratio};
use zone::{Amounts, Dimension, Node, Subject, Zone};

use super::{Collector, Labels, truth};
use crate::explain::{self, Waiting};
use crate::jobs::{Job, Obstacle, Scope};
use crate::upgrades::RollOut;
use crate::{buying, health};

/// A host that has been empty for less than this may be about to be used.
const SETTLING: Duration = Duration::from_mins(10);

pub(super) fn report(zone: &Zone, now: Timestamp, report: &mut Collector) {
    safeguards(zone, now, report);
    counts(zone, now, report);
    capacity(zone, report);
    waits(zone, now, report);
}

fn safeguards(zone: &Zone, now: Timestamp, report: &mut Collector) {
    let halted = RollOut::all(zone, now).filter(|roll_out| roll_out.halt().is_some()).count();
    let due = Job::named("PeriodicApplicationMaintainer")
        .map_or(0, |job| job.due_tasks(zone, Scope::Everything, now, true).due.len());
    let is_working = health::outage(zone).is_none();
    report.single("zone_working", "0 while so many nodes are down that none is failed", truth(is_working));
    report.single("zone_paused", "1 while planned disruption is paused", truth(zone.control().pause.is_some()));
    report.single("halted_upgrades", "OS roll-outs that have stopped themselves", halted as f64);
    report.single("pending_redeployments", "Applications that are due a routine deployment", due as f64);
    if zone.settings().is_dynamic() {
        let is_throttled = buying::throttle(zone, 0, now).is_err();
        report.single("throttled_host_provisioning", "1 while too many hosts have been bought", truth(is_throttled));
        let on_order = zone.hosts_on_order().count() as f64;
        report.single("hosts_on_order", "Hosts that are bought and have yet to come", on_order);
    }
}

fn counts(zone: &Zone, now: Timestamp, report: &mut Collector) {
    for &state in State::ALL {
        let count = |node_type| zone.count(state, node_type) as f64;
        report.single(&format!("{state}_nodes"), "Tenant nodes in this state", count(NodeType::Tenant));
        report.single(&format!("{state}_hosts"), "Tenant hosts in this state", count(NodeType::Host));
    }
    for state in Job::all_in(zone.settings()).filter_map(Job::expires) {
        let count = zone.memory().expired.get(&state).copied().unwrap_or(0) as f64;
        report.single(&format!("nodes_expired_{state}_total"), "Nodes that stayed too long in this state", count);
    }
    report.single("down_nodes", "Active tenant nodes that are down", zone.down_nodes(NodeType::Tenant).len() as f64);
    report.single("down_hosts", "Active tenant hosts that are down", zone.down_nodes(NodeType::Host).len() as f64);

    let is_forgotten = |host: &&Arc<Node>| {
        let times = host.history.last(EventKind::Activated).map(|event| event.at).into_iter().chain(host.site.empty_at);
        (host.site.exclusive_to.is_some() || host.node_type != NodeType::Host)
            && zone.children_of(&host.hostname).is_empty()
            && times.max().is_none_or(|at| now.since(at) > SETTLING)
    };
    let hosts = NodeType::ALL.iter().filter(|it| it.is_host()).flat_map(|&it| zone.nodes_in(State::Active, it));
    let forgotten = hosts.filter(is_forgotten).count() as f64;
    report.single("nodes_empty_exclusive", "Hosts that are kept for one owner and are empty", forgotten);

    let mut tickets = BTreeMap::<&str, f64>::new();
    for ticket in zone.nodes_of_type(NodeType::Host).filter_map(|host| host.status.reports.get("repairTicket")) {
        let status = ticket.0.get("status").and_then(|status| status.as_str()).unwrap_or("unknown");
        *tickets.entry(status).or_default() += 1.0;
    }
    let labelled =
        tickets.into_iter().map(|(status, count)| (Labels::from([("status", types::abridged(status))]), count));
    report.series("repair_tickets", "Tenant hosts by the status of their repairTicket report", labelled);
}

fn capacity(zone: &Zone, report: &mut Collector) {
    let offers = || zone.nodes_in(State::Active, NodeType::Host).filter_map(|host| zone.offer(&host.hostname));
    let total: Amounts = offers().map(|offer| offer.host.resources.amounts).sum();
    report.capacity("total", "What the active tenant hosts have, in vcpu or GB", &[(Labels::default(), total)]);
    let free: Amounts = offers().map(|offer| offer.room).sum();
    report.capacity("free", "What the active tenant hosts have left", &[(Labels::default(), free)]);

    let skews = offers().map(|offer| skew(offer.host.resources.amounts, offer.room));
    let mean = ratio(skews.sum(), zone.count(State::Active, NodeType::Host) as f64);
    report.single("skew", "The mean variance of the shares of vcpu, memory and disk that a host has given out", mean);
    report.single("hosts_cost", "What all hosts cost an hour, at their flavors' prices", zone.cost_per_hour().as_f64());
    let spare = zone.memory().spare_capacity.as_ref();
    report.single("spare_host_capacity", "How many hosts can be lost", spare.map(|it| it.hosts as f64));
    let overcommitted = spare.map(|it| it.overcommitted_hosts as f64);
    report.single("overcommitted_hosts", "Hosts that have given out more than they have", overcommitted);
}

fn skew(whole: Amounts, room: Amounts) -> f64 {
    let shares = Dimension::SCALED.map(|it| ratio((whole - room).get(it).as_f64(), whole.get(it).as_f64()));
    let mean = shares.iter().sum::<f64>() / 3.0;
    shares.iter().map(|share| (share - mean).powi(2)).sum::<f64>() / 3.0
}

fn waits(zone: &Zone, now: Timestamp, report: &mut Collector) {
    let stuck = explain::stuck(zone, now);
    let of = |job: Option<Job>| {
        let labels = Labels::from([("maintainer", job.map_or("agent", Job::name).into())]);
        (labels, Vec::from_iter(stuck.iter().filter(|waiting| waiting.job == job)))
    };
    let by_job = Vec::from_iter(Job::all_in(zone.settings()).map(Some).chain([None]).map(of));
    report
        .each("stuck", "What waits for more than time, as in `noderepo status`", &by_job, |all| Some(all.len() as f64));
    report.each("stuck_longest_seconds", "The longest of the waits in noderepo_stuck", &by_job, |all| {
        Some(all.first().map_or(0.0, |longest| now.since(longest.wait.since).as_secs_f64()))
    });

    let throttled = |of_hosts: bool| {
        let is_one = |Waiting { subject, wait, .. }: &&Waiting| match (subject, &wait.obstacle) {
            (Subject::Node(name), Obstacle::Throttled { .. }) => {
                zone.node(name).is_some_and(|it| it.is_host() == of_hosts)
            }
            _ => false,
        };
        stuck.iter().filter(is_one).count() as f64
    };
    let hosts = throttled(true);
    let nodes = throttled(false);
    report.single("throttled_host_failures", "Hosts that would be failed, had not too many been", hosts);
    report.single("throttled_node_failures", "Nodes that would be failed, had not too many been", nodes);
    report.single("node_fail_throttling", "1 if failing is throttled for any host or node", truth(hosts + nodes > 0.0));
}
