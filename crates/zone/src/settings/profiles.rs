//! The defaults. Nothing outside this file knows which profile a zone has.

use std::collections::BTreeMap;

use types::{
    Architecture, ClusterId, Environment, GpuType, Hostname, Image, Profile, ProviderKind, Quantity, Schedule, Slug,
    Span, Tenant,
};

use super::*;
use crate::Amounts;

/// Vcpu, memory and disk, in hundredths.
fn size(vcpu: u32, memory_gb: u32, disk_gb: u32) -> Amounts {
    let [vcpu, memory_gb, disk_gb] = [vcpu, memory_gb, disk_gb].map(Quantity::hundredths);
    Amounts { vcpu, memory_gb, disk_gb, ..Amounts::default() }
}

fn default_size(vcpu: u32, memory_gb: u32, disk_gb: u32) -> Amounts {
    Amounts { bandwidth_gbps: Quantity::hundredths(30), ..size(vcpu, memory_gb, disk_gb) }
}

impl Settings {
    pub fn new(profile: Profile, environment: Environment) -> Self {
        match profile {
            Profile::Generic => Self::generic(environment),
            Profile::Vespa => Self::vespa(environment),
        }
    }

    fn generic(environment: Environment) -> Self {
        let prod = environment == Environment::Prod;
        Self {
            environment,
            region: Slug::fixed("default"),
            domain: Hostname::fixed("zone.internal"),
            spare_hosts: usize::from(prod),
            strict_spread: prod,
            controller: false,
            infrastructure_tenant: Tenant::fixed("infrastructure"),
            require_addresses: false,
            nodes_have_own_networks: false,
            reuses_oldest_names: true,
            parks_hosts_failed_by_hand: true,
            default_gpu_type: None,
            images: Images::default(),
            snapshot_store: None,
            own_node: None,
            own_version: env!("CARGO_PKG_VERSION").parse().unwrap_or_default(),
            cloud: Cloud {
                buying: None,
                host_sharing: true,
                isolate_containers: false,
                account: None,
                allow_enclave: false,
                isolated_accounts: false,
                overhead: Amounts::default(),
            },
            balancing: Balancing::default(),
            verifies_dns: false,
            flavors: BTreeMap::new(),
            limits: Limits {
                service: Floor::default(),
                admin: Floor::default(),
                exclusive_memory_gb: Quantity::ZERO,
                fewest_prod_nodes: 1,
                most_cluster_nodes: 10_000,
                gpus_for_containers_only: false,
                warn_of_small_disks: false,
            },
            defaults: Defaults {
                content: default_size(150, 800, 5000),
                container: default_size(150, 800, 5000),
                admin: default_size(50, 200, 5000),
                exclusive_admin: default_size(50, 800, 5000),
                named_admin: BTreeMap::new(),
                admin_architecture: Architecture::Any,
                run_architecture: Architecture::X86_64,
            },
            quotas: Quotas::default(),
            autoscaling: Autoscaling::default(),
            consolidation: Consolidation::default(),
            prices: Prices::default(),
            timing: Timing {
                silence: Span::from_mins(1),
                grace: Span::from_mins(10),
                provisioned: Span::from_hours(4),
                reserved: Span::from_mins(6),
                inactive: if prod { Span::from_hours(4) } else { Span::from_mins(1) },
                dirty: if prod { Span::from_hours(2) } else { Span::from_mins(30) },
                failed_stateless: Span::from_hours(1),
                failed_stateful: Span::from_hours(if environment.is_for_tests() { 1 } else { 4 * 24 }),
                deprovisioned: Span::NEVER,
                retired: Span::NEVER,
                keep_data: Span::from_hours(4 * 24),
                redeploy: Span::from_hours(1),
                warm_up: Span::from_secs(0),
                os_upgrade: Span::from_hours(24),
                snapshot: Span::from_hours(24),
            },
            gate: Gate {
                schedule: Schedule::default(),
                config_servers: 3,
                proxies: None,
                hosts_percent: 20,
                proxies_percent: 10,
                trust_unmanaged_content: false,
                trust_config_servers: false,
            },
            flag_overrides: BTreeMap::new(),
            ports: OpenPorts {
                all_children: vec![22],
                config_from_nodes: vec![4080],
                proxy: vec![443],
                wireguard: vec![51820],
                hosts: [22].into(),
                ..OpenPorts::default()
            },
        }
    }

    fn vespa(environment: Environment) -> Self {
        let generic = Self::generic(environment);
        let image = Some(Image::fixed("docker.io/vespaengine/vespa"));
        let controllers = |memory_gb| default_size(25, memory_gb, 1000);
        let logserver = |memory_gb| default_size(50, memory_gb, 5000);
        let named_admin = [
            (
                ClusterId::fixed("cluster-controllers"),
                AdminDefault { x86_64: controllers(132), arm64: controllers(150), any: controllers(150) },
            ),
            (
                ClusterId::fixed("logserver"),
                AdminDefault { x86_64: logserver(200), arm64: logserver(250), any: logserver(200) },
            ),
        ];
        Self {
            infrastructure_tenant: Tenant::fixed("hosted-vespa"),
            require_addresses: true,
            nodes_have_own_networks: true,
            reuses_oldest_names: false,
            parks_hosts_failed_by_hand: false,
            autoscaling: Autoscaling { assumes_second_zone: true, ..generic.autoscaling },
            balancing: Balancing { for_containers: true, for_servers: true, server_port: 4443, ..Balancing::default() },
            timing: Timing {
                retired: Span::from_hours(if environment == Environment::Prod { 4 * 24 } else { 24 }),
                warm_up: Span::from_secs(if environment.is_for_tests() { 0 } else { 89 }),
                ..generic.timing
            },
            gate: Gate { trust_unmanaged_content: true, trust_config_servers: true, ..generic.gate },
            consolidation: Consolidation { enabled: false, buy_despite_room: false, ..generic.consolidation },
            default_gpu_type: Some(GpuType::fixed("T4")),
            images: Images { default: image.clone(), tenant: None, tenant_gpu: image, is_strict: true },
            limits: Limits {
                service: Floor { advertised: size(50, 400, 1000), real: size(50, 230, 600) },
                admin: Floor { advertised: size(10, 100, 1000), real: size(10, 95, 600) },
                exclusive_memory_gb: Quantity::whole(8),
                fewest_prod_nodes: 2,
                gpus_for_containers_only: true,
                warn_of_small_disks: true,
                ..generic.limits
            },
            defaults: Defaults {
                named_admin: named_admin.into(),
                admin_architecture: Architecture::X86_64,
                ..generic.defaults
            },
            ports: OpenPorts {
                config: vec![4443],
                config_from_nodes: vec![19070],
                proxy: vec![443, 4443],
                ..generic.ports
            },
            ..generic
        }
    }

    /// The same defaults, for a zone that has a provider.
    pub fn with_provider(mut self, provider: ProviderKind) -> Self {
        let node_addresses = if self.require_addresses { 16 } else { 0 };
        self.cloud.buying = Some(Buying { provider, node_addresses, ..Buying::default() });
        self.spare_hosts = 0;
        self.timing.provisioned = Span::from_mins(40);
        self.timing.deprovisioned = Span::from_hours(24 * if self.environment.is_for_tests() { 3 } else { 30 });
        self.defaults.content = default_size(200, 1600, 30_000);
        self.defaults.container = default_size(200, 800, 5000);
        self
    }
}
