//! The nodes in each state, by type.
//!
//! Active tenant nodes are only counted. Those nodes are nearly all of a zone, so a list of them would save no scan,
//! and every deployment would pay for it.

use std::ops::RangeBounds;

use imbl::OrdSet;
use types::{Hostname, NodeType, State};

use super::{Groups, regroup};
use crate::Node;

const UNLISTED: (State, NodeType) = (State::Active, NodeType::Tenant);

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct States {
    lists: Groups<(State, NodeType)>,
    unlisted: usize,
}

impl States {
    /// The nodes of one state and type in a range of names, or `None` if such nodes are only counted.
    pub(crate) fn listed(
        &self,
        state: State,
        node_type: NodeType,
        range: impl RangeBounds<Hostname>,
    ) -> Option<impl Iterator<Item = &Hostname>> {
        let list = self.lists.get(&(state, node_type)).map(|list| list.range(range));
        ((state, node_type) != UNLISTED).then(|| list.into_iter().flatten())
    }

    pub(crate) fn count(&self, state: State, node_type: NodeType) -> usize {
        match (state, node_type) {
            UNLISTED => self.unlisted,
            key => self.lists.get(&key).map_or(0, OrdSet::len),
        }
    }

    pub(super) fn update(&mut self, before: Option<&Node>, after: Option<&Node>) {
        let key = |node: &Node| (node.state, node.node_type);
        regroup(&mut self.lists, [before, after], |node| Some(key(node)).filter(|&key| key != UNLISTED));
        let [removed, added] = [before, after].map(|node| usize::from(node.map(key) == Some(UNLISTED)));
        self.unlisted = self.unlisted + added - removed;
    }
}
