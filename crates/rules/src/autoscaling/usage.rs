//! What is used of what is paid for, by each node's newest sample.

use std::iter::Sum;
use std::sync::Arc;
use std::time::Duration;

use samples::Samples;
use types::{ApplicationId, Load, NodeType, Quantity, State, Timestamp};
use zone::{Amounts, Node, Resources, Zone};

use super::cluster::series_of;

/// A node whose newest sample is older is not measured.
const FRESH_FOR: Duration = Duration::from_hours(1);

const APPLICATIONS_SHOWN: usize = 6;

/// The usage of the measured nodes among a set of nodes. Costs are for an hour, at list prices.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Usage {
    pub nodes: usize,
    pub cost: Quantity,
    /// The cost of the resources that are not used. GPUs count as fully used.
    pub unused_cost: Quantity,
    /// Each kind of load, weighted by the amount of its resource.
    weighted: Load,
    /// The sums of the weights in `weighted`.
    weights: Load,
}

pub struct Statistics {
    pub cost_of_hosts: Quantity,
    pub cost_of_nodes: Quantity,
    /// The load of the hosts, in which resources that are not allocated count as idle.
    pub load_of_hosts: Load,
    pub load_of_nodes: Load,
    pub most_wasteful: Vec<(ApplicationId, Usage)>,
}

impl Usage {
    pub fn of<'a>(zone: &Zone, samples: &Samples, nodes: impl Iterator<Item = &'a Arc<Node>>, now: Timestamp) -> Self {
        let measured = |node: &Arc<Node>| {
            let cluster = node.cluster().filter(|_| node.is_active())?;
            let newest = series_of(samples.of(&cluster.owner, &cluster.id), node)?.newest()?;
            (now.since(newest.at) <= FRESH_FOR).then(|| Self::of_node(zone, &node.resources, newest.load))
        };
        nodes.filter_map(measured).sum()
    }

    fn of_node(zone: &Zone, resources: &Resources, load: Load) -> Self {
        let prices = &zone.settings().prices;
        let weights = weights(resources);
        let [vcpu, memory_gb, disk_gb, ..] =
            load.map(|share| share.min(1.0)).times(weights).shares().map(Quantity::near);
        let used =
            Resources { amounts: Amounts { vcpu, memory_gb, disk_gb, ..resources.amounts }, ..resources.clone() };
        let cost = prices.of(resources);
        Self { nodes: 1, cost, unused_cost: cost - prices.of(&used), weighted: load.times(weights), weights }
    }

    pub fn load(&self) -> Load {
        self.weighted.over(self.weights)
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |a, b| Self {
            nodes: a.nodes + b.nodes,
            cost: a.cost + b.cost,
            unused_cost: a.unused_cost + b.unused_cost,
            weighted: a.weighted.plus(b.weighted),
            weights: a.weights.plus(b.weights),
        })
    }
}

fn weights(Resources { amounts, hardware }: &Resources) -> Load {
    let gpu_memory = amounts.gpus.times(hardware.gpu_memory_gb);
    Load::from_shares(
        [amounts.vcpu, amounts.memory_gb, amounts.disk_gb, amounts.gpus, gpu_memory].map(Quantity::as_f64),
    )
}

pub fn statistics(zone: &Zone, samples: &Samples, now: Timestamp) -> Statistics {
    let cost = |node: &Arc<Node>| zone.settings().prices.of(&node.resources);
    let hosts = || zone.nodes_of_type(NodeType::Host).filter(|host| host.state != State::Deprovisioned);
    let is_serving = |node: &Arc<Node>| node.is_active() && node.node_type == NodeType::Tenant;
    let ids = zone.applications().map(|application| &application.id).filter(|id| zone.nodes_of(id).any(is_serving));
    let mut most_wasteful =
        Vec::from_iter(ids.map(|id| (id.clone(), Usage::of(zone, samples, zone.nodes_of(id), now))));
    let all: Usage = most_wasteful.iter().map(|&(_, usage)| usage).sum();
    most_wasteful.sort_by_key(|(_, usage)| (std::cmp::Reverse(usage.unused_cost), usage.cost));
    most_wasteful.truncate(APPLICATIONS_SHOWN);
    let allocated = zone.nodes().filter(|it| it.node_type != NodeType::Host && it.allocation.is_some());
    let host_weights = hosts().map(|host| weights(&host.resources)).fold(Load::default(), Load::plus);
    Statistics {
        cost_of_hosts: hosts().map(cost).sum(),
        cost_of_nodes: allocated.map(cost).sum(),
        load_of_hosts: all.weighted.over(host_weights),
        load_of_nodes: all.load(),
        most_wasteful,
    }
}
