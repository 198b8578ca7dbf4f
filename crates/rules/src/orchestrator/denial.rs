//! Why the gate says no, and what would make it say yes.

use std::fmt;

use types::{ApplicationId, BalancerId, ClusterId, Hostname, ServiceStatus, Timestamp, listed};
use zone::{Node, Pause};

use crate::health::{Absence, Understrength};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum GateError {
    #[error("Hostname {0} not found in any instances")]
    NotFound(Hostname),
    #[error("the application {0} has no active nodes")]
    NoApplication(ApplicationId),
    #[error(transparent)]
    Denied(#[from] Denial),
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{} must stay as {}: {objection}", listed(nodes), if nodes.len() == 1 { "it is" } else { "they are" })]
pub struct Denial {
    pub nodes: Vec<Hostname>,
    pub objection: Box<Objection>,
}

impl Denial {
    pub(super) fn of(nodes: &[&Node], objection: Objection) -> Self {
        Self { nodes: nodes.iter().map(|node| node.hostname.clone()).collect(), objection: Box::new(objection) }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Hold {
    #[error("the zone is paused ({}); `noderepo resume` ends that", .0.reason)]
    Paused(Pause),
    #[error("the maintenance window is closed, and opens at {shown}")]
    OutsideWindow { at: Timestamp, shown: Timestamp },
    #[error("many nodes have just fallen silent, and are still being counted")]
    Counting(Timestamp),
}

impl Hold {
    /// The time at which the hold ends by itself.
    pub(crate) fn ends_at(&self) -> Timestamp {
        match self {
            Self::Paused(_) => Timestamp::NEVER,
            Self::OutsideWindow { at, .. } | Self::Counting(at) => *at,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Objection {
    #[error(transparent)]
    Held(Hold),
    #[error("its application is suspended, so what it can bear cannot be judged; resume the application")]
    ApplicationSuspended,
    #[error("{0} has not been heard from since the server started; it is waited for until the grace period ends")]
    Unknown(Hostname),
    #[error(transparent)]
    TooManyDown(DownCount),
    #[error("only {active} of its kind are active, and {needed} must be; add a replacement for the one that left")]
    TooFewServers { active: usize, needed: u32 },
    #[error("two nodes of one content cluster cannot be stopped together; ask for one at a time")]
    SameContentCluster,
    #[error("a content cluster has one {unit} away at a time, and {other} {absence}; it must be back first")]
    ContentAway { unit: &'static str, other: Hostname, absence: Absence },
    #[error(transparent)]
    Understrength(#[from] Understrength),
    #[error("it is {0}; it must report that it is healthy first")]
    NotUp(ServiceStatus),
    #[error("it has not reported that it is drained; if its data is safe elsewhere, run `noderepo data drained {0}`")]
    NotDrained(Hostname),
    #[error("its cluster's raised copies count only once every node has caught up afresh")]
    CopiesUnconfirmed,
    #[error("it reports that it is not safe to stop; its service must hand over first")]
    Veto,
    #[error("{0} runs on it and is not suspended; ask for the host and its nodes together")]
    ChildFirst(Hostname),
    #[error("it is a primary, which goes last, and {0} has yet to go")]
    Primary(Hostname),
    #[error("it is the primary, and must hand over first")]
    HandsOver,
    #[error("it may have writes that too few others have, until they have caught up with its cluster's primary")]
    Confirms,
    #[error("the new release has yet to be healthy on {0}; deploy a fix, or the previous release")]
    Halted(Hostname),
    #[error("cluster {0} gets the release first, and has yet to finish")]
    After(ClusterId),
    #[error("it is leaving the load balancer {0}, and must be out of that first")]
    Balanced(BalancerId),
}

impl Objection {
    /// The name by which clients know the rule.
    pub fn constraint(&self) -> &'static str {
        match self {
            Self::Held(Hold::Paused(_)) => "zone-paused",
            Self::Held(Hold::OutsideWindow { .. }) => "maintenance-window",
            Self::ApplicationSuspended => "application-suspended",
            Self::Held(Hold::Counting(_)) | Self::Unknown(_) => "unknown-service-status",
            Self::TooManyDown(_) | Self::TooFewServers { .. } | Self::Understrength(_) => "enough-services-up",
            Self::SameContentCluster
            | Self::ContentAway { .. }
            | Self::NotUp(_)
            | Self::NotDrained(_)
            | Self::CopiesUnconfirmed => "controller-set-node-state",
            Self::Halted(_) => "roll-out-halted",
            Self::After(_) => "cluster-order",
            Self::Veto => "service-veto",
            Self::ChildFirst(_) => "children-first",
            Self::Primary(_) | Self::HandsOver | Self::Confirms => "primary-last",
            Self::Balanced(_) => "load-balancer",
        }
    }
}

/// How much of a cluster may be down. Of the count and the percentage, the one that allows more applies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limit {
    pub count: Option<u32>,
    pub percent: Option<u32>,
}

/// A cluster that has too much down already.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct DownCount {
    pub cluster: String,
    pub limit: Limit,
    /// The cluster's size, including the nodes that are missing.
    pub size: usize,
    pub asking: usize,
    pub missing: usize,
    /// The number of other nodes that are down or suspended. `examples` has the first few of them.
    pub absent: usize,
    pub examples: Vec<(Hostname, Absence)>,
}

impl fmt::Display for DownCount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cluster, limit, size, asking, missing, absent, examples } = self;
        let limits = [limit.count.map(|count| count.to_string()), limit.percent.map(|percent| format!("{percent} %"))];
        let limit = Vec::from_iter(limits.into_iter().flatten()).join(" or ");
        let out = absent + missing;
        write!(f, "{cluster} may have {limit} of its {size} nodes down, has {out}, and would have {}: ", out + asking)?;
        let mut causes: Vec<_> = examples.iter().map(|(node, absence)| format!("{node} {absence}")).collect();
        causes.extend((*absent > examples.len()).then(|| format!("{} more are away", absent - examples.len())));
        causes.extend((*missing > 0).then(|| format!("{missing} missing")));
        write!(f, "{}; they must be back, or be replaced, first", causes.join(", "))
    }
}
