//! Safety in load balancers, judged by what their service has been told.

use std::collections::BTreeSet;
use std::sync::Arc;

use types::BalancerState;
use types::balancer::Spec;
use zone::Node;

use crate::simulation::Simulation;

impl Simulation {
    /// Checks that no load balancer has these nodes, which are being stopped or released by plan. A node that is not
    /// available has no traffic to lose, and a load balancer that is being deleted cuts off all its connections anyway.
    pub(crate) fn check_out_of_traffic(&mut self, nodes: &[Arc<Node>]) {
        let is_removable = |id| self.server.zone.balancer(id).is_some_and(|it| it.state == BalancerState::Removable);
        let gets_traffic = |node: &&Arc<Node>| {
            let lasting = self
                .balancers
                .all()
                .filter(|spec| !is_removable(&spec.id) && !self.stray_balancers.contains(&spec.seed));
            let mut reals = lasting.flat_map(|spec| spec.reals.iter().chain(&spec.leaving));
            node.is_managed() && node.is_active() && !node.is_down() && reals.any(|real| real.hostname == node.hostname)
        };
        let victim = nodes.iter().find(gets_traffic);
        self.violate(victim.map(|node| format!("{} was stopped while a load balancer had it", node.hostname)));
    }

    /// Describes a load balancer that is not yet as it should be at the end of a run, if there is one.
    pub(crate) fn unsettled_balancer(&self) -> Option<String> {
        let zone = &self.server.zone;
        let differs = |balancer: &&Arc<zone::Balancer>| {
            let told = self.balancers.all().find(|spec| spec.seed == balancer.seed);
            let members =
                balancer.backing.iter().flat_map(|it| zone.nodes_of_cluster(&balancer.id.application, &it.cluster));
            let serving = members.filter(|node| node.is_active() && self.world.is_available(node, self.now));
            let serving = serving.filter(|node| !zone.addresses_of(node).is_empty());
            let serving = BTreeSet::from_iter(serving.map(|node| &node.hostname));
            let routes_to_others =
                |spec: &Spec| BTreeSet::from_iter(spec.reals.iter().map(|it| &it.hostname)) != serving;
            balancer.state != BalancerState::Active
                || told.is_none_or(|spec| routes_to_others(spec) || !spec.leaving.is_empty())
        };
        let leaked = self.balancers.all().find(|spec| {
            !self.stray_balancers.contains(&spec.seed) && !zone.balancers().any(|balancer| balancer.seed == spec.seed)
        });
        (leaked.map(|spec| format!("the load balancer {} is leaked", spec.seed))).or_else(|| {
            zone.balancers()
                .find(differs)
                .map(|it| format!("the load balancer {} differs from what its service has", it.id))
        })
    }
}
