//! What a run plays.

use std::net::Ipv4Addr;
use std::time::Duration;

use rules::inventory::StatedHost;
use serde_json::json;
use types::{
    ApplicationId, BalancerService, ClusterId, ClusterType, Copies, Endpoint, Environment, FailureDomain, FlagId,
    FlavorName, Hostname, Machine, OsStrategy, Profile, ProviderKind, Quantity, Span, StorageType, Tenant, Version,
};
use zone::{
    Amounts, Balancing, ClusterRequest, DisruptionPolicy, FlagData, FlagRule, Flavor, Hardware, Resources, Settings,
    Size,
};

use crate::clusters::{ClusterKind, kinds};
use crate::rng::SeededRng;

#[derive(Clone)]
pub struct Scenario {
    pub settings: Settings,
    pub hosts: Vec<(Hostname, StatedHost)>,
    /// Whether the zone also has three config servers.
    pub config_servers: bool,
    /// The demands, sorted by time.
    pub workload: Vec<Demand>,
    /// When the hosts are to get a new OS, and which.
    pub upgrade: Option<(Duration, Version)>,
    pub traffic: Option<Traffic>,
}

/// From this time on, a cluster is to be as requested. A demand without a request removes the cluster.
#[derive(Debug, Clone)]
pub struct Demand {
    pub at: Duration,
    pub application: ApplicationId,
    pub cluster: ClusterId,
    pub request: Option<ClusterRequest>,
}

impl Scenario {
    /// Half a day in a small zone with agents, which has five of the kinds of cluster. Each cluster changes its node count or its nodes' size a
    /// few times. With an even seed, the zone buys its hosts.
    pub fn generated(seed: u64) -> Self {
        const END: u64 = 12 * 3600;
        const KINDS: usize = 5;
        let mut rng = SeededRng::new(!seed);
        let mut settings = Settings::new(Profile::Generic, Environment::Prod);
        let mut hosts = (0..rng.range(15..=20)).filter_map(host).collect();
        if seed.is_multiple_of(2) {
            settings = buying(settings, &mut rng);
            hosts = Vec::new();
        }
        settings.timing.keep_data = Span::from_hours(2);
        // Most of a run's time goes into heartbeats, so they come once a minute.
        settings.timing.silence = Span::from_mins(4);
        let balancing = Balancing { for_servers: true, drain: Span::from_secs(30), ..settings.balancing };
        settings.balancing = balancing.with_service(BalancerService::Simulated);
        settings.flag_overrides.insert(FlagId::fixed("pre-provisioned-lb-count"), flag(json!(seed % 3)));

        let mut workload = Vec::new();
        // The first two kinds are run by agents, so that every zone has those.
        let mut kinds = Vec::from(kinds());
        kinds.sort_by_cached_key(|_| rng.range(0..=u32::MAX.into()));
        let first = Vec::from_iter(kinds.extract_if(.., |kind| kind.run.is_some()).take(2));
        for (position, kind) in first.into_iter().chain(kinds).take(KINDS).enumerate() {
            let ClusterKind { name, cluster_type, disruption, run, groups, sizes } = kind;
            let times =
                [0, rng.range(1..=END), rng.range(1..=END), if position == 0 { END } else { rng.range(1..=END) }];
            workload.extend(times.map(|at| {
                let resources = node_resources(if at % 3 == 1 { 4 } else { 2 }, Hardware::default());
                let groups = if at % 5 == 4 { 1 } else { groups };
                let size = Size { nodes: rng.pick(sizes).unwrap_or(groups), groups, resources };
                // An endpoint comes, goes, and changes in ways that take a new load balancer.
                let endpoint = (at % 4 != 3).then(|| Endpoint { public: Some(at % 4 != 2), ..Endpoint::default() });
                let request = ClusterRequest::new(cluster_type, size.into());
                Demand {
                    at: Duration::from_secs(at),
                    application: ApplicationId::fixed(&Tenant::fixed("sim"), name),
                    cluster: ClusterId::fixed("main"),
                    request: Some(ClusterRequest { disruption, endpoint, run: run.clone(), ..request }),
                }
            }));
        }
        workload.sort_by_key(|demand| demand.at);
        Self { settings, hosts, config_servers: true, workload, upgrade: None, traffic: None }
    }

