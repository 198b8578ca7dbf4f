//! The effects of a deployment on data. A mistake in a file must not cost a cluster its data, so whoever gives up the
//! data has to name the cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use types::{ApplicationId, ClusterId, Copies, RetireCause, State};
use zone::{Application, Draft, Node, Prepared, Zone};

use super::goal::Goal;
use super::selection::{Choice, Source};
use super::{DeployError, DeployResult, with_members};
use crate::data::{self, Method};

/// Refuses goals that leave out a managed cluster with data, one of its groups or what makes it managed, and goals that
/// declare a cluster's data disposable.
pub(super) fn check_goals(
    zone: &Zone,
    id: &ApplicationId,
    goals: &[Goal],
    given_up: &BTreeSet<ClusterId>,
) -> DeployResult<()> {
    for node in zone.nodes_of(id) {
        let Some((allocation, holding)) = node.allocation.as_ref().zip(node.holding()) else { continue };
        let cluster = &allocation.cluster;
        if cluster.is_trusted(zone.settings()) || given_up.contains(&cluster.id) {
            continue;
        }
        // Removing an application wipes its nodes in every state, and those that are kept may be its last copies.
        let is_kept = node.is_holder() && holding.given_up.is_none();
        let at_stake = node.is_active() || (is_kept && (goals.is_empty() || zone.wanted_nodes(cluster).is_some()));
        let what = match goals.iter().find(|goal| goal.cluster.is_same_cluster(cluster)) {
            Some(goal) if node.is_active() && !goal.cluster.holds_data() => "leaves no copies in",
            _ if !cluster.is_managed() => continue,
            None if at_stake => "removes",
            Some(goal) if node.is_serving() && allocation.group >= goal.size.groups => "drops a group of",
            Some(goal) if node.is_active() && !goal.cluster.is_managed() => "stops waiting for reports from",
            _ => continue,
        };
        return Err(DeployError::WouldLoseData { what, cluster: cluster.id.clone() });
    }
    Ok(())
}

/// Refuses to shrink a cluster whose surplus holders have no way to hand over their data.
pub(super) fn check_surplus(zone: &Zone, goal: &Goal, choices: &[Choice]) -> DeployResult<()> {
    let is_stranded = |choice: &Choice| {
        let Source::Existing(node) = &choice.source else { return false };
        choice.retired == Some(RetireCause::Surplus)
            && node.is_serving()
            && data::needs_relocation(zone.settings(), &goal.cluster, node)
    };
    match choices.iter().any(is_stranded) {
        true => Err(DeployError::WouldLoseData { what: "takes nodes out of", cluster: goal.cluster.id.clone() }),
        false => Ok(()),
    }
}

/// Returns a sentence on what `copies` means for a cluster that is new or changes it.
pub(super) fn describe_copies(zone: &Zone, goal: &Goal) -> Option<String> {
    let before = zone.wanted_copies(&goal.cluster);
    let after = goal.request.copies(&goal.size);
    let is_stateful = goal.cluster.stateful || goal.cluster.holds_data() || before > Some(Copies::NONE);
    let is_raised = before.is_some_and(|before| before < after) && goal.cluster.is_managed();
    let caveat = if is_raised { ". That counts once every node has caught up afresh" } else { "" };
    let is_asynchronous = |run: Option<&types::Run>, nodes: u32| {
        nodes > 1 && run.and_then(|run| run.primary.as_ref()).is_some_and(|table| table.synchronous(nodes) == 0)
    };
    let was_so = zone.in_force(&goal.cluster).is_some_and(|(it, size)| is_asynchronous(it.run.as_ref(), size.nodes));
    if !was_so && is_asynchronous(goal.request.run.as_ref(), goal.size.nodes) {
        return Some(format!(
            "cluster {} has synchronous = 0: a failover can lose acknowledged writes, and a primary whose host was \
             frozen can acknowledge more beside its successor",
            goal.cluster.id
        ));
    }
    (before != Some(after) && is_stateful && !goal.cluster.is_trusted(zone.settings()))
        .then(|| format!("cluster {} has {}{caveat}", goal.cluster.id, data::meaning(after, goal.size.nodes)))
}

