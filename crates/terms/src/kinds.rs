//! Closed sets of words. Each is read in any letter case.

use std::fmt;
use std::str::FromStr;

use crate::text::{Invalid, text_form};

macro_rules! words {
    ($(#[$meta:meta])* $type:ident, $what:literal, { $($(#[$doc:meta])* $variant:ident = $word:literal,)+ }) => {
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $(#[$meta])*
        pub enum $type {
            $($(#[$doc])* $variant,)+
        }

        impl $type {
            pub const ALL: &[Self] = &[$(Self::$variant,)+];

            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl FromStr for $type {
            type Err = Invalid;

            fn from_str(text: &str) -> Result<Self, Invalid> {
                let known = Self::ALL.iter().copied().find(|it| it.as_str().eq_ignore_ascii_case(text));
                known.ok_or_else(|| Invalid::new($what, text, format!("use one of {}", [$($word,)+].join(", "))))
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }

        text_form!($type, $what, "enum": [$($word,)+]);
    };
}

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
    ClusterType, "cluster type", {
    /// Looks after the application's other clusters.
    Admin = "admin",
    /// Holds no data.
    Container = "container",
    /// Holds data.
    Content = "content",
    /// Content and container on the same nodes.
    Combined = "combined",
});

impl ClusterType {
    pub fn is_content(self) -> bool {
        matches!(self, Self::Content | Self::Combined)
    }

    pub fn is_container(self) -> bool {
        matches!(self, Self::Container | Self::Combined)
    }

    /// Whether a cluster that changes between these types is still the same cluster.
    pub fn continues(self, other: Self) -> bool {
        self == other || (self.is_content() && other.is_content())
    }
}

words!(
    /// How a cluster wants to lie over the failure domains.
    #[derive(Default)]
    Spread, "spread", {
    /// As evenly as there is room for.
    #[default]
    Preferred = "preferred",
    /// No more than a stated number of nodes in any domain, or not at all.
    Required = "required",
    /// Each group in a domain of its own, as far as there is room.
    PerGroup = "per_group",
});

words!(
    #[derive(Default)]
    DiskSpeed, "disk speed", {
    #[default]
    Fast = "fast",
    Slow = "slow",
    Any = "any",
});

words!(
    /// The terms on which a host is had.
    #[derive(Default)]
    Market, "market", {
    #[default]
    OnDemand = "on_demand",
    /// It costs less, and its provider can take it back within minutes.
    Spot = "spot",
    Any = "any",
});

words!(
    #[derive(Default)]
    StorageType, "storage type", {
    Local = "local",
    Remote = "remote",
    #[default]
    Any = "any",
});

words!(
    #[derive(Default)]
    Architecture, "architecture", {
    X86_64 = "x86_64",
    Arm64 = "arm64",
    #[default]
    Any = "any",
});

words!(
    /// What kind of thing a flavor describes.
    #[derive(Default)]
    Machine, "kind of machine", {
    #[default]
    BareMetal = "BARE_METAL",
    Virtual = "VIRTUAL_MACHINE",
    Container = "DOCKER_CONTAINER",
});

words!(
    #[derive(Default)]
    Environment, "environment", {
    #[default]
    Prod = "prod",
    Staging = "staging",
    Test = "test",
    Dev = "dev",
    Perf = "perf",
});

impl Environment {
    /// Whether deployments here are made by tests, and are short-lived.
    pub fn is_for_tests(self) -> bool {
        matches!(self, Self::Staging | Self::Test)
    }
}

words!(
    /// A set of defaults for a zone's settings.
    #[derive(Default)]
    Profile, "profile", {
    #[default]
    Generic = "generic",
    Vespa = "vespa",
});

words!(
    /// Why a node has leave to be down.
    Leave, "orchestrator status", {
    Temporary = "ALLOWED_TO_BE_DOWN",
    Permanent = "PERMANENTLY_DOWN",
});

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
    /// Found only in imported histories.
    ParkedExpirer = "ParkedExpirer",
    /// Found only in imported histories.
    HostEncrypter = "HostEncrypter",
    /// Found only in imported histories.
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
    /// What the rules of a feature flag can depend on.
    FlagDimension, "flag dimension", {
    Tenant = "tenant",
    Application = "application",
    Instance = "instance",
    ClusterId = "cluster-id",
    ClusterType = "cluster-type",
    NodeType = "node-type",
    Hostname = "hostname",
    Flavor = "flavor",
    Architecture = "architecture",
    CloudAccount = "cloud-account",
    Clave = "clave",
    Version = "vespa-version",
    Cloud = "cloud",
    Environment = "environment",
    Zone = "zone",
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

words!(
    /// How a host comes to have another OS.
    OsStrategy, "strategy", {
    /// Its agent upgrades it in place.
    Delegating = "delegating",
    /// It is emptied and given back, and another is bought.
    Retiring = "retiring",
    /// It is emptied, and then reinstalled by its operator.
    Rebuilding = "rebuilding",
    /// Its provider replaces its root disk, under its nodes.
    SoftRebuilding = "soft-rebuilding",
});

words!(
    /// Those of two characters come first, so that the first whose sign begins a text is the one that is meant.
    Comparison, "comparison", {
    Equal = "==",
    NotEqual = "!=",
    AtMost = "<=",
    AtLeast = ">=",
    Below = "<",
    Above = ">",
});

words!(
    /// Who may use a host that is bought.
    Sharing, "sharing mode", {
    /// One application, and no other ever.
    Provision = "provision",
    /// One application at a time.
    Exclusive = "exclusive",
    Shared = "shared",
});

words!(
    /// What autoscaling makes of a cluster.
    #[derive(Default)]
    ScalingStatus, "autoscaling status", {
    /// It has no samples or no range, or is switched off.
    #[default]
    Unavailable = "unavailable",
    /// Another change must finish first.
    Waiting = "waiting",
    Ideal = "ideal",
    /// It needs more than its limits or the zone allow.
    Insufficient = "insufficient",
    Rescaling = "rescaling",
});

words!(
    /// How a call to a provider can fail, by what the caller does next.
    Mishap, "kind of error", {
    /// There is no machine for this order. Order another flavor, or in another place.
    SoldOut = "sold_out",
    /// There is no machine for this order. Order in another place.
    OutOfAddresses = "out_of_addresses",
    /// Make no calls for a while.
    Throttled = "throttled",
    /// All is well. Ask again.
    NotReady = "not_ready",
    /// Asking again cannot help. For an order, it means that there is no machine.
    Fatal = "fatal",
    /// The call may or may not have taken effect. Ask again.
    Other = "other",
});

words!(
    /// Who supplies a zone's hosts.
    #[derive(Default)]
    ProviderKind, "provider", {
    /// Operators do.
    #[default]
    None = "none",
    Simulated = "simulated",
    Local = "local",
    Exec = "exec",
    Aws = "aws",
});

words!(
    /// What makes a zone's load balancers.
    BalancerService, "load balancer service", {
    /// A routing layer that exists already, and is told nothing.
    Shared = "shared",
    Simulated = "simulated",
    Haproxy = "haproxy",
    Aws = "aws",
});

words!(
    BalancerState, "load balancer state", {
    /// Made for a deployment that is not yet activated.
    Reserved = "reserved",
    Active = "active",
    /// Its cluster is gone, and can still come back to the same address.
    Inactive = "inactive",
    /// It is being deleted, which nothing can stop.
    Removable = "removable",
});

words!(
    /// The addresses at which load balancers reach nodes.
    Protocol, "protocol", {
    Ipv4 = "ipv4",
    Ipv6 = "ipv6",
    Dualstack = "dualstack",
});

words!(
    AuthMethod, "auth method", {
    Mtls = "mtls",
    Token = "token",
    None = "none",
});

words!(
    UrnType, "type of URN", {
    AwsPrivateLink = "aws-private-link",
    GcpServiceConnect = "gcp-service-connect",
});

words!(
    /// Worst first.
    EndpointStatus, "endpoint status", {
    EndpointsUnavailable = "endpointsUnavailable",
    ContainersUnhealthy = "containersUnhealthy",
    Available = "available",
});

words!(
    /// The limits that a service may set for itself. Those that would give it priority over its neighbours are left out.
    Ulimit, "ulimit", {
    Core = "core",
    Memlock = "memlock",
    Nofile = "nofile",
    Nproc = "nproc",
    Stack = "stack",
});

impl Architecture {
    /// This program's.
    pub const OWN: Self = if cfg!(target_arch = "aarch64") { Self::Arm64 } else { Self::X86_64 };
}

words!(
    /// What a token may do.
    RoleName, "role", {
    Admin = "admin",
    Reader = "reader",
    Tenant = "tenant",
    Host = "host",
    Enrol = "enrol",
});
