//! What a job waits for.

use std::time::Duration;

use types::{BalancerId, ClusterId, Grounds, Hostname, NodeType, State, Timestamp, Version, counted, listed};
use zone::{Backoff, Losses, Zone};

use crate::data::LastCopy;
use crate::data::guard::Kept;
use crate::deployment::QuorumWait;
use crate::health::{Outage, Understrength};
use crate::orchestrator::{Denial, Hold, Objection};
use crate::upgrades::UpgradeObstacle;

/// Hearing from a node makes no commit and triggers no job, so a wait for a report is checked this often.
const POLL: Duration = Duration::from_secs(5);

/// A kept copy that waits for its cluster is checked this often, since changes to the other nodes do not queue it.
const SLOW_POLL: Duration = Duration::from_mins(1);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Wait {
    pub since: Timestamp,
    /// The time at which the wait can end without any change to the zone. It can be `Timestamp::NEVER`.
    pub until: Timestamp,
    pub obstacle: Obstacle,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    /// Only time has to pass. The text says what will then be done.
    #[error("{0}")]
    Time(&'static str),
    #[error("{0}")]
    Agent(String),
    #[error(transparent)]
    Flapping(crate::flapping::Flapping),
    #[error(transparent)]
    Held(Hold),
    #[error("it is retired, but {}", .0.objection)]
    Gate(Denial),
    #[error("cluster {cluster} is to change, but {wait}")]
    Quorum { cluster: ClusterId, wait: QuorumWait },
    #[error("in cluster {cluster}, {trouble}")]
    Primary { cluster: ClusterId, trouble: crate::primaries::Trouble },
    #[error("it waits for {child}, which is on it and is {state}")]
    Child { child: Hostname, state: State },
    #[error(transparent)]
    Data(Kept),
    #[error(transparent)]
    LastCopy(LastCopy),
    #[error(transparent)]
    Relocation(RelocationWait),
    #[error("it is to be relocated, but {}", .0.objection)]
    RelocationDenied(Denial),
    #[error(
        "no node of its cluster {0} has reported, so none can be stopped or replaced; have them report their health"
    )]
    NoReports(ClusterId),
    #[error(transparent)]
    Outage(Outage),
    #[error(
        "it is to be failed, but {recent} nodes have been in the last day, and the limit is {limit}; \
         repair some, or fail it by hand"
    )]
    Throttled { recent: usize, limit: usize },
    #[error("it is down, but is not failed, since {0}; bring it back, or fail it by hand")]
    Exempt(&'static str),
    #[error("it is to be failed, but another {0} has failed, and only one may have; repair that one")]
    OneAtATime(NodeType),
    #[error("the job is inactive; take it out of the flag inactive-maintenance-jobs")]
    InactiveJob,
    #[error("could not {task}: {cause}")]
    Backoff { task: String, cause: String },
    #[error("its provider has not finished: {0}")]
    Unfinished(String),
    #[error("it is empty, and is kept since {0}")]
    Kept(&'static str),
    #[error("the provider has asked for fewer calls")]
    CloudBusy,
    #[error("its deployment waits for {} to come into service: {}", counted(.0.len(), "host"), listed(.0))]
    Hosts(Vec<Hostname>),
    #[error("its deployment waits for the load balancer {} to be made", listed(.0))]
    Balancers(Vec<BalancerId>),
    #[error("its service will not make it: {0}")]
    BalancerRefused(String),
    #[error(transparent)]
    Losing(Losing),
    #[error("its order may have been taken, and the provider must first say whether it was")]
    OrderUnsettled,
    #[error("it has no id that a provider knows it by; destroy it yourself, and remove its record")]
    NoMachineId,
    #[error(
        "its root disk is to be replaced, but {0} has data on it that cannot be saved; retire the host, or enable snapshots in an s3:// store"
    )]
    DataOnRootDisk(Hostname),
    #[error("its root disk is to be replaced once the agent has saved {0}")]
    Saving(Hostname),
    #[error("its root disk is to be replaced once the agent has stopped {0}")]
    Stopping(Hostname),
    #[error("it is to have OS {0}, but {1}")]
    Upgrade(Version, UpgradeObstacle),
    #[error("its root disk is to be replaced, but {0}")]
    NotSuspended(Denial),
    #[error(
        "it is the machine {0}, and the zone does not remember giving up its order, so it may be in use; adopt or release it with `noderepo machines`"
    )]
    UnknownMachine(Hostname),
    #[error("it is not on record, and is destroyed when its turn comes")]
    SweepBusy,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum RelocationWait {
    #[error("it is to be relocated, but {0}")]
    Hindered(crate::relocation::Hindrance),
    #[error("it is to be relocated, but its host is down; bring that back")]
    HostDown,
    #[error("it is to be relocated once its application's deployment has finished")]
    Deployment,
    #[error("its relocation was aborted, and will be tried again: {0}")]
    Aborted(String),
    #[error("it is to be relocated once {0} is in service")]
    Host(Hostname),
    #[error("it is to be relocated once another copy to or from {0} is over")]
    Turn(Hostname),
    #[error("it is to be relocated once the agent of {0} is ready for it")]
    Preparing(Hostname),
    #[error("it is being relocated to {0}")]
    Copying(Hostname),
}