/// Records the owner's consent on the holders that a plan takes out without a hand-over, before it is activated.
pub(super) fn record_consent(draft: &mut Draft, id: &ApplicationId, plan: &Prepared) {
    let is_given_up = |(node, member): &(&Arc<Node>, Option<&zone::Member>)| {
        let Some(cluster) = node.cluster().filter(|cluster| plan.given_up.contains(&cluster.id)) else { return false };
        let request =
            plan.document.clusters.get(&cluster.id).filter(|it| it.cluster_type.continues(cluster.cluster_type));
        match (node.state, member) {
            (State::Active, None) => !node.want_to_fail && !node.is_removable(),
            (State::Active, Some(member)) if !member.cluster.holds_data() => member.retired.is_some(),
            (State::Active, Some(member)) => {
                let method = data::method(draft.settings(), &member.cluster);
                member.retired == Some(RetireCause::Surplus) && matches!(method, Method::Relocate | Method::ByHand)
            }
            _ => request.is_none_or(|request| !request.holds_data()),
        }
    };
    let nodes = with_members(draft, id, &plan.members).filter(is_given_up).map(|(node, _)| Node::clone(node));
    for mut node in Vec::from_iter(nodes) {
        data::give_up(draft, &mut node);
        draft.put(node);
    }
}

/// Brings the holders of an application in line with the document that has just been activated.
pub(super) fn follow_document(draft: &mut Draft, before: &Application) {
    let Some(document) = &before.document else { return };
    for (id, request) in document.requests() {
        let earlier = before.clusters.get(id).and_then(|record| record.size()).map(|size| request.copies(size));
        let cluster =
            draft.nodes_of_cluster(&before.id, id).find_map(|it| Some(it.allocation.as_ref()?.cluster.clone()));
        let Some(cluster) = cluster else { continue };
        let present = draft.in_force(&cluster).map(|(present, size)| (present == request, present.copies(size)));
        match present {
            None => stop_former_voters(draft, &cluster),
            Some((true, copies)) if Some(copies) == earlier => {}
            Some((_, copies)) => {
                let active = Vec::from_iter(draft.peers(&cluster).filter(|node| node.is_active()).cloned());
                for node in active {
                    let data = data::follow_document(&node, earlier.unwrap_or(copies), copies);
                    if data != node.data() {
                        let mut node = Arc::unwrap_or_clone(node);
                        node.allocation.iter_mut().for_each(|allocation| allocation.data = data);
                        draft.put(node);
                    }
                }
            }
        }
        data::review(draft, &cluster);
    }
}

/// A quorum that is removed has nobody left to forget its members.
fn stop_former_voters(draft: &mut Draft, cluster: &zone::ClusterSpec) {
    let voters = draft.peers(cluster).filter(|node| node.is_lost_voter()).map(|node| Node::clone(node));
    for mut node in Vec::from_iter(voters) {
        node.allocation.iter_mut().for_each(|allocation| allocation.lost_voter = false);
        if node.state == State::Inactive {
            data::shrink(&mut node);
        }
        draft.put(node);
    }
}

/// The copies and the join order that are shared by all nodes that join a cluster in one activation.
#[derive(Default)]
pub(super) struct Joiners(BTreeMap<ClusterId, (Copies, u64)>);

impl Joiners {
    pub(super) fn join(&mut self, zone: &Zone, plan: &Prepared, node: &mut Node) {
        let Some(cluster) = node.cluster() else { return };
        let (copies, join_order) = *self.0.entry(cluster.id.clone()).or_insert_with(|| {
            let size = plan.sizes.get(&cluster.id).map(|planned| &planned.size);
            let copies = size.map_or(cluster.copies(1), |size| cluster.copies(size.groups).within(size.nodes));
            (copies, data::next_join_order(zone, cluster))
        });
        data::join(zone, node, copies, join_order);
    }
}
