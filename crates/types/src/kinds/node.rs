//! The types, states and statuses of nodes.

use super::EventKind;

words!(
    /// Where a node is in its life.
    State, "node state", {
    /// The node is known, and not yet usable.
    Provisioned = "provisioned",
    /// The node is clean and free.
    Ready = "ready",
    /// The node is held by a deployment that is not yet activated.
    Reserved = "reserved",
    /// The node is in use.
    Active = "active",
    /// The node is out of its cluster, with its data kept so that it can be taken back.
    Inactive = "inactive",
    /// The node is to be wiped by its host's agent.
    Dirty = "dirty",
    /// The node is broken. Its data is kept for a while.
    Failed = "failed",
    /// The node is set aside until an operator decides.
    Parked = "parked",
    /// The host was removed, and only its record is kept.
    Deprovisioned = "deprovisioned",
    /// The host is away for repair.
    Breakfixed = "breakfixed",
});

impl State {
    /// What a node's history records when it enters this state.
    pub fn event(self) -> EventKind {
        match self {
            Self::Provisioned => EventKind::Provisioned,
            Self::Ready => EventKind::Readied,
            Self::Reserved => EventKind::Reserved,
            Self::Active => EventKind::Activated,
            Self::Inactive => EventKind::Deactivated,
            Self::Dirty => EventKind::Deallocated,
            Self::Failed => EventKind::Failed,
            Self::Parked => EventKind::Parked,
            Self::Deprovisioned => EventKind::Deprovisioned,
            Self::Breakfixed => EventKind::Breakfixed,
        }
    }

    /// Whether a node in this state must have an owner.
    pub fn needs_allocation(self) -> bool {
        matches!(self, Self::Reserved | Self::Active | Self::Inactive)
    }

    /// Whether a node in this state may have an owner.
    pub fn allows_allocation(self) -> bool {
        self.needs_allocation() || matches!(self, Self::Dirty | Self::Failed | Self::Parked)
    }
}

words!(
    /// What a node is for. Each type of host carries one type of child.
    NodeType, "node type", {
    Tenant = "tenant",
    Host = "host",
    Proxy = "proxy",
    ProxyHost = "proxyhost",
    Config = "config",
    ConfigHost = "confighost",
    Controller = "controller",
    ControllerHost = "controllerhost",
});

impl NodeType {
    pub fn is_host(self) -> bool {
        self.child_type().is_some()
    }

    /// What a host of this type carries.
    pub fn child_type(self) -> Option<Self> {
        match self {
            Self::Host => Some(Self::Tenant),
            Self::ProxyHost => Some(Self::Proxy),
            Self::ConfigHost => Some(Self::Config),
            Self::ControllerHost => Some(Self::Controller),
            Self::Tenant | Self::Proxy | Self::Config | Self::Controller => None,
        }
    }
}

words!(
    /// Why a node is suspended, and so allowed to be down.
    SuspensionKind, "orchestrator status", {
    Temporary = "ALLOWED_TO_BE_DOWN",
    Permanent = "PERMANENTLY_DOWN",
});

words!(
    /// What is known of a node's health.
    ServiceStatus, "service status", {
    Up = "UP",
    Down = "DOWN",
    /// The node was up, and has not been heard from since the server started.
    Unknown = "UNKNOWN",
    /// The node has never reported.
    NotChecked = "NOT_CHECKED",
});

words!(
    /// The states of a snapshot, in the order in which they follow each other.
    SnapshotState, "snapshot state", {
    Creating = "creating",
    Created = "created",
    Restoring = "restoring",
    Restored = "restored",
});

impl SnapshotState {
    /// Whether a node's agent has work to do.
    pub fn is_busy(self) -> bool {
        matches!(self, Self::Creating | Self::Restoring)
    }
}

words!(
    /// A way in which an agent keeps a node from harming its neighbours, if the host allows it.
    Isolation, "kind of isolation", {
    /// Control groups limit the memory, the CPU and the process count of plain processes.
    ProcessLimits = "process-limits",
    /// The file system refuses a node's writes beyond its disk size.
    DiskQuota = "disk-quota",
    /// Containers reach neither another tenant's ports nor the cloud's metadata service.
    ContainerNetwork = "container-network",
});
