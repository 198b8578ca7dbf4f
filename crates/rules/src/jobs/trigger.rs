//! Which commits concern a job, and which of its subjects they concern.

use std::collections::BTreeSet;
use std::sync::Arc;

use types::NodeType;
use zone::{Change, ChangeSet, Node, Subject, Zone};

use crate::infrastructure::application_of;

/// Every trigger but `Clock` includes `Control`.
#[derive(Clone, Copy)]
pub(super) enum Trigger {
    /// Only the interval starts a pass, because the job's effect is defined per run.
    Clock,
    /// A change to the pause, the suspensions, the flags or the target versions starts a pass over all subjects.
    Control,
    /// A change to a node that passes this test starts a pass over all subjects.
    AnyNode(fn(&Zone, &Change<Node>) -> bool),
    /// A node that has changed, and its host, are queued if they pass this test.
    Nodes(fn(&Node) -> bool),
    /// The function queues the subjects that a commit concerns.
    Custom(fn(&Zone, &ChangeSet, &mut BTreeSet<Subject>)),
}

pub(super) fn queue_nodes(zone: &Zone, changes: &ChangeSet, test: fn(&Node) -> bool, queue: &mut BTreeSet<Subject>) {
    // A host is concerned only when a node on it comes, goes, or changes its state or its retirement.
    let stage = |node: &Arc<Node>| (node.state, node.retirement);
    let moved = changes.nodes.iter().filter(|change| change.before().map(stage) != change.after().map(stage));
    let hosts = moved.filter_map(|change| zone.host_of(change.record()));
    let concerned = changes.nodes.iter().filter_map(Change::after).chain(hosts).filter(|node| test(node));
    queue.extend(concerned.map(|node| Subject::Node(node.hostname.clone())));
}

/// Queues the applications that have changed, or whose nodes, hosts or load balancers have.
pub(super) fn queue_applications(zone: &Zone, changes: &ChangeSet, queue: &mut BTreeSet<Subject>) {
    let nodes = changes.nodes.iter().map(Change::record);
    let families = nodes
        .flat_map(|node| if node.is_host() { zone.children_of(&node.hostname) } else { std::slice::from_ref(node) });
    let balanced = changes.balancers.iter().map(|change| &change.record().id.application);
    let applications = changes.applications.iter().map(|change| &change.record().id).chain(balanced);
    // A proxy has no owner until the routing application takes it in.
    let has_proxy = changes.nodes.iter().any(|change| change.record().node_type == NodeType::Proxy);
    let routing = has_proxy.then(|| application_of(zone.settings(), NodeType::Proxy)).flatten();
    let owners = families.filter_map(|node| node.owner()).chain(applications).chain(&routing);
    queue.extend(owners.cloned().map(Subject::Application));
}
