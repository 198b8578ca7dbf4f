//! What the operator has decided about a zone. Settings are given at each start, and only their identity is stored.

mod autoscaling;
mod balancing;
mod consolidation;
mod profiles;

use std::collections::{BTreeMap, BTreeSet};

use types::{
    Architecture, CloudAccount, ClusterId, ClusterType, Environment, FailureDomain, FlagId, FlavorName, GpuType,
    Hostname, Image, Location, Machine, ProviderKind, Quantity, Schedule, Slug, Span, Tenant, Version,
};

pub use self::autoscaling::{Autoscaling, IdealLoads, Prices};
pub use self::balancing::Balancing;
pub use self::consolidation::Consolidation;
use crate::{Amounts, FlagData, Labels, Resources};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Settings {
    pub environment: Environment,
    pub region: Slug,
    /// The suffix of the hostnames that the zone makes up for hosts.
    pub domain: Hostname,
    /// Hosts that are kept empty, for replacing nodes that fail.
    pub spare_hosts: usize,
    /// Whether two nodes of a cluster that are found on one host are moved apart. New nodes never share.
    pub strict_spread: bool,
    /// Whether this zone runs controllers, in place of tenant hosts and config servers.
    pub controller: bool,
    /// The owner of the applications that hosts, config servers and proxies belong to.
    pub infrastructure_tenant: Tenant,
    /// Whether every host needs an address and a pool, so that every child has an address of its own.
    pub require_addresses: bool,
    /// Whether a node that no agent runs is taken to have a network of its own, and so to send from its own address.
    pub nodes_have_own_networks: bool,
    /// Whether freed names and addresses are used again oldest first. Otherwise the first in the pool is.
    pub reuses_oldest_names: bool,
    /// Whether a host that an operator has failed is parked. Otherwise it is wiped and used again.
    pub parks_hosts_failed_by_hand: bool,
    /// The type of GPUs that were given none.
    pub default_gpu_type: Option<GpuType>,
    pub images: Images,
    /// Where new snapshots go. Without it there can be none.
    pub snapshot_store: Option<Location>,
    /// The config server node that this server runs on.
    pub own_node: Option<Hostname>,
    /// The version that infrastructure nodes are to run until a target is set.
    pub own_version: Version,
    pub cloud: Cloud,
    pub balancing: Balancing,
    /// Whether a bought host waits until DNS has its names.
    pub verifies_dns: bool,
    pub flavors: BTreeMap<FlavorName, Flavor>,
    pub limits: Limits,
    pub defaults: Defaults,
    pub quotas: Quotas,
    pub ports: OpenPorts,
    pub timing: Timing,
    pub gate: Gate,
    pub autoscaling: Autoscaling,
    pub consolidation: Consolidation,
    pub prices: Prices,
    /// Flag data that wins over what is stored, which is the way out if that does harm.
    pub flag_overrides: BTreeMap<FlagId, FlagData>,
}

/// What a node runs, tagged with its cluster's version, unless its cluster names an image.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Images {
    pub default: Option<Image>,
    pub tenant: Option<Image>,
    pub tenant_gpu: Option<Image>,
    /// A cluster's own image is pulled from the registry of these, and tagged like them. A node with a GPU needs its own.
    pub is_strict: bool,
}

/// How long things take, and how long they are waited for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Timing {
    /// A node that has not reported for this long is down.
    pub silence: Span,
    /// A node that is down for this long is failed, unless its cluster says otherwise.
    pub grace: Span,
    pub provisioned: Span,
    pub reserved: Span,
    pub inactive: Span,
    pub dirty: Span,
    pub failed_stateless: Span,
    pub failed_stateful: Span,
    /// How long a host that is gone is remembered.
    pub deprovisioned: Span,
    /// After this, a retired node of a cluster that is only allocated goes without asking.
    pub retired: Span,
    /// For managed clusters that do not say.
    pub keep_data: Span,
    /// Between routine deployments of an application.
    pub redeploy: Span,
    /// For how long a restarted node that holds no data runs without its CPU cap, and holds up the next.
    pub warm_up: Span,
    /// For how long a new host keeps its OS.
    pub os_upgrade: Span,
    /// How long a snapshot is kept once it is restored, or if its node is gone.
    pub snapshot: Span,
}

