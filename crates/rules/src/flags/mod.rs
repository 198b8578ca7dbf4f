//! Feature flags: settings that can change while a zone runs, and can differ from one application to another.

mod capacity;

use serde::Deserialize;
use serde_json::Value;
use types::{ApplicationId, Architecture, ClusterId, FlagDimension, FlagId, Quantity, Version, nearest};
use zone::{ClusterSpec, Draft, FlagData, Node, Zone};

pub(crate) use self::capacity::{SharedHost, SharedHosts, SpareCluster};

pub struct Definition {
    pub id: FlagId,
    pub description: &'static str,
    /// When a change takes effect.
    pub effect: &'static str,
    pub kind: Kind,
    pub dimensions: &'static [FlagDimension],
}

/// The values that a flag takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Kind {
    #[error("true or false")]
    Switch,
    #[error("a whole number, 0 or more")]
    Count,
    #[error("a number, 0 or more")]
    Amount,
    #[error("a list of the names that `noderepo jobs` shows")]
    Jobs,
    #[error("x86_64, arm64 or any")]
    Architecture,
    #[error("a version such as \"8.1.2\", or a word to put after the cluster's")]
    Tag,
    #[error("a list such as [{{\"count\": 2, \"vcpu\": 4, \"memoryGb\": 16, \"diskGb\": 100}}]")]
    Clusters,
    #[error("an object with \"resources\" and \"min-count\"")]
    SharedHosts,
}

const fn per_application(id: &'static str, kind: Kind, description: &'static str, effect: &'static str) -> Definition {
    Definition { id: FlagId::fixed(id), description, effect, kind, dimensions: &[FlagDimension::Instance] }
}

const fn per_zone(id: &'static str, kind: Kind, description: &'static str) -> Definition {
    Definition { id: FlagId::fixed(id), description, effect: AT_ONCE, kind, dimensions: &[] }
}

const AT_ONCE: &str = "At once";
const AT_DEPLOYMENT: &str = "At the application's next deployment";

static INACTIVE_JOBS: Definition =
    per_zone("inactive-maintenance-jobs", Kind::Jobs, "Jobs that run only when asked by hand. Default: none");
static KEEP_STUCK_HOSTS: Definition = per_zone(
    "keep-provisioned-expired-hosts-max",
    Kind::Count,
    "How many hosts that were stuck in provisioned are parked without being marked for deprovisioning. Default: 0",
);
static HOSTS_PER_HOUR: Definition = per_zone(
    "max-hosts-per-hour",
    Kind::Count,
    "Nothing is bought while more than 24 times this many hosts were in the last day. Default: 40",
);
static SPARE_CLUSTERS: Definition =
    per_zone("preprovision-capacity", Kind::Clusters, "Clusters that there is always to be room for. Default: none");
static SHARED_HOSTS: Definition = per_zone(
    "shared-host",
    Kind::SharedHosts,
    "The sizes of the hosts that are bought for sharing, and how many to keep. Default: the cheapest, and none",
);
static SKIP_REDEPLOYMENT: Definition = per_application(
    "node-repository-skip-maintenance-deployment",
    Kind::Switch,
    "Exempts an application from routine deployments. Default: false",
    AT_ONCE,
);
static ADMIN_ARCHITECTURE: Definition = per_application(
    "admin-cluster-node-architecture",
    Kind::Architecture,
    "The architecture of admin clusters that state none. Default: the zone's",
    AT_DEPLOYMENT,
);
static CONTROLLER_MEMORY: Definition = per_application(
    "cluster-controller-node-memory",
    Kind::Amount,
    "If above 0, the default GB of memory in the admin cluster cluster-controllers",
    AT_DEPLOYMENT,
);
static LOGSERVER_MEMORY: Definition = per_application(
    "logserver-node-memory",
    Kind::Amount,
    "If above 0, the default GB of memory in the admin cluster logserver",
    AT_DEPLOYMENT,
);
static CPU_CAP: Definition = per_application(
    "container-cpu-cap",
    Kind::Amount,
    "If above 0, a container can use at most this many times its vcpu, even on an idle host. Default: 0",
    AT_ONCE,
);

static AUTOSCALING: Definition = per_application(
    "autoscaling",
    Kind::Switch,
    "Whether clusters with a range follow their load. Default: true",
    AT_ONCE,
);
static AUTOSCALING_LOG: Definition = per_application(
    "autoscaling-detailed-logging",
    Kind::Switch,
    "The server logs the figures behind each decision, and every size that it considers. Default: false",
    AT_ONCE,
);

