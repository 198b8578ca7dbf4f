//! What happened, by whose doing, and why.

words!(
    /// What a node's history records.
    EventKind, "history event", {
    Provisioned = "provisioned",
    Readied = "readied",
    Reserved = "reserved",
    Activated = "activated",
    Deactivated = "deactivated",
    Deallocated = "deallocated",
    Failed = "failed",
    Parked = "parked",
    Deprovisioned = "deprovisioned",
    Breakfixed = "breakfixed",
    WantToRetire = "wantToRetire",
    PreferToRetire = "preferToRetire",
    WantToFail = "wantToFail",
    Retired = "retired",
    Down = "down",
    Up = "up",
    Suspended = "suspended",
    Resumed = "resumed",
    Resized = "resized",
    Rebooted = "rebooted",
    OsUpgraded = "osUpgraded",
    FirmwareVerified = "firmwareVerified",
});

words!(
    /// Who changed a node.
    Agent, "agent", {
    Operator = "operator",
    Application = "application",
    System = "system",
    NodeAdmin = "nodeAdmin",
    NodeFailer = "NodeFailer",
    NodeHealthTracker = "NodeHealthTracker",
    Rebalancer = "Rebalancer",
    DirtyExpirer = "DirtyExpirer",
    FailedExpirer = "FailedExpirer",
    InactiveExpirer = "InactiveExpirer",
    ProvisionedExpirer = "ProvisionedExpirer",
    ReservationExpirer = "ReservationExpirer",
    HostCapacityMaintainer = "HostCapacityMaintainer",
    HostResumeProvisioner = "HostResumeProvisioner",
    RetiringOsUpgrader = "RetiringOsUpgrader",
    RebuildingOsUpgrader = "RebuildingOsUpgrader",
    SpareCapacityMaintainer = "SpareCapacityMaintainer",
    SwitchRebalancer = "SwitchRebalancer",
    HostFlavorUpgrader = "HostFlavorUpgrader",
    HostConsolidator = "HostConsolidator",
    /// This agent is found only in imported histories.
    ParkedExpirer = "ParkedExpirer",
    /// This agent is found only in imported histories.
    HostEncrypter = "HostEncrypter",
    /// This agent is found only in imported histories.
    KubernetesHostReadier = "KubernetesHostReadier",
});

words!(
    /// What a commit did to one node or application.
    Action, "action", {
    Add = "add",
    /// The record is gone.
    Delete = "delete",
    /// A node joins its cluster.
    Activate = "activate",
    /// A node leaves its cluster.
    Release = "release",
    Retire = "retire",
    Unretire = "unretire",
    Resize = "resize",
    /// Any other change of state.
    Move = "move",
    Update = "update",
});

words!(
    /// Why a node is handing over its work.
    RetireCause, "cause of retirement", {
    BelowLimits = "below_limits",
    SharesHost = "shares_host",
    WrongSize = "wrong_size",
    FlavorUpgrade = "flavor_upgrade",
    Wanted = "wanted",
    BetterPlace = "better_place",
    Exclusivity = "exclusivity",
    Labels = "labels",
    Ports = "ports",
    Spread = "spread",
    OnSpare = "on_spare",
    Surplus = "surplus",
    Imported = "imported",
    LastCopy = "last_copy",
});

impl RetireCause {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::BelowLimits => "it is smaller than the zone allows",
            Self::SharesHost => "it shares a host with another node of its cluster",
            Self::WrongSize => "it has other resources than are wanted and cannot be resized where it is",
            Self::FlavorUpgrade => "its host is to be replaced by a newer flavor",
            Self::Wanted => "it was asked to retire",
            Self::BetterPlace => "there is a better place for it",
            Self::Exclusivity => "its host is not as exclusive as it must be",
            Self::Labels => "its host lacks a label that the cluster demands",
            Self::Ports => "another node on its host's address has one of its ports",
            Self::Spread => "it breaks the cluster's required spread over failure domains",
            Self::OnSpare => "its host is kept as a spare",
            Self::Surplus => "its group has more nodes than are wanted",
            Self::LastCopy => "its group is dropped, and no group that stays has all the data yet",
            Self::Imported => "it was retired when it was imported",
        }
    }
}
