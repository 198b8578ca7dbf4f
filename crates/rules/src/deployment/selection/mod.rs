//! Which nodes a cluster keeps, retires, takes back and adds. Nothing here writes to the zone.
//!
//! Places are filled from the least disruptive source first: nodes that serve, then retired ones, those of groups that
//! are dropped, those that are reserved, inactive or ready, and at last new ones. A node that is retired does not
//! count, so its replacement comes in the same deployment.

mod judge;
pub(super) mod quorum;
mod resident;
mod roster;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use types::{ClusterType, Hostname, NodeType, RetireCause, Spread, State, Timestamp};
use zone::{Node, Part, Resources, Site, Slot};

use self::judge::Judge;
use self::resident::{Fit, Resident};
use self::roster::Roster;
use super::goal::Goal;
use super::{DeployError, Mode};
use crate::buying::{Quote, sharing_limit};
use crate::placement::{Candidate, Demand, Footprint, Homes, homes_of_groups};
use crate::{buying, data, placement};

pub(super) struct Selection {
    pub(super) choices: Vec<Choice>,
    /// Nodes that should be retired, and stay since there is no room to replace them.
    pub(super) waiting: Vec<(Hostname, RetireCause)>,
    pub(super) step: quorum::QuorumChange,
}

/// A node that the cluster will have.
pub(super) struct Choice {
    pub(super) source: Source,
    /// Of its host.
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

pub(super) fn select<'a>(goal: &'a Goal, demand: &'a Demand<'a>, now: Timestamp) -> Result<Selection, DeployError> {
    let selection = select_ideal(goal, demand)?;
    Ok(if goal.cluster.disruption.quorum { quorum::one_step(demand.zone, goal, selection, now) } else { selection })
}

/// If there is no room to replace the nodes that ought to move, they stay: a wish to retire never blocks a deployment.
/// A managed cluster moves as many of them as there is room for.
fn select_ideal<'a>(goal: &'a Goal, demand: &'a Demand<'a>) -> Result<Selection, DeployError> {
    let mut moves = if goal.patient { 0 } else { usize::MAX };
    loop {
        let mut selector =
            Selector { judge: Judge { goal, demand }, roster: Roster::new(&goal.size), moves, wished: Vec::new() };
        let outcome = selector.run();
        let heeded = if moves == usize::MAX { selector.wished.len() } else { moves - selector.moves };
        moves = match &outcome {
            Err(DeployError::NoRoom { shortage, .. }) if heeded > 0 && goal.cluster.is_managed() => {
                heeded.saturating_sub(shortage.needed - shortage.found)
            }
            Err(_) if heeded > 0 => 0,
            _ => return outcome,
        };
    }
}

struct Selector<'a> {
    judge: Judge<'a>,
    roster: Roster<'a>,
    /// How many more of the nodes that merely ought to move may do so.
    moves: usize,
    /// The nodes that ought to move.
    wished: Vec<(Hostname, RetireCause)>,
}

impl<'a> Selector<'a> {
    fn run(&mut self) -> Result<Selection, DeployError> {
        let Judge { goal, demand } = self.judge;
        let residents: Vec<_> = goal.nodes(demand.zone).map(|node| self.judge.resident(node)).collect();
        let is_failed =
            |node: &Node| node.want_to_fail && data::check_replaceable(demand.zone, node, goal.buyer.now).is_ok();
        let stays = |it: &&Resident| it.node.is_active() && !it.node.is_removable() && !is_failed(it.node);
        let (present, dropped): (Vec<Resident>, Vec<Resident>) =
            residents.iter().filter(stays).partition(|it| it.group() < goal.size.groups);
        let is_last_copy = goal.cluster.holds_data() && largest_group(&present) < largest_group(&dropped);
        let (retired, serving): (Vec<_>, Vec<_>) = present.into_iter().partition(|it| it.node.is_retired());

        // A node that has data is better than a newcomer that has yet to get it, even if it is retired.
        let first_joined = serving.iter().chain(&retired).map(Resident::join_order).min();
        let (unfilled, serving): (Vec<_>, Vec<_>) =
            serving.into_iter().partition(|it| it.is_unfilled() && Some(it.join_order()) > first_joined);
        self.keep_serving(serving, &residents);
        let (drained, undrained): (Vec<_>, Vec<_>) = retired.into_iter().partition(|it| !it.has_all_its_data());
        undrained.into_iter().for_each(|resident| self.reconsider(resident));
        self.keep_serving(unfilled, &residents);
        drained.into_iter().for_each(|resident| self.reconsider(resident));
        self.move_from_dropped_groups(dropped, is_last_copy);
        if goal.moving.is_none() {
            self.take_back(&residents)?;
        }
        if goal.mode == Mode::Converge && goal.moving.is_none() {
            self.take_ready();
        }
        let choices = self.add_new(&residents)?;
        let mut waiting = self.wished.clone();
        if !waiting.is_empty() {
            let counted = self.roster.counted();
            waiting.retain(|(hostname, _)| counted.contains(hostname));
        }
        Ok(Selection { choices, step: quorum::QuorumChange::default(), waiting })
    }

