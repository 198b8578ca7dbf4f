//! What a cluster's samples mean at one instant: the load that it has, and the load that it should have.

use std::time::Duration;

use samples::{NodeSeries, Sample, Samples, TrafficSeries};
use types::{ClusterType, Environment, EventKind, Hostname, Load, Quantity, Timestamp, ratio};
use zone::{Amounts, Node, PeerTraffic, Size, SizeRange};

use super::cluster::{PendingChange, series_of};
use super::layout::Layout;
use super::search::Search;
use super::traffic::CONFIDENT_RATE;
use super::{Cluster, ScalingTimes, Traffic};

/// With fewer counted samples than this for each node, the load is taken to be unknown.
const FEWEST_SAMPLES: f64 = 0.5;

pub struct Model<'a> {
    pub(super) cluster: Cluster<'a>,
    pub(super) now: Timestamp,
    pub times: ScalingTimes,
    pub traffic: Traffic,
    /// The factor by which queries may grow during a rescaling.
    pub growth_headroom: f64,
    /// The factor by which queries may grow if another zone fails.
    pub shift_headroom: f64,
    /// Each node's highest load, averaged over the nodes.
    pub peak: Load,
    pub ideal: Load,
    /// The resources that the cluster needs, as multiples of those that it has.
    pub(super) adjustment: Load,
    pub(super) layout: Layout,
    pub(super) scale_down_blocker: Option<ScaleDownBlocker>,
    /// Whether any sample counts.
    pub(super) is_measured: bool,
    pub(super) pending_change: Option<PendingChange>,
    query_share: f64,
}

/// Why a cluster is not made smaller yet.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(super) enum ScaleDownBlocker {
    #[error("its last change of size is complete")]
    Changing,
    #[error("{0}")]
    Until(Timestamp),
    #[error("{0} sends samples")]
    Silent(Hostname),
    #[error("it can say when a node has handed over its data, as with reports_health = true")]
    Undrained,
}

impl<'a> Model<'a> {
    pub fn new(cluster: Cluster<'a>, samples: &Samples, now: Timestamp) -> Self {
        let zone = cluster.zone;
        let series = samples.of(&cluster.application.id, cluster.id);
        let settings = &zone.settings().autoscaling;
        let times = ScalingTimes::at(zone, cluster.record, now);
        let traffic = Traffic::of(series.map_or(&TrafficSeries::default(), |it| &it.traffic), now, times.scaling);
        let query_share = Traffic::query_share(traffic.queries, traffic.writes, settings.query_cost.as_f64());
        let memory = cluster.active.iter().map(|node| zone.real_resources(node).amounts.memory_gb).sum::<Quantity>();
        let memory_gb = ratio(memory.as_f64(), cluster.active.len() as f64);
        let pending_change =
            cluster.pending_change().or_else(|| cluster.unfinished_change(cluster.open_event()?, series));
        let mut model = Self {
            layout: Layout::new(settings, cluster.request, &cluster.current, memory_gb, query_share),
            cluster,
            now,
            times,
            traffic,
            growth_headroom: 1.0,
            shift_headroom: 1.0,
            peak: Load::default(),
            ideal: Load::default(),
            adjustment: Load::uniform(1.0),
            scale_down_blocker: None,
            is_measured: false,
            pending_change,
            query_share,
        };
        if zone.settings().environment == Environment::Prod {
            model.growth_headroom = traffic.growth_headroom(times.scaling);
            model.shift_headroom = model.shift();
        }
        model.ideal = model.ideal_load();
        model.scale_down_blocker = model.find_blocker(|node| series_of(series, node));

        let mut count = 0;
        let mut peaks = Vec::new();
        for node in &model.cluster.active {
            let counted = series_of(series, node).into_iter().flat_map(|series| model.counted(node, series));
            peaks.extend(counted.inspect(|_| count += 1).map(|it| it.load).reduce(|a, b| a.zip(b, f64::max)));
        }
        model.peak = peaks.iter().copied().fold(Load::default(), Load::plus).over(Load::uniform(peaks.len() as f64));
        model.is_measured = count > 0;
        if f64::from(count) >= FEWEST_SAMPLES * model.cluster.active.len() as f64 {
            let least = if model.scale_down_blocker.is_some() { 1.0 } else { 0.0 };
            model.adjustment = model.peak.over(model.ideal).map(|needed| needed.max(least));
        }
        model
    }

    /// The real resources that each node would need in another layout.
    pub fn wanted(&self, nodes: u32, groups: u32) -> Amounts {
        self.search(&self.cluster.limits).wanted(nodes, groups)
    }

    pub(super) fn search<'s>(&'s self, limits: &'s SizeRange) -> Search<'s> {
        let Cluster { zone, request, exclusivity, ref current, real, .. } = self.cluster;
        let Self { layout, adjustment, times, .. } = *self;
        Search { zone, request, exclusivity, limits, current, real, layout, adjustment, times }
    }

    /// What the cluster tells its siblings in other zones.
    pub(super) fn published(&self) -> PeerTraffic {
        let Size { groups, ref resources, .. } = self.cluster.current;
        let spent = self.peak.cpu * self.query_share * self.fan_out() * resources.amounts.vcpu.as_f64();
        PeerTraffic {
            query_rate: Quantity::near(self.traffic.queries),
            growth_rate_headroom: Quantity::near(self.growth_headroom),
            cpu_cost_per_query: Quantity::near(ratio(spent, self.traffic.queries * f64::from(groups))),
        }
    }

