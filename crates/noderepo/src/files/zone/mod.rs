//! The zone file. The profile and the environment choose the defaults, and each key that is there replaces one.
//!
//! Most keys are fields of [`Settings`], and need no code here unless their values have bounds. The other keys set up
//! the server, its store and its providers, of which the zone itself knows nothing.

mod aws;
mod balancers;
mod flavors;
mod overlay;
mod provider;
mod schema;
mod server;
mod settings;
mod snapshots;
#[cfg(test)]
mod tests;
mod validation;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use engine::Compaction;
use journal::Ensemble;
use types::ProviderKind;
use zone::Settings;

use self::aws::AwsKeys;
use self::balancers::DnsKeys;
pub(crate) use self::balancers::Service;
use self::overlay::Overlay;
pub(crate) use self::provider::Provider;
use self::provider::ProviderKeys;
use self::server::{ServerKeys, ServerSetup, StoreKeys};
use super::Source;
use crate::problem::Problem;

const ONLY_ON_AWS: &str = "this goes with cloud.provider = \"aws\"";

pub(crate) struct ZoneFile {
    pub(crate) settings: Settings,
    pub(crate) server: ServerSetup,
    /// The ZooKeeper ensemble that stores the zone. With none, the store is the embedded one.
    pub(crate) ensemble: Option<Ensemble>,
    pub(crate) compaction: Compaction,
    pub(crate) provider: Provider,
    pub(crate) balancers: Option<Service>,
    pub(crate) aws: Option<cloud::aws::Setup>,
    /// The DNS servers to ask. With none, the system's are asked.
    pub(crate) dns_servers: Vec<SocketAddr>,
    pub(crate) dns_listen: Option<SocketAddr>,
    pub(crate) snapshot_keys: Option<PathBuf>,
}

impl ZoneFile {
    pub(crate) fn schema() -> schemars::Schema {
        schema::SCHEMA.clone()
    }

    pub(crate) fn read(path: Option<&Path>) -> Result<Self, Problem> {
        Self::read_with_catalog(path, None)
    }

    /// With a catalog, the zone buys from that catalog, whatever its file says.
    pub(crate) fn read_with_catalog(path: Option<&Path>, catalog: Option<&Path>) -> Result<Self, Problem> {
        match path {
            Some(path) => Self::parse(&Source::read(path)?, path.parent().unwrap_or(path), catalog),
            None => Self::parse(&Source::new("", ""), Path::new(""), catalog),
        }
    }

    pub(crate) fn parse(source: &Source, folder: &Path, other_catalog: Option<&Path>) -> Result<Self, Problem> {
        let file = &Overlay::new(source, "a zone file", &schema::SCHEMA)?;
        let cloud: ProviderKeys = file.get(&["cloud"])?;
        let store: StoreKeys = file.get(&["store"])?;
        let dns: DnsKeys = file.get(&["dns"])?;
        let snapshots = snapshots::read(file)?;

        let kind = if other_catalog.is_some() { ProviderKind::Simulated } else { file.get(&["cloud", "provider"])? };
        let catalog = other_catalog.map(PathBuf::from).or_else(|| cloud.catalog.as_ref().map(|path| folder.join(path)));
        let mut settings = settings::read(file, folder, kind)?;
        settings.flavors = flavors::read(file, catalog.as_deref(), &settings)?;
        settings.snapshot_store = snapshots.store;
        settings.verifies_dns = dns.verify;
        validation::check(file, &settings)?;

        let provider = cloud.provider(file, folder)?;
        let balancers = balancers::read(file, &settings.balancing, folder)?;
        let aws = match (file.get::<Option<AwsKeys>>(&["aws"])?, &provider, &balancers) {
            (Some(keys), Provider::Aws, _) => keys.setup(file, &mut settings).map(Some),
            (None, Provider::Aws, _) => Err(file.refuse("cloud", "provider", "say where in AWS, in an [aws] table")),
            (Some(_), ..) => Err(file.refuse("aws", "region", ONLY_ON_AWS)),
            (.., Some(Service::Aws)) => Err(file.refuse("load_balancers", "service", ONLY_ON_AWS)),
            _ => Ok(None),
        }?;
        Ok(Self {
            settings,
            server: file.get::<ServerKeys>(&["server"])?.setup(file, folder)?,
            ensemble: store.ensemble(file, folder)?,
            compaction: store.compaction(),
            provider,
            balancers,
            aws,
            dns_servers: dns.servers(file)?,
            dns_listen: dns.listen,
            snapshot_keys: snapshots.key_folder.map(|keys| folder.join(keys)),
        })
    }
}
