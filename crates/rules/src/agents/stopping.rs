//! Stops that the zone waits for: of a host's nodes before its provider takes the machine down, so that their hooks can
//! hand over what they have, and of a node before another copy of its data runs.

use std::sync::Arc;
use std::time::Duration;

use types::{Span, Timestamp};
use zone::{Draft, Intent, Node, Zone};

use crate::data;

/// The time that an agent is given beyond its node's own timeouts. An agent that is away, or is too old to say that it
/// has stopped a node, must not keep the other nodes down for ever.
const MARGIN: Duration = Duration::from_mins(5);

/// Whether a node must not run, and its agent is to say when it has stopped.
pub fn must_stay_stopped(zone: &Zone, node: &Node) -> bool {
    let is_going_down = |host: &Arc<Node>| {
        matches!(host.site.intent, Some(Intent::StopNodes(_) | Intent::ReplaceRootDisk(..)))
            || host.retirement.booting_after_rebuild
    };
    data::is_held(zone, node)
        || node.is_yet_to_stop()
        || data::displaced_copy(zone, node).is_some()
        || (node.is_active() && node.suspension().is_some() && zone.host_of(node).is_some_and(is_going_down))
}

/// Records that an agent has stopped a node that must stay stopped.
pub fn note_stopped(draft: &mut Draft, node: &Node) {
    if node.is_yet_to_stop() {
        end_wait(draft, node);
    }
    if is_awaited(draft, node) {
        draft.memory_mut().stopped.insert(node.id.clone());
    }
}

/// Lets the other copy of a node's data start, without waiting for the node's lease either.
pub(crate) fn end_wait(draft: &mut Draft, node: &Node) {
    let waiting = data::with_same_index(draft, node).filter(|other| other.is_active() || other.id == node.id);
    for mut other in Vec::from_iter(waiting.map(|other| Node::clone(other))) {
        if other.id == node.id {
            other.set_relocation(None);
        }
        other.allocation.iter_mut().for_each(|allocation| allocation.lease_until = None);
        draft.put(other);
    }
}

pub(crate) fn forget_stopped(draft: &mut Draft, host: &Node) {
    for child in draft.children_of(&host.hostname).to_vec() {
        draft.memory_mut().stopped.remove(&child.id);
    }
}

fn is_awaited(zone: &Zone, node: &Node) -> bool {
    zone.host_of(node).is_some_and(|host| matches!(host.site.intent, Some(Intent::StopNodes(_))))
        && is_stopped_by_agent(zone, node)
        && !zone.memory().stopped.contains(&node.id)
}

/// Whether the host's agent has this node to stop. A node that has been saved was stopped for that.
pub(crate) fn is_stopped_by_agent(zone: &Zone, node: &Node) -> bool {
    zone.host_of(node).is_some_and(|host| host.site.agent_token.is_some())
        && node.is_active()
        && node.cluster().is_some_and(|cluster| cluster.is_run_by_agents())
        && !data::is_held(zone, node)
}

/// A node on a host that its agent has yet to stop, and may still be waited for.
pub(crate) fn still_running<'a>(zone: &'a Zone, host: &Node, now: Timestamp) -> Option<&'a Arc<Node>> {
    let Some(Intent::StopNodes(since)) = host.site.intent else { return None };
    let since = zone.counted_from(since, now).max(zone.memory().started);
    let has_time = |node: &Node| {
        let run = node.cluster().and_then(|cluster| cluster.run.as_ref());
        let timeouts = run.into_iter().flat_map(|run| [run.hooks.timeout, run.stop_timeout]).flatten();
        now < timeouts.filter_map(Span::duration).fold(since + MARGIN, |end, more| end + more)
    };
    zone.children_of(&host.hostname).iter().find(|child| is_awaited(zone, child) && has_time(child))
}
