//! The nodes of each application, by cluster and index.
//!
//! The index holds the nodes and not their names, since most rules walk a cluster, and would otherwise spend their time
//! on a lookup for each node.

use std::ops::RangeInclusive;
use std::sync::Arc;

use imbl::OrdMap;
use types::{ApplicationId, ClusterId, Hostname};

use crate::Node;

/// The hostname in a stored key is always present. A key with `None` only marks where a search for an index begins.
type MemberKey = (ClusterId, u32, Option<Hostname>);

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Members(OrdMap<ApplicationId, OrdMap<MemberKey, Arc<Node>>>);

fn key_of(node: Option<&Arc<Node>>) -> Option<(&ApplicationId, MemberKey)> {
    let node = node?;
    let allocation = node.allocation.as_ref()?;
    let cluster = &allocation.cluster;
    Some((&cluster.owner, (cluster.id.clone(), allocation.index, Some(node.hostname.clone()))))
}

impl Members {
    pub(crate) fn of<'a>(&'a self, owner: &ApplicationId) -> impl Iterator<Item = &'a Arc<Node>> + use<'a> {
        self.0.get(owner).into_iter().flat_map(OrdMap::values)
    }

    pub(crate) fn of_cluster<'a>(
        &'a self,
        owner: &ApplicationId,
        cluster: &ClusterId,
        indices: RangeInclusive<u32>,
    ) -> impl Iterator<Item = &'a Arc<Node>> + use<'a> {
        let cluster = cluster.clone();
        let from_first = self.0.get(owner).map(|members| members.range((cluster.clone(), *indices.start(), None)..));
        (from_first.into_iter().flatten())
            .take_while(move |((id, index, _), _)| *id == cluster && indices.contains(index))
            .map(|(_, node)| node)
    }

    pub(crate) fn lowest_free_index(&self, owner: &ApplicationId) -> u32 {
        let Some(members) = self.0.get(owner) else { return 0 };
        let count = members.len() as u32;
        // A fleet that only grows has no gaps, which its size shows without a search.
        if members.get_max().is_some_and(|((_, last, _), _)| *last == count - 1) {
            return count;
        }
        let mut free = 0;
        for (_, index, _) in members.keys() {
            if *index > free {
                break;
            }
            free = index + 1;
        }
        free
    }

    pub(super) fn update(&mut self, before: Option<&Arc<Node>>, after: Option<&Arc<Node>>) {
        let [old, new] = [before, after].map(key_of);
        if let Some((owner, key)) = old.as_ref().filter(|_| old != new)
            && let Some(members) = self.0.get_mut(*owner)
        {
            members.remove(key);
            if members.is_empty() {
                self.0.remove(*owner);
            }
        }
        if let Some(((owner, key), node)) = new.zip(after) {
            self.0.entry(owner.clone()).or_default().insert(key, node.clone());
        }
    }
}
