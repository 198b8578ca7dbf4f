//! The zone file. The profile and the environment choose the defaults, and each key that is there replaces one.

mod autoscaling;
mod aws;
mod balancers;
mod cloud;
mod consolidation;
mod flavors;
mod limits;
mod server;
mod upkeep;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use engine::Compaction;
use journal::Ensemble;
use schemars::JsonSchema;
use serde::Deserialize;
use types::{Environment, FlavorName, GpuType, Hostname, Image, Profile, ProviderKind, Slug, Tenant};
use zone::{Images, Settings};

use self::autoscaling::{AutoscalingKeys, PriceKeys};
use self::aws::AwsKeys;
pub(crate) use self::balancers::Service;
use self::balancers::{BalancerKeys, DnsKeys};
use self::cloud::CloudKeys;
pub(crate) use self::cloud::Provider;
use self::consolidation::ConsolidationKeys;
use self::flavors::FlavorKeys;
use self::limits::{DefaultKeys, LimitKeys, PortKeys, QuotaKeys};
use self::server::{ServerKeys, ServerSetup, StoreKeys};
use self::upkeep::{MaintenanceKeys, SnapshotKeys, TimingKeys, flag_overrides};
use super::Source;
use crate::problem::Problem;

pub(crate) struct ZoneFile {
    pub(crate) settings: Settings,
    pub(crate) server: ServerSetup,
    /// With none, the store is the embedded one.
    pub(crate) ensemble: Option<Ensemble>,
    pub(crate) upkeep: Compaction,
    pub(crate) provider: Provider,
    pub(crate) balancers: Option<Service>,
    pub(crate) aws: Option<::cloud::aws::Setup>,
    /// With none, the system's.
    pub(crate) dns_servers: Vec<SocketAddr>,
    pub(crate) snapshot_keys: Option<PathBuf>,
}

/// The key that is wrong, and what to do about it.
type Mistake = ([&'static str; 2], &'static str);

#[derive(Default, Deserialize, JsonSchema)]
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
    snapshots: SnapshotKeys,
    autoscaling: AutoscalingKeys,
    consolidation: ConsolidationKeys,
    prices: PriceKeys,
    load_balancers: BalancerKeys,
    dns: DnsKeys,
    aws: Option<AwsKeys>,
}

#[derive(Default, Deserialize, JsonSchema)]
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
    tenant_image: Option<Image>,
    tenant_gpu_image: Option<Image>,
    strict_images: Option<bool>,
    flags_file: Option<PathBuf>,
}

fn set<T>(setting: &mut T, key: Option<T>) {
    if let Some(value) = key {
        *setting = value;
    }
}

impl ZoneFile {
    pub(crate) fn schema() -> schemars::Schema {
        schemars::schema_for!(Keys)
    }

    pub(crate) fn read(path: Option<&Path>) -> Result<Self, Problem> {
        Self::read_with_catalog(path, None)
    }

    /// With a catalog, the zone buys from that one, whatever its file says.
    pub(crate) fn read_with_catalog(path: Option<&Path>, catalog: Option<&Path>) -> Result<Self, Problem> {
        match path {
            Some(path) => Self::parse(&Source::read(path)?, path.parent().unwrap_or(path), catalog),
            None => Self::parse(&Source::new("", ""), Path::new(""), catalog),
        }
    }

