//! The measured load of nodes, and the traffic of clusters.
//!
//! [`Samples`] is a value like the zone: a clone is a snapshot, and costs nothing. But samples are no part of the zone
//! and are never in the journal. If they are lost, autoscaling waits for new ones. `rules` decides which samples count.

mod node;
mod traffic;

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use imbl::OrdMap;
use serde::{Deserialize, Serialize};
use types::{ApplicationId, ClusterId, Hostname, Timestamp};

pub use self::node::{NodeSeries, Sample};
pub use self::traffic::{Rates, TrafficSeries};

pub const KEPT_FOR: Duration = Duration::from_hours(4 * 24);

/// The first byte of the saved file. A change to any saved type needs a new value here.
const FORMAT: u8 = 1;

pub type ClusterName = (ApplicationId, ClusterId);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Samples(OrdMap<ClusterName, Arc<ClusterSeries>>);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ClusterSeries {
    nodes: BTreeMap<Hostname, Arc<NodeSeries>>,
    pub traffic: TrafficSeries,
}

impl Samples {
    pub fn clusters(&self) -> impl ExactSizeIterator<Item = &ClusterName> {
        self.0.keys()
    }

    pub fn of(&self, application: &ApplicationId, cluster: &ClusterId) -> Option<&ClusterSeries> {
        self.0.get(&(application.clone(), cluster.clone())).map(Arc::as_ref)
    }

    pub fn edit(&mut self, cluster: ClusterName) -> &mut ClusterSeries {
        Arc::make_mut(self.0.entry(cluster).or_default())
    }

    pub fn forget(&mut self, cluster: &ClusterName) {
        self.0.remove(cluster);
    }

    pub fn save(&self, to: impl Write) -> io::Result<()> {
        let mut packed = zstd::Encoder::new(to, 1)?;
        packed.include_checksum(true)?;
        postcard::to_io(&(FORMAT, self), io::BufWriter::new(&mut packed)).map_err(io::Error::other)?.flush()?;
        packed.finish().map(drop)
    }

    pub fn load(from: impl Read) -> io::Result<Self> {
        match zstd::decode_all(from)?.split_first() {
            Some((&FORMAT, saved)) => postcard::from_bytes(saved).map_err(io::Error::other),
            _ => Err(io::Error::other("a newer version has written it")),
        }
    }
}

impl ClusterSeries {
    /// Hostnames are used again, so a node is also known by its id.
    pub fn node(&self, hostname: &Hostname, id: &str) -> Option<&NodeSeries> {
        self.nodes.get(hostname).map(Arc::as_ref).filter(|series| *series.id == *id)
    }

    pub fn nodes(&self) -> impl Iterator<Item = &NodeSeries> {
        self.nodes.values().map(Arc::as_ref)
    }

    pub fn record(&mut self, hostname: &Hostname, id: &str, sample: Sample, rates: Rates) {
        if self.node(hostname, id).is_none() {
            self.nodes.insert(hostname.clone(), NodeSeries::new(id).into());
        }
        self.nodes.get_mut(hostname).into_iter().for_each(|series| Arc::make_mut(series).record(sample, rates));
    }

    /// Deletes what has expired, and the nodes that are not to be kept.
    pub fn prune(&mut self, now: Timestamp, keeps: impl Fn(&Hostname, &str) -> bool) {
        let oldest = second(now - KEPT_FOR);
        self.traffic.drop_before(oldest);
        self.nodes.retain(|hostname, series| {
            if series.begins_before(oldest) {
                Arc::make_mut(series).drop_before(oldest);
            }
            series.newest().is_some() && keeps(hostname, &series.id)
        });
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty() && self.traffic.points().len() == 0
    }
}

/// Times are kept to the second.
fn second(at: Timestamp) -> u32 {
    (at.millis() / 1000).clamp(0, u32::MAX.into()) as u32
}

fn instant(second: u32) -> Timestamp {
    Timestamp::from_millis(i64::from(second) * 1000)
}

#[cfg(test)]
mod tests;
