//! What operators ask of a running zone.
//!
//! Each deploys the applications that it concerns in the same draft. So its dry run lists the moves that it causes, and
//! the real call makes just those. What cannot be done at once is left to the jobs, and is named in a warning.

use std::collections::BTreeSet;
use std::sync::Arc;

use terms::{Agent, Hostname, NodeType, counted};
use zone::{Draft, Node, Pause, Zone};

use crate::lifecycle::{self, HostOrder, NodeError, Patch};
use crate::orchestrator::{self, Denial};
use crate::{deployment, infrastructure};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum OperationError {
    #[error(transparent)]
    Node(#[from] NodeError),
    #[error("{0}. To do it all the same, use force")]
    NeedsForce(Denial),
}

/// No other write gets in while an operation runs. This is enough for the hosts of a rack, and takes a fraction of a second.
const DEPLOYED_AT_ONCE: usize = 500;

/// For people.
pub type Warnings = Vec<String>;

/// Asks for the work to be moved off these nodes and the nodes on them, or withdraws that.
pub fn retire(draft: &mut Draft, hostnames: &[Hostname], retire: bool) -> Result<Warnings, OperationError> {
    let patch = match retire {
        true => Patch { want_to_retire: Some(true), ..Patch::default() },
        false => Patch { want_to_retire: Some(false), want_to_deprovision: Some(false), ..Patch::default() },
    };
    let families = families(draft, hostnames)?;
    for hostname in hostnames {
        if !retire {
            crate::upgrades::cancel_rebuild(draft, hostname);
        }
        lifecycle::patch(draft, hostname, &patch)?;
    }
    Ok(match orchestrator::hold(draft, draft.now()).filter(|_| retire) {
        Some(hold) => vec![format!("nothing moves yet, since {hold}")],
        None => follow_up(draft, &families),
    })
}

/// Retires hosts, and has their machines destroyed once they are empty.
pub fn deprovision(draft: &mut Draft, hostnames: &[Hostname]) -> Result<Warnings, OperationError> {
    for hostname in hostnames {
        lifecycle::order(draft, hostname, HostOrder::Deprovision, Agent::Operator)?;
    }
    retire(draft, hostnames, true)
}

/// Fails nodes. Those on a host are failed as they are replaced, and the host after them.
pub fn fail(draft: &mut Draft, hostnames: &[Hostname], force: bool, reason: &str) -> Result<Warnings, OperationError> {
    let families = guard(draft, hostnames, force)?;
    for hostname in hostnames {
        lifecycle::fail_or_mark(draft, hostname, Agent::Operator, reason)?;
    }
    Ok(follow_up(draft, &families))
}

/// Sets nodes aside at once, with those on them, and replaces them.
pub fn park(draft: &mut Draft, hostnames: &[Hostname], force: bool, reason: &str) -> Result<Warnings, OperationError> {
    let families = guard(draft, hostnames, force)?;
    for hostname in hostnames {
        lifecycle::park(draft, hostname, Agent::Operator, reason)?;
    }
    Ok(follow_up(draft, &families))
}

/// Refuses to take out nodes that a managed cluster cannot do without, unless forced. It gives them with their children.
pub fn guard(draft: &Draft, hostnames: &[Hostname], force: bool) -> Result<Vec<Arc<Node>>, OperationError> {
    let families = families(draft, hostnames)?;
    if !force {
        orchestrator::can_bear_loss(draft, &families, draft.now()).map_err(OperationError::NeedsForce)?;
    }
    Ok(families)
}

/// Stops all planned disruption. A zone that is paused already keeps its first reason.
pub fn pause(draft: &mut Draft, reason: &str) {
    let since = draft.now();
    draft.control_mut().pause.get_or_insert_with(|| Pause { since, reason: reason.into() });
}

pub fn resume(draft: &mut Draft) {
    if draft.control_mut().pause.take().is_some() {
        draft.memory_mut().resumed = draft.now();
    }
}

fn families(zone: &Zone, hostnames: &[Hostname]) -> Result<Vec<Arc<Node>>, NodeError> {
    let mut nodes = Vec::new();
    for hostname in hostnames {
        nodes.push(lifecycle::find(zone, hostname)?);
        nodes.extend_from_slice(zone.children_of(hostname));
    }
    Ok(nodes)
}

/// Deploys the applications of the nodes that were active. One that cannot be deployed holds up no other.
fn follow_up(draft: &mut Draft, nodes: &[Arc<Node>]) -> Warnings {
    // Hosts go first, so that no replacement lands on one that is retiring, and last, to follow their children out.
    infrastructure::provision(draft);
    let deployable =
        nodes.iter().filter(|node| node.is_active() && matches!(node.node_type, NodeType::Tenant | NodeType::Proxy));
    let mut warnings = Warnings::new();
    let mut owners = deployable.filter_map(|node| node.owner()).collect::<BTreeSet<_>>().into_iter();
    for id in owners.by_ref().take(DEPLOYED_AT_ONCE) {
        match draft.attempt(|draft| deployment::redeploy(draft, id)) {
            Ok(deployment) => warnings.extend(deployment.warnings.iter().map(|warning| format!("{id} {warning}"))),
            Err(error) => warnings.push(format!("{error}. The zone keeps trying")),
        }
    }
    let rest = Vec::from_iter(owners.filter(|id| draft.application(id).is_some()).cloned());
    if !rest.is_empty() {
        warnings.push(format!(
            "only the moves of the first {DEPLOYED_AT_ONCE} applications are listed; those of {} follow right after",
            counted(rest.len(), "other")
        ));
        draft.memory_mut().disturbed.extend(rest);
    }
    infrastructure::provision(draft);
    warnings
}