/// What the orchestrator goes by.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Gate {
    /// Planned disruption is confined to these windows.
    pub schedule: Schedule,
    /// How many config servers, or controllers, there should be.
    pub config_servers: u32,
    /// How many proxies there should be, if that is fixed.
    pub proxies: Option<u32>,
    /// The shares that may be down at once.
    pub hosts_percent: u32,
    pub proxies_percent: u32,
    /// Whether stateful clusters that are only allocated move their data by themselves, so that it needs no guarding.
    pub trust_unmanaged_content: bool,
    /// Whether something else installs and watches the config servers, so that a new one counts without a report.
    pub trust_config_servers: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cloud {
    /// Set in a zone that has a provider.
    pub buying: Option<Buying>,
    /// Whether different applications may share a host.
    pub host_sharing: bool,
    /// Whether container clusters get hosts of their own, outside test and staging.
    pub isolate_containers: bool,
    pub account: Option<CloudAccount>,
    /// Whether applications may bring accounts of their own.
    pub allow_enclave: bool,
    /// Whether those accounts are on networks of their own, so that private addresses repeat.
    pub isolated_accounts: bool,
    /// What each host keeps for itself.
    pub overhead: Amounts,
}

/// How a zone buys its hosts.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Buying {
    pub provider: ProviderKind,
    /// Where hosts can be ordered. With none, the provider chooses.
    pub failure_domains: Vec<FailureDomain>,
    /// How many nodes on a shared host get addresses of their own. With 0, they have the host's.
    pub node_addresses: u32,
    /// Nothing is bought that would take the zone past either.
    pub max_hosts: Option<usize>,
    pub max_cost_per_hour: Option<Quantity>,
    /// Whether the provider can give a machine a new OS, and keep its other disks.
    pub replaces_root_disks: bool,
}

/// A kind of host.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Flavor {
    /// As advertised.
    pub resources: Resources,
    pub machine: Machine,
    /// How many of those vcpu one of its cores is.
    pub cpu_speedup: Quantity,
    pub cost_per_hour: Quantity,
    /// What the hosts that are bought of it are labelled with.
    pub labels: Labels,
}

impl Flavor {
    /// On bare metal a faster core counts as more than one vcpu. A virtual machine's vcpu are sold as they are.
    pub fn new(mut resources: Resources, machine: Machine, cpu_speedup: Quantity, cost_per_hour: Quantity) -> Self {
        let cpu_speedup = if machine == Machine::BareMetal { cpu_speedup } else { Quantity::whole(1) };
        resources.amounts.vcpu = resources.amounts.vcpu.times(cpu_speedup);
        Self { resources, machine, cpu_speedup, cost_per_hour, labels: Labels::new() }
    }
}

/// Bounds on what a cluster may ask for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Limits {
    pub service: Floor,
    pub admin: Floor,
    /// The least memory of a node that has its host to itself.
    pub exclusive_memory_gb: Quantity,
    /// The fewest nodes of a cluster in prod, admin clusters aside.
    pub fewest_prod_nodes: u32,
    pub most_cluster_nodes: u32,
    pub gpus_for_containers_only: bool,
    /// Whether to warn of a disk that cannot hold a dump of its node's memory, and for autoscaling to avoid one.
    pub warn_of_small_disks: bool,
}

/// The least that a node may have.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Floor {
    pub advertised: Amounts,
    pub real: Amounts,
}

