//! The zone file. The profile and the environment choose the defaults, and each key that is there replaces one.

mod upkeep;

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::num::{NonZeroU32, NonZeroU64};
use std::path::{Path, PathBuf};
use std::time::Duration;

use engine::Upkeep;
use serde::Deserialize;
use terms::{
    Architecture, CloudAccount, DiskSpeed, Environment, FlavorName, GpuType, Hostname, Image, Machine, Profile,
    Quantity, Slug, StorageType, Tenant,
};
use zone::{Amounts, Flavor, Hardware, Quota, Resources, Settings};

use self::upkeep::{MaintenanceKeys, TimingKeys, flag_overrides};
use super::Source;
use super::table::{Column, Row, Table};
use crate::problem::Problem;

pub(crate) struct ZoneFile {
    pub(crate) settings: Settings,
    pub(crate) listen: SocketAddr,
    pub(crate) upkeep: Upkeep,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Keys {
    zone: ZoneKeys,
    server: ServerKeys,
    store: StoreKeys,
    cloud: CloudKeys,
    flavors: BTreeMap<FlavorName, FlavorKeys>,
    limits: LimitKeys,
    defaults: DefaultKeys,
    quota: QuotaKeys,
    ports: PortKeys,
    timing: TimingKeys,
    maintenance: MaintenanceKeys,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ZoneKeys {
    profile: Profile,
    environment: Environment,
    region: Option<Slug>,
    domain: Option<Hostname>,
    spare_hosts: Option<usize>,
    strict_spread: Option<bool>,
    controller: Option<bool>,
    infrastructure_tenant: Option<Tenant>,
    require_addresses: Option<bool>,
    default_gpu_type: Option<GpuType>,
    default_image: Option<Image>,
    flags_file: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ServerKeys {
    listen: Option<SocketAddr>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct StoreKeys {
    zookeeper: Option<String>,
    checkpoint_every: Option<NonZeroU64>,
    keep_events_days: Option<u32>,
    keep_events: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct CloudKeys {
    provider: Option<String>,
    catalog: Option<PathBuf>,
    host_sharing: Option<bool>,
    isolate_containers: Option<bool>,
    account: Option<CloudAccount>,
    allow_enclave: Option<bool>,
    isolated_accounts: Option<bool>,
    overhead: SizeKeys,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FlavorKeys {
    vcpu: Quantity,
    memory_gb: Quantity,
    disk_gb: Quantity,
    bandwidth_gbps: Option<Quantity>,
    disk_speed: Option<DiskSpeed>,
    storage_type: Option<StorageType>,
    architecture: Option<Architecture>,
    gpu_count: Option<u32>,
    gpu_memory_gb: Option<Quantity>,
    gpu_type: Option<GpuType>,
    cost_per_hour: Option<Quantity>,
    machine: Option<Machine>,
    cpu_speedup: Option<Quantity>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct SizeKeys {
    vcpu: Option<Quantity>,
    memory_gb: Option<Quantity>,
    disk_gb: Option<Quantity>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct LimitKeys {
    least_node: SizeKeys,
    least_real_node: SizeKeys,
    least_admin_node: SizeKeys,
    least_real_admin_node: SizeKeys,
    least_exclusive_memory_gb: Option<Quantity>,
    fewest_prod_nodes: Option<NonZeroU32>,
    gpus_for_containers_only: Option<bool>,
    warn_of_small_disks: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct DefaultKeys {
    content: SizeKeys,
    container: SizeKeys,
    admin: SizeKeys,
    exclusive_admin: SizeKeys,
    admin_architecture: Option<Architecture>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct QuotaKeys {
    max_cluster_size: Option<u32>,
    budget_per_hour: Option<Quantity>,
    tenants: BTreeMap<Tenant, TenantQuotaKeys>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct TenantQuotaKeys {
    max_cluster_size: Option<u32>,
    budget_per_hour: Option<Quantity>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct PortKeys {
    all_nodes: Option<Vec<u16>>,
    config: Option<Vec<u16>>,
    config_from_nodes: Option<Vec<u16>>,
    proxy: Option<Vec<u16>>,
    wireguard: Option<Vec<u16>>,
}

fn set<T>(setting: &mut T, key: Option<T>) {
    if let Some(value) = key {
        *setting = value;
    }
}

impl ZoneFile {
    pub(crate) fn read(path: Option<&Path>) -> Result<Self, Problem> {
        match path {
            Some(path) => Self::parse(&Source::read(path)?, path.parent().unwrap_or(path)),
            None => Self::parse(&Source::new("", ""), Path::new("")),
        }
    }

    fn parse(source: &Source, folder: &Path) -> Result<Self, Problem> {
        let Keys { zone, server, store, cloud, flavors, limits, defaults, quota, ports, timing, maintenance } =
            source.toml("a zone file")?;
        let refuse =
            |path: &[&str], message| Err(source.problem_at(source.span_of_key(path).unwrap_or_default(), message));
        if store.zookeeper.is_some() {
            return refuse(&["store", "zookeeper"], "this noderepo has only the embedded store; leave zookeeper out");
        }
        if cloud.provider.as_ref().is_some_and(|provider| !provider.eq_ignore_ascii_case("none")) {
            return refuse(
                &["cloud", "provider"],
                "this noderepo buys no hosts; use \"none\", and add hosts from a table",
            );
        }
        if cloud.allow_enclave == Some(true) && cloud.account.is_none() {
            return refuse(
                &["cloud", "allow_enclave"],
                "enclaves are told from the zone's own account; set cloud.account",
            );
        }

        let overrides = zone.flags_file.as_ref().map(|path| flag_overrides(&folder.join(path))).transpose()?;
        let mut settings = Settings { flag_overrides: overrides.unwrap_or_default(), ..zone.settings() };
        if let Err((path, message)) = timing.apply(&mut settings.timing).and(maintenance.apply(&mut settings.gate)) {
            return refuse(&path, message);
        }
        let catalog = cloud.catalog.as_ref().map(|path| catalog(&folder.join(path))).transpose()?;
        for (name, keys) in catalog.into_iter().flatten().chain(flavors) {
            let flavor = keys.flavor(&settings);
            settings.flavors.insert(name, flavor);
        }
        cloud.apply(&mut settings.cloud);
        limits.apply(&mut settings.limits);
        defaults.apply(&mut settings.defaults);
        quota.apply(&mut settings.quotas);
        ports.apply(&mut settings.ports);
        let listen = server.listen.unwrap_or((Ipv4Addr::LOCALHOST, 4080).into());
        Ok(Self { settings, listen, upkeep: store.upkeep() })
    }
}

impl ZoneKeys {
    fn settings(self) -> Settings {
        let mut settings = Settings::new(self.profile, self.environment);
        set(&mut settings.region, self.region);
        set(&mut settings.domain, self.domain);
        set(&mut settings.spare_hosts, self.spare_hosts);
        set(&mut settings.strict_spread, self.strict_spread);
        set(&mut settings.controller, self.controller);
        set(&mut settings.infrastructure_tenant, self.infrastructure_tenant);
        set(&mut settings.require_addresses, self.require_addresses);
        set(&mut settings.default_gpu_type, self.default_gpu_type.map(Some));
        set(&mut settings.default_image, self.default_image.map(Some));
        settings
    }
}

impl StoreKeys {
    fn upkeep(self) -> Upkeep {
        let mut upkeep = Upkeep { checkpoint_every: self.checkpoint_every.map(NonZeroU64::get), ..Upkeep::default() };
        set(&mut upkeep.retention.age, self.keep_events_days.map(|days| Duration::from_hours(24 * u64::from(days))));
        set(&mut upkeep.retention.entries, self.keep_events);
        upkeep
    }
}

impl CloudKeys {
    fn apply(self, cloud: &mut zone::Cloud) {
        set(&mut cloud.host_sharing, self.host_sharing);
        set(&mut cloud.isolate_containers, self.isolate_containers);
        set(&mut cloud.account, self.account.map(Some));
        set(&mut cloud.allow_enclave, self.allow_enclave);
        set(&mut cloud.isolated_accounts, self.isolated_accounts);
        self.overhead.apply(&mut cloud.overhead);
    }
}

impl SizeKeys {
    fn apply(self, amounts: &mut Amounts) {
        set(&mut amounts.vcpu, self.vcpu);
        set(&mut amounts.memory_gb, self.memory_gb);
        set(&mut amounts.disk_gb, self.disk_gb);
    }
}

impl LimitKeys {
    fn apply(self, limits: &mut zone::Limits) {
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
    fn apply(self, defaults: &mut zone::Defaults) {
        self.content.apply(&mut defaults.content);
        self.container.apply(&mut defaults.container);
        self.admin.apply(&mut defaults.admin);
        self.exclusive_admin.apply(&mut defaults.exclusive_admin);
        set(&mut defaults.admin_architecture, self.admin_architecture);
    }
}

impl QuotaKeys {
    fn apply(self, quotas: &mut zone::Quotas) {
        let own = |keys: TenantQuotaKeys| Quota {
            max_cluster_size: keys.max_cluster_size.or(self.max_cluster_size),
            budget_per_hour: keys.budget_per_hour.or(self.budget_per_hour),
        };
        quotas.general = own(TenantQuotaKeys::default());
        quotas.by_tenant = self.tenants.into_iter().map(|(tenant, keys)| (tenant, own(keys))).collect();
    }
}

impl PortKeys {
    fn apply(self, ports: &mut zone::OpenPorts) {
        set(&mut ports.all_children, self.all_nodes);
        set(&mut ports.config, self.config);
        set(&mut ports.config_from_nodes, self.config_from_nodes);
        set(&mut ports.proxy, self.proxy);
        set(&mut ports.wireguard, self.wireguard);
        ports.config_from_nodes.sort_unstable();
    }
}

impl FlavorKeys {
    fn flavor(self, settings: &Settings) -> Flavor {
        let usual = Resources::of_usual_host();
        let amounts = Amounts {
            vcpu: self.vcpu,
            memory_gb: self.memory_gb,
            disk_gb: self.disk_gb,
            bandwidth_gbps: self.bandwidth_gbps.unwrap_or(usual.amounts.bandwidth_gbps),
            gpus: Quantity::whole(self.gpu_count.unwrap_or(0)),
        };
        let hardware = Hardware {
            disk_speed: self.disk_speed.unwrap_or(usual.hardware.disk_speed),
            storage_type: self.storage_type.unwrap_or(usual.hardware.storage_type),
            architecture: self.architecture.unwrap_or(usual.hardware.architecture),
            gpu_type: self.gpu_type,
            gpu_memory_gb: self.gpu_memory_gb.unwrap_or_default(),
        };
        let (speedup, cost) = (self.cpu_speedup.unwrap_or(Quantity::whole(1)), self.cost_per_hour.unwrap_or_default());
        Flavor::new(
            settings.with_gpu_type(Resources { amounts, hardware }),
            self.machine.unwrap_or_default(),
            speedup,
            cost,
        )
    }
}

/// The flavors of a table.
fn catalog(path: &Path) -> Result<BTreeMap<FlavorName, FlavorKeys>, Problem> {
    const NAME: Column = Column::text("name", &["flavor", "instance_type"]);
    const COST: Column = Column::number("cost_per_hour", &["price_per_hour"]);
    let keys = |row: &Row| -> Result<_, Problem> {
        Ok(FlavorKeys {
            vcpu: row.require(Column::VCPU)?,
            memory_gb: row.require(Column::MEMORY)?,
            disk_gb: row.require(Column::DISK)?,
            bandwidth_gbps: row.get(Column::BANDWIDTH)?,
            disk_speed: row.get(Column::DISK_SPEED)?,
            storage_type: row.get(Column::STORAGE_TYPE)?,
            architecture: row.get(Column::ARCHITECTURE)?,
            gpu_count: row.get(Column::GPU_COUNT)?,
            gpu_memory_gb: row.get(Column::GPU_MEMORY)?,
            gpu_type: row.get(Column::GPU_TYPE)?,
            cost_per_hour: row.get(COST)?,
            machine: None,
            cpu_speedup: None,
        })
    };
    let table = Table::read(Source::read(path)?, &[&[NAME, COST][..], Column::RESOURCES].concat(), None)?;
    let mut flavors = BTreeMap::new();
    for row in table.rows() {
        if flavors.insert(row.require(NAME)?, keys(&row)?).is_some() {
            return Err(row.locate(Problem::new("this flavor is listed twice; remove one")));
        }
    }
    Ok(flavors)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str, folder: &Path) -> Result<Settings, String> {
        ZoneFile::parse(&Source::new("zone.toml", text), folder).map(|file| file.settings).map_err(|it| it.to_string())
    }

    #[test]
    fn a_key_replaces_one_default_of_its_profile() {
        let settings = parse("[zone]\nprofile = 'vespa'\n[limits]\nleast_node.memory_gb = 2\n", Path::new("")).unwrap();
        let mut expected = Settings::new(Profile::Vespa, Environment::Prod);
        expected.limits.service.advertised.memory_gb = Quantity::whole(2);
        assert_eq!(settings, expected);
    }

    #[test]
    fn the_catalog_is_found_beside_the_file_and_gives_way_to_its_flavors() {
        let folder = tempfile::tempdir().unwrap();
        let table = "Name;vCPU;Memory (GB);Disk (GB);Cost per hour\nsmall;2;8;100;0,0864\nlarge;8;32;100;0,35\n";
        std::fs::write(folder.path().join("flavors.csv"), table).unwrap();
        let text = "[cloud]\ncatalog = 'flavors.csv'\n[flavors.large]\nvcpu = 48\nmemory_gb = 128\ndisk_gb = 1000\n";
        let flavors = parse(text, folder.path()).unwrap().flavors;
        let shown =
            flavors.iter().map(|(name, it)| format!("{name}: {} at {}", it.resources.amounts.vcpu, it.cost_per_hour));
        assert_eq!(Vec::from_iter(shown), ["large: 48 at 0", "small: 2 at 0.0864"]);
    }

    #[test]
    fn mistakes_are_told_at_their_line() {
        let mistake = |text| parse(text, Path::new("")).unwrap_err();
        assert_eq!(
            mistake("[zone]\n\nspare_host = 2"),
            "zone.toml, line 3: unknown key 'spare_host'; did you mean 'spare_hosts'?"
        );
        assert!(
            mistake("[zone]\nenvironment = 'live'").starts_with("zone.toml, line 2: 'live' is not a valid environment")
        );
        assert!(mistake("[cloud]\nallow_enclave = true").starts_with("zone.toml, line 2: enclaves are told"));
    }

    #[test]
    fn the_example_is_valid() {
        let settings = parse(include_str!("../../../../../examples/zone.toml"), Path::new("")).unwrap();
        assert_eq!(settings.quotas.of(&Tenant::fixed("shop")).max_cluster_size, Some(100));
    }
}
