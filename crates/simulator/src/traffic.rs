//! A cluster under a recorded curve of traffic, autoscaled and at a fixed size.
//!
//! Queries are spread over the nodes that are ready for them, in proportion to their vcpu. What the nodes have no CPU
//! for is overload, and their samples then show them full and no more, as a real node's would.

use std::sync::Arc;
use std::time::Duration;

use rules::autoscaling::{self, Reading};
use types::{FlavorName, Load, Machine, ProviderKind, Quantity, ratio};
use zone::{ClusterRequest, Flavor, Hardware, Node, Resources, Settings, Size};

use crate::events::{Author, Event};
use crate::scenario::Traffic;
use crate::simulation::Simulation;
use crate::time::BEGINNING;
use crate::{Demand, Report, Scenario, SetupError, run};

/// The first rate is held for this long before anything is counted, so that the cluster has found its size.
const LEAD_IN: Duration = Duration::from_hours(6);

/// The share of memory and disk that is used at the cluster's smallest size. The share is low, so that CPU decides.
const BASE_LOAD: f64 = 0.25;

/// Plays the traffic on the cluster as requested, and then on a cluster that is fixed at the size which autoscaling
/// gives it under the curve's peak. `base` has the zone. A zone that has no hosts buys hosts of the largest node's
/// size.
pub fn compare(mut base: Scenario, traffic: &Traffic, faults: bool, seed: u64) -> Result<[Report; 2], SetupError> {
    if base.hosts.is_empty() && !base.settings.is_dynamic() {
        base.settings = with_a_host_for_each(base.settings, &traffic.request);
    }
    let play = |traffic: Traffic, faults| {
        let Traffic { application, cluster, request, .. } = traffic.clone();
        let first = Demand { at: Duration::ZERO, application, cluster, request: Some(request) };
        let workload = vec![first.clone(), Demand { at: LEAD_IN + traffic.length(), ..first }];
        run(Scenario { workload, traffic: Some(traffic), ..base.clone() }, faults, seed, |_| ())
    };
    let peak = traffic.curve.iter().map(|&(_, rate)| rate).fold(0.0, f64::max);
    let at_peak = play(Traffic { curve: vec![(Duration::ZERO, peak)], ..traffic.clone() }, false)?;
    if let Some(refusal) = at_peak.first_refusal {
        return Err(SetupError::Refused(refusal));
    }
    let request = ClusterRequest { size: at_peak.traffic.size.into(), ..traffic.request.clone() };
    Ok([play(traffic.clone(), faults)?, play(Traffic { request, ..traffic.clone() }, faults)?])
}

fn with_a_host_for_each(settings: Settings, request: &ClusterRequest) -> Settings {
    let mut settings = settings.with_provider(ProviderKind::Simulated);
    let defaults =
        if request.cluster_type.is_content() { settings.defaults.content } else { settings.defaults.container };
    let usual = Resources::of_usual_host();
    let asked = &request.size.hardware;
    let hardware = if usual.hardware.unlike(asked).is_none() { usual.hardware } else { Hardware::clone(asked) };
    let resources = Resources::new(request.size.most.or(defaults) + settings.cloud.overhead, hardware);
    let price = settings.prices.of(&resources);
    let flavor = Flavor::new(resources, Machine::Virtual, Quantity::whole(1), price);
    settings.flavors.insert(FlavorName::fixed("host"), flavor);
    settings
}

impl Traffic {
    pub fn length(&self) -> Duration {
        self.curve.last().map(|&(at, _)| at).unwrap_or_default()
    }

    fn rate_at(&self, at: Duration) -> f64 {
        let (earlier, later) = self.curve.split_at(self.curve.partition_point(|&(other, _)| other <= at));
        match (earlier.last(), later.first()) {
            (Some(&(from, low)), Some(&(to, high))) => low + (high - low) * (at - from).div_duration_f64(to - from),
            (one, other) => one.or(other).map_or(0.0, |&(_, rate)| rate),
        }
    }
}

impl Simulation {
    pub(crate) fn measure(&mut self, traffic: Arc<Traffic>) {
        let zone = self.server.zone.clone();
        let now = self.now;
        let elapsed = now.since(BEGINNING);
        let nodes = Vec::from_iter(zone.nodes_of_cluster(&traffic.application, &traffic.cluster).map(Arc::as_ref));
        let is_ready = |it: &Node| it.is_active() && self.world.is_available(it, now) && !self.world.is_drained(it);
        let vcpu = |node: &Node| zone.real_resources(node).amounts.vcpu.as_f64();
        let capacity: f64 = nodes.iter().filter(|node| is_ready(node)).map(|node| vcpu(node)).sum();
        let rate = traffic.rate_at(elapsed.saturating_sub(LEAD_IN));
        let needed = rate / traffic.queries_per_vcpu;

        let record = zone.application(&traffic.application).and_then(|it| it.clusters.get(&traffic.cluster));
        let size = record.and_then(|record| record.size()).cloned().unwrap_or_default();
        let clock = self.server.clock(now);
        let smallest = traffic.request.size.min();
        let group_size = |size: &Size| ratio(size.nodes.into(), size.groups.into());
        let spread = if traffic.request.stateful { ratio(group_size(&smallest), group_size(&size)) } else { 1.0 };
        for node in nodes.iter().filter(|node| self.server.is_up && self.world.dead_for(node, now).is_none()) {
            let has = node.resources.amounts;
            let least = smallest.resources.amounts.or(has);
            let held = |least: Quantity, has: Quantity| BASE_LOAD * spread * ratio(least.as_f64(), has.as_f64());
            let share = if is_ready(node) { ratio(vcpu(node), capacity) } else { 0.0 };
            let load = Load {
                cpu: ratio(needed * share, vcpu(node)).min(1.0),
                memory: held(least.memory_gb, has.memory_gb),
                disk: held(least.disk_gb, has.disk_gb),
                ..Load::default()
            };
            let in_service = is_ready(node);
            let query_rate = rate * share;
            let reading =
                Reading { at: clock, load, generation: None, in_service, stable: true, query_rate, write_rate: 0.0 };
            let _ = autoscaling::take(&zone, &mut self.server.samples, (&node.hostname, reading), clock);
        }
        self.apply(Author::Agent, |draft| autoscaling::watch(draft, &traffic.application));

        let stats = &mut self.report.traffic;
        let step = Duration::from(zone.settings().autoscaling.sample_every);
        if elapsed > LEAD_IN {
            let of_nodes: Quantity = nodes.iter().map(|node| zone.settings().prices.of(&node.resources)).sum();
            stats.node_cost += of_nodes.as_f64() * step.as_secs_f64() / 3600.0;
            stats.host_cost += zone.cost_per_hour().as_f64() * step.as_secs_f64() / 3600.0;
            stats.overloaded += if needed > capacity { step } else { Duration::ZERO };
            stats.resizes += u32::from(!stats.size.has_numbers_of(&size));
            stats.fewest_nodes = stats.fewest_nodes.into_iter().chain([size.nodes]).min();
            stats.most_nodes = stats.most_nodes.max(size.nodes);
        }
        stats.size = size;
        if elapsed + step <= LEAD_IN + traffic.length() {
            self.schedule(now + step, Event::Measure(traffic));
        }
    }
}
