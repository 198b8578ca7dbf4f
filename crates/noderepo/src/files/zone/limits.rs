//! The parts of the zone file that say what nodes may have, and what they get.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;
use types::{Architecture, Quantity, Tenant};
use zone::{Amounts, Quota};

use super::set;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct SizeKeys {
    vcpu: Option<Quantity>,
    memory_gb: Option<Quantity>,
    disk_gb: Option<Quantity>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct LimitKeys {
    least_node: SizeKeys,
    least_real_node: SizeKeys,
    least_admin_node: SizeKeys,
    least_real_admin_node: SizeKeys,
    least_exclusive_memory_gb: Option<Quantity>,
    fewest_prod_nodes: Option<NonZeroU32>,
    gpus_for_containers_only: Option<bool>,
    warn_of_small_disks: Option<bool>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct DefaultKeys {
    content: SizeKeys,
    container: SizeKeys,
    admin: SizeKeys,
    exclusive_admin: SizeKeys,
    admin_architecture: Option<Architecture>,
    run_architecture: Option<Architecture>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct QuotaKeys {
    max_cluster_size: Option<u32>,
    budget_per_hour: Option<Quantity>,
    tenants: BTreeMap<Tenant, TenantQuotaKeys>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct TenantQuotaKeys {
    max_cluster_size: Option<u32>,
    budget_per_hour: Option<Quantity>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct PortKeys {
    all_nodes: Option<Vec<u16>>,
    config: Option<Vec<u16>>,
    config_from_nodes: Option<Vec<u16>>,
    proxy: Option<Vec<u16>>,
    wireguard: Option<Vec<u16>>,
    hosts: Vec<u16>,
}

impl SizeKeys {
    pub(super) fn apply(self, amounts: &mut Amounts) {
        set(&mut amounts.vcpu, self.vcpu);
        set(&mut amounts.memory_gb, self.memory_gb);
        set(&mut amounts.disk_gb, self.disk_gb);
    }
}

impl LimitKeys {
    pub(super) fn apply(self, limits: &mut zone::Limits) {
        self.least_node.apply(&mut limits.service.advertised);
        self.least_real_node.apply(&mut limits.service.real);
        self.least_admin_node.apply(&mut limits.admin.advertised);
        self.least_real_admin_node.apply(&mut limits.admin.real);
        set(&mut limits.exclusive_memory_gb, self.least_exclusive_memory_gb);
        set(&mut limits.fewest_prod_nodes, self.fewest_prod_nodes.map(NonZeroU32::get));
        set(&mut limits.gpus_for_containers_only, self.gpus_for_containers_only);
        set(&mut limits.warn_of_small_disks, self.warn_of_small_disks);
    }
}

impl DefaultKeys {
    pub(super) fn apply(self, defaults: &mut zone::Defaults) {
        self.content.apply(&mut defaults.content);
        self.container.apply(&mut defaults.container);
        self.admin.apply(&mut defaults.admin);
        self.exclusive_admin.apply(&mut defaults.exclusive_admin);
        set(&mut defaults.admin_architecture, self.admin_architecture);
        set(&mut defaults.run_architecture, self.run_architecture);
    }
}

impl QuotaKeys {
    pub(super) fn apply(self, quotas: &mut zone::Quotas) {
        let own = |keys: TenantQuotaKeys| Quota {
            max_cluster_size: keys.max_cluster_size.or(self.max_cluster_size),
            budget_per_hour: keys.budget_per_hour.or(self.budget_per_hour),
        };
        quotas.general = own(TenantQuotaKeys::default());
        quotas.by_tenant = self.tenants.into_iter().map(|(tenant, keys)| (tenant, own(keys))).collect();
    }
}

impl PortKeys {
    pub(super) fn apply(self, ports: &mut zone::OpenPorts) {
        set(&mut ports.all_children, self.all_nodes);
        set(&mut ports.config, self.config);
        set(&mut ports.config_from_nodes, self.config_from_nodes);
        set(&mut ports.proxy, self.proxy);
        set(&mut ports.wireguard, self.wireguard);
        ports.hosts.extend(self.hosts);
        ports.config_from_nodes.sort_unstable();
    }
}
