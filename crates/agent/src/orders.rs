//! Decoding an assignment, one node at a time.
//!
//! A newer server may say things about a node that this agent does not know. The agent then only observes that node,
//! and goes on managing the others. The agent treats every node so if the server speaks another version of the
//! protocol.

use std::collections::BTreeMap;

use api::zone_v1::{AGENT_PROTOCOL, AssignedNode, Assignment, HostOperation};
use serde_json::Value;
use types::read_leniently;

/// An assignment, as far as this agent understands it.
#[derive(Clone)]
pub(crate) struct Orders {
    /// A node that is not understood is frozen here, and has no order to wipe. The node is left out if it is unreadable
    /// and this agent has never read it.
    pub(crate) assignment: Assignment,
    /// The reason for each node that is not understood, by the node's id.
    pub(crate) not_understood: BTreeMap<String, NotUnderstood>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum NotUnderstood {
    #[error("the server speaks version {0} of the agents' protocol, and the agent version {AGENT_PROTOCOL}")]
    Protocol(u32),
    #[error("the agent does not understand {0} in the assignment; upgrade the agent")]
    Key(String),
}

impl Orders {
    /// `previous` are the nodes of the last assignment, which stand in for whatever cannot be read.
    pub(crate) fn decode(sent: Assignment<Value>, previous: &[AssignedNode]) -> Self {
        let other_protocol = (sent.protocol != AGENT_PROTOCOL).then_some(NotUnderstood::Protocol(sent.protocol));
        let mut assignment = sent.with_nodes(Vec::new());
        let mut not_understood = BTreeMap::new();
        for json in &sent.nodes {
            let id = json["id"].as_str().unwrap_or_default();
            let (mut node, refused) = read_leniently::<AssignedNode>(json.clone()).unzip();
            let read = serde_json::to_value(&node).unwrap_or_default();
            let refused = refused.and_then(|all| all.first().map(|it| format!("{}/{}", it.parent, it.key)));
            let unknown_key = refused.or_else(|| unread_path(json, &read)).map(|path| format!("node{path}"));
            if let Some(reason) = other_protocol.clone().or(unknown_key.map(NotUnderstood::Key)) {
                not_understood.insert(id.into(), reason);
                let previous = previous.iter().find(|node| node.member.id == id);
                node = node.or(previous.cloned()).map(|node| {
                    // A part of an access control list could admit more than the whole list does.
                    let has_whole_acl = unread_path(&json["acl"], read.get("acl").unwrap_or_default()).is_none();
                    let acl = previous.filter(|_| !has_whole_acl).map_or(node.acl, |previous| previous.acl.clone());
                    AssignedNode { is_frozen: true, may_wipe: false, acl, ..node }
                });
            }
            assignment.nodes.extend(node);
        }
        if other_protocol.is_some() {
            assignment.awaits_ready = false;
            assignment.host.operations.retain(|operation| matches!(operation, HostOperation::UpgradeAgent { .. }));
        }
        Self { assignment, not_understood }
    }

    pub(crate) fn heartbeat_interval(&self) -> std::time::Duration {
        std::time::Duration::from_millis(self.assignment.report_every_ms)
    }

    /// The ids of all nodes that the zone has listed.
    pub(crate) fn node_ids(&self) -> impl Iterator<Item = &String> {
        self.assignment.nodes.iter().map(|node| &node.member.id).chain(self.not_understood.keys())
    }
}

/// The path of the first value that the server has sent and that decoding has lost. A `null` says nothing.
fn unread_path(sent: &Value, read: &Value) -> Option<String> {
    match sent {
        Value::Null => None,
        _ if read.is_null() => Some(String::new()),
        Value::Object(entries) => {
            entries.iter().find_map(|(key, it)| Some(format!("/{key}{}", unread_path(it, &read[key])?)))
        }
        Value::Array(items) => items.iter().enumerate().find_map(|(index, item)| unread_path(item, &read[index])),
        _ => None,
    }
}
