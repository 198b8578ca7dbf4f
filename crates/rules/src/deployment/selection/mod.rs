//! Which nodes a cluster keeps, retires, takes back and adds. Nothing here writes to the zone.
//!
//! Places are filled from the least disruptive source first: nodes that serve, then retired nodes, then nodes of
//! dropped groups, then reserved, inactive or ready nodes, and last new nodes. A retired node does not count towards
//! the cluster's size, so its replacement comes in the same deployment.

mod existing;
mod feasibility;
pub(super) mod quorum;
mod selected;

use std::collections::BTreeSet;
use std::sync::Arc;

use types::{ClusterType, Hostname, NodeType, RetireCause, Spread, State, Timestamp};
use zone::{Node, Part, Resources, Site, Slot};

use self::existing::{ExistingNode, Fit};
use self::selected::Selected;
use super::goal::Goal;
use super::{DeployError, DeployResult, Mode};
use crate::buying::{Quote, sharing_limit};
use crate::placement::{Candidate, Demand, Footprint, Homes, count_each, homes_of_groups};
use crate::{buying, data, placement};

pub(super) struct Selection {
    pub(super) choices: Vec<Choice>,
    /// Nodes that should be retired, and stay since there is no room to replace them.
    pub(super) waiting: Vec<(Hostname, RetireCause)>,
    pub(super) quorum_change: quorum::QuorumChange,
}

/// A node that the cluster will have.
pub(super) struct Choice {
    pub(super) source: Source,
    /// The site of the node's host.
    pub(super) site: Part<Site>,
    pub(super) group: u32,
    pub(super) index: u32,
    pub(super) retired: Option<RetireCause>,
    pub(super) awaits_relocation: Option<RetireCause>,
    pub(super) resources: Resources,
}

pub(super) enum Source {
    Existing(Arc<Node>),
    New {
        host: Arc<Node>,
        slot: Slot,
    },
    /// A new node, on a host that is to be bought for it.
    Bought(Box<Quote>),
}

pub(super) fn select<'a>(goal: &'a Goal, demand: &'a Demand<'a>, now: Timestamp) -> DeployResult<Selection> {
    let selection = select_ideal(goal, demand)?;
    Ok(if goal.cluster.disruption.quorum { quorum::one_step(demand.zone, goal, selection, now) } else { selection })
}

/// Chooses the host to which a node is relocated, as if the nodes that are on their way had arrived.
pub(super) fn select_target<'a>(goal: &'a Goal, demand: &'a Demand<'a>, source: &Node) -> DeployResult<Option<Choice>> {
    let zone = demand.zone;
    let Some((allocation, cause)) = source.allocation.as_ref().zip(source.awaits_relocation()) else { return Ok(None) };
    let mut selector =
        Selector { goal, demand, selected: Selected::new(&goal.size), moves: 0, requested_moves: Vec::new() };
    for node in goal.nodes(zone).filter(|node| node.is_serving()) {
        let existing = selector.existing(data::target_of(zone, node).unwrap_or(node));
        if node.id == source.id { selector.selected.retire(existing, cause) } else { selector.selected.keep(existing) }
    }
    let host = selector.find_hosts(&[allocation.group])?.pop();
    Ok(host.map(|host| selector.new_choice(host, allocation.index, allocation.group)))
}

/// Selects the nodes that the cluster should end up with. If there is no room to replace the nodes that ought to move,
/// they stay: a request to retire never blocks a deployment. A managed cluster moves as many of those nodes as there is
/// room for.
fn select_ideal<'a>(goal: &'a Goal, demand: &'a Demand<'a>) -> DeployResult<Selection> {
    let mut moves = if goal.defers_moves { 0 } else { usize::MAX };
    loop {
        let mut selector =
            Selector { goal, demand, selected: Selected::new(&goal.size), moves, requested_moves: Vec::new() };
        let result = selector.run();
        let granted = if moves == usize::MAX { selector.requested_moves.len() } else { moves - selector.moves };
        moves = match &result {
            Err(DeployError::NoRoom { shortage, .. }) if granted > 0 && goal.cluster.is_managed() => {
                granted.saturating_sub(shortage.needed - shortage.found)
            }
            Err(_) if granted > 0 => 0,
            _ => return result,
        };
    }
}

