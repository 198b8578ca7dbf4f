//! How a deployment changes the hosts that the zone pays for.

use std::collections::BTreeSet;
use std::sync::Arc;

use types::{ApplicationId, Hostname, Quantity};
use zone::{Member, Node, Zone};

use super::with_members;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct CostChange {
    pub bought: Vec<Hostname>,
    /// The hosts that will be empty, and can be given back, once the nodes that the deployment releases have left.
    pub freed: Vec<Hostname>,
}

impl CostChange {
    pub(super) fn new(zone: &Zone, id: &ApplicationId, members: &[Member], bought: Vec<Hostname>) -> Self {
        if !zone.settings().is_dynamic() {
            return Self::default();
        }
        let is_leaving = |(node, member): &(&Arc<Node>, Option<&Member>)| {
            node.is_serving() && member.is_none_or(|member| member.retired.is_some())
        };
        let leaving =
            BTreeSet::from_iter(with_members(zone, id, members).filter(is_leaving).map(|(it, _)| &it.hostname));
        let hosts = BTreeSet::from_iter(zone.named(leaving.iter().copied()).filter_map(|node| node.parent.as_ref()));
        let is_freed = |host: &&Hostname| {
            zone.children_of(host).iter().all(|child| leaving.contains(&child.hostname) || child.is_retired())
        };
        Self { bought, freed: hosts.into_iter().filter(is_freed).cloned().collect() }
    }

    pub fn change_per_hour(&self, zone: &Zone) -> Quantity {
        let cost = |hosts: &[Hostname]| {
            zone.named(hosts.iter()).map(|it| zone.settings().price(it.flavor.as_ref())).sum::<Quantity>()
        };
        cost(&self.bought) - cost(&self.freed)
    }
}
