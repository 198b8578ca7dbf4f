//! Ranking the sizes that a cluster could have: first by how well they meet its needs, and then by cost.

use std::cmp::Reverse;
use std::time::Duration;

use types::{Load, Quantity, ratio};
use zone::{Amounts, ClusterRecord, ClusterRequest, Dimension, Resources, Size, SizeRange, Zone};

use super::fitting::{Fit, Fitter};
use super::layout::Layout;
use super::{ScalingTimes, Traffic};
use crate::placement::Exclusivity;
use crate::sizing::fewest_nodes;

/// A reduction by less than this share would soon be undone, so this much is kept in reserve.
const MARGIN: f64 = 0.15;

const LEAST_RISE: f64 = 0.03;
const LEAST_CHANGE_OF_COST: f64 = 0.1;

/// Fulfilment is compared at this resolution, or rounding errors would decide in place of cost.
const FULL: u32 = 1_000_000;

pub(super) struct Search<'a> {
    pub(super) zone: &'a Zone,
    pub(super) request: &'a ClusterRequest,
    pub(super) exclusivity: Exclusivity,
    pub(super) limits: &'a SizeRange,
    pub(super) current: &'a Size,
    pub(super) real: Amounts,
    pub(super) layout: Layout,
    pub(super) adjustment: Load,
    pub(super) times: ScalingTimes,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Candidate {
    pub(super) size: Size,
    /// The resources that each node would really have.
    pub(super) real: Amounts,
    /// The resources that each node needs.
    pub(super) wanted: Amounts,
    /// The cost of running this size for as long as a size lasts, plus the cost of changing to it.
    pub(super) cost: Quantity,
}

/// The best size within new limits for the load that a cluster bears at the size that it has.
pub(crate) fn at_unchanged_load(
    zone: &Zone,
    (request, exclusivity): (&ClusterRequest, Exclusivity),
    record: Option<&ClusterRecord>,
    limits: &SizeRange,
    current: &Size,
) -> Option<Size> {
    let settings = &zone.settings().autoscaling;
    let real = current.resources.amounts;
    let query_share = Traffic::query_share(0.0, 0.0, settings.query_cost.as_f64());
    let layout = Layout::new(settings, request, current, real.memory_gb.as_f64(), query_share);
    let adjustment = Load::uniform(1.0);
    let times = ScalingTimes::of(zone, record);
    let search = Search { zone, request, exclusivity, limits, current, real, layout, adjustment, times };
    let real = search.fitter().real_of(real);
    Search { real, ..search }.best().map(|best| best.size)
}

