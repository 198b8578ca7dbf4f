//! The difference between one revision and the next.

use std::collections::BTreeMap;
use std::sync::Arc;

use types::{Grounds, Hostname, Uptime};

use crate::{Application, Balancer, Control, Node, Secret, Snapshot};

#[derive(Debug, Clone, Default)]
pub struct ChangeSet {
    pub nodes: Vec<Change<Node>>,
    pub applications: Vec<Change<Application>>,
    pub secrets: Vec<Change<Secret>>,
    pub snapshots: Vec<Change<Snapshot>>,
    pub balancers: Vec<Change<Balancer>>,
    pub control: Option<Change<Control>>,
    /// The grounds on which the records of holders were deleted.
    pub grounds: BTreeMap<Hostname, Grounds>,
    /// The zone's uptime at this commit.
    pub uptime: Uptime,
}

impl ChangeSet {
    pub fn is_empty(&self) -> bool {
        let Self { nodes, applications, secrets, snapshots, balancers, control, grounds: _, uptime: _ } = self;
        nodes.len() + applications.len() + secrets.len() + snapshots.len() + balancers.len() == 0 && control.is_none()
    }
}

#[derive(Debug, Clone)]
pub enum Change<T> {
    Added(Arc<T>),
    Updated { before: Arc<T>, after: Arc<T> },
    Deleted(Arc<T>),
}

impl<T: Eq> Change<T> {
    pub(crate) fn between(before: Option<Arc<T>>, after: Option<Arc<T>>) -> Option<Self> {
        match (before, after) {
            (None, None) => None,
            (None, Some(after)) => Some(Self::Added(after)),
            (Some(before), None) => Some(Self::Deleted(before)),
            (Some(before), Some(after)) => (before != after).then_some(Self::Updated { before, after }),
        }
    }

    /// The record as it was, unless it is new.
    pub fn before(&self) -> Option<&Arc<T>> {
        match self {
            Self::Updated { before, .. } | Self::Deleted(before) => Some(before),
            Self::Added(_) => None,
        }
    }

    /// The record as it is now, unless it is gone.
    pub fn after(&self) -> Option<&Arc<T>> {
        match self {
            Self::Added(after) | Self::Updated { after, .. } => Some(after),
            Self::Deleted(_) => None,
        }
    }

    /// The record as it is now, or as it last was.
    pub fn record(&self) -> &Arc<T> {
        match self {
            Self::Added(record) | Self::Updated { after: record, .. } | Self::Deleted(record) => record,
        }
    }
}

/// The number of commits that have made a zone what it is.
pub type Revision = u64;
