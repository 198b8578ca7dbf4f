//! Deciding each cluster's nodes, and reserving them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use types::{ApplicationId, ClusterId, Hostname};
use zone::{Document, Draft, Member, Node, PlannedSize, Prepared, Zone};

use super::goal::Goal;
use super::reserve::take;
use super::selection::{Selection, Source, select};
use super::{
    Advice, CostChange, DeployError, DeployResult, Deployment, Mode, Options, Problem, Progress, Warning, advice,
    colocation, data, put_prepared, quota, validation,
};
use crate::balancing::deploying as balancers;
use crate::buying;

pub(super) fn prepare(
    draft: &mut Draft,
    id: &ApplicationId,
    document: Arc<Document>,
    options: &Options,
) -> DeployResult {
    match draft.attempt(|draft| prepare_clusters(draft, id, document.clone(), options)) {
        // One cluster's optional moves may have taken the room that another cluster needs.
        Err(DeployError::NoRoom { .. } | DeployError::CannotBuy { .. }) if document.clusters.len() > 1 => {
            prepare_clusters(draft, id, document, &Options { defers_moves: true, ..options.clone() })
        }
        result => result,
    }
}

fn prepare_clusters(draft: &mut Draft, id: &ApplicationId, document: Arc<Document>, options: &Options) -> DeployResult {
    let is_accepted = draft.application(id).is_some_and(|it| it.accepted_document() == Some(&document));
    // Another application of the tenant may have grown since this document was accepted. Such growth must not block
    // repairs.
    let is_repair = is_accepted && !options.requires_targets;
    validation::check(draft, id, &document)?;
    if !is_accepted {
        super::bounds::check(draft, id, &document)?;
    }
    if !is_repair {
        quota::check_limits(draft, id, &document)?;
    }
    let mut goals = goals(draft, id, &document, options)?;
    check_account(draft, id, &document)?;
    data::check_goals(draft, id, &goals, &options.give_up_data)?;
    let notices = goals.iter().filter_map(|goal| data::describe_copies(draft, goal)).collect();

    // Large nodes have the fewest hosts to choose from, so they choose first.
    let prices = &draft.settings().prices;
    goals.sort_by_key(|goal| Reverse((goal.size.resources.amounts.gpus, prices.of(&goal.size.resources))));
    let mut reserved = Reserved::default();
    for goal in &goals {
        let may_drop_data = is_accepted || options.give_up_data.contains(&goal.cluster.id);
        reserved.add_cluster(draft, goal, may_drop_data)?;
    }
    let Reserved { mut members, mut warnings, untouched, sizes, mut bought } = reserved;
    if draft.settings().consolidates() {
        colocation::share_hosts(draft, &goals, &mut members, &mut bought)?;
    }
    untouched.into_iter().for_each(|node| draft.put(node));
    members.sort_by(|a, b| (&a.cluster.id, a.index).cmp(&(&b.cluster.id, b.index)));
    if options.mode == Mode::Converge {
        warnings.extend(prepare_balancers(draft, id, &document)?);
    }
    warnings.extend(advice::on_data(draft, id, &members));
    warnings.sort_by(|a, b| a.cluster.cmp(&b.cluster));
    quota::check_members(draft, id, &members, is_repair)?;

    drop(goals);
    let cost_change = CostChange::new(draft, id, &members, bought);
    let given_up = options.give_up_data.clone();
    put_prepared(draft, id, Prepared { document, members: members.clone(), sizes, stale: false, given_up });
    Ok(Deployment { progress: Progress::Reserved, members, warnings, notices, cost_change })
}

/// Works out the size that each cluster of a document is to have.
fn goals<'a>(
    zone: &Draft,
    id: &ApplicationId,
    document: &'a Document,
    options: &'a Options,
) -> DeployResult<Vec<Goal<'a>>> {
    let goal = |cluster, request| {
        let goal = Goal::new(zone, id, document, cluster, request, options.mode)?;
        let moving = options.moving.as_ref().filter(|it| goal.nodes(zone).any(|node| node.hostname == it.node));
        Ok(Goal { defers_moves: options.defers_moves, moving, ..goal })
    };
    document.clusters.iter().map(|(cluster, request)| goal(cluster, &**request)).collect()
}

/// The decisions for the clusters that have been prepared so far.
#[derive(Default)]
struct Reserved {
    members: Vec<Member>,
    warnings: Vec<Warning>,
    /// The records to put back once all clusters have chosen; see [`take`].
    untouched: Vec<Arc<Node>>,
    sizes: BTreeMap<ClusterId, PlannedSize>,
    bought: Vec<Hostname>,
}

impl Reserved {
    /// Selects one cluster's nodes, and reserves those that are new to it.
    fn add_cluster(&mut self, draft: &mut Draft, goal: &Goal, may_drop_data: bool) -> DeployResult<()> {
        if goal.mode == Mode::Converge {
            buying::grow_disks(draft, &goal.cluster);
        }
        let demand = goal.demand(draft);
        let claims_hosts = demand.is_dedicated();
        let Selection { choices, waiting, quorum_change } = select(goal, &demand, draft.now())?;
        if !may_drop_data {
            data::check_surplus(draft, goal, &choices)?;
        }
        if goal.mode == Mode::Converge {
            self.sizes.insert(
                goal.cluster.id.clone(),
                PlannedSize { size: goal.size.clone(), unfinished: quorum_change.unfinished },
            );
        }
        if let Some(mut voter) = quorum_change.forget.map(Arc::unwrap_or_clone) {
            voter.allocation.iter_mut().for_each(|allocation| allocation.lost_voter = false);
            draft.put(voter);
        }
        let unmoved = Vec::from_iter(choices.iter().filter_map(|choice| choice.awaits_relocation));
        let counted = choices.iter().filter(|choice| choice.retired.is_none());
        let sites = Vec::from_iter(counted.map(|choice| (choice.group, choice.site.clone())));
        for choice in choices {
            let is_bought = matches!(choice.source, Source::Bought(_));
            let member =
                take(draft, goal, choice, claims_hosts, &mut self.untouched).map_err(|it| goal.cannot_buy(it))?;
            self.bought.extend(is_bought.then(|| draft.node(&member.hostname)?.parent.clone()).flatten());
            self.members.push(member);
        }
        let mut advice = advice::on(draft, goal, &sites, waiting);
        advice.extend(unmoved.first().map(|&cause| Advice::AwaitsRelocation { nodes: unmoved.len(), cause }));
        advice.extend(
            quorum_change.unfinished.then_some(quorum_change.wait.map_or(Advice::StepByStep, Advice::QuorumWaits)),
        );
        self.warnings.extend(advice.into_iter().map(|advice| Warning { cluster: goal.cluster.id.clone(), advice }));
        Ok(())
    }
}

fn prepare_balancers(draft: &mut Draft, id: &ApplicationId, document: &Document) -> DeployResult<Vec<Warning>> {
    let invalid = |(cluster, problem)| DeployError::Invalid { cluster, problem: Problem::Endpoint(problem) };
    let warning = |(cluster, notice)| Warning { cluster, advice: Advice::Balancer(notice) };
    Ok(balancers::prepare(draft, id, document).map_err(invalid)?.into_iter().map(warning).collect())
}

fn check_account(zone: &Zone, id: &ApplicationId, document: &Document) -> DeployResult<()> {
    let wanted = zone.settings().cloud.enclave(document.account.as_ref());
    let stray = zone.nodes_of(id).find(|node| zone.settings().cloud.enclave(node.account.as_ref()) != wanted);
    stray.map_or(Ok(()), |node| Err(DeployError::OtherAccount(node.hostname.clone())))
}