struct Selector<'a> {
    goal: &'a Goal<'a>,
    demand: &'a Demand<'a>,
    selected: Selected<'a>,
    /// How many more of the nodes that merely ought to move may do so.
    moves: usize,
    /// The nodes that ought to move.
    requested_moves: Vec<(Hostname, RetireCause)>,
}

impl<'a> Selector<'a> {
    fn run(&mut self) -> DeployResult<Selection> {
        let Self { goal, demand, .. } = *self;
        let existing_nodes: Vec<_> =
            goal.nodes(demand.zone).filter(|node| node.arrival().is_none()).map(|node| self.existing(node)).collect();
        let is_failed =
            |node: &Node| node.want_to_fail && data::check_replaceable(demand.zone, node, goal.buyer.now).is_ok();
        let stays = |it: &&ExistingNode| it.node.is_active() && !it.node.is_removable() && !is_failed(it.node);
        let (present, dropped): (Vec<ExistingNode>, Vec<ExistingNode>) =
            existing_nodes.iter().filter(stays).partition(|it| it.group() < goal.size.groups);
        let is_last_copy = goal.cluster.holds_data() && largest_group(&present) < largest_group(&dropped);
        let (retired, serving): (Vec<_>, Vec<_>) = present.into_iter().partition(|it| it.node.is_retired());

        // A node that has data is better than a newcomer that has yet to get it, even if it is retired.
        let first_joined = serving.iter().chain(&retired).map(ExistingNode::join_order).min();
        let (unfilled, serving): (Vec<_>, Vec<_>) =
            serving.into_iter().partition(|it| it.is_unfilled() && Some(it.join_order()) > first_joined);
        self.keep_serving(serving, &existing_nodes);
        let (drained, undrained): (Vec<_>, Vec<_>) = retired.into_iter().partition(|it| !it.has_all_its_data());
        undrained.into_iter().for_each(|existing| self.reconsider(existing));
        self.keep_serving(unfilled, &existing_nodes);
        drained.into_iter().for_each(|existing| self.reconsider(existing));
        self.move_from_dropped_groups(dropped, is_last_copy);
        if goal.moving.is_none() {
            self.take_back(&existing_nodes)?;
        }
        if goal.mode == Mode::Converge && goal.moving.is_none() {
            self.take_ready();
        }
        let choices = self.add_new(&existing_nodes)?;
        let mut waiting = self.requested_moves.clone();
        if !waiting.is_empty() {
            let counted = self.selected.counted();
            waiting.retain(|(hostname, _)| counted.contains(hostname));
        }
        Ok(Selection { choices, quorum_change: quorum::QuorumChange::default(), waiting })
    }

