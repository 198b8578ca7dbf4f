//! The schema of the zone file. `noderepo schema zone` prints it, and the reader refuses any key that it lacks.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use cloud::aws::Place;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use types::{Flat, FlavorName, Schedule};
use zone::{
    Autoscaling, Balancing, Buying, Cloud, Consolidation, Defaults, Gate, Images, Limits, OpenPorts, Prices, Quota,
    Quotas, Settings, Timing,
};

use super::aws::AwsKeys;
use super::balancers::{DnsKeys, ServiceKeys};
use super::flavors::FlavorEntry;
use super::provider::ProviderKeys;
use super::server::{ServerKeys, StoreKeys};
use super::settings::ProfileKeys;
use super::snapshots::SnapshotKeys;

/// The settings of a zone and of its servers. Any table may be left out, and an unknown key is an error.
#[derive(JsonSchema)]
#[schemars(extend("required" = []))]
#[expect(dead_code, reason = "only its schema is used")]
struct Tables {
    /// What the zone is, and which defaults it has. Default: a generic prod zone.
    zone: Flat<ProfileKeys, Flat<Settings, Images>>,
    /// How the server is reached. Default: on loopback, without TLS.
    server: ServerKeys,
    /// Where the zone is stored, and how long its events are kept. Default: in the data folder.
    store: StoreKeys,
    /// Where hosts come from, and how they are shared. Default: operators add them.
    cloud: Flat<Buying, Flat<ProviderKeys, Cloud>>,
    /// The kinds of host, by name. Each wins over a flavor of that name in the catalog. Default: none.
    flavors: BTreeMap<FlavorName, FlavorEntry>,
    /// The bounds on what a cluster may ask for. Default: the profile's.
    limits: Limits,
    /// The resources of clusters that do not state them. Default: the profile's.
    defaults: Defaults,
    /// The bounds on each tenant's clusters and cost. Default: none.
    quota: Flat<Quota, Quotas>,
    /// The ports that access control lists open. Default: the profile's.
    ports: OpenPorts,
    /// How long the zone waits before it acts. Default: the profile's and the environment's times.
    timing: Timing,
    /// When the gate allows planned disruption, and how much. Default: at any time.
    maintenance: Flat<Schedule, Gate>,
    /// Where snapshots go. Default: the zone takes none.
    snapshots: SnapshotKeys,
    /// How autoscaling judges load. Default: see each key.
    autoscaling: Autoscaling,
    /// How hard a zone that buys its hosts works at paying less. Default: the profile's.
    consolidation: Consolidation,
    /// How agents copy the data folders of nodes that move. Default: see each key.
    relocation: zone::Relocating,
    /// The hourly list prices, for autoscaling, and for quotas where a host has no price. Default: see each key.
    prices: Prices,
    /// How clusters are reached. Default: there are no load balancers.
    load_balancers: Flat<Balancing, ServiceKeys>,
    /// Which DNS servers are asked, and where this server answers. Default: the system's are asked, and it does not answer.
    dns: DnsKeys,
    /// Where in AWS hosts and load balancers are made. Required with `cloud.provider = "aws"`.
    aws: Flat<AwsKeys, Place>,
}

pub(super) static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    settings.with_transform(RecursiveTransform(close_table)).into_generator().into_root_schema_for::<Tables>()
});

/// Forbids unknown keys in a table. It also drops the generated defaults, since a profile may choose others, which
/// each key's description names.
fn close_table(schema: &mut Schema) {
    schema.remove("default");
    if schema.get("properties").is_some() {
        schema.insert("additionalProperties".into(), false.into());
    }
}
