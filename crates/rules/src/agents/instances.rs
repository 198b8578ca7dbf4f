//! A host has one live agent.
//!
//! A copy of a machine has the same token, so an agent also names its *instance*. The first instance to be heard speaks
//! for the host. Another takes over only once the first has fallen silent, as it does when the machine restarts. An
//! instance that has run at the same time as the host's own is a copy with old data, and never takes over.

use std::time::Duration;

use types::{Hostname, Timestamp};
use zone::{AgentInstance, Draft, DuplicateAgent, Node, Zone};

use crate::leases;

/// A report that an agent sent just before its machine went down arrives within this time.
const LATEST_REPORT: Duration = Duration::from_secs(1);

const COPIES_REMEMBERED: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "another agent has the identity of {0}, so this one runs nothing; give this machine another hostname and an empty \
     data folder, or if it is to take the other's place, start the agent with --re-enrol"
)]
pub struct SecondAgent(pub Hostname);

/// Whether an instance speaks for its host already.
pub fn is_live_instance(zone: &Zone, host: &Hostname, instance: &AgentInstance) -> bool {
    zone.node(host).is_none_or(|host| host.site.agent_instance.as_ref() == Some(instance))
}

/// Lets an instance speak for a host, unless another does. A refusal is remembered, so the caller must keep the draft
/// after an error too.
pub fn claim(draft: &mut Draft, hostname: &Hostname, instance: &AgentInstance) -> Result<(), SecondAgent> {
    let Some(host) = draft.node(hostname).filter(|_| !is_live_instance(draft, hostname, instance)).cloned() else {
        return Ok(());
    };
    let now = draft.now();
    let has_first = host.site.agent_instance.is_some();
    if host.site.copied_instances.contains(instance) || (has_first && is_held_by_first(draft, &host, now)) {
        note_duplicate(draft, &host, instance);
        return Err(SecondAgent(hostname.clone()));
    }
    if has_first && !is_expected_back(&host) {
        leases::withhold(draft, draft.children_of(hostname).to_vec());
    }
    let mut next = Node::clone(&host);
    next.site.agent_instance = Some(instance.clone());
    draft.put(next);
    draft.memory_mut().second_agents.remove(hostname);
    // The new instance has yet to report, and the old one must not take the host back meanwhile.
    let until = now + draft.settings().timing.silence;
    draft.memory_mut().record_report(&host, until);
    Ok(())
}

fn note_duplicate(draft: &mut Draft, host: &Node, instance: &AgentInstance) {
    let now = draft.now();
    let silence = draft.settings().timing.silence;
    let known = draft.memory().second_agents.get(&host.hostname).filter(|it| it.instance == *instance);
    let first_at = known.map_or(now, |it| it.first_at);
    let heard_until = draft.memory().contacts.counts_until(host).filter(|&until| until != Timestamp::NEVER);
    if heard_until > Some(first_at + silence + LATEST_REPORT) && !host.site.copied_instances.contains(instance) {
        let mut next = host.clone();
        next.site.copied_instances.insert(0, instance.clone());
        next.site.copied_instances.truncate(COPIES_REMEMBERED);
        draft.put(next);
    }
    let duplicate = DuplicateAgent { instance: instance.clone(), first_at, last_at: now };
    draft.memory_mut().second_agents.insert(host.hostname.clone(), duplicate);
}

fn is_expected_back(host: &Node) -> bool {
    host.suspension().is_some() && (host.reboot.is_pending() || host.status.upgrading_since.is_some())
}

fn is_held_by_first(zone: &Zone, host: &Node, now: Timestamp) -> bool {
    let after_start = || zone.memory().started + zone.settings().timing.silence;
    !is_expected_back(host)
        && !host.is_down()
        && now < zone.memory().contacts.counts_until(host).unwrap_or_else(after_start)
}

/// The hosts for which a second agent has lately tried to speak.
pub fn cloned_hosts(zone: &Zone, now: Timestamp) -> impl Iterator<Item = &Hostname> {
    let silence = zone.settings().timing.silence;
    zone.memory().second_agents.iter().filter(move |(_, it)| now < it.last_at + silence).map(|(host, _)| host)
}
