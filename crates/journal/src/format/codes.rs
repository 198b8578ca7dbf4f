//! The numbers under which words are stored. A code is for ever: add new ones at the end.
//!
//! Codes start at 1, so that a field that was left out is never read as a word.

use types::{
    Action, Agent, Architecture, AuthMethod, BalancerState, Blame, ClusterType, DiskSpeed, EventKind, Grounds,
    Isolation, Market, NodeType, RetireCause, ScalingStatus, Sharing, SnapshotState, Spread, State, StorageType,
    SuspensionKind, UrnType,
};
use zone::{ArrivalStep, Departure, Dropping, Initiator, Removal};

use super::{Decoded, Undecodable};

pub(super) trait Coded: Sized {
    fn code(&self) -> u32;
    fn from_code(code: u32) -> Decoded<Self>;
}

macro_rules! codes {
    ($type:ident: $($variant:ident = $code:literal),+ $(,)?) => {
        impl Coded for $type {
            fn code(&self) -> u32 {
                match self {
                    $(Self::$variant => $code,)+
                }
            }

            fn from_code(code: u32) -> Decoded<Self> {
                match code {
                    $($code => Ok(Self::$variant),)+
                    _ => Err(Undecodable::Field(stringify!($type))),
                }
            }
        }
    };
}

impl<T: Coded> Coded for Option<T> {
    fn code(&self) -> u32 {
        self.as_ref().map_or(0, T::code)
    }

    fn from_code(code: u32) -> Decoded<Self> {
        (code != 0).then(|| T::from_code(code)).transpose()
    }
}

codes!(Action:
    Add = 1, Delete = 2, Activate = 3, Release = 4, Retire = 5, Unretire = 6, Resize = 7, Move = 8, Update = 9,
);
codes!(ScalingStatus: Unavailable = 1, Waiting = 2, Ideal = 3, Insufficient = 4, Rescaling = 5);
codes!(Agent:
    Operator = 1, Application = 2, System = 3, NodeAdmin = 4, NodeFailer = 5, NodeHealthTracker = 6, Rebalancer = 7,
    DirtyExpirer = 8, FailedExpirer = 9, InactiveExpirer = 10, ProvisionedExpirer = 11, ReservationExpirer = 12,
    HostCapacityMaintainer = 13, HostResumeProvisioner = 14, RetiringOsUpgrader = 15, RebuildingOsUpgrader = 16,
    SpareCapacityMaintainer = 17, SwitchRebalancer = 18, HostFlavorUpgrader = 19, ParkedExpirer = 20,
    HostEncrypter = 21, KubernetesHostReadier = 22, HostConsolidator = 23,
);
codes!(Architecture: X86_64 = 1, Arm64 = 2, Any = 3);
codes!(AuthMethod: Mtls = 1, Token = 2, None = 3);
codes!(BalancerState: Reserved = 1, Active = 2, Inactive = 3, Removable = 4);
codes!(Blame: Node = 1, Release = 2, Agent = 3, Nobody = 4);
codes!(Dropping: Asked = 1, Dropped = 2, Readied = 3);
codes!(Initiator:
    Other = 1, Operator = 2, Deployment = 3, System = 4, Failer = 5, Consolidation = 6, ProvisioningTimeout = 7,
);
codes!(Isolation: ProcessLimits = 1, DiskQuota = 2, ContainerNetwork = 3);
codes!(Departure: Unproven = 1, Planned = 2, Refilling = 3, Refilled = 4, Relocated = 5);
codes!(ArrivalStep: Queued = 1, Preparing = 2, Copying = 3);
codes!(Grounds:
    Disposable = 1, Drained = 2, Replicated = 3, Refilled = 4, Saved = 5, Lost = 6, Trusted = 7, Consent = 8,
    Relocated = 9,
);
codes!(ClusterType: Admin = 1, Container = 2, Content = 3, Combined = 4);
codes!(DiskSpeed: Fast = 1, Slow = 2, Any = 3);
codes!(EventKind:
    Provisioned = 1, Readied = 2, Reserved = 3, Activated = 4, Deactivated = 5, Deallocated = 6, Failed = 7,
    Parked = 8, Deprovisioned = 9, Breakfixed = 10, WantToRetire = 11, PreferToRetire = 12, WantToFail = 13,
    Retired = 14, Down = 15, Up = 16, Suspended = 17, Resumed = 18, Resized = 19, Rebooted = 20, OsUpgraded = 21,
    FirmwareVerified = 22,
);
codes!(SuspensionKind: Temporary = 1, Permanent = 2);
codes!(Market: OnDemand = 1, Spot = 2, Any = 3);
codes!(NodeType:
    Tenant = 1, Host = 2, Proxy = 3, ProxyHost = 4, Config = 5, ConfigHost = 6, Controller = 7, ControllerHost = 8,
);
codes!(RetireCause:
    BelowLimits = 1, SharesHost = 2, WrongSize = 3, FlavorUpgrade = 4, Wanted = 5, BetterPlace = 6, Exclusivity = 7,
    Labels = 8, Ports = 9, Spread = 10, OnSpare = 11, Surplus = 12, Imported = 13, LastCopy = 14,
);
codes!(Sharing: Provision = 1, Exclusive = 2, Shared = 3);
codes!(SnapshotState: Creating = 1, Created = 2, Restoring = 3, Restored = 4);
codes!(Spread: Preferred = 1, Required = 2, PerGroup = 3);
codes!(State:
    Provisioned = 1, Ready = 2, Reserved = 3, Active = 4, Inactive = 5, Dirty = 6, Failed = 7, Parked = 8,
    Deprovisioned = 9, Breakfixed = 10,
);
codes!(StorageType: Local = 1, Remote = 2, Any = 3);
codes!(Removal: KeepData = 1, Reusable = 2);
codes!(UrnType: AwsPrivateLink = 1, GcpServiceConnect = 2);