    pub(crate) fn parse(source: &Source, folder: &Path, other_catalog: Option<&Path>) -> Result<Self, Problem> {
        let Keys {
            zone,
            server,
            store,
            cloud,
            flavors,
            limits,
            defaults,
            quota,
            ports,
            timing,
            maintenance,
            snapshots,
            autoscaling,
            consolidation,
            prices,
            load_balancers,
            dns,
            aws,
        } = source.toml("a zone file")?;
        let refuse =
            |(path, message): Mistake| source.problem_at(source.span_of_key(&path).unwrap_or_default(), message);
        let overrides = zone.flags_file.as_ref().map(|path| flag_overrides(&folder.join(path))).transpose()?;
        let kind = if other_catalog.is_some() { ProviderKind::Simulated } else { cloud.provider };
        let mut settings = Settings { flag_overrides: overrides.unwrap_or_default(), ..zone.settings(kind) };
        let path = other_catalog.map(PathBuf::from).or_else(|| cloud.catalog.as_ref().map(|path| folder.join(path)));
        settings.flavors =
            flavors::read(source, flavors, path.as_deref(), kind, cloud.max_cost_per_hour.is_some(), &settings)?;
        if settings.is_dynamic() && settings.flavors.is_empty() {
            return Err(refuse((
                ["cloud", "provider"],
                "there is nothing to buy; add cloud.catalog, or a [flavors.NAME]",
            )));
        }
        check_images(&settings.images).map_err(refuse)?;
        let snapshot_keys = snapshots.apply(&mut settings, folder).map_err(refuse)?;
        let provider = cloud.provider(folder).map_err(refuse)?;
        timing.apply(&mut settings.timing).map_err(refuse)?;
        maintenance.apply(&mut settings.gate).map_err(refuse)?;
        cloud.apply(&mut settings).map_err(refuse)?;
        consolidation.apply(&mut settings.consolidation).map_err(refuse)?;
        autoscaling.apply(&mut settings.autoscaling).map_err(refuse)?;
        prices.apply(&mut settings.prices).map_err(refuse)?;
        let balancers = load_balancers.apply(&mut settings, folder).map_err(refuse)?;
        let dns_servers = dns.apply(&mut settings).map_err(refuse)?;
        let aws = match (aws, &provider, &balancers) {
            (Some(keys), Provider::Aws, _) => keys.apply(&mut settings).map(Some),
            (None, Provider::Aws, _) => Err((["cloud", "provider"], "say where in AWS, in an [aws] table")),
            (Some(_), ..) => Err((["aws", "region"], "this goes with cloud.provider = \"aws\"")),
            (.., Some(Service::Aws)) => Err((["load_balancers", "service"], "this goes with cloud.provider = \"aws\"")),
            _ => Ok(None),
        };
        let aws = aws.map_err(refuse)?;
        limits.apply(&mut settings.limits);
        defaults.apply(&mut settings.defaults);
        quota.apply(&mut settings.quotas);
        ports.apply(&mut settings.ports);
        let (server, ensemble) = (server.setup(folder).map_err(refuse)?, store.ensemble(folder).map_err(refuse)?);
        Ok(Self {
            settings,
            server,
            ensemble,
            upkeep: store.upkeep(),
            provider,
            balancers,
            aws,
            dns_servers,
            snapshot_keys,
        })
    }
}

fn check_images(Images { default, tenant, tenant_gpu, is_strict }: &Images) -> Result<(), Mistake> {
    let images = [("default_image", default), ("tenant_image", tenant), ("tenant_gpu_image", tenant_gpu)];
    match images.into_iter().find(|(_, image)| image.as_ref().is_some_and(|image| image.registry().is_none())) {
        _ if !is_strict => Ok(()),
        Some((key, _)) => {
            Err((["zone", key], "give a registry and two more segments, as in registry.example/team/name"))
        }
        None if default.is_none() => {
            Err((["zone", "strict_images"], "the registry to trust is that of default_image; set it"))
        }
        None => Ok(()),
    }
}