    fn warm_up(&self) -> Duration {
        self.cluster.zone.settings().autoscaling.warm_up.into()
    }

    /// The time from which samples are looked at. A node with samples from this far before the window is known to be
    /// warm.
    fn look_back(&self) -> Timestamp {
        self.now - self.times.scaling - self.warm_up().saturating_mul(4)
    }

    fn counted(&self, node: &Node, series: &NodeSeries) -> impl Iterator<Item = Sample> {
        let mut from = self.now - self.times.scaling;
        let mut generation = i32::MIN;
        if let Some(event) = self.cluster.record.scaling_events.last() {
            generation = event.generation.cast_signed();
            let first = series.samples().find(|it| it.at >= self.look_back() && it.generation == generation);
            let starts = first.map(|it| it.at).into_iter().chain(node.history.last(EventKind::Up).map(|it| it.at));
            from = starts.map(|start| start + self.warm_up()).fold(from, Ord::max);
        }
        series.samples().filter(move |sample| sample.at >= from && sample.generation >= generation && sample.is_steady)
    }

    fn find_blocker<'s>(&self, series: impl Fn(&Node) -> Option<&'s NodeSeries>) -> Option<ScaleDownBlocker> {
        let zone = self.cluster.zone;
        let opens = zone.window_closed_until(self.now).unwrap_or_default();
        let is_heard =
            |node: &Node| series(node).and_then(NodeSeries::newest).is_some_and(|it| it.at >= self.look_back());
        match self.times.cooldown_ends_at(self.cluster.record).max(zone.informed_at()).max(opens) {
            _ if !self.cluster.moves_safely() => Some(ScaleDownBlocker::Undrained),
            Timestamp::NEVER => Some(ScaleDownBlocker::Changing),
            until if self.now < until => Some(ScaleDownBlocker::Until(until)),
            _ => {
                let silent = self.cluster.active.iter().find(|node| !node.is_retired() && !is_heard(node));
                silent.map(|node| ScaleDownBlocker::Silent(node.hostname.clone()))
            }
        }
    }

    fn can_grow_in_time(&self) -> bool {
        self.cluster.request.bcp_deadline.is_some_and(|deadline| self.times.scaling < deadline.into())
    }

    fn shift(&self) -> f64 {
        let application = self.cluster.application;
        self.traffic.damped(match (application.current_read_share.as_f64(), application.max_read_share.as_f64()) {
            _ if self.can_grow_in_time() => 1.0,
            (_, 0.0) if self.cluster.zone.settings().autoscaling.assumes_second_zone => 2.0,
            (_, 0.0) => 1.0,
            (0.0, most) => (1.0 / most).max(1.0),
            (current, most) => (most / current).min(1.0 / most).max(1.0),
        })
    }

    fn ideal_load(&self) -> Load {
        let settings = &self.cluster.zone.settings().autoscaling;
        let request = self.cluster.request;
        let for_queries = settings.ideal_query_cpu.as_f64() / (self.growth_headroom * self.shift_headroom);
        let cpu = self.query_share * for_queries + (1.0 - self.query_share) * settings.ideal_write_cpu.as_f64();
        let memory = if request.cluster_type == ClusterType::Content {
            settings.ideal_content_memory
        } else {
            settings.ideal_other_memory
        };
        let disk = if request.stateful { settings.ideal_stateful_disk } else { settings.ideal_stateless_disk };
        let memory = memory.as_f64();
        Load { cpu: cpu * self.standby_factor(cpu), memory, disk: disk.as_f64(), gpu: cpu, gpu_memory: memory }
            .over(self.layout.redundancy())
    }

    /// The factor on the ideal CPU load of a standby cluster. With little traffic of its own, such a cluster is sized
    /// by its siblings' traffic, but is never made smaller by that.
    fn standby_factor(&self, ideal_cpu: f64) -> f64 {
        let Some(peers) = self.cluster.record.peer_traffic.filter(|it| it.query_rate > Quantity::ZERO) else {
            return 1.0;
        };
        let current = &self.cluster.current;
        let theirs = peers.query_rate.as_f64();
        let rate = if self.can_grow_in_time() { self.traffic.queries } else { theirs };
        let rate = rate * peers.growth_rate_headroom.as_f64() * self.shift_headroom;
        let for_writes = (1.0 - self.query_share) * ideal_cpu * self.fan_out();
        let needed = peers.cpu_cost_per_query.as_f64() * rate / f64::from(current.groups) + for_writes;
        let shortfall = ratio(needed, current.resources.amounts.vcpu.as_f64() * self.layout.group_size()).max(1.0);
        let own_weight = (self.traffic.queries / theirs.min(CONFIDENT_RATE)).min(1.0);
        own_weight + (1.0 - own_weight) / shortfall
    }

    /// How many nodes one query reaches.
    fn fan_out(&self) -> f64 {
        if self.cluster.request.cluster_type.is_container() { 1.0 } else { self.layout.group_size() }
    }
}
