//! Taking nodes out of the zone.

use std::sync::Arc;

use types::{Agent, Hostname, NodeType, State};
use zone::{Draft, Node, Pool, Role, Token};

use super::{NodeError, edit};
use crate::data::guard;
use crate::state_change::enter;

#[derive(Debug, PartialEq, Eq)]
pub enum Removed {
    /// A child is deleted; or a host is deprovisioned, and its children are deleted.
    Nodes(Vec<Hostname>),
    /// The record of a deprovisioned host is erased.
    Forgotten,
}

/// Removes a node that is out of use. A host is remembered as `deprovisioned` until it is removed a second time.
pub fn remove(draft: &mut Draft, hostname: &Hostname) -> Result<Removed, NodeError> {
    let node = edit(draft, hostname)?;
    let refuse = |remedy| Err(NodeError::wrong_state("remove", &node, remedy));
    match (node.is_host(), node.state) {
        (_, State::Deprovisioned) if node.retirement.rebuild => {
            refuse("it is being rebuilt and is expected back; clear wantToRebuild first")
        }
        (_, State::Deprovisioned) => delete(draft, &node).map(|()| Removed::Forgotten),
        (true, _) if node.site.purchase.is_some() && draft.settings().is_dynamic() => {
            refuse("the zone pays for its machine; use `noderepo retire --deprovision`, which destroys that first")
        }
        (true, State::Provisioned | State::Failed | State::Parked) => {
            let mut removed = delete_children(draft, &node, "remove")?;
            deprovision(draft, node);
            removed.push(hostname.clone());
            Ok(Removed::Nodes(removed))
        }
        (true, _) => refuse("fail or park it first"),
        (false, State::Ready) => delete(draft, &node).map(|()| Removed::Nodes(vec![hostname.clone()])),
        (false, _) => refuse("only a ready node can be deleted; a tenant node goes when it is dirty and then readied"),
    }
}

/// Deletes a node's record, if the guard allows that.
pub(crate) fn delete(draft: &mut Draft, node: &Node) -> Result<(), NodeError> {
    let permit = guard::node(draft, node, draft.now()).map_err(|kept| NodeError::kept("delete", node, kept))?;
    draft.delete(&node.hostname, permit);
    Ok(())
}

/// Marks a host that has no children as deprovisioned, which leaves only a record of it.
pub(crate) fn deprovision(draft: &mut Draft, mut host: Node) {
    host.addresses.clear();
    host.site.pool = Pool::default();
    host.site.intent = None;
    host.site.agent_token = None;
    host.site.agent_instance = None;
    host.site.has_stray_folders = false;
    host.site.freed_names = Vec::new();
    // The host's tokens are revoked, since its name may be given to another machine.
    let is_of_host = |token: &Token| matches!(&token.role, Role::Host(name) if *name == host.hostname);
    if draft.control().tokens.values().any(is_of_host) {
        draft.control_mut().tokens.retain(|_, token| !is_of_host(token));
    }
    enter(&mut host, State::Deprovisioned, Agent::System, draft.now(), "");
    draft.memory_mut().forget_reports(&host);
    draft.put(host);
}

/// Deletes all of a host's children, if none of them is in use, has logs still to be saved, or has data that is kept.
pub(super) fn delete_children(draft: &mut Draft, host: &Node, verb: &'static str) -> Result<Vec<Hostname>, NodeError> {
    let may_go = |child: &&Arc<Node>| match child.state {
        State::Failed | State::Parked => true,
        // No agent is left to wipe what an operator has discarded on a host that is down.
        State::Dirty if host.is_down() && child.is_managed() => true,
        State::Provisioned | State::Ready | State::Dirty => {
            child.node_type != NodeType::Tenant || child.allocation.is_none()
        }
        _ => false,
    };
    let children = draft.children_of(&host.hostname).to_vec();
    if let Some(child) = children.iter().find(|child| !may_go(child)) {
        let remedy = "fail or park that node first";
        return Err(NodeError::ChildInTheWay { verb, host: host.hostname.clone(), child: child.clone(), remedy });
    }
    guard::machine(draft, host, draft.now()).map_err(|kept| NodeError::kept(verb, host, kept))?;
    children.iter().map(|child| delete(draft, child).map(|()| child.hostname.clone())).collect()
}
