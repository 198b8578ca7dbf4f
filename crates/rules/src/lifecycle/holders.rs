//! What operators and owners declare about a node's data.

use types::{Agent, Hostname, State};
use zone::Draft;

use super::NodeError;
use crate::lifecycle;

/// Takes an operator's word that a node has handed over all its data. A retired node may then leave.
pub fn mark_drained(draft: &mut Draft, hostname: &Hostname) -> Result<(), NodeError> {
    let mut node = lifecycle::edit(draft, hostname)?;
    let refuse = |remedy| Err(NodeError::wrong_state("confirm the draining of", &node, remedy));
    if !node.is_holder() {
        return refuse("it holds no data; `noderepo data` lists the nodes that do");
    }
    if node.awaits_relocation().is_some() {
        return refuse("its data is to be copied to another host; `noderepo explain` says what that waits for");
    }
    if node.state == State::Reserved || (node.is_active() && !node.is_retired()) {
        return refuse("it is not retired, and still takes data; retire it first, and wait for its replacement");
    }
    if let Some(holding) = node.holding_mut() {
        holding.is_drained = true;
    }
    draft.put(node);
    Ok(())
}

/// Has a kept copy wiped now. Given a host, this gives up the host's data of nodes that are not on record.
pub fn discard(draft: &mut Draft, hostname: &Hostname, agent: Agent) -> Result<(), NodeError> {
    let mut node = lifecycle::edit(draft, hostname)?;
    let refuse = |remedy| Err(NodeError::wrong_state("discard the data of", &node, remedy));
    match node.state {
        _ if node.is_host() && !node.site.has_stray_folders => {
            refuse("it is a host; name the nodes on it, which `noderepo data` lists")
        }
        _ if node.is_host() => {
            node.site.has_stray_folders = false;
            draft.put(node);
            Ok(())
        }
        State::Dirty => Ok(()),
        State::Failed | State::Parked | State::Inactive => lifecycle::wipe_by_consent(draft, node, agent),
        _ => refuse("it is in use; to replace it by an empty node, use `noderepo fail` with --give-up-data"),
    }
}
