//! Why a deployment was refused.

use types::{
    ApplicationId, Architecture, BalancerId, CloudAccount, ClusterId, Hostname, Quantity, Range, Slug, Span, Tenant,
    listed,
};
use zone::{Dimension, Size};

use crate::balancing::EndpointProblem;
use crate::buying::CannotBuy;
use crate::placement::Shortage;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum DeployError {
    #[error("No application '{0}'")]
    NotFound(ApplicationId),
    #[error("{0} belongs to the zone's own tenant, whose applications the zone deploys itself; use another tenant")]
    Infrastructure(ApplicationId),
    #[error("the application has no clusters; give it one, such as [clusters.web], or remove the application")]
    NoClusters,
    #[error("the run tables of tenant {tenant} would have over {most_mb} MB in all; put large files in the image")]
    TooMuchText { tenant: Tenant, most_mb: usize },
    #[error("{0} has no cluster {1} whose data could be given up; check the name")]
    NoSuchCluster(ApplicationId, ClusterId),
    #[error(
        "{given} spells a name of the application {known} in another letter case; spell it alike, or choose another"
    )]
    OtherCase { given: ApplicationId, known: ApplicationId },
    #[error("an application may have {most} clusters; split this one")]
    TooManyClusters { most: usize },
    #[error("the routing application takes every proxy, so it has one cluster, 'routing', and states no nodes")]
    Routing,
    #[error("cluster {cluster}: {problem}")]
    Invalid { cluster: ClusterId, problem: Problem },
    #[error("this zone does not let applications bring the account {0}; leave it out, or set cloud.allow_enclave")]
    NoEnclaves(CloudAccount),
    #[error("{0} is in another cloud account than the one asked for; remove the application to change its account")]
    OtherAccount(Hostname),
    #[error("cluster {cluster} may grow to {nodes} nodes, and the quota of {tenant} allows {quota}; ask for fewer")]
    ClusterOverQuota { tenant: Tenant, cluster: ClusterId, nodes: u32, quota: u32 },
    #[error(
        "{what} would bring {tenant} to ${cost:.2} an hour, and its budget is ${budget:.2}; \
         ask for less, or raise the quota"
    )]
    OverBudget { tenant: Tenant, what: &'static str, cost: Quantity, budget: Quantity },
    #[error("cannot give cluster {cluster} of {application} {size}: {shortage}")]
    NoRoom { application: ApplicationId, cluster: ClusterId, size: Box<Size>, shortage: Box<Shortage> },
    #[error("{host} no longer has the room or the ports that {node} was to get; deploy again")]
    RoomTaken { node: Hostname, host: Hostname },
    #[error("a bootstrap deployment of cluster {cluster} would have to take {node} into use; deploy in the usual way")]
    BootstrapWouldAdd { cluster: ClusterId, node: Hostname },
    #[error(
        "this {what} cluster {cluster}, which can lose its data; if that is meant, add --give-up-data {cluster}, \
         or the parameter give_up_data={cluster}"
    )]
    WouldLoseData { what: &'static str, cluster: ClusterId },
    #[error("the nodes or load balancers of {0} have changed since it was prepared; deploy again")]
    Stale(ApplicationId),
    #[error("cannot buy hosts for cluster {cluster} of {application}, which wants {size}: {cause}")]
    CannotBuy { application: ApplicationId, cluster: ClusterId, size: Box<Size>, cause: Box<CannotBuy> },
    #[error("host_ttl keeps hosts that nobody uses, so it needs a cloud_account that pays for them")]
    HostTtl,
    #[error("a read share is a fraction of the application's queries; give it from 0 to 1")]
    ReadShare,
    #[error("the load balancer {id} cannot be made: {cause}")]
    Balancer { id: BalancerId, cause: String },
    #[error("these nodes are no longer reserved or active for {application}: {}; deploy again", listed(nodes))]
    NodesMissing { application: ApplicationId, nodes: Vec<Hostname> },
}

