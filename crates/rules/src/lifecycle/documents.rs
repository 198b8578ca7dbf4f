//! Dropping all the data of a content cluster.
//!
//! Each node gets a report, to which its agent adds `droppedAt` once the data is gone. No node may start again until
//! all have, or a wiped node would be refilled by one that is not. The zone says when, by adding `readiedAt`.

use std::sync::Arc;

use types::{ApplicationId, ClusterId, State};
use zone::{Draft, Node, Report};

use super::NodeError;

pub(super) const REPORT: &str = "dropDocuments";

/// Asks the content nodes of an application, or of one of its clusters, to drop their data, and counts them.
pub fn drop_documents(draft: &mut Draft, owner: &ApplicationId, only: Option<&ClusterId>) -> Result<usize, NodeError> {
    let is_concerned = |node: &&Arc<Node>| {
        matches!(node.state, State::Active | State::Reserved)
            && node.cluster().is_some_and(|it| it.cluster_type.is_content() && only.is_none_or(|id| *id == it.id))
    };
    let nodes: Vec<Node> = draft.nodes_of(owner).filter(is_concerned).map(|node| Node::clone(node)).collect();
    let count = nodes.len();
    for mut node in nodes {
        node.cluster().inspect(|cluster| crate::data::note_loss(draft, cluster));
        node.status.reports.insert(REPORT.into(), Report::new(Default::default(), draft.now()));
        draft.put(node);
    }
    if count == 0 { Err(NodeError::NoContentNodes(owner.clone())) } else { Ok(count) }
}

/// Lets the cluster of `reporter` start again, if none of its active nodes has yet to drop its data.
pub(crate) fn release_if_all_dropped(draft: &mut Draft, reporter: &Node) {
    let Some(cluster) = reporter.cluster().filter(|_| reporter.is_active()) else { return };
    let active = draft.nodes_of_cluster(&cluster.owner, &cluster.id).filter(|node| node.is_active());
    let mut members: Vec<_> = active.cloned().collect();
    if members.iter().any(|node| dropping(node) == Some(Dropping::Asked)) {
        return;
    }
    members.retain(|node| dropping(node) == Some(Dropping::Dropped));
    for mut node in members.into_iter().map(Arc::unwrap_or_clone) {
        if let Some(Report(fields)) = node.status.reports.get_mut(REPORT) {
            fields.insert("readiedAt".into(), draft.now().millis().into());
        }
        draft.put(node);
    }
}

/// A node without its order to drop its data, unless its whole cluster has dropped already.
pub(crate) fn without_dropping(mut node: Node) -> Node {
    if matches!(dropping(&node), Some(Dropping::Asked | Dropping::Dropped)) {
        node.status.reports.remove(REPORT);
    }
    node
}

/// How far a node has got with dropping its data.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dropping {
    Asked,
    Dropped,
    /// Its whole cluster has dropped, so it may start.
    Readied,
}

/// None, if it was never asked or has started since.
pub fn dropping(node: &Node) -> Option<Dropping> {
    let Report(fields) = node.status.reports.get(REPORT)?;
    match ["droppedAt", "readiedAt", "startedAt"].map(|key| fields.contains_key(key)) {
        [_, _, true] => None,
        [_, true, _] => Some(Dropping::Readied),
        [true, ..] => Some(Dropping::Dropped),
        _ => Some(Dropping::Asked),
    }
}

/// Notes that a node has done what there was to do at this stage, if it is still at it.
pub fn note_dropping(draft: &mut Draft, node: &Node, done: Dropping) {
    let key = if done == Dropping::Asked { "droppedAt" } else { "startedAt" };
    let (is_due, mut node) = (dropping(node) == Some(done) && done != Dropping::Dropped, node.clone());
    if let Some(Report(fields)) = node.status.reports.get_mut(REPORT).filter(|_| is_due) {
        fields.insert(key.into(), draft.now().millis().into());
        draft.put(node.clone());
        release_if_all_dropped(draft, &node);
    }
}
