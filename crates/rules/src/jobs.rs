//! The work that a zone does unasked.
//!
//! A job is never told why it runs. It looks at the zone, so a routine pass and the first after a crash are the same,
//! and a pass that finds nothing to do commits nothing.

use std::time::Duration;

use terms::NodeType;
use zone::{Change, ChangeSet, Draft};

use crate::infrastructure;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Job {
    /// Activates, retires and releases hosts, config servers and controllers.
    InfrastructureProvisioner,
}

impl Job {
    pub const ALL: &[Self] = &[Self::InfrastructureProvisioner];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|job| job.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::InfrastructureProvisioner => "InfrastructureProvisioner",
        }
    }

    /// The longest that it sleeps when nothing wakes it.
    pub fn interval(self) -> Duration {
        match self {
            Self::InfrastructureProvisioner => Duration::from_mins(3),
        }
    }

    /// Whether a commit may have given it something to do.
    pub fn is_woken_by(self, changes: &ChangeSet) -> bool {
        match self {
            Self::InfrastructureProvisioner => changes.nodes.iter().any(|change| {
                let left_a_failing_host = matches!(change, Change::Updated { before, .. } if before.want_to_fail);
                change.record().node_type != NodeType::Tenant || left_a_failing_host
            }),
        }
    }

    pub fn run(self, draft: &mut Draft) {
        match self {
            Self::InfrastructureProvisioner => infrastructure::provision(draft),
        }
    }
}