    fn keep_serving(&mut self, serving: Vec<Resident<'a>>, residents: &[Resident<'a>]) {
        let Goal { cluster, mode, moving, .. } = self.judge.goal;
        // A stateless node has nothing to hand over, so its owner sees the effect of shrinking at once.
        let may_drop = !cluster.stateful && !cluster.is_managed() && *mode == Mode::Converge;
        let is_movable = data::is_movable(self.judge.demand.zone.settings(), cluster);
        let may_improve = *mode == Mode::Converge && is_movable;
        let mut surplus = Vec::new();
        let mut serving = by_preference(serving, Footprint::default());
        if !is_movable {
            // Which of these nodes goes decides which data goes, so the owner must be able to foresee it.
            serving.sort_by_key(|resident| (resident.node.retirement.retire, resident.index()));
        }
        if self.moves != usize::MAX {
            // The first to be asked get what moves there are, and a primary goes last.
            serving.sort_by_key(|resident| resident.node.is_primary());
        }
        for resident in serving {
            let is_misfit_admin = cluster.cluster_type == ClusterType::Admin && resident.fit == Fit::None;
            if may_drop && (self.roster.vacancies() == 0 || is_misfit_admin) {
                continue;
            }
            let has_place = self.roster.has_room_in(resident.group());
            if self.needs_relocation(&resident) {
                if has_place {
                    self.keep_until_relocated(resident)
                } else {
                    surplus.push(resident)
                }
                continue;
            }
            if has_place && self.is_last_copy_and_down(&resident) {
                self.roster.keep(resident);
                continue;
            }
            let cause = self.cause(&resident).or_else(|| {
                let may_move = has_place && resident.node.prefer_to_retire && self.moves > 0 && may_improve;
                let is_named = moving.is_some_and(|it| it.node == resident.node.hostname);
                let moves = may_move
                    && (is_named || self.judge.has_better_place(&resident, residents, self.roster.footprint()));
                moves.then(|| self.wish(&resident, RetireCause::BetterPlace))?
            });
            match cause {
                Some(cause) => self.roster.retire(resident, cause),
                None if has_place => self.roster.keep(resident),
                None => surplus.push(resident),
            }
        }
        if !(may_drop && self.roster.vacancies() == 0) {
            surplus.into_iter().for_each(|resident| self.roster.retire(resident, RetireCause::Surplus));
        }
    }

    /// A replacement for such a node would start with nobody to get the data from.
    fn is_last_copy_and_down(&self, Resident { node, .. }: &Resident) -> bool {
        node.is_down() && data::check_replaceable(self.judge.demand.zone, node, self.judge.goal.buyer.now).is_err()
    }

    fn needs_relocation(&self, resident: &Resident) -> bool {
        data::needs_relocation(self.judge.demand.zone.settings(), &self.judge.goal.cluster, resident.node)
    }

    /// Keeps a node whose data no replacement would get, whatever speaks against its host.
    fn keep_until_relocated(&mut self, resident: Resident<'a>) {
        let must_go = self.judge.must_go(&resident, self.roster.footprint());
        let cause = must_go.or_else(|| self.judge.ought_to_go(&resident, &self.roster));
        self.roster.keep_until_relocated(resident, cause);
    }

    /// Unretires a node if its group is short. It still has its data, so it is better than any new one.
    fn reconsider(&mut self, resident: Resident<'a>) {
        let is_drained = resident.node.holding().is_some_and(|holding| holding.is_drained);
        if self.needs_relocation(&resident) && !is_drained && self.roster.has_room_in(resident.group()) {
            return self.keep_until_relocated(resident);
        }
        match resident.node.allocation.as_ref().and_then(|allocation| allocation.retired) {
            Some(cause) if !(self.roster.has_room_in(resident.group()) && self.may_unretire(&resident)) => {
                self.roster.retire(resident, cause);
            }
            _ => self.roster.keep(resident),
        }
    }

    fn may_unretire(&self, resident: &Resident) -> bool {
        self.judge.goal.mode == Mode::Converge
            && !resident.node.wishes_to_retire()
            && !resident.host.is_some_and(Node::wishes_to_retire)
            && self.judge.must_go(resident, self.roster.footprint()).is_none()
            && self.judge.ought_to_go(resident, &self.roster).is_none()
    }

    /// Every group holds a full copy, so those that no other group needs just leave. But if the groups that stay have
    /// all lost nodes, these may have the last of some data, and are retired so that they can hand it over.
    fn move_from_dropped_groups(&mut self, mut dropped: Vec<Resident<'a>>, is_last_copy: bool) {
        let cluster = &self.judge.goal.cluster;
        dropped.sort_by_key(|resident| resident.node.retirement.retire);
        for resident in dropped {
            let retired = resident.node.allocation.as_ref().and_then(|allocation| allocation.retired);
            let is_usable = |this: &mut Self| match retired {
                Some(_) => this.may_unretire(&resident),
                None => this.cause(&resident).is_none(),
            };
            if self.roster.vacancies() > 0 && is_usable(self) {
                self.roster.regroup(resident);
            } else if is_last_copy || retired == Some(RetireCause::LastCopy) {
                self.roster.retire(resident, RetireCause::LastCopy);
            } else if cluster.is_managed() && !resident.node.is_holder() && !cluster.cluster_type.is_content() {
                // It has no data, but may be serving requests.
                self.roster.retire(resident, RetireCause::Surplus);
            }
        }
    }

    /// Takes the nodes that an earlier prepare reserved, and then those that still have the cluster's data.
    fn take_back(&mut self, residents: &[Resident<'a>]) -> Result<(), DeployError> {
        let Judge { goal, demand } = self.judge;
        if self.roster.vacancies() == 0 {
            return Ok(());
        }
        let held = residents.iter().filter(|it| matches!(it.node.state, State::Reserved | State::Inactive));
        let has_members = residents.iter().any(|it| it.node.is_active());
        let held = held.filter(|it| it.fit != Fit::None && it.has_host_in_service(demand.zone));
        let usable = held.filter(|it| self.judge.may_take_back(it, has_members)).copied().collect();
        for resident in self.promised_first(by_preference(usable, self.roster.footprint().clone())) {
            if self.roster.vacancies() == 0 || self.roster.has_index(resident.index()) {
                continue;
            }
            if goal.mode == Mode::Bootstrap {
                let (cluster, node) = (goal.cluster.id.clone(), resident.node.hostname.clone());
                return Err(DeployError::BootstrapWouldAdd { cluster, node });
            }
            match self.cause(&resident) {
                None => self.roster.admit(resident, resident.index()),
                // It comes back only to hand over what it has.
                Some(RetireCause::Wanted)
                    if resident.group() < goal.size.groups && !resident.node.reserves_only_disk() =>
                {
                    self.roster.retire(resident, RetireCause::Wanted);
                }
                Some(_) => {}
            }
        }
        Ok(())
    }

    /// Reserving changes how hosts are rated, so a repeated prepare must start from what the last one chose. Those that
    /// came back retired lead, since their replacements would leave no vacancy for which to consider them.
    fn promised_first(&self, mut held: Vec<Resident<'a>>) -> Vec<Resident<'a>> {
        let Judge { goal, demand } = self.judge;
        let application = demand.zone.application(&goal.cluster.owner);
        let plan = application.and_then(|it| it.prepared.as_ref().or_else(|| Some(&it.pending.as_ref()?.plan)));
        held.sort_by_cached_key(|it| (!plan.is_some_and(|plan| plan.lists(it.node)), !it.node.is_retired()));
        held
    }

    /// Tenant nodes are deleted when they are readied, so only an imported zone has any that are ready.
    fn take_ready(&mut self) {
        let Judge { goal, demand } = self.judge;
        if demand.zone.count(State::Ready, NodeType::Tenant) == 0 {
            return;
        }
        let mut indices =
            free_indices(goal.nodes(demand.zone).filter_map(|node| Some(node.allocation.as_ref()?.index)).collect());
        for resident in demand.zone.nodes_in(State::Ready, NodeType::Tenant).map(|node| self.judge.resident(node)) {
            if self.roster.vacancies() == 0 {
                return;
            }
            if self.judge.may_take_ready(&resident, &self.roster)
                && let Some(index) = indices.next()
            {
                self.roster.admit(resident, index);
            }
        }
    }

    fn add_new(&mut self, residents: &[Resident<'a>]) -> Result<Vec<Choice>, DeployError> {
        let needed = if self.judge.goal.mode == Mode::Converge { self.roster.vacancies() } else { 0 };
        let taken = || residents.iter().map(Resident::index).chain(self.roster.indices()).collect();
        let indices = if needed > 0 { free_indices(taken()).take(needed).collect() } else { Vec::new() };
        let seats = self.roster.assign_groups(indices);
        let mut choices = self.roster.choices();
        if seats.is_empty() {
            return Ok(choices);
        }
        let hosts = self.find_hosts(&Vec::from_iter(seats.iter().map(|&(_, group)| group)))?;
        choices.extend(seats.into_iter().zip(hosts).map(|((index, group), source)| {
            let host = match &source {
                Source::New { host, .. } | Source::Existing(host) => host,
                Source::Bought(quote) => quote.host(),
            };
            let resources = Resources::new(self.judge.goal.size.resources.amounts, host.resources.hardware.clone());
            Choice { site: host.site.clone(), source, group, index, retired: None, awaits_relocation: None, resources }
        }));
        Ok(choices)
    }

    /// A host for a new node in each of these groups: one that has room, or else one to buy.
    fn find_hosts(&self, groups: &[u32]) -> Result<Vec<Source>, DeployError> {
        let Judge { goal, demand } = self.judge;
        // Moving to a newer flavor is pointless on any other, but a node that is needed for another reason takes any.
        let upgraded = self.roster.hosts_left_for(RetireCause::FlavorUpgrade);
        let flavor = upgraded.filter_map(|host| host.site.upgrade_to.as_ref()).nth(groups.len().saturating_sub(1));
        let demand = Demand { flavor, ..demand.avoiding(self.roster.hosts()) };
        if demand.zone.settings().is_dynamic() && !demand.is_repair && goal.moving.is_none() {
            let choosy =
                Demand { is_selective: true, sharing_limit: sharing_limit(&demand, goal.buyer.now), ..demand.clone() };
            // A request is not refused while any host could take it.
            if let Ok(sources) = self.find_hosts_for(&choosy, groups) {
                return Ok(sources);
            }
        }
        self.find_hosts_for(&demand, groups)
    }

    fn find_hosts_for(&self, demand: &Demand<'a>, groups: &[u32]) -> Result<Vec<Source>, DeployError> {
        let goal = self.judge.goal;
        let homes = match demand.spread {
            Spread::PerGroup => homes_of_groups(&self.roster.group_domains(), groups, buying::domains(demand.zone)),
            Spread::Preferred | Spread::Required => Homes::new(),
        };
        let mut footprint = self.roster.footprint().clone();
        let found = placement::place(demand, &mut footprint, groups, &homes).map_err(|it| goal.no_room(it))?;
        let unplaced = groups.iter().zip(&found).filter(|(_, host)| host.is_none());
        let wished = Vec::from_iter(unplaced.map(|(group, _)| homes.get(group).copied()));
        let mut quotes = buying::quote(demand, &goal.buyer, &footprint, &wished)
            .map_err(|cause| goal.cannot_buy(cause))?
            .into_iter();
        let source = |found: Option<Candidate>| match found {
            Some(Candidate { offer, slot, .. }) => Some(Source::New { host: offer.host.clone(), slot }),
            None => quotes.next().map(|quote| Source::Bought(quote.into())),
        };
        Ok(found.into_iter().filter_map(source).collect())
    }

    /// Why a node cannot count towards the cluster in this attempt.
    fn cause(&mut self, resident: &Resident) -> Option<RetireCause> {
        if self.judge.goal.mode == Mode::Bootstrap {
            return None;
        }
        self.judge.must_go(resident, self.roster.footprint()).or_else(|| {
            let cause = self.judge.ought_to_go(resident, &self.roster)?;
            self.wish(resident, cause)
        })
    }

    /// Notes that a node ought to move, and gives the cause back if it may.
    fn wish(&mut self, resident: &Resident, cause: RetireCause) -> Option<RetireCause> {
        self.wished.push((resident.node.hostname.clone(), cause));
        if self.moves != usize::MAX {
            self.moves = self.moves.checked_sub(1)?;
        }
        Some(cause)
    }
}

/// The most nodes that serve in any one group, or the most that are retired there if those are more.
fn largest_group(residents: &[Resident]) -> usize {
    let mut sizes = BTreeMap::<_, usize>::new();
    residents.iter().for_each(|it| *sizes.entry((it.group(), it.node.is_retired())).or_default() += 1);
    sizes.into_values().max().unwrap_or(0)
}

/// The order in which nodes get to stay: the cheapest, then as their hosts would be chosen, and then by index.
fn by_preference<'a>(mut residents: Vec<Resident<'a>>, mut footprint: Footprint<'a>) -> Vec<Resident<'a>> {
    residents.sort_by_key(|resident| (resident.host_price, resident.rating, resident.since, resident.index()));
    footprint.take_best(residents, usize::MAX, None)
}

/// The indices that are not taken, lowest first.
fn free_indices(taken: BTreeSet<u32>) -> impl Iterator<Item = u32> {
    (0..u32::MAX).filter(move |index| !taken.contains(index))
}