    fn keep_serving(&mut self, serving: Vec<ExistingNode<'a>>, existing_nodes: &[ExistingNode<'a>]) {
        let Goal { cluster, mode, moving, .. } = self.goal;
        // A stateless node has nothing to hand over, so its owner sees the effect of shrinking at once.
        let may_drop = !cluster.stateful && !cluster.is_managed() && *mode == Mode::Converge;
        let may_improve = *mode == Mode::Converge && data::is_movable(self.demand.zone, cluster);
        let mut surplus = Vec::new();
        let mut serving = by_preference(serving, Footprint::default());
        if !data::hands_over(self.demand.zone.settings(), cluster) {
            // Which of these nodes goes decides which data goes, so the owner must be able to foresee it.
            let is_relocated = data::method(self.demand.zone.settings(), cluster) == data::Method::Relocate;
            serving.sort_by_key(|existing| (existing.node.retirement.retire && !is_relocated, existing.index()));
        }
        if self.moves != usize::MAX {
            // The available moves go to the first nodes in the list, and a primary moves last.
            serving.sort_by_key(|existing| existing.node.is_primary());
        }
        for existing in serving {
            let is_misfit_admin = cluster.cluster_type == ClusterType::Admin && existing.fit == Fit::None;
            if may_drop && (self.selected.vacancies() == 0 || is_misfit_admin) {
                continue;
            }
            let has_place = self.selected.has_room_in(existing.group());
            if self.needs_relocation(&existing) {
                if has_place {
                    self.keep_until_relocated(existing, existing_nodes)
                } else {
                    surplus.push(existing)
                }
                continue;
            }
            if has_place && self.is_last_copy_and_down(&existing) {
                self.selected.keep(existing);
                continue;
            }
            let cause = self.cause(&existing).or_else(|| {
                let may_move = has_place && existing.node.prefer_to_retire && self.moves > 0 && may_improve;
                let is_named = moving.is_some_and(|it| it.node == existing.node.hostname);
                let moves = may_move && (is_named || self.has_better_place(&existing, existing_nodes));
                moves.then(|| self.request_move(&existing, RetireCause::BetterPlace))?
            });
            match cause {
                Some(cause) => self.selected.retire(existing, cause),
                None if has_place => self.selected.keep(existing),
                None => surplus.push(existing),
            }
        }
        if !(may_drop && self.selected.vacancies() == 0) {
            surplus.into_iter().for_each(|existing| self.selected.retire(existing, RetireCause::Surplus));
        }
    }

    /// Whether a node is down, and its replacement would have no peer to get the data from.
    fn is_last_copy_and_down(&self, ExistingNode { node, .. }: &ExistingNode) -> bool {
        node.is_down() && data::check_replaceable(self.demand.zone, node, self.goal.buyer.now).is_err()
    }

    fn needs_relocation(&self, existing: &ExistingNode) -> bool {
        data::needs_relocation(self.demand.zone.settings(), &self.goal.cluster, existing.node)
    }

    /// Keeps a node whose data no replacement would get, whatever speaks against its host.
    fn keep_until_relocated(&mut self, existing: ExistingNode<'a>, others: &[ExistingNode]) {
        let ExistingNode { node, host, .. } = existing;
        let is_preferred = || {
            let is_under_way = node.awaits_relocation() == Some(RetireCause::BetterPlace);
            let is_named = self.goal.moving.is_some_and(|it| it.node == node.hostname);
            let is_emptied = host.is_some_and(|host| host.retirement.retire);
            let may_begin = self.goal.mode == Mode::Converge && !self.goal.defers_moves;
            data::is_movable(self.demand.zone, &self.goal.cluster)
                && (is_under_way || is_emptied || (may_begin && (is_named || self.has_better_place(&existing, others))))
        };
        let preference = || (node.prefer_to_retire && is_preferred()).then_some(RetireCause::BetterPlace);
        let cause = self.reason_to_retire(&existing).or_else(preference);
        self.selected.keep_until_relocated(existing, cause);
    }

    /// Unretires a node if its group is short. A retired node still has its data, so it is better than any new node.
    fn reconsider(&mut self, existing: ExistingNode<'a>) {
        let is_drained = existing.node.holding().is_some_and(|holding| holding.is_drained);
        if self.needs_relocation(&existing) && !is_drained && self.selected.has_room_in(existing.group()) {
            return self.keep_until_relocated(existing, &[]);
        }
        match existing.retired() {
            Some(cause) if !(self.selected.has_room_in(existing.group()) && self.may_unretire(&existing)) => {
                self.selected.retire(existing, cause);
            }
            _ => self.selected.keep(existing),
        }
    }

    fn may_unretire(&self, existing: &ExistingNode) -> bool {
        self.goal.mode == Mode::Converge
            && !existing.node.is_asked_to_retire()
            && !existing.host.is_some_and(Node::is_asked_to_retire)
            && self.reason_to_retire(existing).is_none()
    }

    /// Moves the nodes of dropped groups into groups that are short. Every group holds a full copy, so nodes that no
    /// other group needs just leave. But if the groups that stay have all lost nodes, the dropped nodes may have the
    /// last copy of some data, and are retired so that they can hand it over.
    fn move_from_dropped_groups(&mut self, mut dropped: Vec<ExistingNode<'a>>, is_last_copy: bool) {
        let cluster = &self.goal.cluster;
        dropped.sort_by_key(|existing| existing.node.retirement.retire);
        for existing in dropped {
            let retired = existing.retired();
            let is_usable = |this: &mut Self| match retired {
                Some(_) => this.may_unretire(&existing),
                None => this.cause(&existing).is_none(),
            };
            if self.selected.vacancies() > 0 && is_usable(self) {
                self.selected.regroup(existing);
            } else if is_last_copy || retired == Some(RetireCause::LastCopy) {
                self.selected.retire(existing, RetireCause::LastCopy);
            } else if cluster.is_managed() && !existing.node.is_holder() && !cluster.cluster_type.is_content() {
                // The node has no data, but may be serving requests.
                self.selected.retire(existing, RetireCause::Surplus);
            }
        }
    }

    /// Takes the nodes that an earlier prepare reserved, and then those that still have the cluster's data.
    fn take_back(&mut self, existing_nodes: &[ExistingNode<'a>]) -> DeployResult<()> {
        let Self { goal, demand, .. } = *self;
        if self.selected.vacancies() == 0 {
            return Ok(());
        }
        let held = existing_nodes.iter().filter(|it| matches!(it.node.state, State::Reserved | State::Inactive));
        let has_members = existing_nodes.iter().any(|it| it.node.is_active());
        let held = held.filter(|it| it.fit != Fit::None && it.has_host_in_service(demand.zone));
        let usable = held.filter(|it| self.may_take_back(it, has_members)).copied().collect();
        for existing in self.promised_first(by_preference(usable, self.selected.footprint().clone())) {
            if self.selected.vacancies() == 0 || self.selected.has_index(existing.index()) {
                continue;
            }
            if goal.mode == Mode::Bootstrap {
                let cluster = goal.cluster.id.clone();
                let node = existing.node.hostname.clone();
                return Err(DeployError::BootstrapWouldAdd { cluster, node });
            }
            match self.cause(&existing) {
                None => self.selected.admit(existing, existing.index()),
                // The node comes back only to hand over its data.
                Some(RetireCause::Wanted)
                    if existing.group() < goal.size.groups && !existing.node.reserves_only_disk() =>
                {
                    self.selected.retire(existing, RetireCause::Wanted);
                }
                Some(_) => {}
            }
        }
        Ok(())
    }

    /// Puts the nodes that the last prepare chose first. Reserving changes how hosts are rated, so a repeated prepare
    /// must start from the same nodes. Nodes that came back retired go before the others, since their replacements
    /// would leave no vacancy for which to consider them.
    fn promised_first(&self, mut held: Vec<ExistingNode<'a>>) -> Vec<ExistingNode<'a>> {
        let Self { goal, demand, .. } = *self;
        let application = demand.zone.application(&goal.cluster.owner);
        let plan = application.and_then(|it| it.prepared.as_ref().or_else(|| Some(&it.pending.as_ref()?.plan)));
        held.sort_by_cached_key(|it| (!plan.is_some_and(|plan| plan.lists(it.node)), !it.node.is_retired()));
        held
    }

    /// Fills vacancies with ready nodes. Tenant nodes are deleted when they are readied, so only an imported zone has
    /// any that are ready.
    fn take_ready(&mut self) {
        let Self { goal, demand, .. } = *self;
        if demand.zone.count(State::Ready, NodeType::Tenant) == 0 {
            return;
        }
        let mut indices =
            free_indices(goal.nodes(demand.zone).filter_map(|node| Some(node.allocation.as_ref()?.index)).collect());
        for node in demand.zone.nodes_in(State::Ready, NodeType::Tenant) {
            if self.selected.vacancies() == 0 {
                return;
            }
            let existing = self.existing(node);
            if self.may_take_ready(&existing)
                && let Some(index) = indices.next()
            {
                self.selected.admit(existing, index);
            }
        }
    }

    fn add_new(&mut self, existing_nodes: &[ExistingNode<'a>]) -> DeployResult<Vec<Choice>> {
        let needed = if self.goal.mode == Mode::Converge { self.selected.vacancies() } else { 0 };
        let taken = || existing_nodes.iter().map(ExistingNode::index).chain(self.selected.indices()).collect();
        let indices = if needed > 0 { free_indices(taken()).take(needed).collect() } else { Vec::new() };
        let new_places = self.selected.assign_groups(indices);
        let mut choices = self.selected.choices();
        if new_places.is_empty() {
            return Ok(choices);
        }
        let hosts = self.find_hosts(&Vec::from_iter(new_places.iter().map(|&(_, group)| group)))?;
        choices.extend(
            new_places.into_iter().zip(hosts).map(|((index, group), host)| self.new_choice(host, index, group)),
        );
        Ok(choices)
    }

    fn new_choice(&self, source: Source, index: u32, group: u32) -> Choice {
        let host = match &source {
            Source::New { host, .. } | Source::Existing(host) => host,
            Source::Bought(quote) => &quote.host,
        };
        let resources = Resources::new(self.goal.size.resources.amounts, host.resources.hardware.clone());
        Choice { site: host.site.clone(), source, group, index, retired: None, awaits_relocation: None, resources }
    }

    /// Finds a host for a new node in each of these groups: one that has room, or else one to buy.
    fn find_hosts(&self, groups: &[u32]) -> DeployResult<Vec<Source>> {
        let Self { goal, demand, .. } = *self;
        // A node that moves for a flavor upgrade must get the newer flavor, but a node that is needed for another
        // reason takes any flavor.
        let upgraded = self.selected.hosts_left_for(RetireCause::FlavorUpgrade);
        let flavor = upgraded.filter_map(|host| host.site.upgrade_to.as_ref()).nth(groups.len().saturating_sub(1));
        let demand = Demand { flavor, ..demand.avoiding(self.selected.hosts()) };
        if demand.zone.settings().is_dynamic() && !demand.is_repair && goal.moving.is_none() {
            let selective =
                Demand { is_selective: true, sharing_limit: sharing_limit(&demand, goal.buyer.now), ..demand.clone() };
            // A request is not refused while any host could take it.
            if let Ok(sources) = self.find_hosts_for(&selective, groups) {
                return Ok(sources);
            }
        }
        self.find_hosts_for(&demand, groups)
    }

    fn find_hosts_for(&self, demand: &Demand<'a>, groups: &[u32]) -> DeployResult<Vec<Source>> {
        let goal = self.goal;
        let homes = match demand.spread {
            Spread::PerGroup => homes_of_groups(&self.selected.group_domains(), groups, buying::domains(demand.zone)),
            Spread::Preferred | Spread::Required => Homes::new(),
        };
        let mut footprint = self.selected.footprint().clone();
        let found = placement::place(demand, &mut footprint, groups, &homes).map_err(|it| goal.no_room(it))?;
        let unplaced = groups.iter().zip(&found).filter(|(_, host)| host.is_none());
        let domains = Vec::from_iter(unplaced.map(|(group, _)| homes.get(group).copied()));
        let quotes = buying::quote(demand, &goal.buyer, &footprint, &domains).map_err(|it| goal.cannot_buy(it))?;
        let mut quotes = quotes.into_iter();
        let source = |found: Option<Candidate>| match found {
            Some(Candidate { offer, slot, .. }) => Some(Source::New { host: offer.host.clone(), slot }),
            None => quotes.next().map(|quote| Source::Bought(quote.into())),
        };
        Ok(found.into_iter().filter_map(source).collect())
    }

    /// Why a node cannot count towards the cluster in this attempt.
    fn cause(&mut self, existing: &ExistingNode) -> Option<RetireCause> {
        if self.goal.mode == Mode::Bootstrap {
            return None;
        }
        self.required_retirement(existing).or_else(|| self.request_move(existing, self.preferred_retirement(existing)?))
    }

    /// Notes that a node ought to move, and returns the cause if this attempt has a move left for it.
    fn request_move(&mut self, existing: &ExistingNode, cause: RetireCause) -> Option<RetireCause> {
        self.requested_moves.push((existing.node.hostname.clone(), cause));
        if self.moves != usize::MAX {
            self.moves = self.moves.checked_sub(1)?;
        }
        Some(cause)
    }
}

/// The most nodes that serve in any one group, or the most that are retired there if those are more.
fn largest_group(existing_nodes: &[ExistingNode]) -> usize {
    count_each(existing_nodes.iter().map(|it| (it.group(), it.node.is_retired()))).into_values().max().unwrap_or(0)
}

/// Sorts nodes into the order in which they get to stay: the cheapest first, then as their hosts would be chosen, and
/// then by index.
fn by_preference<'a>(mut existing_nodes: Vec<ExistingNode<'a>>, mut footprint: Footprint<'a>) -> Vec<ExistingNode<'a>> {
    existing_nodes.sort_by_key(|existing| (existing.host_price, existing.rating, existing.since, existing.index()));
    footprint.take_best(existing_nodes, usize::MAX, None)
}

/// The indices that are not taken, lowest first.
fn free_indices(taken: BTreeSet<u32>) -> impl Iterator<Item = u32> {
    (0..u32::MAX).filter(move |index| !taken.contains(index))
}
