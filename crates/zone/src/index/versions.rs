//! The active members of the infrastructure applications, by version, so that they can take a new one a few at a time.

use imbl::{OrdMap, OrdSet};
use types::{Hostname, NodeType, Version};

use super::remove_nested;
use crate::Node;

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Versions(OrdMap<(NodeType, Version), OrdSet<Hostname>>);

impl Versions {
    pub(crate) fn other_than<'a>(
        &'a self,
        node_type: NodeType,
        version: &Version,
    ) -> impl Iterator<Item = &'a Hostname> {
        let others = self.0.iter().filter(move |((of_type, other), _)| *of_type == node_type && other != version);
        others.flat_map(|(_, members)| members)
    }

    pub(super) fn update(&mut self, before: Option<&Node>, after: Option<&Node>) {
        let entry = |node: Option<&Node>| {
            let node = node.filter(|node| node.is_active() && node.node_type != NodeType::Tenant)?;
            Some(((node.node_type, node.cluster()?.version.clone()), node.hostname.clone()))
        };
        let (old, new) = (entry(before), entry(after));
        if old == new {
            return;
        }
        if let Some((key, hostname)) = old {
            remove_nested(&mut self.0, &key, &hostname);
        }
        if let Some((key, hostname)) = new {
            self.0.entry(key).or_default().insert(hostname);
        }
    }
}
