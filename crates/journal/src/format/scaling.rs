//! A cluster's sizes and autoscaling's decisions, as they are stored.

use std::sync::Arc;

use prost::Message;
use types::{ClusterId, Load, Quantity, ReleaseId, Timestamp};
use zone::{ClusterRecord, Decision, PeerTraffic, ScalingEvent, Size, Trial};

use super::codes::Coded;
use super::election::StoredElection;
use super::values::{StoredResources, parse, restore_all};
use super::{Decoded, Undecodable};

#[derive(Message)]
pub(super) struct StoredRecord {
    #[prost(string, tag = "1")]
    id: String,
    #[prost(message, repeated, tag = "2")]
    scaling_events: Vec<StoredScaling>,
    #[prost(message, optional, tag = "3")]
    peer_traffic: Option<StoredTraffic>,
    #[prost(bool, tag = "4")]
    unfinished: bool,
    #[prost(message, optional, tag = "5")]
    decision: Option<StoredDecision>,
    #[prost(message, repeated, tag = "6")]
    suggestions: Vec<StoredDecision>,
    #[prost(bool, tag = "7")]
    awaits_init: bool,
    #[prost(message, optional, tag = "8")]
    trial: Option<StoredTrial>,
    #[prost(message, optional, tag = "9")]
    election: Option<StoredElection>,
}

#[derive(Message)]
struct StoredTrial {
    #[prost(string, tag = "1")]
    node: String,
    #[prost(fixed64, tag = "2")]
    release: u64,
    #[prost(bool, tag = "3")]
    is_repair: bool,
}

#[derive(Message)]
pub(super) struct StoredSize {
    #[prost(uint32, tag = "1")]
    nodes: u32,
    #[prost(uint32, tag = "2")]
    groups: u32,
    #[prost(message, required, tag = "3")]
    resources: StoredResources,
}

#[derive(Message)]
struct StoredScaling {
    #[prost(message, required, tag = "1")]
    from: StoredSize,
    #[prost(message, required, tag = "2")]
    to: StoredSize,
    #[prost(int64, tag = "3")]
    at: i64,
    #[prost(uint32, tag = "4")]
    generation: u32,
    #[prost(int64, optional, tag = "5")]
    completed: Option<i64>,
}

#[derive(Message)]
struct StoredTraffic {
    #[prost(int64, tag = "1")]
    query_rate: i64,
    #[prost(int64, tag = "2")]
    growth_rate_headroom: i64,
    #[prost(int64, tag = "3")]
    cpu_cost_per_query: i64,
}

#[derive(Message)]
struct StoredDecision {
    #[prost(uint32, tag = "1")]
    status: u32,
    #[prost(string, tag = "2")]
    description: String,
    #[prost(int64, tag = "3")]
    at: i64,
    #[prost(double, repeated, tag = "4")]
    peak: Vec<f64>,
    #[prost(double, repeated, tag = "5")]
    ideal: Vec<f64>,
    #[prost(message, required, tag = "6")]
    traffic: StoredTraffic,
    #[prost(message, optional, tag = "7")]
    target: Option<StoredSize>,
}

impl StoredRecord {
    pub(super) fn new((id, record): (&ClusterId, &ClusterRecord)) -> Self {
        let ClusterRecord {
            scaling_events,
            unfinished,
            awaits_init,
            trial,
            election,
            peer_traffic,
            decision,
            suggestions,
        } = record;
        let scaling = |ScalingEvent { from, to, at, generation, completed }: &ScalingEvent| StoredScaling {
            from: from.into(),
            to: to.into(),
            at: at.millis(),
            generation: *generation,
            completed: completed.map(Timestamp::millis),
        };
        Self {
            id: id.to_string(),
            scaling_events: scaling_events.iter().map(scaling).collect(),
            peer_traffic: peer_traffic.map(Into::into),
            unfinished: *unfinished,
            awaits_init: *awaits_init,
            election: election.as_deref().map(Into::into),
            trial: trial.as_ref().map(|Trial { node, release, is_repair }| StoredTrial {
                node: node.to_string(),
                release: release.0,
                is_repair: *is_repair,
            }),
            decision: decision.as_deref().map(Into::into),
            suggestions: suggestions.iter().map(Into::into).collect(),
        }
    }

    pub(super) fn restore(self) -> Decoded<(ClusterId, ClusterRecord)> {
        let scaling = |StoredScaling { from, to, at, generation, completed }| {
            let at = Timestamp::from_millis(at);
            let completed = completed.map(Timestamp::from_millis);
            Ok(ScalingEvent { from: from.restore()?, to: to.restore()?, at, generation, completed })
        };
        let trial = |StoredTrial { node, release, is_repair }| {
            parse(&node).map(|node| Trial { node, release: ReleaseId(release), is_repair })
        };
        let record = ClusterRecord {
            trial: self.trial.map(trial).transpose()?,
            scaling_events: restore_all(self.scaling_events, scaling)?,
            unfinished: self.unfinished,
            awaits_init: self.awaits_init,
            election: self.election.map(StoredElection::restore).transpose()?.map(Arc::new),
            peer_traffic: self.peer_traffic.map(Into::into),
            decision: self.decision.map(StoredDecision::restore).transpose()?.map(Arc::new),
            suggestions: restore_all(self.suggestions, StoredDecision::restore)?,
        };
        Ok((parse(&self.id)?, record))
    }
}

impl From<&Size> for StoredSize {
    fn from(Size { nodes, groups, resources }: &Size) -> Self {
        Self { nodes: *nodes, groups: *groups, resources: resources.into() }
    }
}

impl StoredSize {
    pub(super) fn restore(self) -> Decoded<Size> {
        Ok(Size { nodes: self.nodes, groups: self.groups, resources: self.resources.restore()? })
    }
}

impl From<PeerTraffic> for StoredTraffic {
    fn from(PeerTraffic { query_rate, growth_rate_headroom, cpu_cost_per_query }: PeerTraffic) -> Self {
        Self {
            query_rate: query_rate.millionths(),
            growth_rate_headroom: growth_rate_headroom.millionths(),
            cpu_cost_per_query: cpu_cost_per_query.millionths(),
        }
    }
}

impl From<StoredTraffic> for PeerTraffic {
    fn from(stored: StoredTraffic) -> Self {
        Self {
            query_rate: Quantity::from_millionths(stored.query_rate),
            growth_rate_headroom: Quantity::from_millionths(stored.growth_rate_headroom),
            cpu_cost_per_query: Quantity::from_millionths(stored.cpu_cost_per_query),
        }
    }
}

impl From<&Decision> for StoredDecision {
    fn from(Decision { status, description, at, peak, ideal, traffic, target }: &Decision) -> Self {
        Self {
            status: status.code(),
            description: description.clone(),
            at: at.millis(),
            peak: peak.shares().into(),
            ideal: ideal.shares().into(),
            traffic: (*traffic).into(),
            target: target.as_ref().map(Into::into),
        }
    }
}

impl StoredDecision {
    fn restore(self) -> Decoded<Decision> {
        let load = |shares: Vec<f64>| shares.try_into().map(Load::from_shares).map_err(|_| Undecodable::Field("load"));
        Ok(Decision {
            status: Coded::from_code(self.status)?,
            description: self.description,
            at: Timestamp::from_millis(self.at),
            peak: load(self.peak)?,
            ideal: load(self.ideal)?,
            traffic: self.traffic.into(),
            target: self.target.map(StoredSize::restore).transpose()?,
        })
    }
}
