//! `[limits]`, `[defaults]` and `[quota]`: what clusters may ask for, and what they get if they do not ask.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use types::{Architecture, ClusterId, ClusterType, Quantity, Tenant};

use crate::Amounts;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Limits {
    /// The least that a node may ask for. Default: none, or 0.5/4/10 (vcpu/memory/disk) in the profile `vespa`.
    pub least_node: Amounts,
    /// The least that a node must have left after `cloud.overhead`. Default: none, or 0.5/2.3/6 in the profile `vespa`.
    pub least_real_node: Amounts,
    /// The least that an admin node may ask for. Default: none, or 0.1/1/10 in the profile `vespa`.
    pub least_admin_node: Amounts,
    /// The least that an admin node must have left after `cloud.overhead`. Default: none, or 0.1/0.95/6 in the profile
    /// `vespa`.
    pub least_real_admin_node: Amounts,
    /// The least memory in GB of a node that has its host to itself. Default: 0, or 8 in the profile `vespa`.
    #[serde(rename = "least_exclusive_memory_gb")]
    pub exclusive_memory_gb: Quantity,
    /// The fewest nodes of a cluster in prod, admin clusters aside. Default: 1, or 2 in the profile `vespa`.
    #[schemars(range(min = 1))]
    pub fewest_prod_nodes: u32,
    #[schemars(skip)]
    pub most_cluster_nodes: u32,
    /// Whether only container clusters may have GPUs. Default: false, or true in the profile `vespa`.
    pub gpus_for_containers_only: bool,
    /// Whether to warn of a disk that cannot hold a dump of its node's memory, and to have autoscaling avoid such a
    /// disk. Default: false, or true in the profile `vespa`.
    pub warn_of_small_disks: bool,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            least_node: Amounts::default(),
            least_real_node: Amounts::default(),
            least_admin_node: Amounts::default(),
            least_real_admin_node: Amounts::default(),
            exclusive_memory_gb: Quantity::ZERO,
            fewest_prod_nodes: 1,
            most_cluster_nodes: 10_000,
            gpus_for_containers_only: false,
            warn_of_small_disks: false,
        }
    }
}

/// The least that a node may have.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Floor {
    pub advertised: Amounts,
    pub real: Amounts,
}

impl Limits {
    pub fn floor(&self, cluster_type: ClusterType) -> Floor {
        match cluster_type {
            ClusterType::Admin => Floor { advertised: self.least_admin_node, real: self.least_real_admin_node },
            _ => Floor { advertised: self.least_node, real: self.least_real_node },
        }
    }
}

/// The resources of clusters that do not state them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Defaults {
    /// The size of a content node. Default: 1.5/8/50 (vcpu/memory/disk), or 2/16/300 with a provider.
    pub content: Amounts,
    /// The size of a container or combined node. Default: 1.5/8/50, or 2/8/50 with a provider.
    pub container: Amounts,
    /// The size of an admin node. Default: 0.5/2/50.
    pub admin: Amounts,
    /// The size of an admin node that has its host to itself. Default: 0.5/8/50.
    pub exclusive_admin: Amounts,
    /// The sizes of the admin clusters that have needs of their own.
    #[schemars(skip)]
    pub named_admin: BTreeMap<ClusterId, AdminDefault>,
    /// The architecture of admin nodes. Default: `any`, or `x86_64` in the profile `vespa`.
    pub admin_architecture: Architecture,
    /// The architecture of clusters that have a `run` table. Default: `x86_64`.
    pub run_architecture: Architecture,
}

impl Default for Defaults {
    fn default() -> Self {
        Self {
            content: default_size(150, 800, 5000),
            container: default_size(150, 800, 5000),
            admin: default_size(50, 200, 5000),
            exclusive_admin: default_size(50, 800, 5000),
            named_admin: BTreeMap::new(),
            admin_architecture: Architecture::Any,
            run_architecture: Architecture::X86_64,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct AdminDefault {
    pub x86_64: Amounts,
    pub arm64: Amounts,
    pub any: Amounts,
}

impl Defaults {
    pub fn of(&self, id: &ClusterId, cluster_type: ClusterType, exclusive: bool, on: Architecture) -> Amounts {
        match (cluster_type, self.named_admin.get(id), on) {
            (ClusterType::Content, ..) => self.content,
            (ClusterType::Container | ClusterType::Combined, ..) => self.container,
            (ClusterType::Admin, ..) if exclusive => self.exclusive_admin,
            (ClusterType::Admin, None, _) => self.admin,
            (ClusterType::Admin, Some(named), Architecture::X86_64) => named.x86_64,
            (ClusterType::Admin, Some(named), Architecture::Arm64) => named.arm64,
            (ClusterType::Admin, Some(named), Architecture::Any) => named.any,
        }
    }
}

/// A size from its vcpu, memory and disk, each in hundredths.
pub(super) fn size(vcpu: u32, memory_gb: u32, disk_gb: u32) -> Amounts {
    let [vcpu, memory_gb, disk_gb] = [vcpu, memory_gb, disk_gb].map(Quantity::hundredths);
    Amounts { vcpu, memory_gb, disk_gb, ..Amounts::default() }
}

/// A [`size`] with the default bandwidth.
pub(super) fn default_size(vcpu: u32, memory_gb: u32, disk_gb: u32) -> Amounts {
    Amounts { bandwidth_gbps: Quantity::hundredths(30), ..size(vcpu, memory_gb, disk_gb) }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct Quotas {
    /// The limits of every tenant, where `by_tenant` does not replace them.
    #[serde(skip)]
    pub general: Quota,
    /// The quotas of single tenants. A key that one leaves out is taken from `[quota]`. Default: none.
    #[serde(default, rename = "tenants")]
    pub by_tenant: BTreeMap<Tenant, Quota>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct Quota {
    /// The most nodes in one of a tenant's clusters. Default: no limit.
    pub max_cluster_size: Option<u32>,
    /// The most that all of a tenant's applications may cost in an hour, at list prices. Default: no limit.
    pub budget_per_hour: Option<Quantity>,
}

impl Quotas {
    pub fn of(&self, tenant: &Tenant) -> Quota {
        let in_other_case = || self.by_tenant.iter().find(|(it, _)| it.as_str().eq_ignore_ascii_case(tenant.as_str()));
        let own = self.by_tenant.get(tenant).or_else(|| Some(in_other_case()?.1)).unwrap_or(&self.general);
        Quota {
            max_cluster_size: own.max_cluster_size.or(self.general.max_cluster_size),
            budget_per_hour: own.budget_per_hour.or(self.general.budget_per_hour),
        }
    }
}