/// The hosts that the zone buys do not come into service.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "no host that was bought has come into service since {}; the next is ordered no sooner than {retry_at}, \
     or by `noderepo jobs run HostResumeProvisioner`",
    losses.cause
)]
pub struct Losing {
    pub losses: Losses,
    pub retry_at: Timestamp,
}

impl Wait {
    /// A wait that only a change in the zone can end.
    pub(crate) fn open(since: Timestamp, obstacle: Obstacle) -> Self {
        Self { since, until: Timestamp::NEVER, obstacle }
    }

    pub(super) fn after(task: String, Backoff { since, retry_at, cause, is_fault, .. }: &Backoff) -> Self {
        let cause = cause.clone();
        let obstacle = if *is_fault { Obstacle::Backoff { task, cause } } else { Obstacle::Unfinished(cause) };
        Self { since: *since, until: *retry_at, obstacle }
    }

    /// A wait that ends by itself if its obstacle says when, and is otherwise open.
    pub(super) fn on(since: Timestamp, obstacle: Obstacle, now: Timestamp) -> Self {
        use crate::health::Absence::Unknown;
        let of_objection = |objection: &Objection| match objection {
            Objection::Held(hold) => hold.ends_at(),
            Objection::Balanced(_) | Objection::Unknown(_) | Objection::NotUp(types::ServiceStatus::Unknown) => {
                now + POLL
            }
            Objection::Understrength(Understrength::PeerNotReady { absence: Unknown, .. }) => now + POLL,
            _ => Timestamp::NEVER,
        };
        let until = match &obstacle {
            Obstacle::Held(hold) | Obstacle::Quorum { wait: QuorumWait::Held(hold), .. } => hold.ends_at(),
            Obstacle::Gate(denial) | Obstacle::NotSuspended(denial) | Obstacle::RelocationDenied(denial) => {
                of_objection(&denial.objection)
            }
            Obstacle::Data(Kept::Retention { until, .. }) => *until,
            Obstacle::Stopping(_) | Obstacle::Data(Kept::Incomplete { grounds: Grounds::Relocated, .. }) => now + POLL,
            Obstacle::Data(Kept::Incomplete { .. }) => now + SLOW_POLL,
            Obstacle::Quorum {
                wait: QuorumWait::Away { absence: Unknown, .. } | QuorumWait::NoMajority { .. },
                ..
            } => now + POLL,
            _ => Timestamp::NEVER,
        };
        Self { since, until, obstacle }
    }

    /// Whether anything but the passing of time stands in the way.
    pub fn is_stuck(&self) -> bool {
        // The agent of a node that is being copied says how far it has come.
        !matches!(
            self.obstacle,
            Obstacle::Time(_)
                | Obstacle::Relocation(RelocationWait::Copying(_))
                | Obstacle::Data(Kept::Retention { .. } | Kept::Refilling)
        )
    }
}

impl Obstacle {
    pub(super) fn paused(zone: &Zone) -> Option<Self> {
        zone.control().pause.clone().map(|pause| Self::Held(Hold::Paused(pause)))
    }

    pub(super) fn counts_as_failure(&self) -> bool {
        matches!(self, Self::Outage(_) | Self::Throttled { .. } | Self::Backoff { .. })
    }
}