static DEACTIVATE_ROUTING: Definition = per_application(
    "deactivate-routing",
    Kind::Switch,
    "An application's load balancers route to nothing. Default: false",
    AT_DEPLOYMENT,
);
static POOLED_BALANCERS: Definition = per_zone(
    "pre-provisioned-lb-count",
    Kind::Count,
    "How many load balancers are kept ready for new clusters, up to 100. Default: 0",
);

static REBOOT_INTERVAL: Definition = per_zone(
    "reboot-interval-in-days",
    Kind::Count,
    "A host is rebooted between one and two such intervals after its last boot; with 0, never. Default: 30",
);
static OS_UPGRADES: Definition =
    per_zone("max-os-upgrades", Kind::Count, "How many tenant hosts change their OS at a time. Default: 30");
static DEFER_OS_UPGRADE: Definition = Definition {
    id: FlagId::fixed("defer-os-upgrade"),
    description: "Holds back the OS upgrades of hosts. Default: false",
    effect: AT_ONCE,
    kind: Kind::Switch,
    dimensions: &[FlagDimension::Clave, FlagDimension::CloudAccount],
};
static SNAPSHOTS: Definition = per_zone(
    "snapshots-enabled",
    Kind::Switch,
    "A host with data on its root disk can have that replaced, by way of snapshots. Default: false",
);
static IMAGE_TAG: Definition = Definition {
    dimensions: {
        use FlagDimension::*;
        &[Hostname, NodeType, Tenant, Instance, ClusterType, ClusterId, Version]
    },
    id: FlagId::fixed("wanted-docker-tag"),
    description: "Replaces or extends the tag that the zone gives an image. Default: none",
    effect: AT_ONCE,
    kind: Kind::Tag,
};

/// All flags, ordered by id.
pub static DEFINITIONS: [&Definition; 19] = [
    &ADMIN_ARCHITECTURE,
    &AUTOSCALING,
    &AUTOSCALING_LOG,
    &CONTROLLER_MEMORY,
    &CPU_CAP,
    &DEACTIVATE_ROUTING,
    &DEFER_OS_UPGRADE,
    &INACTIVE_JOBS,
    &KEEP_STUCK_HOSTS,
    &LOGSERVER_MEMORY,
    &HOSTS_PER_HOUR,
    &OS_UPGRADES,
    &SKIP_REDEPLOYMENT,
    &POOLED_BALANCERS,
    &SPARE_CLUSTERS,
    &REBOOT_INTERVAL,
    &SHARED_HOSTS,
    &SNAPSHOTS,
    &IMAGE_TAG,
];

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum FlagError {
    #[error(
        "there is no flag '{id}'; {}",
        similar.map_or("`noderepo flags` lists them".into(), |it| format!("did you mean '{it}'?"))
    )]
    Undefined { id: FlagId, similar: Option<&'static str> },
    #[error("the flag {id} takes {kind}; {problem}")]
    WrongKind { id: FlagId, kind: Kind, problem: String },
    #[error("the flag {0} is the same for every application; set it for the whole zone")]
    NotPerApplication(FlagId),
    #[error("the flag {0} is set in the zone's flags_file, which wins; change it there, or use force")]
    Overridden(FlagId),
}

pub fn definition(id: &FlagId) -> Result<&'static Definition, FlagError> {
    DEFINITIONS.into_iter().find(|definition| definition.id == *id).ok_or_else(|| FlagError::Undefined {
        id: id.clone(),
        similar: nearest(id.as_str(), DEFINITIONS.map(|it| it.id.as_str())),
    })
}

/// Refuses data that could not have the effect that it was written for.
pub fn check(id: &FlagId, data: &FlagData, is_job: IsJob) -> Result<(), FlagError> {
    let Definition { kind, dimensions, .. } = *definition(id)?;
    if let Some(problem) = data.rules.iter().find_map(|rule| kind.objection(rule.value.as_ref()?, is_job)) {
        return Err(FlagError::WrongKind { id: id.clone(), kind, problem });
    }
    let mut conditions = data.rules.iter().flat_map(|rule| &rule.conditions);
    let of_applications = [FlagDimension::Tenant, FlagDimension::Application, FlagDimension::Instance];
    if !dimensions.contains(&FlagDimension::Instance) && conditions.any(|it| of_applications.contains(&it.dimension)) {
        return Err(FlagError::NotPerApplication(id.clone()));
    }
    Ok(())
}

