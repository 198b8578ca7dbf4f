//! Measuring what each node uses, and sending that to the zone. A sample that cannot be sent is dropped.

mod gpus;
mod scrape;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use api::zone_v1::{AssignedNode, Sample, Samples};
use futures_util::future::join_all;
use tokio::time::{sleep, timeout};
use types::{Load, Quantity, State, ratio};

use self::scrape::Scraper;
use super::disk_space::DiskUsage;
use super::machine::Linux;
use crate::BYTES_IN_GB;
use crate::host::Host;
use crate::link::Topic;

const PUSH_TIMEOUT: Duration = Duration::from_secs(10);

/// The interval that applies until the zone has said how often it wants samples.
const IDLE: Duration = Duration::from_secs(1);

/// What is remembered of one node from one sample to the next.
#[derive(Default)]
struct Meter {
    cpu: Counter,
    scraper: Scraper,
}

/// Turns a total into a rate.
#[derive(Default)]
struct Counter(Option<(Instant, f64)>);

impl Counter {
    /// The rate per second. There is no rate the first time, or if the count has begun anew.
    fn rate(&mut self, total: f64, now: Instant) -> Option<f64> {
        let (then, before) = self.0.replace((now, total))?;
        (total >= before).then(|| ratio(total - before, now.duration_since(then).as_secs_f64()))
    }
}

pub(super) async fn run(host: &Host<Linux>, usage: &DiskUsage) {
    let mut meters = BTreeMap::<String, Meter>::new();
    loop {
        let orders = host.orders();
        let assignment = orders.as_ref().map(|orders| &orders.assignment);
        let pause = sleep(assignment.and_then(|it| it.sample_every).map_or(IDLE, Into::into));
        let nodes =
            assignment.iter().flat_map(|it| &it.nodes).filter(|it| it.state == State::Active && it.run.is_some());
        let mut batch = Vec::from_iter(nodes.map(|node| (node, meters.remove(&node.member.id).unwrap_or_default())));
        let samples = join_all(batch.iter_mut().map(|(node, meter)| meter.sample(host, node, usage))).await;
        let failure = batch.iter().find_map(|(node, meter)| {
            Some(format!("the metrics of {} cannot be read: {}", node.member.hostname, meter.scraper.failure.as_ref()?))
        });
        host.link.set_status(Topic::Samples, failure);
        meters = batch.into_iter().map(|(node, meter)| (node.member.id.clone(), meter)).collect();

        let samples = Samples { samples: samples.into_iter().flatten().collect() };
        if !samples.samples.is_empty()
            && let Ok(Err(error)) = timeout(PUSH_TIMEOUT, host.platform.server.client.push(&samples)).await
        {
            tracing::debug!(%error, "cannot send the samples");
        }
        pause.await;
    }
}

impl Meter {
    async fn sample(&mut self, host: &Host<Linux>, node: &AssignedNode, usage: &DiskUsage) -> Option<Sample> {
        let folder = host.store.node(&node.member.id);
        let serving = host.serving.borrow().get(&node.member.id).copied();
        let Some(consumed) = host.runtime().consumption(&folder).await else {
            *self = Self::default();
            return None;
        };
        let cores = self.cpu.rate(consumed.cpu.as_secs_f64(), Instant::now());
        let is_healthy = serving.is_some_and(|it| it.is_healthy);
        let metrics = self.scraper.read(node, is_healthy).await;
        let share = |bytes: u64, whole_gb: Quantity| ratio(bytes as f64, whole_gb.as_f64() * BYTES_IN_GB);
        let disk = match metrics.disk {
            Some(own) => own,
            None => share(usage.borrow().get(&node.member.id)?.folders, node.disk_gb),
        };
        let load = Load {
            cpu: ratio(cores?, node.cpu.cores.as_f64()),
            memory: metrics.memory.unwrap_or(share(consumed.memory_bytes, node.memory_gb)),
            disk,
            ..gpus::load(&folder).await?
        };
        let Load { cpu, memory, disk, gpu, gpu_memory } = load.map(|share| share.clamp(0.0, Load::MOST));
        Some(Sample {
            hostname: node.member.hostname.clone(),
            at: None,
            cpu,
            memory,
            disk,
            gpu: (node.gpus > 0).then_some(gpu),
            gpu_memory: (node.gpus > 0).then_some(gpu_memory),
            query_rate: metrics.query_rate,
            write_rate: metrics.write_rate,
            in_service: Some(is_healthy && !metrics.is_out_of_service),
            stable: Some(!metrics.is_redistributing),
            generation: Some(serving.map_or(-1, |it| it.size_generation.cast_signed())),
        })
    }
}
