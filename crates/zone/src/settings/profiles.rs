//! The defaults that depend on the environment, the profile or the provider. No rule knows which profile a zone has.

use types::{Architecture, ClusterId, Environment, GpuType, Image, Profile, ProviderKind, Quantity, Span, Tenant};

use super::limits::{default_size, size};
use super::{AdminDefault, Buying, Images, Settings};

impl Settings {
    pub fn new(profile: Profile, environment: Environment) -> Self {
        let mut settings = Self { environment, ..Self::default() };
        if environment != Environment::Prod {
            settings.spare_hosts = 0;
            settings.strict_spread = false;
            settings.timing.inactive = Span::from_mins(1);
            settings.timing.dirty = Span::from_mins(30);
        }
        if environment.is_for_tests() {
            settings.timing.failed_stateful = Span::from_hours(1);
        }
        match profile {
            Profile::Generic => settings,
            Profile::Vespa => settings.for_vespa(),
        }
    }

    fn for_vespa(mut self) -> Self {
        self.infrastructure_tenant = Tenant::fixed("hosted-vespa");
        self.require_addresses = true;
        self.nodes_have_own_networks = true;
        self.reuses_oldest_names = false;
        self.parks_hosts_failed_by_hand = false;
        self.default_gpu_type = Some(GpuType::fixed("T4"));
        let image = Some(Image::fixed("docker.io/vespaengine/vespa"));
        self.images = Images { default: image.clone(), tenant: None, tenant_gpu: image, is_strict: true };

        self.autoscaling.assumes_second_zone = true;
        self.consolidation.enabled = false;
        self.consolidation.buy_despite_room = false;
        self.timing.retired = Span::from_hours(if self.environment == Environment::Prod { 4 * 24 } else { 24 });
        self.timing.warm_up = Span::from_secs(if self.environment.is_for_tests() { 0 } else { 89 });
        self.gate.trust_unmanaged_content = true;
        self.gate.trust_config_servers = true;

        self.balancing.for_containers = true;
        self.balancing.for_servers = true;
        self.balancing.server_port = 4443;
        self.ports.config = vec![4443];
        self.ports.config_from_nodes = vec![19070];
        self.ports.proxy = vec![443, 4443];

        self.limits.least_node = size(50, 400, 1000);
        self.limits.least_real_node = size(50, 230, 600);
        self.limits.least_admin_node = size(10, 100, 1000);
        self.limits.least_real_admin_node = size(10, 95, 600);
        self.limits.exclusive_memory_gb = Quantity::whole(8);
        self.limits.fewest_prod_nodes = 2;
        self.limits.gpus_for_containers_only = true;
        self.limits.warn_of_small_disks = true;

        let controller = |memory_gb| default_size(25, memory_gb, 1000);
        let logserver = |memory_gb| default_size(50, memory_gb, 5000);
        let controllers = AdminDefault { x86_64: controller(132), arm64: controller(150), any: controller(150) };
        let logservers = AdminDefault { x86_64: logserver(200), arm64: logserver(250), any: logserver(200) };
        self.defaults.named_admin.insert(ClusterId::fixed("cluster-controllers"), controllers);
        self.defaults.named_admin.insert(ClusterId::fixed("logserver"), logservers);
        self.defaults.admin_architecture = Architecture::X86_64;
        self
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
