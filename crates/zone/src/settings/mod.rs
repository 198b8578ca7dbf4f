//! What the operator has decided about a zone. Settings are given at each start, and only their identity is stored.
//!
//! Each struct is also a table of the zone file: a field is a key, its doc comment is the key's description in
//! `noderepo schema zone`, and its `Default` is that of a generic prod zone. `profiles` holds the other defaults.
//!
//! A field with `schemars(skip)` is not a key, so only a profile sets it. A field with `serde(skip)` is read apart.

mod autoscaling;
mod balancing;
mod cloud;
mod consolidation;
mod gate;
mod limits;
mod ports;
mod profiles;
mod relocation;
mod timing;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use types::{Environment, FlagId, FlavorName, GpuType, Hostname, Image, Location, Quantity, Slug, Tenant, Version};

pub use self::autoscaling::{Autoscaling, Prices};
pub use self::balancing::Balancing;
pub use self::cloud::{Buying, Cloud, Flavor};
pub use self::consolidation::Consolidation;
pub use self::gate::Gate;
pub use self::limits::{AdminDefault, Defaults, Floor, Limits, Quota, Quotas};
pub use self::ports::OpenPorts;
pub use self::relocation::Relocating;
pub use self::timing::Timing;
use crate::{FlagData, Resources};

/// All of a zone's settings. The plain fields are the table `[zone]`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Settings {
    /// What the zone is for. Any environment but `prod` scales clusters down. Default: `prod`.
    pub environment: Environment,
    /// The name of the zone's region. Default: "default".
    pub region: Slug,
    /// The suffix of the hostnames of the hosts that the zone buys. Default: "zone.internal".
    pub domain: Hostname,
    /// How many hosts are kept empty, for replacing nodes that fail. Default: 1 in prod without a provider, else 0.
    pub spare_hosts: usize,
    /// Whether two nodes of a cluster that are found on one host are moved apart. New nodes never share a host.
    /// Default: true in prod.
    pub strict_spread: bool,
    /// Whether this zone runs controllers, in place of tenant hosts and config servers. Default: false.
    pub controller: bool,
    /// The owner of the applications that hosts, config servers and proxies belong to. Default: "infrastructure", or
    /// "hosted-vespa" in the profile `vespa`.
    pub infrastructure_tenant: Tenant,
    /// Whether every host needs an address and a pool, so that every node has an address of its own. Default: false, or
    /// true in the profile `vespa`.
    pub require_addresses: bool,
    /// The type of GPUs that were given none. Default: none, or "T4" in the profile `vespa`.
    pub default_gpu_type: Option<GpuType>,
    /// Whether a node that no agent runs is taken to have a network of its own, and so to send from its own address.
    #[schemars(skip)]
    pub nodes_have_own_networks: bool,
    /// Whether freed names and addresses are used again oldest first. Otherwise the first in the pool is used.
    #[schemars(skip)]
    pub reuses_oldest_names: bool,
    /// Whether a host that an operator has failed is parked. Otherwise the host is wiped and used again.
    #[schemars(skip)]
    pub parks_hosts_failed_by_hand: bool,
    /// Where new snapshots go. A zone without a store takes no snapshots.
    #[serde(skip)]
    pub snapshot_store: Option<Location>,
    /// The config server node that this server runs on.
    #[serde(skip)]
    pub own_node: Option<Hostname>,
    /// The version that infrastructure nodes are to run until a target is set.
    #[serde(skip)]
    pub own_version: Version,
    /// Whether a bought host waits until DNS has its names.
    #[serde(skip)]
    pub verifies_dns: bool,
    /// Flag data that wins over the stored data. It lets an operator undo a stored flag that does harm.
    #[serde(skip)]
    pub flag_overrides: BTreeMap<FlagId, FlagData>,
    #[serde(skip)]
    pub images: Images,
    #[serde(skip)]
    pub cloud: Cloud,
    #[serde(skip)]
    pub balancing: Balancing,
    #[serde(skip)]
    pub flavors: BTreeMap<FlavorName, Flavor>,
    #[serde(skip)]
    pub limits: Limits,
    #[serde(skip)]
    pub defaults: Defaults,
    #[serde(skip)]
    pub quotas: Quotas,
    #[serde(skip)]
    pub ports: OpenPorts,
    #[serde(skip)]
    pub timing: Timing,
    #[serde(skip)]
    pub gate: Gate,
    #[serde(skip)]
    pub autoscaling: Autoscaling,
    #[serde(skip)]
    pub consolidation: Consolidation,
    #[serde(skip)]
    pub relocation: Relocating,
    #[serde(skip)]
    pub prices: Prices,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            environment: Environment::Prod,
            region: Slug::fixed("default"),
            domain: Hostname::fixed("zone.internal"),
            spare_hosts: 1,
            strict_spread: true,
            controller: false,
            infrastructure_tenant: Tenant::fixed("infrastructure"),
            require_addresses: false,
            default_gpu_type: None,
            nodes_have_own_networks: false,
            reuses_oldest_names: true,
            parks_hosts_failed_by_hand: true,
            snapshot_store: None,
            own_node: None,
            own_version: env!("CARGO_PKG_VERSION").parse().unwrap_or_default(),
            verifies_dns: false,
            flag_overrides: BTreeMap::new(),
            images: Images::default(),
            cloud: Cloud::default(),
            balancing: Balancing::default(),
            flavors: BTreeMap::new(),
            limits: Limits::default(),
            defaults: Defaults::default(),
            quotas: Quotas::default(),
            ports: OpenPorts::default(),
            timing: Timing::default(),
            gate: Gate::default(),
            autoscaling: Autoscaling::default(),
            consolidation: Consolidation::default(),
            relocation: Relocating::default(),
            prices: Prices::default(),
        }
    }
}

/// The images that nodes run, tagged with their cluster's version, unless their cluster names an image.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Images {
    /// The image of a cluster that names none, which is tagged with the cluster's version. Default: none, or
    /// "docker.io/vespaengine/vespa" in the profile `vespa`.
    #[serde(rename = "default_image")]
    pub default: Option<Image>,
    /// The image of tenant nodes. Default: `default_image`.
    #[serde(rename = "tenant_image")]
    pub tenant: Option<Image>,
    /// The image of tenant nodes that have GPUs. Default: the image of other tenant nodes.
    #[serde(rename = "tenant_gpu_image")]
    pub tenant_gpu: Option<Image>,
    /// Whether an image that a cluster names is pulled from the registry of the zone's images, and tagged like them.
    /// Nodes with GPUs then need `tenant_gpu_image`. Default: false, or true in the profile `vespa`.
    #[serde(rename = "strict_images")]
    pub is_strict: bool,
}

impl Settings {
    /// Whether the zone has a provider.
    pub fn is_dynamic(&self) -> bool {
        self.cloud.buying.is_some()
    }

    /// The hourly cost of a flavor, or zero if the flavor is not known.
    pub fn price(&self, flavor: Option<&FlavorName>) -> Quantity {
        flavor.and_then(|name| self.flavors.get(name)).map_or(Quantity::ZERO, |flavor| flavor.cost_per_hour)
    }

    /// The hourly cost of the cheapest flavor that has room for these resources.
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