impl ZoneKeys {
    fn settings(self, provider: ProviderKind) -> Settings {
        let mut settings = Settings::new(self.profile, self.environment);
        set(&mut settings.require_addresses, self.require_addresses);
        let mut settings = if provider == ProviderKind::None { settings } else { settings.with_provider(provider) };
        set(&mut settings.region, self.region);
        set(&mut settings.domain, self.domain);
        set(&mut settings.spare_hosts, self.spare_hosts);
        set(&mut settings.strict_spread, self.strict_spread);
        set(&mut settings.controller, self.controller);
        set(&mut settings.infrastructure_tenant, self.infrastructure_tenant);
        set(&mut settings.default_gpu_type, self.default_gpu_type.map(Some));
        let images = &mut settings.images;
        // The profile's image for GPUs goes with its default.
        if let Some(image) = self.default_image {
            (images.default, images.tenant_gpu) = (Some(image), None);
        }
        set(&mut images.tenant, self.tenant_image.map(Some));
        set(&mut images.tenant_gpu, self.tenant_gpu_image.map(Some));
        set(&mut images.is_strict, self.strict_images);
        settings
    }
}

#[cfg(test)]
mod tests {
    use types::Quantity;

    use super::*;

    fn parse(text: &str, folder: &Path) -> Result<Settings, String> {
        ZoneFile::parse(&Source::new("zone.toml", text), folder, None)
            .map(|file| file.settings)
            .map_err(|it| it.to_string())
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

    /// What a zone that buys says to a catalog of `small` and one more row, and to more of its own file.
    fn refusal(row: &str, more: &str) -> Option<String> {
        let folder = tempfile::tempdir().unwrap();
        let table = format!("name,vcpu,memory_gb,disk_gb,cost_per_hour\nsmall,2,8,100,0.09\n{row}\n");
        std::fs::write(folder.path().join("flavors.csv"), table).unwrap();
        parse(&format!("[cloud]\nprovider = 'simulated'\ncatalog = 'flavors.csv'\n{more}"), folder.path()).err()
    }

    const HUGE: &str = "[flavors.huge]\nvcpu = 192\nmemory_gb = 2048\ndisk_gb = 500\n";

    #[test]
    fn a_zone_that_buys_takes_no_flavor_for_free_unless_its_file_says_so() {
        for (row, more, expected) in [
            ("huge,192,2048,500,n/a", "", "flavors.csv, line 3: the flavor 'huge' has no cost_per_hour"),
            ("huge,192,2048,500", "", "flavors.csv, line 3: the flavor 'huge' has no cost_per_hour"),
            ("huge,192,2048,500,0.00", "", "flavors.csv, line 3: the flavor 'huge' costs 0"),
            ("huge,192,2048,500,55", HUGE, "zone.toml, line 4: the flavor 'huge' has no cost_per_hour"),
        ] {
            let problem = refusal(row, more).unwrap();
            assert!(problem.contains(expected), "{problem}");
        }
        assert_eq!(refusal("huge,192,2048,500,n/a", &format!("{HUGE}cost_per_hour = 0")), None);
    }

    #[test]
    fn a_flavor_of_absurd_size_or_in_a_second_spelling_is_refused() {
        for (row, more, expected) in [
            ("large,8,32768,100,1", "", "line 3: the flavor 'large': memory_gb is 32768"),
            ("large,8,32,0,1", "", "line 3: the flavor 'large': disk_gb is 0"),
            ("Small,2,8,100,1", "", "line 3: 'Small' differs from 'small' only in letter case"),
            ("HUGE,192,2048,500,55", HUGE, "zone.toml, line 4: 'huge' differs from 'HUGE'"),
        ] {
            let problem = refusal(row, more).unwrap();
            assert!(problem.contains(expected), "{problem}");
        }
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
        assert!(mistake("[store]\nzookeeper = 'zk1:2181'").starts_with("zone.toml, line 2: give each member's port"));
        assert!(mistake("[cloud]\nallow_enclave = true").starts_with("zone.toml, line 2: enclaves are told"));
    }

    #[test]
    fn the_example_is_valid() {
        let settings = parse(include_str!("../../../../../examples/zone.toml"), Path::new("")).unwrap();
        assert_eq!(settings.quotas.of(&Tenant::fixed("shop")).max_cluster_size, Some(100));
    }
}
