//! The arguments of the commands that list things, and of `hosts add`.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use types::{ApplicationId, ClusterId, FailureDomain, Hostname, State, Switch};

use super::Write;
use crate::files::DecimalMark;

#[derive(Args)]
pub(crate) struct Hosts {
    #[command(subcommand)]
    pub(crate) action: Option<HostsAction>,
    /// Only hosts in these states
    #[arg(long, value_delimiter = ',')]
    pub(crate) state: Vec<State>,
    /// Only those in this rack or availability zone
    #[arg(long, value_name = "NAME")]
    pub(crate) failure_domain: Option<FailureDomain>,
    /// Only those on this switch
    #[arg(long, value_name = "NAME")]
    pub(crate) switch: Option<Switch>,
    /// Only those that have this in their names
    #[arg(long, value_name = "TEXT")]
    pub(crate) search: Option<String>,
    /// The order. Amounts come with the largest first
    #[arg(long, value_name = "KEY", default_value = "name")]
    pub(crate) sort: HostOrder,
}

#[derive(Subcommand)]
pub(crate) enum HostsAction {
    /// Add the hosts of a table, and update those that the zone knows
    Add(AddHosts),
}

#[derive(Args)]
pub(crate) struct AddHosts {
    /// A CSV table with the columns hostname, vcpu, memory_gb and disk_gb. It may also have bandwidth_gbps, gpu_count,
    /// gpu_memory_gb, gpu_type, disk_speed, storage_type, architecture, flavor, address, pool, failure_domain, switch,
    /// model, labels and status. An export from NetBox or MAAS will do, and so will the output of `hosts --json`
    #[arg(required_unless_present = "nodes")]
    pub(crate) file: Option<PathBuf>,
    /// Put new hosts in service at once
    #[arg(long)]
    pub(crate) ready: bool,
    /// A second table, of nodes that run on the hosts already, with the columns application, cluster, type, host, vcpu,
    /// memory_gb and disk_gb. It may also have bandwidth_gbps, gpu_count, group, index, hostname, address and version
    #[arg(long, value_name = "TABLE")]
    pub(crate) nodes: Option<PathBuf>,
    /// The decimal mark of the tables, where a number such as 1.024 leaves that open
    #[arg(long, value_name = "MARK")]
    pub(crate) decimal: Option<DecimalMark>,
    #[command(flatten)]
    pub(crate) write: Write,
}

#[derive(Args)]
pub(crate) struct Nodes {
    /// Only this application's nodes
    pub(crate) application: Option<ApplicationId>,
    /// Only those of clusters with this name
    #[arg(long)]
    pub(crate) cluster: Option<ClusterId>,
    /// Only those on this host
    #[arg(long)]
    pub(crate) host: Option<Hostname>,
    /// Only those in these states
    #[arg(long, value_delimiter = ',')]
    pub(crate) state: Vec<State>,
    /// Only those that have this in their names
    #[arg(long, value_name = "TEXT")]
    pub(crate) search: Option<String>,
    /// The order. Amounts come with the largest first
    #[arg(long, value_name = "KEY", default_value = "application")]
    pub(crate) sort: NodeOrder,
}

#[derive(Args)]
pub(crate) struct Events {
    /// Begin after this revision
    #[arg(long, value_name = "REVISION", conflicts_with = "last")]
    pub(crate) since: Option<u64>,
    /// Begin with this many of the latest
    #[arg(long, value_name = "COUNT", default_value_t = 20)]
    pub(crate) last: u64,
    /// Go on as new ones come. With --json, each is a line
    #[arg(long, short)]
    pub(crate) follow: bool,
    /// Show every change of an event, however many there are
    #[arg(long)]
    pub(crate) all: bool,
}

#[derive(Args)]
pub(crate) struct Apps {
    /// As tenant.application.instance
    #[arg(conflicts_with = "search")]
    pub(crate) application: Option<ApplicationId>,
    /// Only those that have this in their names
    #[arg(long, value_name = "TEXT")]
    pub(crate) search: Option<String>,
    /// The order. Amounts come with the largest first
    #[arg(long, value_name = "KEY", default_value = "name")]
    pub(crate) sort: AppOrder,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum HostOrder {
    Name,
    State,
    Domain,
    Nodes,
    FreeVcpu,
    FreeMemory,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum NodeOrder {
    Application,
    Name,
    State,
    Host,
    Vcpu,
    Memory,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum AppOrder {
    Name,
    Nodes,
    Cost,
    Unused,
}

#[derive(Args)]
pub(crate) struct Capacity {
    /// [default: the fewest hosts that are found to be too many]
    pub(crate) hostnames: Vec<Hostname>,
    /// All hosts in this rack or availability zone
    #[arg(long, value_name = "NAME")]
    pub(crate) failure_domain: Option<FailureDomain>,
    /// All hosts on this switch
    #[arg(long, value_name = "NAME")]
    pub(crate) switch: Option<Switch>,
}
