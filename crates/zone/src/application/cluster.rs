//! How a cluster's size has changed, and what autoscaling makes of it.

use std::sync::Arc;

use types::{Hostname, Load, Quantity, ReleaseId, ScalingStatus, Term, Timestamp};

use super::{PlannedSize, Size};
use crate::node::TransferKey;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ClusterRecord {
    /// The last changes of size, oldest first.
    pub scaling_events: Vec<ScalingEvent>,
    /// The cluster changes one member at a time, and is not yet what its document asks for.
    pub unfinished: bool,
    /// The cluster is new or has been emptied, and its `init` hook has yet to succeed.
    pub awaits_init: bool,
    pub trial: Option<Trial>,
    pub election: Option<Arc<Election>>,
    /// The traffic of the zones that this one backs up.
    pub peer_traffic: Option<PeerTraffic>,
    /// The last decision that set a target or had a new status. Decisions that only bring figures up to date are not
    /// stored.
    pub decision: Option<Arc<Decision>>,
    /// The sizes that the cluster would get without limits, best first.
    pub suggestions: Vec<Decision>,
}

/// The elections of a cluster that has a `primary` table.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Election {
    pub term: Term,
    /// The secret by which the cluster's agents know each other's probes.
    pub key: TransferKey,
    /// When the term's phase last changed.
    pub since: Timestamp,
}

/// The node that has been the first to reload a cluster's files, until one has proven them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Trial {
    pub node: Hostname,
    /// The cluster's release, without what differs between its nodes.
    pub release: ReleaseId,
    /// The cluster had no healthy node, so all its nodes may take the files.
    pub is_repair: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ScalingEvent {
    pub from: Size,
    pub to: Size,
    pub at: Timestamp,
    /// The generation counts the cluster's sizes from 0, so that a sample can say which size it measures.
    pub generation: u32,
    /// When it was noticed that data had moved and every node had reported.
    pub completed: Option<Timestamp>,
}

/// What a cluster and its siblings in other zones tell one another.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct PeerTraffic {
    pub query_rate: Quantity,
    pub growth_rate_headroom: Quantity,
    pub cpu_cost_per_query: Quantity,
}

/// What autoscaling has decided about a cluster. The default value is the decision about a cluster which has no
/// samples.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Decision {
    pub status: ScalingStatus,
    pub description: String,
    pub at: Timestamp,
    pub peak: Load,
    pub ideal: Load,
    pub traffic: PeerTraffic,
    /// The size that the cluster is to have.
    pub target: Option<Size>,
}

impl ClusterRecord {
    const EVENTS_KEPT: usize = 15;

    /// The size that the cluster was last given, whatever has become of its nodes since.
    pub fn size(&self) -> Option<&Size> {
        self.scaling_events.last().map(|event| &event.to)
    }

    pub fn target(&self) -> Option<&Size> {
        self.decision.as_ref()?.target.as_ref()
    }

    /// Has the cluster's nodes choose a first primary again, since all their data is gone.
    pub fn begin_elections_again(&mut self) {
        self.election.iter_mut().for_each(|election| Arc::make_mut(election).term.begin_again());
    }

    pub fn generation(&self) -> u32 {
        self.scaling_events.last().map_or(0, |event| event.generation)
    }

    /// Records a size, if it is a new one. The new event replaces an event of the same instant, which nobody can have
    /// acted on.
    pub fn record_size(&mut self, to: Size, at: Timestamp) {
        let from = self.size().cloned().unwrap_or_default();
        if from.has_numbers_of(&to) {
            return;
        }
        let generation = self.scaling_events.last().map_or(0, |last| last.generation.saturating_add(1));
        self.scaling_events.retain(|earlier| earlier.at != at);
        self.scaling_events.reserve_exact(1);
        self.scaling_events.push(ScalingEvent { from, to, at, generation, completed: None });
        self.scaling_events.drain(..self.scaling_events.len().saturating_sub(Self::EVENTS_KEPT));
    }

    /// Records what a deployment has activated. A target ends when it is reached, or when a deployment passes it over.
    pub fn activate(&mut self, planned: &PlannedSize, at: Timestamp) {
        self.record_size(planned.size.clone(), at);
        self.unfinished = planned.unfinished;
        let is_target = self.target().map(|target| target.has_numbers_of(&planned.size));
        match (self.decision.as_mut(), is_target) {
            (Some(decision), Some(true)) if !planned.unfinished => {
                let decision = Arc::make_mut(decision);
                decision.status = ScalingStatus::Ideal;
                decision.target = None;
            }
            (Some(_), Some(false)) => self.decision = None,
            _ => {}
        }
    }
}
