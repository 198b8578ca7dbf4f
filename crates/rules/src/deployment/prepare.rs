//! Deciding each cluster's nodes, and reserving them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use types::{Agent, ApplicationId, NodeType, State};
use zone::{Aim, Allocation, Application, ClusterSpec, Document, Draft, Member, Node, Prepared, Resources, Slot, Zone};

use super::goal::Goal;
use super::selection::{Choice, Selection, Source, select};
use super::{
    Advice, Bill, DeployError, Deployment, Mode, Options, Progress, Warning, advice, data, quota, record, together,
    validation,
};
use crate::balancing::deploying as balancers;
use crate::buying::{self, CannotBuy};
use crate::lifecycle::enter;

pub(super) fn prepare(
    draft: &mut Draft,
    id: &ApplicationId,
    document: Arc<Document>,
    options: &Options,
) -> Result<Deployment, DeployError> {
    match draft.attempt(|draft| prepare_clusters(draft, id, document.clone(), options, options.patient)) {
        // One cluster's wish to move may have taken the room that another must have.
        Err(DeployError::NoRoom { .. } | DeployError::CannotBuy { .. }) if document.clusters.len() > 1 => {
            prepare_clusters(draft, id, document, options, true)
        }
        outcome => outcome,
    }
}

fn prepare_clusters(
    draft: &mut Draft,
    id: &ApplicationId,
    document: Arc<Document>,
    options: &Options,
    patient: bool,
) -> Result<Deployment, DeployError> {
    let mode = options.mode;
    validation::check(draft, id, &document)?;
    // A sibling may have grown since this document was accepted, which must not keep it from repairs.
    let is_accepted = draft.application(id).is_some_and(|it| it.accepted_document() == Some(&document));
    let is_repair = is_accepted && !options.holds_to_targets;
    if !is_accepted {
        super::bounds::check(draft, id, &document)?;
    }
    if !is_repair {
        quota::check_limits(draft, id, &document)?;
    }
    let goals =
        document.clusters.iter().map(|(cluster, request)| Goal::new(draft, id, &document, cluster, request, mode));
    let moving =
        |goal: &Goal| options.moving.as_ref().filter(|it| goal.nodes(draft).any(|node| node.hostname == it.node));
    let mut goals = goals
        .map(|goal| goal.map(|goal| Goal { patient, moving: moving(&goal), ..goal }))
        .collect::<Result<Vec<_>, _>>()?;
    check_account(draft, id, &document)?;
    data::check_goals(draft, id, &goals, &options.give_up_data)?;
    let notices = goals.iter().filter_map(|goal| data::describe_copies(draft, goal)).collect();

    // Large nodes have the fewest hosts to choose from, so they choose first.
    let prices = &draft.settings().prices;
    goals.sort_by_key(|goal| Reverse((goal.size.resources.amounts.gpus, prices.of(&goal.size.resources))));
    let (mut members, mut warnings, mut untouched) = (Vec::new(), Vec::new(), Vec::new());
    let (mut aims, mut bought) = (BTreeMap::new(), Vec::new());
    for goal in &goals {
        if mode == Mode::Converge {
            buying::grow_disks(draft, &goal.cluster);
        }
        let demand = goal.demand(draft);
        let (selection, claims_hosts) = (select(goal, &demand, draft.now())?, demand.is_dedicated());
        let Selection { choices, waiting, step } = selection;
        if !is_accepted && !options.give_up_data.contains(&goal.cluster.id) {
            data::check_surplus(draft, goal, &choices)?;
        }
        let unmoved = Vec::from_iter(choices.iter().filter_map(|choice| choice.awaits_relocation));
        if mode == Mode::Converge {
            aims.insert(goal.cluster.id.clone(), Aim { size: goal.size.clone(), unfinished: step.unfinished });
        }
        if let Some(mut voter) = step.forget.map(Arc::unwrap_or_clone) {
            voter.allocation.iter_mut().for_each(|allocation| allocation.lost_voter = false);
            draft.put(voter);
        }
        let counted = choices.iter().filter(|choice| choice.retired.is_none());
        let sites = Vec::from_iter(counted.map(|choice| (choice.group, choice.site.clone())));
        for choice in choices {
            let is_bought = matches!(choice.source, Source::Bought(_));
            let member = take(draft, goal, choice, claims_hosts, &mut untouched).map_err(|it| goal.cannot_buy(it))?;
            bought.extend(is_bought.then(|| draft.node(&member.hostname)?.parent.clone()).flatten());
            members.push(member);
        }
        let mut advice = advice::on(draft, goal, &sites, waiting);
        advice.extend(unmoved.first().map(|&cause| Advice::AwaitsRelocation { nodes: unmoved.len(), cause }));
        advice.extend(step.unfinished.then_some(Advice::StepByStep(step.wait)));
        warnings.extend(advice.into_iter().map(|advice| Warning { cluster: goal.cluster.id.clone(), advice }));
    }
    if draft.settings().consolidates() {
        together::share_hosts(draft, &goals, &mut members, &mut bought)?;
    }
    untouched.into_iter().for_each(|node| draft.put(node));
    members.sort_by(|a, b| (&a.cluster.id, a.index).cmp(&(&b.cluster.id, b.index)));
    if mode == Mode::Converge {
        warnings.extend(balancers::prepare(draft, id, &document)?);
    }
    warnings.extend(advice::on_data(draft, id, &members));
    warnings.sort_by(|a, b| a.cluster.cmp(&b.cluster));
    quota::check_members(draft, id, &members, is_repair)?;

    drop(goals);
    let bill = Bill::new(draft, id, &members, bought);
    let given_up = options.give_up_data.clone();
    let prepared = Some(Arc::new(Prepared { document, members: members.clone(), aims, stale: false, given_up }));
    let application = Application { prepared, ..record(draft, id) };
    draft.put_application(application);
    Ok(Deployment { progress: Progress::Reserved, members, warnings, notices, bill })
}

