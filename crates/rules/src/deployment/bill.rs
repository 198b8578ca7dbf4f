//! What a deployment means for the hosts that the zone pays for.

use std::collections::BTreeSet;

use terms::{ApplicationId, Hostname, Quantity};
use zone::{Member, Zone};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Bill {
    pub bought: Vec<Hostname>,
    /// These will be empty, and can be given back, once the nodes that the deployment lets go have left.
    pub freed: Vec<Hostname>,
}

impl Bill {
    pub(super) fn new(zone: &Zone, id: &ApplicationId, members: &[Member], bought: Vec<Hostname>) -> Self {
        if !zone.settings().is_dynamic() {
            return Self::default();
        }
        // Both are by cluster and index.
        let mut rest = members.iter().peekable();
        let mut leaving = BTreeSet::new();
        for (node, allocation) in zone.nodes_of(id).filter_map(|node| Some((node, node.allocation.as_ref()?))) {
            while rest.next_if(|it| (&it.cluster.id, it.index) < (&allocation.cluster.id, allocation.index)).is_some() {
            }
            if node.is_serving() && !rest.peek().is_some_and(|member| member.id == node.id && member.retired.is_none())
            {
                leaving.insert(&node.hostname);
            }
        }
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
