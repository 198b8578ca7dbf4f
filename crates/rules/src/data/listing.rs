//! Every copy of data that the zone knows, and what will become of it.

use std::sync::Arc;
use std::time::Duration;

use types::{ApplicationId, Grounds, Hostname, NodeType, Quantity, Span, State, Timestamp};
use zone::{ClusterSpec, Data, Node, StrayFolder, Zone};

use super::guard::{self, Kept};

pub struct Copy {
    pub node: Arc<Node>,
    pub cost_per_hour: Quantity,
    pub deletion: Deletion,
}

/// When a copy will be deleted.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Deletion {
    /// The time of deletion, which is known only if the copy waits for nothing but time.
    pub at: Option<Timestamp>,
    pub grounds: Option<Grounds>,
    pub explanation: String,
}

/// Lists the copies of one application, or of all, ordered by application, cluster and index.
pub fn list(zone: &Zone, only: Option<&ApplicationId>, now: Timestamp) -> Vec<Copy> {
    let mut nodes = match only {
        Some(id) => Vec::from_iter(zone.nodes_of(id)),
        None => Vec::from_iter(zone.nodes_of_type(NodeType::Tenant)),
    };
    nodes.retain(|node| node.is_holder() || matches!(node.data(), Data::Released { .. }));
    nodes.sort_by_key(|node| node.allocation.as_ref().map(|it| (&it.cluster.owner, &it.cluster.id, it.index)));
    let copy = |node: &Arc<Node>| Copy {
        node: node.clone(),
        cost_per_hour: crate::costs::of_node(zone, node),
        deletion: deletion(zone, node, now),
    };
    nodes.into_iter().map(copy).collect()
}

pub(crate) fn deletion(zone: &Zone, node: &Node, now: Timestamp) -> Deletion {
    let undated = |grounds, explanation: String| Deletion { at: None, grounds, explanation };
    if matches!(node.state, State::Active | State::Reserved) {
        let explanation = match node.holding() {
            Some(holding) if holding.folder.is_lost() => "its agent has reported it lost",
            Some(holding) if holding.given_up.is_some() => "it is given up, and keep_data counts once it has left",
            _ if node.is_retired() => "it is retired, and has yet to hand over its data",
            _ => "it is in use",
        };
        return undated(None, explanation.into());
    }
    match guard::node(zone, node, now) {
        Ok(permit) => {
            let grounds = permit.grounds();
            let why = grounds.explanation();
            match node.state {
                State::Parked => {
                    undated(Some(grounds), format!("{why}, and it is parked until an operator discards it"))
                }
                _ if zone.control().pause.is_some() => undated(Some(grounds), format!("{why}, and the zone is paused")),
                State::Dirty => Deletion { at: Some(now), grounds: Some(grounds), explanation: why.into() },
                _ => {
                    let at = Some(expires_at(zone, node).max(now)).filter(|&at| at != Timestamp::NEVER);
                    Deletion { at, grounds: Some(grounds), explanation: why.into() }
                }
            }
        }
        Err(Kept::Retention { until, grounds }) => {
            Deletion { at: Some(until), grounds: Some(grounds), explanation: grounds.explanation().into() }
        }
        Err(kept @ Kept::Incomplete { grounds, .. }) => undated(Some(grounds), kept.to_string()),
        Err(kept) => undated(None, kept.to_string()),
    }
}

/// The hosts that may have data of nodes that are not on record, and whose agents, if they have any, cannot say whose.
pub fn unchecked_hosts(zone: &Zone) -> impl Iterator<Item = &Hostname> {
    let has_named_folders = |host| zone.memory().stray_folders.get(host).is_some_and(|folders| !folders.is_empty());
    let marked = zone.nodes_of_type(NodeType::Host).filter(|host| host.site.has_stray_folders);
    marked.map(|host| &host.hostname).filter(move |host| !has_named_folders(*host))
}

/// The folders with data that agents have found, of nodes that are not on record, each with its host.
pub fn stray_folders(zone: &Zone) -> impl Iterator<Item = (&Hostname, &StrayFolder)> {
    let all = zone.memory().stray_folders.iter().flat_map(|(host, strays)| strays.iter().map(move |it| (host, it)));
    all.filter(|(host, stray)| zone.children_of(host).iter().all(|child| child.id != stray.node))
}

/// The time at which an inactive or failed node has been in its state for long enough. For a holder, only the guard
/// decides how long that is.
pub fn expires_at(zone: &Zone, node: &Node) -> Timestamp {
    let timing = &zone.settings().timing;
    let is_guarded = |it: &ClusterSpec| node.node_type == NodeType::Tenant && !it.is_trusted(zone.settings());
    let limit = match node.cluster() {
        Some(cluster) if is_guarded(cluster) && node.is_holder() => Span::from_secs(0),
        _ if node.state == State::Inactive => timing.inactive,
        Some(cluster) if cluster.stateful && !is_guarded(cluster) => timing.failed_stateful,
        Some(_) => timing.failed_stateless,
        None => Span::from_secs(0),
    };
    let until = zone.time_at(node.since.max(zone.control().retention_from) + limit);
    if limit.secs() == 0 { until } else { until + Duration::from_millis(1) }
}