/// Says whether a job has this name. Jobs read flags, so callers pass `Job::exists` in.
type IsJob = fn(&str) -> bool;

/// Replaces a flag's data. With `force`, the flag need not be defined, nor the values of its kind.
pub fn set(draft: &mut Draft, id: &FlagId, mut data: FlagData, force: bool, is_job: IsJob) -> Result<(), FlagError> {
    if !force {
        check(id, &data, is_job)?;
        if draft.settings().flag_overrides.contains_key(id) {
            return Err(FlagError::Overridden(id.clone()));
        }
    }
    while data.rules.pop_if(|rule| rule.value.is_none()).is_some() {}
    draft.control_mut().flags.insert(id.clone(), data);
    Ok(())
}

pub fn unset(draft: &mut Draft, id: &FlagId) {
    draft.control_mut().flags.remove(id);
}

impl Kind {
    fn objection(self, value: &Value, is_job: IsJob) -> Option<String> {
        let is_admitted = match self {
            Self::Switch => value.is_boolean(),
            Self::Count => value.is_u64(),
            Self::Amount => value.as_f64().is_some_and(|number| Quantity::try_from(number).is_ok()),
            Self::Jobs => value.as_array().is_some_and(|names| names.iter().all(|it| it.as_str().is_some_and(is_job))),
            Self::Architecture => value.as_str().is_some_and(|text| text.parse::<Architecture>().is_ok()),
            Self::Tag => value.as_str().is_some_and(|text| tag(&Version::default(), text).is_some()),
            Self::Clusters => return Vec::<SpareCluster>::deserialize(value).err().map(|error| error.to_string()),
            Self::SharedHosts => return SharedHosts::deserialize(value).err().map(|error| error.to_string()),
        };
        (!is_admitted).then(|| format!("{} is not that", types::abridged(&value.to_string())))
    }
}

impl Definition {
    /// The flag's value. A value may have been forced in, so a reader takes what it understands and ignores the rest.
    fn value<'a>(&self, zone: &'a Zone, application: Option<&ApplicationId>) -> Option<&'a Value> {
        self.value_with(zone, application, |_| None)
    }

    fn value_with<'a>(
        &self,
        zone: &'a Zone,
        application: Option<&ApplicationId>,
        more: impl Fn(FlagDimension) -> Option<String>,
    ) -> Option<&'a Value> {
        let settings = zone.settings();
        let given = |dimension| match dimension {
            FlagDimension::Tenant => Some(application?.tenant().to_string()),
            FlagDimension::Application => Some(application?.with_colons().rsplit_once(':')?.0.into()),
            FlagDimension::Instance => Some(application?.with_colons()),
            FlagDimension::Version => Some(settings.own_version.to_string()),
            FlagDimension::Cloud => Some("default".into()),
            FlagDimension::Environment => Some(settings.environment.to_string()),
            FlagDimension::Zone => Some(format!("{}.{}", settings.environment, settings.region)),
            _ => None,
        };
        let sources = [&settings.flag_overrides, &zone.control().flags];
        sources.into_iter().find_map(|flags| flags.get(&self.id)?.resolve(|it| more(it).or_else(|| given(it))))
    }
}

pub fn inactive_jobs(zone: &Zone) -> impl Iterator<Item = &str> {
    INACTIVE_JOBS.value(zone, None).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
}

pub(crate) fn is_job_inactive(zone: &Zone, job: &str) -> bool {
    inactive_jobs(zone).any(|name| name == job)
}

pub(crate) fn stuck_hosts_to_keep(zone: &Zone) -> u64 {
    KEEP_STUCK_HOSTS.value(zone, None).and_then(Value::as_u64).unwrap_or(0)
}

pub(crate) fn hosts_per_hour(zone: &Zone) -> u64 {
    HOSTS_PER_HOUR.value(zone, None).and_then(Value::as_u64).unwrap_or(40)
}

pub(crate) fn spare_clusters(zone: &Zone) -> Vec<SpareCluster> {
    SPARE_CLUSTERS.value(zone, None).and_then(|value| Vec::deserialize(value).ok()).unwrap_or_default()
}

/// The sizes of shared hosts. A zone without a provider ignores the flag.
pub(crate) fn shared_hosts(zone: &Zone) -> SharedHosts {
    let value = SHARED_HOSTS.value(zone, None).filter(|_| zone.settings().is_dynamic());
    value.and_then(|value| SharedHosts::deserialize(value).ok()).unwrap_or_default()
}

