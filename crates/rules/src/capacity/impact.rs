//! What clusters would suffer if hosts were lost all at once, before any node could be replaced.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use zone::{ClusterSpec, Node, Zone};

pub struct Impact<'a> {
    pub cluster: &'a ClusterSpec,
    pub lost: usize,
    pub of: usize,
    pub harm: Option<Harm>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Harm {
    #[error("all of them")]
    Everything,
    #[error("its majority")]
    Majority,
    /// Some data may be lost. Only the service knows whether any data had all its copies on the lost nodes.
    #[error("perhaps every copy of some data")]
    Copies,
}

pub fn impact<'a>(zone: &'a Zone, hosts: &[&Arc<Node>]) -> Vec<Impact<'a>> {
    let mut lost = BTreeMap::<_, (_, BTreeSet<_>)>::new();
    for node in hosts.iter().flat_map(|host| zone.children_of(&host.hostname)).filter(|node| node.is_active()) {
        if let Some(cluster) = node.cluster() {
            lost.entry((&cluster.owner, &cluster.id)).or_insert((cluster, BTreeSet::new())).1.insert(&node.hostname);
        }
    }
    let assess = |(cluster, lost): (&'a ClusterSpec, BTreeSet<_>)| {
        let members = Vec::from_iter(zone.peers(cluster).filter(|node| node.is_active()));
        let is_gone = |node: &&&Arc<Node>| lost.contains(&node.hostname) || node.is_down();
        let group = |node: &&Arc<Node>| node.allocation.as_ref().map(|allocation| allocation.group);
        let gone = members.iter().filter(is_gone).count();
        let of = members.len();
        let is_in_every_group = BTreeSet::from_iter(members.iter().filter(is_gone).map(group))
            == BTreeSet::from_iter(members.iter().map(group));
        let harm = match cluster.disruption.quorum {
            _ if gone == of => Some(Harm::Everything),
            true => (2 * gone >= of).then_some(Harm::Majority),
            false => {
                // A trusted cluster does not say how many copies it keeps, and is taken to bear what its gate allows.
                let copies = crate::data::copies(zone, cluster).filter(|_| !cluster.is_trusted(zone.settings()));
                let bearable = match copies {
                    Some(copies) => (copies.count(of as u32) as usize).saturating_sub(1),
                    None => cluster.disruption.max_down.unwrap_or(1) as usize,
                };
                (cluster.holds_data() && gone > bearable && is_in_every_group).then_some(Harm::Copies)
            }
        };
        Impact { cluster, lost: lost.len(), of, harm }
    };
    lost.into_values().map(assess).collect()
}
