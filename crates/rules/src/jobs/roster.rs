//! The jobs that there are, and which of them a zone has.

use std::time::Duration;

use types::{Market, State};
use zone::{Settings, Zone};

use super::{
    Definition, Waking, autoscalers, balancers, cloud, expirers, failer, os_upgrades, provisioner, rebalancers,
    rebooter, redeployers, retired, snapshot_expirer, spare_capacity, tracker,
};
use crate::flags;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Job {
    NodeHealthTracker,
    InfrastructureProvisioner,
    NodeFailer,
    ExpeditedChangeApplicationMaintainer,
    RetiredExpirer,
    PeriodicApplicationMaintainer,
    ReservationExpirer,
    InactiveExpirer,
    FailedExpirer,
    DirtyExpirer,
    ProvisionedExpirer,
    DeprovisionedExpirer,
    OsUpgradeActivator,
    NodeRebooter,
    SnapshotExpirer,
    NodeMetricsDbMaintainer,
    AutoscalingMaintainer,
    ScalingSuggestionsMaintainer,
    SwitchRebalancer,
    Rebalancer,
    SpareCapacityMaintainer,
    LoadBalancerPreProvisioner,
    LoadBalancerExpirer,
    LoadBalancerMaintainer,
    HostResumeProvisioner,
    HostCapacityMaintainer,
    HostDeprovisioner,
    HostRetirer,
    DiskReplacer,
    DiskGrower,
    HostFlavorUpgrader,
    HostConsolidator,
    HostRepacker,
    MachineSweeper,
}

impl Job {
    /// In the order in which work flows from one to the next.
    const ALL: &[Self] = &[
        Self::NodeHealthTracker,
        Self::InfrastructureProvisioner,
        Self::NodeFailer,
        Self::ExpeditedChangeApplicationMaintainer,
        Self::RetiredExpirer,
        Self::PeriodicApplicationMaintainer,
        Self::ReservationExpirer,
        Self::InactiveExpirer,
        Self::FailedExpirer,
        Self::DirtyExpirer,
        Self::ProvisionedExpirer,
        Self::DeprovisionedExpirer,
        Self::OsUpgradeActivator,
        Self::NodeRebooter,
        Self::SnapshotExpirer,
        Self::NodeMetricsDbMaintainer,
        Self::AutoscalingMaintainer,
        Self::ScalingSuggestionsMaintainer,
        Self::SwitchRebalancer,
        Self::Rebalancer,
        Self::SpareCapacityMaintainer,
        Self::LoadBalancerPreProvisioner,
        Self::LoadBalancerExpirer,
        Self::LoadBalancerMaintainer,
        Self::HostResumeProvisioner,
        Self::HostCapacityMaintainer,
        Self::HostDeprovisioner,
        Self::HostRetirer,
        Self::DiskReplacer,
        Self::DiskGrower,
        Self::HostFlavorUpgrader,
        Self::HostConsolidator,
        Self::HostRepacker,
        Self::MachineSweeper,
    ];

