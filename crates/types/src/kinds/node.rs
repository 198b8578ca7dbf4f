//! What a node is, and how it is.

use super::EventKind;

words!(
    /// Where a node is in its life.
    State, "node state", {
    /// Known, and not yet usable.
    Provisioned = "provisioned",
    /// Clean and free.
    Ready = "ready",
    /// Held by a deployment that is not yet activated.
    Reserved = "reserved",
    /// In use.
    Active = "active",
    /// Out of its cluster, with its data kept so that it can be taken back.
    Inactive = "inactive",
    /// To be wiped by its host's agent.
    Dirty = "dirty",
    /// Broken. Its data is kept for a while.
    Failed = "failed",
    /// Set aside until an operator decides.
    Parked = "parked",
    /// The memory of a host that was removed.
    Deprovisioned = "deprovisioned",
    /// A host that is away for repair.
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
    /// Why a node has leave to be down.
    SuspensionKind, "orchestrator status", {
    Temporary = "ALLOWED_TO_BE_DOWN",
    Permanent = "PERMANENTLY_DOWN",
});

words!(
    /// What is known of a node's health.
    ServiceStatus, "service status", {
    Up = "UP",
    Down = "DOWN",
    /// It was up, and has not been heard from since the server started.
    Unknown = "UNKNOWN",
    /// It has never reported.
    NotChecked = "NOT_CHECKED",
});

words!(
    /// In the order in which they follow each other.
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