/// The resources of clusters that do not state them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Defaults {
    pub content: Amounts,
    pub container: Amounts,
    pub admin: Amounts,
    pub exclusive_admin: Amounts,
    /// Admin clusters with needs of their own.
    pub named_admin: BTreeMap<ClusterId, AdminDefault>,
    pub admin_architecture: Architecture,
    /// For clusters that say what to run.
    pub run_architecture: Architecture,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct AdminDefault {
    pub x86_64: Amounts,
    pub arm64: Amounts,
    pub any: Amounts,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Quotas {
    /// For every tenant that has none of its own.
    pub general: Quota,
    pub by_tenant: BTreeMap<Tenant, Quota>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Quota {
    pub max_cluster_size: Option<u32>,
    /// For all of a tenant's applications together, at list prices.
    pub budget_per_hour: Option<Quantity>,
}

/// The ports that access control lists open.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct OpenPorts {
    /// To anyone, on every child.
    pub all_children: Vec<u16>,
    /// To anyone, on config servers.
    pub config: Vec<u16>,
    /// To tenant and proxy nodes, on config servers.
    pub config_from_nodes: Vec<u16>,
    /// To anyone, on proxies and controllers.
    pub proxy: Vec<u16>,
    /// UDP, to anyone, on config servers of a zone that allows enclaves.
    pub wireguard: Vec<u16>,
    /// The ports of hosts' own services, which no node's firewall rules may close.
    pub hosts: BTreeSet<u16>,
}

impl Settings {
    /// Whether the zone has a provider.
    pub fn is_dynamic(&self) -> bool {
        self.cloud.buying.is_some()
    }

    /// What an hour of a flavor costs. Nothing, if it is not known.
    pub fn price(&self, flavor: Option<&FlavorName>) -> Quantity {
        flavor.and_then(|name| self.flavors.get(name)).map_or(Quantity::ZERO, |flavor| flavor.cost_per_hour)
    }

    /// What the cheapest host costs that has room for these resources.
    pub fn own_price(&self, wanted: &Resources) -> Option<Quantity> {
        let has_room = |it: &&Flavor| {
            it.resources.amounts.covers(&wanted.amounts) && it.resources.hardware.unlike(&wanted.hardware).is_none()
        };
        self.flavors.values().filter(has_room).map(|flavor| flavor.cost_per_hour).min()
    }

    pub fn consolidates(&self) -> bool {
        self.is_dynamic() && self.consolidation.enabled
    }

    pub fn identity(&self) -> crate::Identity {
        crate::Identity {
            environment: self.environment,
            infrastructure_tenant: self.infrastructure_tenant.clone(),
            provider: self.cloud.buying.as_ref().map(|buying| buying.provider).unwrap_or_default(),
        }
    }

    /// A host's resources, with a type for GPUs that were given none.
    pub fn with_gpu_type(&self, mut resources: Resources) -> Resources {
        resources.hardware.gpu_type = resources.hardware.gpu_type.or_else(|| self.default_gpu_type.clone());
        Resources::new(resources.amounts, resources.hardware)
    }
}

impl Cloud {
    /// Whether this account is an application's own, rather than the zone's.
    pub fn is_enclave(&self, account: Option<&CloudAccount>) -> bool {
        account.is_some() && account != self.account.as_ref()
    }

    /// Whether this account is on a network of its own.
    pub fn is_exclave(&self, account: Option<&CloudAccount>) -> bool {
        self.isolated_accounts && self.is_enclave(account)
    }

    /// The account, if it is an application's own.
    pub fn enclave<'a>(&self, account: Option<&'a CloudAccount>) -> Option<&'a CloudAccount> {
        account.filter(|_| self.is_enclave(account))
    }

    /// What is left of `advertised` on a host of size `host`. The overhead is borne in proportion to size, so a host
    /// bears all of it, and so do children that fill it.
    pub fn real(&self, advertised: Amounts, host: Amounts) -> Amounts {
        let share = |overhead: Quantity, own, whole| own - overhead.share(own, whole).min(own);
        Amounts {
            vcpu: share(self.overhead.vcpu, advertised.vcpu, host.vcpu),
            memory_gb: share(self.overhead.memory_gb, advertised.memory_gb, host.memory_gb),
            disk_gb: share(self.overhead.disk_gb, advertised.disk_gb, host.disk_gb),
            ..advertised
        }
    }

    /// What must be asked for on such a host to be left with `real`.
    pub fn advertised(&self, real: Amounts, host: Amounts) -> Amounts {
        let left = self.real(host, host);
        Amounts {
            vcpu: real.vcpu.share(host.vcpu, left.vcpu),
            memory_gb: real.memory_gb.share(host.memory_gb, left.memory_gb),
            disk_gb: real.disk_gb.share(host.disk_gb, left.disk_gb),
            ..real
        }
    }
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

impl Quotas {
    pub fn of(&self, tenant: &Tenant) -> Quota {
        let in_other_case = || self.by_tenant.iter().find(|(it, _)| it.as_str().eq_ignore_ascii_case(tenant.as_str()));
        self.by_tenant.get(tenant).or_else(|| Some(in_other_case()?.1)).copied().unwrap_or(self.general)
    }
}