    pub(super) fn definition(self) -> &'static Definition {
        match self {
            Self::NodeHealthTracker => &tracker::JOB,
            Self::InfrastructureProvisioner => &provisioner::JOB,
            Self::NodeFailer => &failer::JOB,
            Self::ExpeditedChangeApplicationMaintainer => &redeployers::EXPEDITED,
            Self::RetiredExpirer => &retired::JOB,
            Self::PeriodicApplicationMaintainer => &redeployers::PERIODIC,
            Self::ReservationExpirer => &expirers::RESERVED,
            Self::InactiveExpirer => &expirers::INACTIVE,
            Self::FailedExpirer => &expirers::FAILED,
            Self::DirtyExpirer => &expirers::DIRTY,
            Self::ProvisionedExpirer => &expirers::PROVISIONED,
            Self::DeprovisionedExpirer => &expirers::DEPROVISIONED,
            Self::OsUpgradeActivator => &os_upgrades::JOB,
            Self::NodeRebooter => &rebooter::JOB,
            Self::SnapshotExpirer => &snapshot_expirer::JOB,
            Self::NodeMetricsDbMaintainer => &autoscalers::AGGREGATING,
            Self::AutoscalingMaintainer => &autoscalers::SCALING,
            Self::ScalingSuggestionsMaintainer => &autoscalers::SUGGESTING,
            Self::SwitchRebalancer => &rebalancers::SPREADING,
            Self::Rebalancer => &rebalancers::PACKING,
            Self::SpareCapacityMaintainer => &spare_capacity::JOB,
            Self::LoadBalancerPreProvisioner => &balancers::POOLING,
            Self::LoadBalancerExpirer => &balancers::EXPIRING,
            Self::LoadBalancerMaintainer => &balancers::MAINTAINING,
            Self::DiskGrower => &cloud::growth::JOB,
            Self::HostResumeProvisioner => &cloud::orders::JOB,
            Self::HostCapacityMaintainer => &cloud::capacity::JOB,
            Self::HostDeprovisioner => &cloud::returns::JOB,
            Self::HostRetirer => &cloud::events::JOB,
            Self::DiskReplacer => &cloud::disks::JOB,
            Self::HostFlavorUpgrader => &cloud::flavors::JOB,
            Self::HostConsolidator => &cloud::consolidation::PLANNING,
            Self::HostRepacker => &cloud::consolidation::REPACKING,
            Self::MachineSweeper => &cloud::sweep::JOB,
        }
    }

    /// The jobs that a zone has. Those that deal with a provider come last.
    pub fn all_in(settings: &Settings) -> impl Iterator<Item = Self> + use<> {
        let (is_dynamic, has_balancers) = (settings.is_dynamic(), settings.balancing.service.is_some());
        let consolidates = settings.consolidates();
        let has = move |&job: &Self| match job {
            Self::SpareCapacityMaintainer => !is_dynamic,
            Self::HostConsolidator | Self::HostRepacker => consolidates,
            Self::LoadBalancerPreProvisioner | Self::LoadBalancerExpirer | Self::LoadBalancerMaintainer => {
                has_balancers
            }
            _ => is_dynamic || job < Self::HostResumeProvisioner,
        };
        Self::ALL.iter().copied().filter(has)
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|job| job.name() == name)
    }

    pub fn name(self) -> &'static str {
        self.definition().name
    }

    pub fn purpose(self) -> &'static str {
        self.definition().purpose
    }

    /// Whether it makes its rounds by the clock, and is not what repairs anything.
    pub fn is_routine(self) -> bool {
        self == Self::PeriodicApplicationMaintainer || matches!(self.definition().woken_by, Waking::ByClock)
    }

    /// Whether its tasks are many surveys, which need nothing performed first and nearly all change nothing.
    pub fn is_light(self) -> bool {
        matches!(self, Self::AutoscalingMaintainer | Self::ScalingSuggestionsMaintainer)
    }

    pub(super) fn interval(self, settings: &Settings) -> Duration {
        match self {
            // A first report wakes nobody, so the job has to learn of it before the report runs out.
            Self::NodeHealthTracker => {
                self.definition().interval.min(settings.timing.silence.into()).max(Duration::from_secs(1))
            }
            Self::NodeMetricsDbMaintainer => settings.autoscaling.sample_every.into(),
            Self::AutoscalingMaintainer => settings.autoscaling.decide_every.into(),
            Self::HostConsolidator => settings.consolidation.every.into(),
            Self::LoadBalancerMaintainer => settings.balancing.reminder(),
            // A provider gives two minutes' notice that it takes such a host back.
            Self::HostRetirer if settings.flavors.values().any(|it| it.resources.hardware.market == Market::Spot) => {
                Duration::from_secs(30)
            }
            _ => self.definition().interval,
        }
    }

    /// The state from which it moves on the nodes that have stayed too long.
    pub(crate) fn expires(self) -> Option<State> {
        match self {
            Self::ReservationExpirer => Some(State::Reserved),
            Self::InactiveExpirer => Some(State::Inactive),
            Self::DirtyExpirer => Some(State::Dirty),
            Self::ProvisionedExpirer => Some(State::Provisioned),
            Self::DeprovisionedExpirer => Some(State::Deprovisioned),
            _ => None,
        }
    }

    /// Whether it runs only when asked by hand.
    pub fn is_inactive(self, zone: &Zone) -> bool {
        flags::inactive_jobs(zone).any(|name| name == self.name())
    }
}
