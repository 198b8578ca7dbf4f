//! Which holders a change will move or take out, and how.
//!
//! Many changes only leave a mark, on which a job acts later. A forecast follows the marks, so that a plan or a dry run
//! shows what will happen to data even if the request itself moves nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use types::{Action, ApplicationId, Fate, Grounds, Hostname, NodeType, OsStrategy, RetireCause, State, Timestamp};
use zone::{Data, Draft, Member, Node, Note, Zone};

use crate::data::{Method, deletion, method};
use crate::upgrades::RollOut;
use crate::{data, deployment};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Forecast {
    pub node: Arc<Node>,
    pub fate: Fate,
    /// A sentence that explains the fate to people.
    pub detail: String,
}

/// How far to look for the holders that a change concerns.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// Only the records that have changed are looked at.
    Changed,
    /// The applications that a job will deploy because of the change are deployed on trial too, which can be slow.
    Trial,
}

/// The holders whose fate a change has altered, given the zone before it, the zone after it, and its notes.
pub fn forecast(before: &Zone, after: &Zone, notes: &[Note], reach: Reach, now: Timestamp) -> Vec<Forecast> {
    let is_resumed = before.control().pause.is_some() && after.control().pause.is_none();
    let has_new_os = before.control().os_targets != after.control().os_targets;
    let mut owners = match is_resumed || has_new_os {
        true => after.nodes_of_type(NodeType::Tenant).filter_map(|node| node.owner().cloned()).collect(),
        false => owners_in(before, after, notes),
    };
    // The next routine deployment moves the nodes off a host that has become a spare.
    let is_new_spare = |host: &&Hostname| reach == Reach::Trial && !before.spare_hosts().any(|old| old == *host);
    let on_spares = after.spare_hosts().filter(is_new_spare).flat_map(|host| after.children_of(host));
    let displaced = BTreeSet::from_iter(on_spares.filter_map(|node| node.owner().cloned()));
    owners.extend(displaced.iter().cloned());
    owners.retain(|id| before.nodes_of(id).chain(after.nodes_of(id)).any(|node| node.data() != Data::None));
    let mut trial = Draft::new(after, now, Default::default());
    let is_due = |id: &&ApplicationId| displaced.contains(*id) || after.memory().to_redeploy.contains(*id);
    for id in owners.iter().filter(|_| reach == Reach::Trial).filter(is_due) {
        let _ = trial.attempt(|draft| deployment::redeploy(draft, id));
    }
    let old_roll_out = RollOut::of(before, NodeType::Host, now);
    let new_roll_out = RollOut::of(&trial, NodeType::Host, now);
    let mut found = Vec::new();
    for id in &owners {
        let earlier = if is_resumed { BTreeMap::new() } else { fates(before, old_roll_out.as_ref(), id, now) };
        let is_new = |it: &Forecast| earlier.get(&it.node.hostname).is_none_or(|old| old.fate != it.fate);
        found.extend(fates(&trial, new_roll_out.as_ref(), id, now).into_values().filter(is_new));
        let is_disposable = |node: &&Arc<Node>| {
            node.is_holder() && after.node(&node.hostname).is_some_and(|it| it.id == node.id && it.data() == Data::None)
        };
        let detail = || "its data may be thrown away from now on, and goes whenever the node does".into();
        let disposable = before.nodes_of(id).filter(is_disposable);
        found.extend(disposable.map(|node| Forecast { node: node.clone(), fate: Fate::Delete, detail: detail() }));
        let is_gone = |node: &&Arc<Node>| node.is_holder() && after.node(&node.hostname).is_none();
        let detail = || "its record is deleted, and the zone no longer knows of its data".into();
        let deleted = before.nodes_of(id).filter(is_gone);
        found.extend(deleted.map(|node| Forecast { node: node.clone(), fate: Fate::Delete, detail: detail() }));
    }
    found.sort_by_cached_key(|it| {
        it.node.allocation.as_ref().map(|it| (it.cluster.owner.clone(), it.cluster.id.clone(), it.index))
    });
    found
}

/// The applications that a change's notes concern. A node that has only just been added has no fate yet, which spares a
/// new application the whole search.
fn owners_in(before: &Zone, after: &Zone, notes: &[Note]) -> BTreeSet<ApplicationId> {
    let mut owners = BTreeSet::new();
    for note in notes.iter().filter(|note| note.action != Action::Add) {
        if let Some(member) = &note.member {
            owners.insert(member.application.clone());
        } else if let Some(id) = note.subject.parse().ok().filter(|id| before.application(id).is_some()) {
            owners.insert(id);
        } else if let Ok(host) = note.subject.parse::<Hostname>() {
            owners.extend(after.children_of(&host).iter().filter_map(|child| child.owner().cloned()));
        }
    }
    owners
}