    /// Two days in a fleet of stateful clusters, whose hosts get a new OS in the way that is named.
    pub fn upgrading(strategy: OsStrategy, hosts: u32, seed: u64) -> Self {
        let mut rng = SeededRng::new(!seed);
        let is_dynamic = matches!(strategy, OsStrategy::Retiring | OsStrategy::SoftRebuilding);
        let mut settings = Settings::new(Profile::Generic, Environment::Prod);
        if is_dynamic {
            settings = settings.with_provider(ProviderKind::Simulated);
            settings.flavors.extend([flavor("local", 8, StorageType::Local), flavor("remote", 8, StorageType::Remote)]);
            if let Some(buying) = &mut settings.cloud.buying {
                buying.replaces_root_disks = strategy == OsStrategy::SoftRebuilding;
            }
            settings.snapshot_store = "s3://snapshots".parse().ok();
            settings.flag_overrides.insert(FlagId::fixed("snapshots-enabled"), flag(json!(true)));
        }
        settings.timing.keep_data = Span::from_hours(3);
        settings.timing.os_upgrade = Span::from_mins(30);
        // A host has room for two nodes. In a zone that buys nothing, the hosts are filled to two thirds.
        let mut nodes = if is_dynamic { 2 * hosts } else { 4 * hosts / 3 };
        let mut workload = Vec::new();
        while nodes >= 6 {
            let (count, groups, quorum) =
                rng.pick([(3, 1, true), (5, 1, true), (4, 1, false), (6, 2, false)]).unwrap_or_default();
            let storage_type = if is_dynamic && rng.one_in(2) { StorageType::Remote } else { StorageType::Local };
            let resources = node_resources(4, Hardware { storage_type, ..Hardware::default() });
            let request = ClusterRequest::new(ClusterType::Content, Size { nodes: count, groups, resources }.into());
            let copies = Some(if quorum { Copies::All } else { Copies::Count(2) });
            let disruption = DisruptionPolicy { quorum, reports_health: true, copies, ..DisruptionPolicy::default() };
            let application = ApplicationId::new("sim", &format!("a{nodes}"), "default").ok();
            workload.extend(application.map(|application| Demand {
                at: Duration::ZERO,
                application,
                cluster: ClusterId::fixed("main"),
                request: Some(ClusterRequest { disruption, ..request }),
            }));
            nodes -= count;
        }
        workload.extend(workload.first().cloned().map(|first| Demand { at: Duration::from_hours(48), ..first }));
        let target = if strategy == OsStrategy::Rebuilding { "9.0" } else { "8.1" };
        let hosts = (0..u64::from(hosts)).filter(|_| !is_dynamic).filter_map(host).collect();
        let upgrade = target.parse().ok().map(|it| (Duration::from_hours(1), it));
        Self { settings, hosts, config_servers: false, workload, upgrade, traffic: None }
    }
}

pub(crate) fn node_resources(vcpu: u32, hardware: Hardware) -> Resources {
    let [vcpu, memory_gb, disk_gb] = [1, 4, 25].map(|each| Quantity::whole(each * vcpu));
    Resources::new(Amounts { vcpu, memory_gb, disk_gb, ..Amounts::default() }, hardware)
}

fn buying(settings: Settings, rng: &mut SeededRng) -> Settings {
    let mut settings = settings.with_provider(ProviderKind::Simulated);
    let sizes =
        [("small", 2, StorageType::Local), ("medium", 4, StorageType::Remote), ("large", 8, StorageType::Local)];
    settings.flavors.extend(sizes.map(|(name, vcpu, storage_type)| flavor(name, vcpu, storage_type)));
    if let Some(buying) = &mut settings.cloud.buying {
        buying.failure_domains = ["a", "b", "c"].map(FailureDomain::fixed).into();
        buying.node_addresses = if rng.one_in(2) { 4 } else { 0 };
    }
    if rng.one_in(2) {
        let spares = flag(json!([{"count": 2, "vcpu": 6, "memoryGb": 24, "diskGb": 150}]));
        settings.flag_overrides.insert(FlagId::fixed("preprovision-capacity"), spares);
    }
    settings
}

fn flavor(name: &'static str, vcpu: u32, storage_type: StorageType) -> (FlavorName, Flavor) {
    let mut resources = Resources::of_usual_host();
    let amounts = &mut resources.amounts;
    [amounts.vcpu, amounts.memory_gb, amounts.disk_gb] = [1, 4, 60].map(|each| Quantity::whole(each * vcpu));
    resources.hardware.storage_type = storage_type;
    let price = Quantity::hundredths(5 * vcpu);
    (FlavorName::fixed(name), Flavor::new(resources, Machine::Virtual, Quantity::whole(1), price))
}

pub(crate) fn flag(value: serde_json::Value) -> FlagData {
    FlagData { rules: vec![FlagRule { conditions: Vec::new(), value: Some(value) }], ..FlagData::default() }
}

pub(crate) fn host(number: u64) -> Option<(Hostname, StatedHost)> {
    let [vcpu, memory_gb, disk_gb] = [8, 32, 500].map(|amount| Some(Quantity::whole(amount)));
    let switch = Some(format!("switch{}", number / 4).parse().ok());
    let addresses = Some(vec![Ipv4Addr::from_bits(0x0a00_0001 + number as u32).into()]);
    let facts = StatedHost { vcpu, memory_gb, disk_gb, switch, addresses, ..StatedHost::default() };
    Some((format!("h{number:02}").parse().ok()?, facts))
}

#[derive(Clone)]
pub struct Traffic {
    pub application: ApplicationId,
    pub cluster: ClusterId,
    pub request: ClusterRequest,
    /// Queries a second, by time from 0 on. Between two points the rate changes evenly.
    pub curve: Vec<(Duration, f64)>,
    pub queries_per_vcpu: f64,
}