impl Search<'_> {
    fn fitter(&self) -> Fitter<'_> {
        Fitter::new(self.zone, self.request, self.exclusivity, self.limits)
    }

    /// Returns the candidates, best first.
    pub(super) fn ranked(&self) -> Vec<Candidate> {
        let fitter = self.fitter();
        let mut all =
            Vec::from_iter(self.layouts().filter_map(|(nodes, groups)| self.candidate(&fitter, nodes, groups)));
        all.sort_by_cached_key(Candidate::rank);
        all
    }

    /// Returns the best candidate, skipping the layouts that would cost more than the best so far even with the
    /// smallest nodes.
    fn best(&self) -> Option<Candidate> {
        let fitter = self.fitter();
        let smallest = self.limits.min().resources;
        self.layouts().fold(None, |best: Option<Candidate>, (nodes, groups)| {
            let is_beaten = |best: &Candidate| {
                best.is_fulfilled() && best.cost < self.cost(&smallest, nodes, self.times.allocation)
            };
            let other =
                (!best.as_ref().is_some_and(is_beaten)).then(|| self.candidate(&fitter, nodes, groups)).flatten();
            best.into_iter().chain(other).min_by_key(Candidate::rank)
        })
    }

    /// The numbers of nodes and groups to consider. Dropping a group can lose data, so only its owner may do that to a
    /// managed cluster. A quorum of an even size bears no more losses than the next smaller size, and a quorum of under
    /// three bears none.
    fn layouts(&self) -> impl Iterator<Item = (u32, u32)> {
        let SizeRange { nodes, groups, group_size, .. } = *self.limits;
        let fewest = nodes.nearest(fewest_nodes(self.zone.settings(), self.request.cluster_type).max(2));
        let keeps_groups = self.request.is_managed() && self.request.holds_data();
        let fewest_groups = groups.nearest(if keeps_groups { self.current.groups } else { 1 }).max(1);
        let is_good_quorum_size = |size: u32| size >= 3 && size % 2 == 1;
        let needs_odd_size = self.request.disruption.quorum && (fewest..=nodes.max()).any(is_good_quorum_size);
        (fewest_groups..=groups.max().min(nodes.max())).flat_map(move |groups| {
            let sizes = fewest.div_ceil(groups)..=nodes.max() / groups;
            sizes
                .filter(move |&size| !needs_odd_size || is_good_quorum_size(size))
                .filter(move |&size| group_size.is_none_or(|range| range.contains(size)))
                .map(move |it| (it * groups, groups))
        })
    }

    pub(super) fn wanted(&self, nodes: u32, groups: u32) -> Amounts {
        let relative = self.layout.on_survivors(nodes, groups).over(self.layout.redundancy());
        let scale = self.adjustment.zip(relative, |needed, relative| {
            let is_marginal = needed < 1.0 && needed * relative > 1.0 - MARGIN;
            relative * if is_marginal { (needed * (1.0 + MARGIN)).min(1.0) } else { needed }
        });
        let scaled = |amount: Quantity, scale: f64| Quantity::near(amount.as_f64() * scale);
        Amounts {
            vcpu: scaled(self.real.vcpu, scale.cpu),
            memory_gb: scaled(self.real.memory_gb, scale.memory),
            disk_gb: scaled(self.real.disk_gb, scale.disk),
            ..self.limits.least
        }
    }

    fn candidate(&self, fitter: &Fitter, nodes: u32, groups: u32) -> Option<Candidate> {
        let wanted = self.wanted(nodes, groups);
        let priced = |Fit { advertised, real }| {
            let size = Size { nodes, groups, resources: advertised };
            let cost = self.cost(&size.resources, nodes, self.times.allocation) + self.change_cost(&size, fitter);
            Candidate { size, real, wanted, cost }
        };
        fitter.fits(wanted).into_iter().map(priced).min_by_key(Candidate::rank)
    }

    fn cost(&self, resources: &Resources, nodes: u32, time: Duration) -> Quantity {
        let node_hours = f64::from(nodes) * time.as_secs_f64() / 3600.0;
        Quantity::near(self.zone.settings().prices.of(resources).as_f64() * node_hours)
    }

    /// The cost of the nodes that run twice while the cluster changes.
    fn change_cost(&self, size: &Size, fitter: &Fitter) -> Quantity {
        let current = self.current;
        let holds_data = self.request.cluster_type.is_content();
        let has = current.resources.amounts;
        let gets = size.resources.amounts;
        let any = |test: fn(&Quantity, &Quantity) -> bool| {
            Dimension::SCALED.iter().any(|&it| test(&gets.get(it), &has.get(it)))
        };
        let is_replaced = !current.resources.hardware.agrees_with(&size.resources.hardware)
            || match fitter.fills_hosts() || self.exclusivity.granted {
                true => any(Quantity::ne),
                false => {
                    let squeezes_data = holds_data && size.nodes > current.nodes && any(Quantity::lt);
                    size.groups != current.groups || size.nodes < current.nodes || squeezes_data
                }
            };
        let cost = |nodes, time| self.cost(&current.resources, nodes, time);
        match (is_replaced, holds_data) {
            (true, true) => cost(current.nodes, self.times.scaling),
            (true, false) => cost(current.nodes, self.zone.settings().autoscaling.window.into()),
            (false, true) => cost(current.nodes.saturating_sub(size.nodes), self.times.scaling),
            (false, false) => Quantity::ZERO,
        }
    }

    pub(super) fn is_worthwhile(&self, candidate: &Candidate) -> bool {
        is_worthwhile(self.zone, (self.current, self.real), (candidate.size.nodes, candidate.real))
    }

    /// The cluster as it is, judged like a candidate.
    pub(super) fn current_candidate(&self) -> Candidate {
        let wanted = self.wanted(self.current.nodes, self.current.groups);
        Candidate { size: self.current.clone(), real: self.real, wanted, cost: Quantity::ZERO }
    }
}

/// Whether a change is worth making. A little more of any resource is worth any price, but a saving must be large
/// enough to repay the disruption.
pub(super) fn is_worthwhile(zone: &Zone, (current, has): (&Size, Amounts), (nodes, gets): (u32, Amounts)) -> bool {
    let change = |from: Quantity, to: Quantity| {
        let from = from.as_f64() * f64::from(current.nodes);
        let to = to.as_f64() * f64::from(nodes);
        ratio(to - from, f64::midpoint(from, to))
    };
    let price = |amounts| zone.settings().prices.of(&Resources { amounts, ..current.resources.clone() });
    Dimension::SCALED.iter().any(|&it| change(has.get(it), gets.get(it)) >= LEAST_RISE)
        || change(price(has), price(gets)).abs() >= LEAST_CHANGE_OF_COST
}

impl Candidate {
    /// The share of the need for one resource that the candidate meets.
    pub(super) fn met(&self, dimension: Dimension) -> f64 {
        let real = self.real.get(dimension);
        let wanted = self.wanted.get(dimension);
        if real >= wanted { 1.0 } else { ratio(real.as_f64(), wanted.as_f64()) }
    }

    pub(super) fn fulfilment(&self) -> u32 {
        (Dimension::SCALED.map(|it| self.met(it)).iter().sum::<f64>() / 3.0 * f64::from(FULL)).round() as u32
    }

    pub(super) fn is_fulfilled(&self) -> bool {
        self.fulfilment() == FULL
    }

    /// The key by which candidates are sorted. A lower rank is better.
    fn rank(&self) -> impl Ord + use<> {
        (Reverse(self.fulfilment()), self.cost, self.size.groups, self.size.nodes)
    }
}
