//! The sizes that tenant nodes come in.

use imbl::{OrdMap, OrdSet};
use types::NodeType;

use crate::{Amounts, Node};

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Sizes {
    counts: OrdMap<Amounts, usize>,
    /// Each size with its count, ordered by the count.
    pub(crate) by_count: OrdSet<(usize, Amounts)>,
}

impl Sizes {
    pub(super) fn update(&mut self, before: Option<&Node>, after: Option<&Node>) {
        let has_size = |node: &&Node| node.node_type == NodeType::Tenant && !node.reserves_only_disk();
        let tenants = [before, after].map(|node| node.filter(has_size));
        let [old, new] = tenants.map(|node| Some(node?.resources.amounts));
        if old != new {
            let entries = |counts: &OrdMap<_, usize>| [old, new].map(|size| Some((*counts.get(&size?)?, size?)));
            let stale = entries(&self.counts);
            super::recount(&mut self.counts, [old.as_ref(), new.as_ref()]);
            for change in stale.into_iter().zip(entries(&self.counts)) {
                super::replace(&mut self.by_count, change.into());
            }
        }
    }
}
