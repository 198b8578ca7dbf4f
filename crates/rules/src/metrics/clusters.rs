//! The metrics of applications and their clusters.

use std::collections::BTreeMap;
use std::sync::Arc;

use types::{ApplicationId, NodeType, Quantity, ScalingStatus, ratio};
use zone::{Amounts, ClusterSpec, Decision, Dimension, Node, Zone};

use super::{Collector, Labels, application_labels, cluster_labels, truth};
use crate::autoscaling::describe_dimension;
use crate::primaries::{self, Trouble};

struct Cluster<'a> {
    spec: &'a ClusterSpec,
    /// The cluster's nodes in any state.
    nodes: &'a [&'a Node],
    decision: Option<&'a Decision>,
}

pub(super) fn report(zone: &Zone, report: &mut Collector) {
    // The nodes are walked, and not the applications, since a removed application has nodes until they are wiped.
    let mut owned = BTreeMap::<&ApplicationId, Vec<&Node>>::new();
    for owner in zone.nodes().filter(|node| node.node_type == NodeType::Tenant).filter_map(|node| node.owner()) {
        owned.entry(owner).or_insert_with(|| zone.nodes_of(owner).map(Arc::as_ref).collect());
    }
    let requested =
        |nodes: &[&Node]| nodes.iter().filter_map(|it| Some(it.cluster()?.requested.amounts)).sum::<Amounts>();
    let applications =
        Vec::from_iter(owned.iter().map(|(id, nodes)| (application_labels(id).into(), requested(nodes))));
    report.capacity("allocated", "What an application's nodes have asked for, in vcpu or GB", &applications);

    let is_same = |a: &&Node, b: &&Node| a.cluster().map(|it| &it.id) == b.cluster().map(|it| &it.id);
    let clusters = owned.values().flat_map(|nodes| nodes.chunk_by(is_same)).filter_map(|nodes| {
        let spec = nodes.iter().min_by_key(|node| !node.is_active())?.cluster()?;
        let decision = zone.decision(&spec.owner, &spec.id).map(Arc::as_ref);
        Some((cluster_labels(spec).collect(), Cluster { spec, nodes, decision }))
    });
    let clusters = Vec::from_iter(clusters);
    members(zone, &clusters, report);
    roles(zone, &clusters, report);
    scaling(zone, &clusters, report);
}

fn roles(zone: &Zone, clusters: &[(Labels, Cluster)], report: &mut Collector) {
    let mut each = |name: &str, help, value: &dyn Fn(&Cluster) -> Option<f64>| report.each(name, help, clusters, value);
    each("cluster_term", "The number of a cluster's term, which rises with each change of primary", &|it| {
        Some(zone.election(it.spec)?.term.number as f64)
    });
    each("cluster_primaries", "The nodes that are up as a cluster's primary, if it has roles", &|it| {
        let is_lost = primaries::trouble(zone, it.spec).is_some_and(|trouble| trouble.is_without_primary());
        let has_role = |node: &Node| node.health.as_ref().is_some_and(|health| health.role.is_some());
        let claimants = it.active().filter(|node| node.is_primary() && !node.is_down() && !is_lost);
        (it.spec.primary().is_some() || it.active().any(has_role)).then(|| claimants.count() as f64)
    });
    each("cluster_confirmers_missing", "The replicas that a primary lacks to acknowledge a write", &|it| {
        zone.election(it.spec).map(|_| match primaries::trouble(zone, it.spec) {
            Some(Trouble::Confirmers { needed, available }) => needed.saturating_sub(available) as f64,
            _ => 0.0,
        })
    });
    each("cluster_replica_lag", "How far the position of the slowest replica is behind the primary's", &|it| {
        primaries::longest_lag(zone, it.spec).map(|lag| lag as f64)
    });
}

fn members(zone: &Zone, clusters: &[(Labels, Cluster)], report: &mut Collector) {
    let count =
        |cluster: &Cluster, test: fn(&Node) -> bool| cluster.nodes.iter().filter(|node| test(node)).count() as f64;
    let non_active = |cluster: &Cluster| count(cluster, |node| !node.is_active());
    let mut each = |name: &str, help, value: &dyn Fn(&Cluster) -> Option<f64>| report.each(name, help, clusters, value);
    each("nodes_active", "A cluster's active nodes", &|it| Some(count(it, Node::is_active)));
    each("nodes_non_active", "A cluster's nodes that are not active", &|it| Some(non_active(it)));
    each("nodes_non_active_fraction", "The share of a cluster's nodes that are not active", &|it| {
        Some(ratio(non_active(it), it.nodes.len() as f64))
    });
    each("nodes_wanted", "The nodes that a cluster was last given", &|it| zone.wanted_nodes(it.spec).map(f64::from));
    each("nodes_serving", "A cluster's active nodes that are neither retired nor down", &|it| {
        Some(count(it, |node| node.is_serving() && !node.is_down()))
    });
    each(
        "nodes_exclusive_switch_fraction",
        "The share of a cluster's active nodes that are alone on a switch",
        &|it| it.exclusive_switch_fraction(zone),
    );
    each("cluster_cost", "What a cluster's active nodes cost an hour, at list prices", &|it| {
        Some(it.active().map(|node| zone.settings().prices.of(&node.resources)).sum::<Quantity>().as_f64())
    });
}

fn scaling(zone: &Zone, clusters: &[(Labels, Cluster)], report: &mut Collector) {
    let mut each = |name: &str, help, value: &dyn Fn(&Cluster) -> Option<f64>| report.each(name, help, clusters, value);
    for dimension in Dimension::SCALED {
        let (kind, _, share) = describe_dimension(dimension);
        each(&format!("cluster_load_peak_{kind}"), "The load that autoscaling last saw", &|it| {
            it.decision.map(|decision| share(decision.peak))
        });
        each(&format!("cluster_load_ideal_{kind}"), "The load that autoscaling aims at", &|it| {
            it.decision.map(|decision| share(decision.ideal))
        });
    }
    each("cluster_insufficient", "1 if a cluster needs more than its limits or the zone allow", &|it| {
        truth(it.decision?.status == ScalingStatus::Insufficient)
    });
    each("cluster_scaling_waits", "1 while a change of a cluster keeps it from being autoscaled", &|it| {
        truth(it.decision?.status == ScalingStatus::Waiting)
    });
    each("cluster_autoscaled_total", "The targets that autoscaling has set", &|it| {
        zone.memory().scaling(&it.spec.owner, &it.spec.id).map(|scaling| scaling.targets_set as f64)
    });
}

impl Cluster<'_> {
    fn active(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().copied().filter(|node| node.is_active())
    }

    /// The share of the active nodes that are alone on their switch. A node whose host has no switch counts as alone.
    fn exclusive_switch_fraction(&self, zone: &Zone) -> Option<f64> {
        let mut by_switch = BTreeMap::<_, f64>::new();
        for node in self.active() {
            *by_switch.entry(zone.host_of(node).and_then(|it| it.site.switch.as_ref())).or_default() += 1.0;
        }
        let alone = by_switch.iter().filter(|&(switch, &nodes)| switch.is_none() || nodes == 1.0);
        (!by_switch.is_empty()).then(|| ratio(alone.map(|(_, nodes)| nodes).sum(), by_switch.values().sum()))
    }
}