fn check_account(zone: &Zone, id: &ApplicationId, document: &Document) -> Result<(), DeployError> {
    let wanted = zone.settings().cloud.enclave(document.account.as_ref());
    let stray = zone.nodes_of(id).find(|node| zone.settings().cloud.enclave(node.account.as_ref()) != wanted);
    stray.map_or(Ok(()), |node| Err(DeployError::OtherAccount(node.hostname.clone())))
}

/// Reserves a chosen node, unless it is active.
///
/// An active node must be left as it is, but the clusters that follow must not take the room or the ports that it is
/// about to get. So it stands in the draft as it will be, and its real record goes to `untouched`, to be put back.
fn take(
    draft: &mut Draft,
    goal: &Goal,
    Choice { source, group, index, retired, awaits_relocation, resources, .. }: Choice,
    claims_host: bool,
    untouched: &mut Vec<Arc<Node>>,
) -> Result<Member, CannotBuy> {
    if let Source::Existing(node) = &source
        && let Some(allocation) = node.allocation.as_ref().filter(|_| node.is_active() && node.resources == resources)
        && allocation.cluster == goal.cluster
    {
        // Nearly every node of nearly every deployment, so it is worth sparing the copy.
        let (hostname, id, cluster) = (node.hostname.clone(), node.id.clone(), allocation.cluster.clone());
        return Ok(Member { hostname, id, cluster, group, index, retired, awaits_relocation, resources });
    }
    let (mut node, active) = match source {
        Source::Existing(node) => (Node::clone(&node), node.is_active().then_some(node)),
        Source::New { host, slot } => (new_node(draft, &host, slot, &resources), None),
        Source::Bought(quote) => {
            let host = buying::buy(draft, *quote, Agent::Application)?;
            let slot = draft.free_slots(&host).next().ok_or(CannotBuy::LongDomain)?;
            (new_node(draft, &host, slot, &resources), None)
        }
    };
    let allocation = node.allocation.get_or_insert_with(|| Allocation::new(goal.cluster.clone(), group, index));
    let cluster = cluster_for(&goal.cluster, &allocation.cluster, retired.or(awaits_relocation).is_some());
    let has_new_ports = !allocation.cluster.ports().eq(cluster.ports());
    allocation.cluster = cluster.clone();
    let member = Member {
        hostname: node.hostname.clone(),
        id: node.id.clone(),
        cluster,
        group,
        index,
        retired,
        awaits_relocation,
        resources,
    };
    match active {
        Some(before) => {
            node.resources.amounts = before.resources.amounts.zip(member.resources.amounts, Ord::max);
            if has_new_ports || node.resources != before.resources {
                draft.put(node);
                untouched.push(before);
            }
        }
        None => {
            super::activate::make_member(&mut node, &member, draft.now());
            // Such a reservation does not expire, and renewing it would make every redeployment a change.
            if node.state != State::Reserved
                || !draft.application(&goal.cluster.owner).is_some_and(|it| it.awaits(&node))
            {
                enter(&mut node, State::Reserved, Agent::Application, draft.now(), "");
            }
            if claims_host {
                claim_host(draft, &node);
            }
            draft.put(node);
        }
    }
    Ok(member)
}

pub(super) fn new_node(draft: &mut Draft, host: &Node, slot: Slot, resources: &Resources) -> Node {
    Node {
        id: draft.new_node_id(),
        parent: Some(host.hostname.clone()),
        addresses: slot.addresses,
        account: host.account.clone(),
        ..Node::new(slot.hostname, NodeType::Tenant, resources.clone())
    }
}

/// A node that is to move follows its cluster in all but size and ports, since it keeps its room and its address.
fn cluster_for(wanted: &Arc<ClusterSpec>, present: &Arc<ClusterSpec>, is_to_move: bool) -> Arc<ClusterSpec> {
    if !is_to_move {
        return if wanted == present { present } else { wanted }.clone();
    }
    let run = if wanted.ports().eq(present.ports()) { &wanted.run } else { &present.run }.clone();
    let kept = ClusterSpec { requested: present.requested.clone(), run, ..ClusterSpec::clone(wanted) };
    if kept == **present { present.clone() } else { Arc::new(kept) }
}

/// Marks a node's host for its application, unless the host is marked already.
pub(crate) fn claim_host(draft: &mut Draft, node: &Node) {
    if let Some(host) = draft.host_of(node).filter(|host| host.site.exclusive_to.is_none()) {
        let mut host = Node::clone(host);
        host.site.exclusive_to = node.owner().cloned();
        draft.put(host);
    }
}
