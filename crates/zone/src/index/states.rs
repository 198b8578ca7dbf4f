//! The nodes in each state, by type.
//!
//! Active tenant nodes are only counted. They are nearly all of a zone, so a list of them would save no scan, and
//! every deployment would pay for it.

use std::ops::RangeBounds;

use imbl::{OrdMap, OrdSet};
use types::{Hostname, NodeType, State};

use super::remove_nested;
use crate::Node;

const THE_BULK: (State, NodeType) = (State::Active, NodeType::Tenant);

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct States {
    lists: OrdMap<(State, NodeType), OrdSet<Hostname>>,
    bulk: usize,
}

impl States {
    /// The nodes, unless they are not listed.
    pub(crate) fn listed(
        &self,
        state: State,
        node_type: NodeType,
        range: impl RangeBounds<Hostname>,
    ) -> Option<impl Iterator<Item = &Hostname>> {
        let list = self.lists.get(&(state, node_type)).map(|list| list.range(range));
        ((state, node_type) != THE_BULK).then(|| list.into_iter().flatten())
    }

    pub(crate) fn count(&self, state: State, node_type: NodeType) -> usize {
        match (state, node_type) {
            THE_BULK => self.bulk,
            key => self.lists.get(&key).map_or(0, OrdSet::len),
        }
    }

    pub(super) fn update(&mut self, before: Option<&Node>, after: Option<&Node>) {
        let key = |node: &Node| (node.state, node.node_type);
        if before.map(key) == after.map(key) {
            return;
        }
        match before {
            Some(node) if key(node) == THE_BULK => self.bulk -= 1,
            Some(node) => remove_nested(&mut self.lists, &key(node), &node.hostname),
            None => {}
        }
        match after {
            Some(node) if key(node) == THE_BULK => self.bulk += 1,
            Some(node) => drop(self.lists.entry(key(node)).or_default().insert(node.hostname.clone())),
            None => {}
        }
    }
}