/// What is wrong with a cluster as it was asked for.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("it needs at least 1 node; to remove a cluster, leave it out")]
    NoNodes,
    #[error("its primary table lacks the hook {0}; give all of position, promote, follow and demote")]
    PrimaryHook(&'static str),
    #[error("a primary table does not go with {0}; take one of the two out")]
    PrimaryConflict(&'static str),
    #[error("primary.synchronous counts replicas, and the cluster can have as few as {most}; lower it, or add nodes")]
    Synchronous { most: u32 },
    #[error("a cluster with a primary table has at most {most} nodes; split it")]
    TooManyReplicas { most: u32 },
    #[error(
        "give primary.failover_after from {} to {}",
        types::Primary::SOONEST_FAILOVER,
        types::Primary::LATEST_FAILOVER
    )]
    FailoverAfter,
    #[error(
        "a running cluster cannot gain or lose its primary table, since it could have two primaries meanwhile; add a \
         cluster under another name, and copy the data to it"
    )]
    PrimaryChange,
    #[error("{nodes} nodes are more than the {most} that a cluster may have; split it")]
    TooManyNodes { nodes: u32, most: u32 },
    #[error("in prod it needs at least {fewest} nodes, so that one can be away; ask for more")]
    TooFewNodes { fewest: u32 },
    #[error("{nodes} nodes cannot be divided into {groups} equal groups; change either number")]
    UnevenGroups { nodes: u32, groups: u32 },
    #[error("no size within its limits has groups of {0} nodes; change nodes, groups or group_size")]
    GroupSize(Range<u32>),
    #[error("it asks for {asked} {}, and this zone's least is {least}; ask for more", dimension.unit())]
    BelowLimit { dimension: Dimension, asked: Quantity, least: Quantity },
    #[error("its range of {} starts at the default of {least}, which is above its end; state both ends", dimension.unit())]
    DefaultAboveMax { dimension: Dimension, least: Quantity },
    #[error("in this zone only container clusters can have GPUs")]
    GpusForContainersOnly,
    #[error("the zone has no image for nodes with GPUs; have its operator set zone.tenant_gpu_image")]
    NoGpuImage,
    #[error("in this zone an image has a registry and two more segments; write it like registry.example/team/name")]
    ShortImage,
    #[error("it names a GPU type or memory but no GPUs; add gpu_count")]
    GpuWithoutCount,
    #[error("a content cluster holds data, so it cannot be stateless; leave 'stateful' out")]
    StatelessContent,
    #[error("max_per_domain must be at least 1, and goes with spread = \"required\"")]
    DomainLimit,
    #[error("a quorum cluster is one group, of which one member is away at a time; leave groups and max_down out")]
    QuorumShape,
    #[error("max_down must be at least 1, or no node could ever be restarted")]
    MaxDown,
    #[error("a cluster that is not stateful keeps no copies; leave 'stateful' or 'copies' out")]
    StatelessCopies,
    #[error("the members of a quorum must keep their data; leave 'copies' out, or give at least 1")]
    QuorumWithoutCopies,
    #[error("replace_after and drain_timeout need to know how its nodes are; add reports_health = true")]
    NeedsReports,
    #[error("its port '{0}' needs a number from 1 to 65535 that none of its other ports has")]
    Port(Slug),
    #[error("the port {0} is reserved for the hosts' own services, such as SSH and the zone's servers; choose another")]
    HostPort(u16),
    #[error("it refers to the port '{0}', which run.ports does not have")]
    UnknownPort(Slug),
    #[error("its run table says how to run something, and not what; add a command or an image")]
    NothingToRun,
    #[error("it names the secret '{1}', which is not set; check the name, or run `noderepo secrets set {0} {1}`")]
    UnknownSecret(ApplicationId, Slug),
    #[error(transparent)]
    Reference(#[from] super::references::ReferenceProblem),
    #[error("it may have {0} endpoints; use fewer")]
    TooManyEndpoints(usize),
    #[error("run.{0} applies to containers alone; add an image, or leave it out")]
    NeedsImage(&'static str),
    #[error("its health check needs exactly one of http, tcp and a command that is not empty; or leave health out")]
    Probes,
    #[error(
        "run.health.restart_after must be never, or from 1s to less than the {replace_after} after which a node is replaced"
    )]
    RestartAfter { replace_after: Span },
    #[error("run.health.interval must be from 1s to less than the {replace_after} after which a node is replaced")]
    CheckInterval { replace_after: Span },
    #[error("its name differs from that of the cluster {0} only in letter case; spell it alike, or choose another")]
    OtherCase(ClusterId),
    #[error(
        "its commands, variables and files could be over {} MB once they are filled in, with each secret at its \
         largest; use fewer placeholders", types::Run::LARGEST_FILLED >> 20
    )]
    TooLargeFilled,
    #[error("run.{key} may be {most} at most, since it holds up the maintenance of a host; make it shorter")]
    TooLong { key: &'static str, most: Span },
    #[error("the ulimit {name} must be from 0 to {most}, since other nodes share the host; state such a number")]
    HighUlimit { name: types::Ulimit, most: i64 },
    #[error("a ulimit is 0 or more, or -1 for no limit")]
    Ulimit,
    #[error("only the members of a quorum forget one another; add quorum = true, or leave the hook out")]
    ForgetWithoutQuorum,
    #[error("a timeout is at least 1s, and not never")]
    Timeout,
    #[error("its lease must be at least {least}, and shorter than the {replace_after} after which a node is replaced")]
    Lease { least: Span, replace_after: Span },
    #[error("its data is on {0} hosts, and a cluster that holds data never mixes architectures; state {0}")]
    OtherArchitecture(Architecture),
    #[error(
        "spot hosts can all be taken back at once, so they are for clusters without data or a quorum; leave market out"
    )]
    Spot,
    #[error(transparent)]
    Endpoint(EndpointProblem),
}

