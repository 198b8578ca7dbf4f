//! What a job's action can ask for. Rules do no I/O, so an action returns an effect, and `runner` carries it out.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use samples::Samples;
use types::{Hostname, Location, SnapshotId, Timestamp, balancer, provider};
use zone::{Draft, Subject, Zone};

use super::error::JobError;

/// The result of an action, or of taking an answer.
pub(super) type Acted = Result<Effect, JobError>;

/// The addresses that DNS should have for each name.
pub type Addresses = BTreeMap<Hostname, BTreeSet<IpAddr>>;

/// The records that DNS has for each name, or the resolver's error message.
pub type DnsAnswers = BTreeMap<Hostname, Result<balancer::Records, String>>;

pub(super) type Planner = fn(&Zone, &Samples, &Subject, Timestamp) -> PassPlan;

/// Takes the answer to a call, in a commit of its own. The zone may have changed since the call was made.
type OnAnswer<Call, Answer> = fn(&mut Draft, &Subject, &Call, Answer) -> Acted;

type OnDnsAnswers = Box<dyn FnOnce(&mut Draft, &Subject, &DnsAnswers) -> Acted + Send>;

/// An effect is carried out only after the draft that returned it has been committed.
pub(super) enum Effect {
    /// The task is done.
    None,
    /// The action has done as much as fits in one commit, and is to run again in the next.
    Repeat,
    /// This step has succeeded. The job judges the subject again in the same commit, in case it needs another step.
    NextStep,
    CallProvider(provider::Call, OnAnswer<provider::Call, provider::Answer>),
    CallBalancers(Box<balancer::Call>, OnAnswer<balancer::Call, balancer::Answer>),
    LookUp(Addresses, OnDnsAnswers),
    /// The snapshot's file is to be deleted. The function runs once the file is gone.
    DeleteFile(Location, SnapshotId, fn(&mut Draft, &Subject)),
    Plan(Planner),
    /// Each cluster that has samples is to be given to [`aggregate`](crate::autoscaling::aggregate).
    AggregateSamples,
}

type Conclusion = Box<dyn FnOnce(&mut Draft) -> Result<(), JobError> + Send>;

/// What a job has decided on a snapshot.
pub struct PassPlan {
    /// Applies the decision to a zone that may have changed since. What it writes stays even if it fails.
    pub(super) conclusion: Conclusion,
    /// Details that an operator has asked to see in the server's log.
    pub log: Vec<String>,
}

impl PassPlan {
    pub(super) fn new(conclusion: impl FnOnce(&mut Draft) -> Result<(), JobError> + Send + 'static) -> Self {
        Self { conclusion: Box::new(conclusion), log: Vec::new() }
    }

    pub(super) fn infallible(conclusion: impl FnOnce(&mut Draft) + Send + 'static) -> Self {
        Self::new(|draft| {
            conclusion(draft);
            Ok(())
        })
    }

    pub(super) fn none() -> Self {
        Self::new(|_| Ok(()))
    }
}
