//! Taking samples in, and summing them into each cluster's traffic.

use std::sync::Arc;
use std::time::Duration;

use samples::{ClusterName, KEPT_FOR, Rates, Sample, Samples};
use types::{ApplicationId, Hostname, Load, NodeType, Timestamp};
use zone::{ClusterSpec, Draft, Node, Zone};

/// The most by which a host's clock may be ahead of the zone's.
const MOST_AHEAD: Duration = Duration::from_mins(1);

/// This limit is far above any one node's rate, and keeps a cluster's sum finite.
const HIGHEST_RATE: f64 = 1e9;

/// A sample as it is sent.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Reading {
    pub at: Timestamp,
    pub load: Load,
    /// The generation of the size that was measured. `None` means the size that the cluster had been given at that
    /// time.
    pub generation: Option<i32>,
    pub in_service: bool,
    pub stable: bool,
    pub query_rate: f64,
    pub write_rate: f64,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SampleError {
    #[error("{0} is not an active node of an application, so its load is not kept")]
    NotActive(Hostname),
    #[error("a load of {0} is not from 0 to {most}; give shares of what the node has, as in 0.85", most = Load::MOST)]
    Load(Hostname),
    #[error("{0} has GPUs, and its sample lacks their load; give gpu and gpu_memory")]
    NoGpuLoad(Hostname),
    #[error("a rate of {0} is not from 0 to {HIGHEST_RATE}; give it per second")]
    Rate(Hostname),
    #[error(
        "a sample of {0} is dated {1}, over a minute ahead or over 4 days ago; check the clock, or leave the time out"
    )]
    Time(Hostname, Timestamp),
    #[error("a sample of {0} has a generation that its cluster has yet to reach; leave it out")]
    Generation(Hostname),
}

/// Records a sample. Returns the node's application, which the caller is to pass to [`watch`].
pub fn take<'a>(
    zone: &'a Zone,
    samples: &mut Samples,
    (hostname, reading): (&Hostname, Reading),
    now: Timestamp,
) -> Result<&'a ApplicationId, SampleError> {
    let Reading { at, load, generation, in_service, stable, query_rate, write_rate } = reading;
    let node = zone.node(hostname).filter(|node| node.is_active() && node.node_type == NodeType::Tenant);
    let found = node.and_then(|node| {
        let cluster = node.cluster()?;
        Some((node, cluster, zone.application(&cluster.owner)?.clusters.get(&cluster.id)))
    });
    let (node, cluster, record) = found.ok_or_else(|| SampleError::NotActive(hostname.clone()))?;
    let events = record.map_or(&[][..], |record| &record.scaling_events);
    let in_force = |at| events.iter().rfind(|event| event.at <= at).map_or(-1, |event| event.generation.cast_signed());
    if !load.shares().iter().all(|share| (0.0..=Load::MOST).contains(share)) {
        return Err(SampleError::Load(hostname.clone()));
    }
    if ![query_rate, write_rate].iter().all(|rate| (0.0..=HIGHEST_RATE).contains(rate)) {
        return Err(SampleError::Rate(hostname.clone()));
    }
    if !(now - KEPT_FOR..=now + MOST_AHEAD).contains(&at) {
        return Err(SampleError::Time(hostname.clone(), at));
    }
    if generation > Some(in_force(Timestamp::NEVER).max(0)) {
        return Err(SampleError::Generation(hostname.clone()));
    }
    let sample = Sample {
        at,
        // GPUs cannot be scaled, so pressure on them is met with more nodes.
        load: Load { cpu: load.cpu.max(load.gpu), memory: load.memory.max(load.gpu_memory), ..load },
        generation: generation.unwrap_or_else(|| in_force(at)),
        is_steady: in_service && stable && node.suspension().is_none() && !has_retired_node(zone, cluster),
    };
    let rates = Rates { queries: query_rate as f32, writes: write_rate as f32 };
    samples.edit((cluster.owner.clone(), cluster.id.clone())).record(hostname, &node.id, sample, rates);
    Ok(&cluster.owner)
}

/// Whether a cluster has an active, retired node. Such a node is both a marked node and a peer, so the search may end
/// with the shorter of the two lists.
fn has_retired_node(zone: &Zone, cluster: &ClusterSpec) -> bool {
    let is_one = |node: &Arc<Node>| {
        node.is_active() && node.is_retired() && node.cluster().is_some_and(|it| it.is_same_cluster(cluster))
    };
    zone.marked_nodes().next().is_some()
        && zone.marked_nodes().zip(zone.peers(cluster)).any(|(marked, peer)| is_one(marked) || is_one(peer))
}

/// Has the autoscaling jobs look at an application. The jobs skip any application that has sent no sample since the
/// server started.
pub fn watch(draft: &mut Draft, id: &ApplicationId) {
    if draft.application(id).is_some() {
        draft.memory_mut().measured.entry(id.clone()).or_default();
    }
}

/// Records a cluster's traffic as it is now, and deletes what is no longer needed.
pub fn aggregate(zone: &Zone, samples: &mut Samples, name: &ClusterName, now: Timestamp) {
    let (application, cluster) = name;
    let series = samples.edit(name.clone());
    // A late push of samples must not look like a dip that is followed by growth.
    let oldest = now - Duration::from(zone.settings().autoscaling.sample_every).saturating_mul(3);
    series.prune(now, |hostname, id| zone.node(hostname).is_some_and(|node| node.is_active() && node.id == id));
    let fresh = || series.nodes().filter(|node| node.newest().is_some_and(|sample| sample.at >= oldest));
    let rates = fresh().next().map(|_| fresh().map(|node| node.newest_rates()).sum());
    rates.into_iter().for_each(|rates| series.traffic.record(now, rates));
    if series.is_empty() || !zone.application(application).is_some_and(|it| it.clusters.contains_key(cluster)) {
        samples.forget(name);
    }
}
