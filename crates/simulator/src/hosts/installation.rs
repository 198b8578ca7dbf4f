//! What is on a machine that has an agent: its disk, its processes, and the state of its way to the server.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::Duration;

use agent::{NodeFolder, RunningRevision};
use api::zone_v1::AssignedNode;
use rules::agents::topics::Topic;
use tokio::sync::Notify;
use types::{Hostname, Run, Timestamp};

use super::disk::MemoryDisk;
use super::task::{Life, Task};

pub(crate) const AGENT_FOLDER: &str = "/agent";

/// The file that stands for a service's data, in its data folder.
pub(crate) const REPLICA_FILE: &str = "replica";

/// The machine that an agent runs on: a host's own, or a copy of it.
#[derive(Clone)]
pub(crate) struct Seat {
    pub(crate) host: Hostname,
    pub(crate) is_clone: bool,
}

/// A process that is to be started on a machine.
pub(crate) struct Start {
    pub(crate) seat: Seat,
    pub(crate) booted_at: Timestamp,
    pub(crate) life: Rc<Life>,
    pub(crate) program: Program,
}

pub(crate) enum Program {
    Agent(Arc<MemoryDisk>),
    Watchdog(NodeFolder),
}

pub(crate) struct Installation {
    pub(crate) disk: Arc<MemoryDisk>,
    /// The time of the machine's start, while it runs.
    pub(crate) booted_at: Option<Timestamp>,
    /// The disk is new, so the agent has yet to be enrolled.
    pub(crate) is_new: bool,
    pub(crate) agent: Option<Task>,
    /// A fault keeps the agent dead, or frozen if it has a task, until this time.
    pub(crate) agent_back_at: Option<Timestamp>,
    /// The watchdogs and the services, by the names of their nodes' folders.
    pub(crate) watchdogs: BTreeMap<String, Task>,
    pub(crate) processes: BTreeMap<String, Process>,
    /// The folders of the nodes for which the agent has listened for a copy, and whether it still does.
    pub(crate) listeners: BTreeMap<String, (NodeFolder, Weak<Cell<bool>>)>,
    /// The messages that are lost, and until when.
    pub(crate) partition: Option<(Direction, Timestamp)>,
    /// The topics that the agent's poll waits for, and the way to wake it.
    pub(crate) subscription: Option<(BTreeSet<Topic>, Rc<Notify>)>,
    /// When the server last took a heartbeat of the agent.
    pub(crate) heard_at: Timestamp,
    /// The disk is full until this time.
    pub(crate) full_until: Timestamp,
    /// The number of faults that have hit the machine or a service on it.
    pub(crate) upsets: u32,
}

/// A copy of a machine that runs beside the original.
pub(crate) struct Cloned {
    pub(crate) installation: Installation,
    pub(crate) first_refused_at: Option<Timestamp>,
    /// The server has heard both agents at once, and so can know which is the copy.
    pub(crate) is_exposed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    ToServer,
    ToAgent,
    Both,
}

impl Installation {
    pub(crate) fn new(disk: MemoryDisk, now: Timestamp) -> Self {
        Self {
            disk: disk.into(),
            booted_at: None,
            is_new: true,
            agent: None,
            agent_back_at: None,
            watchdogs: BTreeMap::new(),
            processes: BTreeMap::new(),
            listeners: BTreeMap::new(),
            partition: None,
            subscription: None,
            heard_at: now,
            full_until: Timestamp::default(),
            upsets: 0,
        }
    }

    pub(crate) fn loses(&self, direction: Direction) -> bool {
        self.partition.is_some_and(|(lost, _)| lost == direction || lost == Direction::Both)
    }

    pub(crate) fn wake_poll(&self) {
        self.subscription.iter().for_each(|(_, poll)| poll.notify_one());
    }
}

/// The release of a simulated service, which is named by a variable of its run table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Release {
    Good(u64),
    /// The service ends soon after its start.
    Crashing(u64),
    /// The service runs, and never works.
    Sick(u64),
}

impl Release {
    const VARIABLE: &str = "RELEASE";

    pub(crate) fn of(run: &Run) -> Self {
        let text = run.env.iter().find(|(name, _)| name.as_str() == Self::VARIABLE).map(|(_, value)| value.to_string());
        let (kind, number) = text.as_deref().and_then(|text| text.split_once(' ')).unwrap_or_default();
        let number = number.parse().unwrap_or_default();
        match kind {
            "crashing" => Self::Crashing(number),
            "sick" => Self::Sick(number),
            _ => Self::Good(number),
        }
    }

    pub(crate) fn put_in(self, run: &mut Run) {
        let text = match self {
            Self::Good(0) => return run.env.clear(),
            Self::Good(number) => format!("good {number}"),
            Self::Crashing(number) => format!("crashing {number}"),
            Self::Sick(number) => format!("sick {number}"),
        };
        run.env.extend(Self::VARIABLE.parse().ok().zip(text.parse().ok()));
    }

    pub(crate) fn is_good(self) -> bool {
        matches!(self, Self::Good(_))
    }
}

/// A running service. Dropping it ends the service, and tells whoever waits for that.
pub(crate) struct Process {
    /// The node as it was assigned when the service was started.
    pub(crate) node: Rc<AssignedNode>,
    pub(crate) revision: RunningRevision,
    pub(crate) release: Release,
    pub(crate) started_at: Timestamp,
    /// The service answers nothing, and ignores a request to stop.
    pub(crate) is_hung: bool,
    pub(crate) is_stopping: bool,
    /// A hook that hangs, and until when.
    pub(crate) hanging_hook: Option<(&'static str, Timestamp)>,
    /// When the service was started, or last let its agent find it unhealthy or behind.
    pub(crate) doubted_at: Timestamp,
    pub(crate) ended: Rc<Notify>,
}

impl Process {
    /// Whether the service has given its agent cause for doubt within this time.
    pub(crate) fn is_doubted(&self, now: Timestamp, time: Duration) -> bool {
        now.since(self.doubted_at) <= time || self.hanging_hook.is_some_and(|(_, until)| now.since(until) <= time)
    }

    pub(crate) fn is_serving(&self) -> bool {
        self.release.is_good() && !self.is_hung && !self.is_stopping
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.ended.notify_waiters();
    }
}
