//! What can happen in a simulation, and who can change its zone.

use std::sync::Arc;

use rules::jobs::Job;
use types::{Hostname, Timestamp};

use crate::Traffic;
use crate::data::ClusterKey;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Author {
    Owner,
    Operator,
    Agent,
    Job(Job),
}

pub(crate) enum Event {
    Deploy,
    Fault,
    AgentFault,
    /// A fault hits the server, or this host, which has a part in a relocation.
    FaultInRelocation(Hostname),
    /// A service on a host ends. With a time, that holds only for the service which was started then.
    EndProcess(Hostname, String, Option<Timestamp>),
    EndClone(Hostname),
    Reboot(Hostname),
    Repair,
    Backup,
    Write(ClusterKey),
    Tick(Hostname),
    CutOff(Hostname, Timestamp),
    Return(Hostname),
    Resume,
    Start,
    ResetCloud,
    Upgrade,
    Measure(Arc<Traffic>),
}

impl Author {
    pub(crate) fn is_job(self, name: &str) -> bool {
        debug_assert!(Job::exists(name));
        matches!(self, Self::Job(job) if job.name() == name)
    }
}