fn fates(zone: &Zone, roll_out: Option<&RollOut>, id: &ApplicationId, now: Timestamp) -> BTreeMap<Hostname, Forecast> {
    let application = zone.application(id);
    let plan = application.and_then(|it| it.prepared.as_ref().or_else(|| Some(&it.pending.as_ref()?.plan)));
    let members = plan.map(|plan| BTreeMap::from_iter(plan.members.iter().map(|member| (&member.hostname, member))));
    let judge = |node: &Arc<Node>| {
        let cluster = node.cluster()?;
        let (fate, detail) = match (node.state, members.as_ref().map(|members| members.get(&node.hostname))) {
            _ if !node.is_holder() && !matches!(node.data(), Data::Released { .. }) => return None,
            (State::Reserved, _) => return None,
            (State::Active, Some(None)) if !node.want_to_fail => {
                let is_given_up = plan.is_some_and(|plan| plan.given_up.contains(&cluster.id));
                let kept = if is_given_up { "for keep_data, and is then wiped" } else { "until it is discarded" };
                (Fate::Keep, format!("it leaves once the deployment is active, and its data is kept {kept}"))
            }
            (State::Active, member) => of_active(zone, node, member.flatten().copied(), roll_out)?,
            _ => of_kept(zone, node, now),
        };
        Some((node.hostname.clone(), Forecast { node: node.clone(), fate, detail }))
    };
    zone.nodes_of(id).filter_map(judge).collect()
}

fn of_kept(zone: &Zone, node: &Node, now: Timestamp) -> (Fate, String) {
    let deletion = deletion(zone, node, now);
    let grounds = deletion.grounds.map_or("", Grounds::explanation);
    match deletion.at {
        Some(at) if at <= now => (Fate::Delete, format!("its data is wiped now, since {grounds}")),
        Some(at) => {
            (Fate::Keep, format!("its data is kept until {}, and is then wiped, since {grounds}", zone.wall_clock(at)))
        }
        None if node.state == State::Dirty => {
            (Fate::Delete, format!("its data is wiped when the zone is resumed, since {grounds}"))
        }
        None => (Fate::Keep, deletion.explanation),
    }
}

fn of_active(zone: &Zone, node: &Node, planned: Option<&Member>, roll_out: Option<&RollOut>) -> Option<(Fate, String)> {
    let allocation = node.allocation.as_ref()?;
    if node.status.dropping == Some(zone::Dropping::Asked) {
        return Some((Fate::Delete, "it is stopped, and drops all its data".into()));
    }
    if zone.current_snapshot(node).is_some_and(|it| it.state == types::SnapshotState::Restoring && !it.fills_only) {
        return Some((Fate::Delete, "it is stopped, and a snapshot takes the place of its data".into()));
    }
    if node.want_to_fail {
        return Some((Fate::Keep, "it is failed once it can be replaced, and its data stays on its host".into()));
    }
    let (cluster, cause) = match planned {
        Some(member) => (&*member.cluster, member.retired.or(member.awaits_relocation)),
        None => (&*allocation.cluster, allocation.retired.or(allocation.awaits_relocation)),
    };
    let requested = node.retirement.retire.then_some(RetireCause::Wanted);
    let host = zone.host_of(node);
    let os_upgrade = roll_out.zip(host).and_then(|(roll_out, host)| roll_out.expected_strategy(host));
    let why = match (cause.or(requested), os_upgrade) {
        (Some(cause), _) => cause.explanation(),
        (None, Some(OsStrategy::Retiring | OsStrategy::Rebuilding)) => "its host is emptied for a new OS",
        (None, Some(OsStrategy::SoftRebuilding)) if host.is_some_and(|it| data::keeps_data_on_root_disk(it)) => {
            return Some((Fate::Save, "it is stopped and saved, and is restored on its host's new root disk".into()));
        }
        (None, _) => return None,
    };
    let is_given_up = node.holding().is_some_and(|holding| holding.given_up.is_some());
    let (fate, how) = match method(zone.settings(), cluster) {
        _ if is_given_up => (Fate::Keep, "it leaves without handing over, and its data is kept for keep_data"),
        Method::Replace => (Fate::Replace, "it leaves and is wiped once the other nodes have caught up"),
        Method::Drain => (Fate::Drain, "it drains once the other nodes have caught up, and is then wiped"),
        Method::ByHand => {
            (Fate::Drain, &*format!("it stays until `noderepo data drained {}`, and is then wiped", node.hostname))
        }
        Method::Relocate => {
            (Fate::Relocate, "its folder is copied to another host, and it pauses for the last of the copy")
        }
    };
    Some((fate, format!("{why}; {how}")))
}