impl DeployError {
    /// Whether the error is sure to end with time alone.
    pub(crate) fn ends_by_itself(&self) -> bool {
        matches!(self, Self::CannotBuy { cause, .. } if matches!(**cause, CannotBuy::Throttled(_)))
    }

    /// The keys that lead to the part of the document that is at fault.
    pub fn path(&self) -> Vec<String> {
        let (cluster, keys): (_, &[&str]) = match self {
            Self::Invalid { cluster, problem } => (cluster, problem.keys()),
            Self::ClusterOverQuota { cluster, .. } => (cluster, &["nodes"]),
            Self::NoRoom { cluster, .. } | Self::CannotBuy { cluster, .. } => (cluster, &[]),
            Self::HostTtl => return vec!["host_ttl".into()],
            Self::NoEnclaves(_) => return vec!["cloud_account".into()],
            Self::Infrastructure(_) | Self::OtherCase { .. } => return vec!["id".into()],
            _ => return Vec::new(),
        };
        ["clusters", cluster.as_str()].iter().chain(keys).map(ToString::to_string).collect()
    }
}

impl Problem {
    fn keys(&self) -> &'static [&'static str] {
        match self {
            Self::NoNodes | Self::TooManyNodes { .. } | Self::TooFewNodes { .. } => &["nodes"],
            Self::TooManyReplicas { .. } => &["nodes"],
            Self::PrimaryHook(_) => &["primary", "hooks"],
            Self::PrimaryConflict(_) | Self::PrimaryChange => &["primary"],
            Self::Synchronous { .. } => &["primary", "synchronous"],
            Self::FailoverAfter => &["primary", "failover_after"],
            Self::UnevenGroups { .. } => &["groups"],
            Self::GroupSize(_) => &["group_size"],
            Self::BelowLimit { dimension, .. } | Self::DefaultAboveMax { dimension, .. } => match dimension {
                Dimension::Gpus => &["resources", "gpu_count"],
                Dimension::Vcpu => &["resources", "vcpu"],
                Dimension::Memory => &["resources", "memory_gb"],
                Dimension::Disk => &["resources", "disk_gb"],
                Dimension::Bandwidth => &["resources", "bandwidth_gbps"],
            },
            Self::GpusForContainersOnly | Self::GpuWithoutCount | Self::OtherArchitecture(_) => &["resources"],
            Self::Spot => &["resources", "market"],
            Self::Endpoint(_) => &["endpoint"],
            Self::TooManyEndpoints(_) => &["endpoints"],
            Self::Reference(problem) => problem.keys(),
            Self::NoGpuImage => &["resources", "gpu_count"],
            Self::ShortImage => &["run", "image"],
            Self::StatelessContent => &["stateful"],
            Self::StatelessCopies | Self::QuorumWithoutCopies => &["copies"],
            Self::DomainLimit => &["max_per_domain"],
            Self::QuorumShape => &["quorum"],
            Self::MaxDown => &["max_down"],
            Self::NeedsReports | Self::OtherCase(_) => &[],
            Self::Port(_) | Self::HostPort(_) => &["run", "ports"],
            Self::UnknownPort(_) | Self::UnknownSecret(..) | Self::NothingToRun | Self::Timeout => &["run"],
            Self::NeedsImage(_) | Self::TooLargeFilled | Self::TooLong { .. } => &["run"],
            Self::Probes => &["run", "health"],
            Self::RestartAfter { .. } => &["run", "health", "restart_after"],
            Self::CheckInterval { .. } => &["run", "health", "interval"],
            Self::Ulimit | Self::HighUlimit { .. } => &["run", "ulimits"],
            Self::ForgetWithoutQuorum => &["run", "hooks", "forget"],
            Self::Lease { .. } => &["run", "lease"],
        }
    }
}