pub(crate) fn skips_redeployment(zone: &Zone, id: &ApplicationId) -> bool {
    SKIP_REDEPLOYMENT.value(zone, Some(id)).and_then(Value::as_bool).unwrap_or(false)
}

pub(crate) fn autoscales(zone: &Zone, id: &ApplicationId) -> bool {
    AUTOSCALING.value(zone, Some(id)).and_then(Value::as_bool).unwrap_or(true)
}

pub(crate) fn logs_autoscaling(zone: &Zone, id: &ApplicationId) -> bool {
    AUTOSCALING_LOG.value(zone, Some(id)).and_then(Value::as_bool).unwrap_or(false)
}

pub(crate) fn deactivates_routing(zone: &Zone, id: &ApplicationId) -> bool {
    DEACTIVATE_ROUTING.value(zone, Some(id)).and_then(Value::as_bool).unwrap_or(false)
}

pub(crate) fn pooled_balancers(zone: &Zone) -> u64 {
    POOLED_BALANCERS.value(zone, None).and_then(Value::as_u64).unwrap_or(0)
}

pub(crate) fn admin_architecture(zone: &Zone, id: &ApplicationId) -> Architecture {
    let flagged = ADMIN_ARCHITECTURE.value(zone, Some(id)).and_then(|value| value.as_str()?.parse().ok());
    flagged.unwrap_or(zone.settings().defaults.admin_architecture)
}

pub(crate) fn admin_memory(zone: &Zone, id: &ApplicationId, cluster: &ClusterId) -> Option<Quantity> {
    let flag = match cluster.as_str() {
        "cluster-controllers" => &CONTROLLER_MEMORY,
        "logserver" => &LOGSERVER_MEMORY,
        _ => return None,
    };
    Quantity::try_from(flag.value(zone, Some(id))?.as_f64()?).ok()?.stated()
}

pub(crate) fn cpu_cap(zone: &Zone, id: &ApplicationId) -> Option<Quantity> {
    Quantity::try_from(CPU_CAP.value(zone, Some(id))?.as_f64()?).ok()?.stated()
}

pub(crate) fn reboot_interval_in_days(zone: &Zone) -> u64 {
    REBOOT_INTERVAL.value(zone, None).and_then(Value::as_u64).unwrap_or(30)
}

pub(crate) fn most_os_upgrades(zone: &Zone) -> usize {
    OS_UPGRADES.value(zone, None).and_then(|value| value.as_u64()?.try_into().ok()).unwrap_or(30)
}

pub(crate) fn defers_os_upgrade(zone: &Zone, host: &Node) -> bool {
    let enclave = zone.settings().cloud.enclave(host.account.as_ref());
    let given = |dimension| match dimension {
        FlagDimension::Clave => Some(if enclave.is_some() { "enclave" } else { "noclave" }.into()),
        FlagDimension::CloudAccount => enclave.map(ToString::to_string),
        _ => None,
    };
    DEFER_OS_UPGRADE.value_with(zone, None, given).and_then(Value::as_bool).unwrap_or(false)
}

pub(crate) fn snapshots_enabled(zone: &Zone) -> bool {
    SNAPSHOTS.value(zone, None).and_then(Value::as_bool).unwrap_or(false)
}

pub(crate) fn image_tag(zone: &Zone, node: &Node, cluster: &ClusterSpec) -> Version {
    let given = |dimension| match dimension {
        FlagDimension::Hostname => Some(node.hostname.to_string()),
        FlagDimension::NodeType => Some(node.node_type.to_string()),
        FlagDimension::ClusterType => Some(cluster.cluster_type.to_string()),
        FlagDimension::ClusterId => Some(cluster.id.to_string()),
        FlagDimension::Version => Some(cluster.version.to_string()),
        _ => None,
    };
    let flagged = IMAGE_TAG.value_with(zone, Some(&cluster.owner), given).and_then(Value::as_str);
    flagged.and_then(|text| tag(&cluster.version, text)).unwrap_or_else(|| cluster.version.clone())
}

fn tag(version: &Version, flagged: &str) -> Option<Version> {
    match flagged {
        "" => Some(version.clone()),
        whole if whole.contains('.') => whole.parse().ok(),
        word => version.qualified(word).ok(),
    }
}
