//! What a job waits for.

use std::time::Duration;

use terms::{ClusterId, Hostname, NodeType, State, Timestamp};

use crate::deployment::QuorumWait;
use crate::health::Outage;
use crate::orchestrator::{Denial, Hold, Objection};

/// Hearing from a node is no commit and wakes nobody, so a wait for that is looked at again this often.
const POLL: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Wait {
    pub since: Timestamp,
    /// When time alone may end it, which can be never.
    pub until: Timestamp,
    pub obstacle: Obstacle,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    /// Nothing is wrong: this is what will be done.
    #[error("{0}")]
    Time(&'static str),
    #[error(transparent)]
    Held(Hold),
    #[error("it is retired, but {}", .0.objection)]
    Gate(Denial),
    #[error("cluster {cluster} is to change, but {wait}")]
    Quorum { cluster: ClusterId, wait: QuorumWait },
    #[error("it waits for {child}, which is on it and is {state}")]
    Child { child: Hostname, state: State },
    #[error("its data was never handed over, and is kept: {0}")]
    DataNeeded(Objection),
    #[error("its data was never handed over, and its cluster keeps such data for ever; wipe it when it can go")]
    DataKept,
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
    Setback { task: String, cause: String },
}

impl Wait {
    /// A wait that only a change in the zone can end.
    pub(super) fn open(since: Timestamp, obstacle: Obstacle) -> Self {
        Self { since, until: Timestamp::NEVER, obstacle }
    }

    /// A wait that ends by itself if its obstacle says when, and is otherwise open.
    pub(super) fn on(since: Timestamp, obstacle: Obstacle, now: Timestamp) -> Self {
        use crate::health::Absence::Unknown;
        let of_objection = |objection: &Objection| match objection {
            Objection::Held(Hold::OutsideWindow(opens)) => *opens,
            Objection::Unknown(_) | Objection::NotUp(terms::ServiceStatus::Unknown) => now + POLL,
            Objection::PeerNotReady { absence: Unknown, .. } => now + POLL,
            _ => Timestamp::NEVER,
        };
        let until = match &obstacle {
            Obstacle::Held(Hold::OutsideWindow(opens)) => *opens,
            Obstacle::Gate(denial) => of_objection(&denial.objection),
            Obstacle::DataNeeded(objection) => of_objection(objection),
            Obstacle::Quorum { wait: QuorumWait::Held(Hold::OutsideWindow(opens)), .. } => *opens,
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
        !matches!(self.obstacle, Obstacle::Time(_))
    }
}

impl Obstacle {
    pub(super) fn is_brake(&self) -> bool {
        matches!(self, Self::Outage(_) | Self::Throttled { .. } | Self::Setback { .. })
    }
}
