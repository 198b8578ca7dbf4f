//! Dropping all the data of a content cluster.
//!
//! Each node goes through the stages of [`Dropping`]. No node may start again until all have dropped their data, or an
//! empty node would be refilled from a node that is not empty yet.

use std::sync::Arc;

use types::{ApplicationId, ClusterId, State};
use zone::{Draft, Dropping, Node, Report};

use super::NodeError;

/// Asks the content nodes of an application, or of one of its clusters, to drop their data, and counts them.
pub fn drop_documents(draft: &mut Draft, owner: &ApplicationId, only: Option<&ClusterId>) -> Result<usize, NodeError> {
    let is_concerned = |node: &&Arc<Node>| {
        matches!(node.state, State::Active | State::Reserved)
            && node.arrival().is_none()
            && node.cluster().is_some_and(|it| it.cluster_type.is_content() && only.is_none_or(|id| *id == it.id))
    };
    let nodes: Vec<Node> = draft.nodes_of(owner).filter(is_concerned).map(|node| Node::clone(node)).collect();
    let count = nodes.len();
    for mut node in nodes {
        node.cluster().inspect(|cluster| crate::data::note_loss(draft, cluster));
        node.status.dropping = Some(Dropping::Asked);
        node.status.reports.insert(Dropping::REPORT.into(), Report::new(Default::default(), draft.now()));
        draft.put(node);
    }
    if count == 0 { Err(NodeError::NoContentNodes(owner.clone())) } else { Ok(count) }
}

/// Lets the cluster of `reporter` start again, if none of its active nodes has yet to drop its data.
pub(crate) fn release_if_all_dropped(draft: &mut Draft, reporter: &Node) {
    let Some(cluster) = reporter.cluster().filter(|_| reporter.is_active()) else { return };
    let active = draft.nodes_of_cluster(&cluster.owner, &cluster.id).filter(|node| node.is_active());
    let mut members: Vec<_> = active.cloned().collect();
    if members.iter().any(|node| node.status.dropping == Some(Dropping::Asked)) {
        return;
    }
    members.retain(|node| node.status.dropping == Some(Dropping::Dropped));
    members.iter().for_each(|node| advance(draft, node, Some(Dropping::Readied), "readiedAt"));
    if !members.is_empty() {
        crate::initialisation::note_emptied(draft, cluster);
    }
}

/// Moves a node to the next stage, and adds the time to the report that Vespa's API shows.
fn advance(draft: &mut Draft, node: &Node, stage: Option<Dropping>, report_key: &str) {
    let mut node = node.clone();
    node.status.dropping = stage;
    if let Some(Report(fields)) = node.status.reports.get_mut(Dropping::REPORT) {
        fields.insert(report_key.into(), draft.now().millis().into());
    }
    draft.put(node);
}

/// Withdraws a node's order to drop its data, unless its whole cluster has dropped its data already.
pub(crate) fn without_dropping(mut node: Node) -> Node {
    if matches!(node.status.dropping, Some(Dropping::Asked | Dropping::Dropped)) {
        node.status.dropping = None;
        node.status.reports.remove(Dropping::REPORT);
    }
    node
}

/// Notes that a node has finished a stage, unless the node is no longer at that stage.
pub fn note_dropping(draft: &mut Draft, node: &Node, done: Dropping) {
    match node.status.dropping.filter(|&stage| stage == done) {
        Some(Dropping::Asked) => advance(draft, node, Some(Dropping::Dropped), "droppedAt"),
        Some(Dropping::Readied) => advance(draft, node, None, "startedAt"),
        Some(Dropping::Dropped) | None => return,
    }
    release_if_all_dropped(draft, node);
}
