//! What must hold of every zone.
//!
//! No deployment or job breaks any invariant. An operator can break one, by patching a node or importing a zone that
//! was already broken, and then a violation says what to mend.

use std::collections::BTreeMap;
use std::sync::Arc;

use types::{ApplicationId, ClusterId, Hostname, NodeType, Quantity, State};

use crate::index::Indexes;
use crate::{AddressClash, Allocation, Amounts, Dimension, Malformed, Node, Zone};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Violation {
    #[error("{hostname} is malformed: {problem}")]
    Malformed { hostname: Hostname, problem: Malformed },
    #[error(transparent)]
    Address(AddressClash),
    #[error("{host} is overcommitted by {excess} {}; move or shrink one of its nodes", dimension.unit())]
    Overcommitted { host: Hostname, dimension: Dimension, excess: Quantity },
    #[error("{node} is active, but its host {host} is not in the zone; add the host, or fail the node")]
    MissingHost { node: Hostname, host: Hostname },
    #[error("{node} is active on {host}, which is of a type that cannot carry it; fail the node")]
    WrongHostType { node: Hostname, host: Hostname },
    #[error("{first} and {second} both serve as {owner} {cluster}/{index}; fail one of them")]
    SharedIndex { owner: ApplicationId, cluster: ClusterId, index: u32, first: Hostname, second: Hostname },
    #[error("{first} and {second} of {owner} {cluster} both serve on {host}; deploy the application to separate them")]
    SharedHost { owner: ApplicationId, cluster: ClusterId, host: Hostname, first: Hostname, second: Hostname },
    #[error("{node} is active in {owner}, which is not deployed; deploy or remove the application")]
    Ownerless { node: Hostname, owner: ApplicationId },
    #[error("the {0} index differs from the nodes, which is a bug; a restart rebuilds it")]
    Index(&'static str),
}

impl Violation {
    /// A stable name for the invariant that is broken.
    pub fn invariant(&self) -> &'static str {
        match self {
            Self::Malformed { .. } => "well_formed",
            Self::Address(_) => "unique_address",
            Self::Overcommitted { .. } => "capacity",
            Self::MissingHost { .. } | Self::WrongHostType { .. } => "host",
            Self::SharedIndex { .. } => "unique_index",
            Self::SharedHost { .. } => "spread",
            Self::Ownerless { .. } => "owner",
            Self::Index(_) => "indexes",
        }
    }
}

/// Everything that is wrong with a zone. The check looks at every node.
pub fn violations(zone: &Zone) -> Vec<Violation> {
    let mut found = Vec::new();
    let mut first_with_index = BTreeMap::new();
    for node in zone.nodes() {
        let hostname = node.hostname.clone();
        found.extend(node.check(&zone.settings).err().map(|problem| Violation::Malformed { hostname, problem }));
        found.extend(zone.check_addresses(node).err().map(Violation::Address));
        if node.is_host() {
            found.extend(overcommitment(zone, node));
            found.extend(shared_host(zone, node));
        }
        let Some(allocation) = node.allocation.as_ref().filter(|_| node.is_active()) else { continue };
        found.extend(misplacement(zone, node));
        let &Allocation { ref cluster, index, .. } = allocation;
        if node.node_type == NodeType::Tenant && zone.application(&cluster.owner).is_none() {
            found.push(Violation::Ownerless { node: node.hostname.clone(), owner: cluster.owner.clone() });
        }
        let first = *first_with_index.entry((&cluster.owner, &cluster.id, index)).or_insert(&node.hostname);
        found.extend((*first != node.hostname).then(|| Violation::SharedIndex {
            owner: cluster.owner.clone(),
            cluster: cluster.id.clone(),
            index,
            first: first.clone(),
            second: node.hostname.clone(),
        }));
    }
    found.extend(zone.indexes.differences(&Indexes::of(&zone.nodes)).map(Violation::Index));
    found
}

fn overcommitment(zone: &Zone, host: &Node) -> Option<Violation> {
    let room = zone.room_on(host);
    let dimension = room.first_short_of(&Amounts::default())?;
    let excess = Quantity::ZERO - room.get(dimension);
    Some(Violation::Overcommitted { host: host.hostname.clone(), dimension, excess })
}

fn shared_host(zone: &Zone, host: &Node) -> Option<Violation> {
    let serving = |child: &&Arc<Node>| zone.settings.strict_spread && child.is_serving();
    let mut seen = BTreeMap::new();
    zone.children_of(&host.hostname).iter().filter(serving).find_map(|second| {
        let cluster = second.cluster()?;
        let first = seen.insert((&cluster.owner, &cluster.id), &second.hostname)?;
        Some(Violation::SharedHost {
            owner: cluster.owner.clone(),
            cluster: cluster.id.clone(),
            host: host.hostname.clone(),
            first: first.clone(),
            second: second.hostname.clone(),
        })
    })
}

fn misplacement(zone: &Zone, child: &Node) -> Option<Violation> {
    let host = child.parent.clone()?;
    let node = child.hostname.clone();
    match zone.node(&host).filter(|host| host.state != State::Deprovisioned) {
        None => Some(Violation::MissingHost { node, host }),
        Some(found) if found.node_type.child_type() == Some(child.node_type) => None,
        Some(_) => Some(Violation::WrongHostType { node, host }),
    }
}

#[cfg(test)]
mod tests {
    use types::{Environment, Profile};

    use super::*;
    use crate::{Records, Resources, Settings};

    #[test]
    fn a_node_that_the_indexes_never_heard_of_is_noticed() {
        let mut zone = Zone::new(Arc::new(Settings::new(Profile::Generic, Environment::Prod)), Records::default());
        let host = Node::new(Hostname::fixed("h1"), NodeType::Host, Resources::of_usual_host());
        zone.nodes.insert(host.hostname.clone(), Arc::new(host));
        assert_eq!(violations(&zone), ["host", "fleet", "placement", "state"].map(Violation::Index));
    }
}
