//! Moving to newer flavors, one host in a pass.
//!
//! Only hosts that one application has to itself are moved, since what a shared host is best replaced by depends on
//! who else comes to use it.

use std::sync::Arc;
use std::time::Duration;

use types::provider::{Answer, Call, Reply};
use types::{Agent, ApplicationId, FlavorName, NodeType, State};
use zone::{Draft, Node, Retirement, Subject};

use super::common::CALLS_PROVIDER;
use super::common::mismatch;
use crate::deployment;
use crate::jobs::definition::{Action, Definition, due_if};
use crate::jobs::effect::{Acted, Effect};
use crate::lifecycle::{self, HostOrder};
use crate::moves::may_move;

const AGENT: Agent = Agent::HostFlavorUpgrader;

/// The most hosts that one pass tries to move. Each attempt is a deployment, and holds up the writer.
const MOST_ATTEMPTS: usize = 10;

pub(in crate::jobs) static JOB: Definition = Definition {
    name: "HostFlavorUpgrader",
    purpose: "Moves exclusive hosts to newer flavors, one at a time",
    interval: |_| Duration::from_hours(1),
    judge: |zone, subject, now| due_if(may_move(zone, now), subject, "move a host to a newer flavor"),
    action: Action::InWriter(|draft, _| {
        let flavors = Vec::from_iter(draft.flavors_in_use().cloned());
        Ok(if flavors.is_empty() { Effect::None } else { Effect::CallProvider(Call::NewerFlavors { flavors }, answer) })
    }),
    ..CALLS_PROVIDER
};

fn answer(draft: &mut Draft, _: &Subject, _: &Call, answer: Answer) -> Acted {
    let mut newer = match answer? {
        Reply::NewerFlavors(newer) => newer,
        other => return Err(mismatch(&other).into()),
    };
    newer.retain(|old, new| old != new && draft.settings().flavors.contains_key(new));
    draft.memory_mut().cloud_mut().newer_flavors.clone_from(&newer);
    if newer.is_empty() || !may_move(draft, draft.now()) {
        return Ok(Effect::NextStep);
    }
    let moves_safely = |host: &&Arc<Node>| {
        let mut clusters = draft.children_of(&host.hostname).iter().filter_map(|child| child.cluster()).peekable();
        clusters.peek().is_some() && clusters.all(|cluster| crate::data::is_movable(draft, cluster))
    };
    let upgrade =
        |host: &Arc<Node>| Some((host.clone(), newer.get(host.flavor.as_ref()?)?, host.site.exclusive_to.clone()?));
    let is_exclusive = |host: &&Arc<Node>| host.retirement == Retirement::NONE && host.site.exclusive_to.is_some();
    let hosts = draft.nodes_in(State::Active, NodeType::Host).filter(is_exclusive);
    let mut candidates = Vec::from_iter(hosts.filter(moves_safely).filter_map(upgrade));
    // A random start keeps hosts that cannot move from blocking the rest.
    let turn = draft.random_below(candidates.len());
    candidates.rotate_left(turn);
    for (host, flavor, owner) in candidates.into_iter().take(MOST_ATTEMPTS) {
        if draft.attempt(|draft| begin(draft, &host, flavor, &owner).ok_or(())).is_ok() {
            break;
        }
    }
    Ok(Effect::NextStep)
}

/// Begins the move of one host. The attempt succeeds only if a host of the new flavor is bought.
fn begin(draft: &mut Draft, host: &Node, flavor: &FlavorName, owner: &ApplicationId) -> Option<()> {
    let mut marked = host.clone();
    marked.site.upgrade_to = Some(flavor.clone());
    draft.put(marked);
    lifecycle::order(draft, &host.hostname, HostOrder::UpgradeFlavor, AGENT).ok()?;
    let mut bought = deployment::redeploy(draft, owner).ok()?.cost_change.bought;
    for source in draft.children_of(&host.hostname).to_vec().iter().filter(|it| it.awaits_relocation().is_some()) {
        bought.extend(crate::relocation::begin(draft, source, None).ok()?);
    }
    (!bought.is_empty() && draft.named(bought.iter()).all(|host| host.flavor.as_ref() == Some(flavor))).then_some(())
}

/// Withdraws an application's moves to a flavor that cannot be had, and says whether it had any.
pub(super) fn cancel(draft: &mut Draft, owner: &ApplicationId, flavor: &FlavorName) -> bool {
    let is_moving = |host: &&Arc<Node>| {
        host.retirement.upgrade_flavor
            && host.site.upgrade_to.as_ref() == Some(flavor)
            && host.site.exclusive_to.as_ref() == Some(owner)
    };
    let hosts = Vec::from_iter(draft.marked_nodes().filter(is_moving).map(|host| host.hostname.clone()));
    hosts.iter().filter(|host| lifecycle::order(draft, host, HostOrder::Cancel, AGENT).is_ok()).count() > 0
}
