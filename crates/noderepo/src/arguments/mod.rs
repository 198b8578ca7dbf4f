//! The commands and their flags. The comments here are the help text.

mod access;
mod agent;
mod endpoints;
mod simulate;
mod upkeep;

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use terms::{ApplicationId, ClusterId, FlagId, Hostname, MachineId, State};

pub(crate) use self::access::*;
pub(crate) use self::agent::*;
pub(crate) use self::endpoints::{Endpoints, EndpointsAction};
pub(crate) use self::simulate::*;
pub(crate) use self::upkeep::*;
use crate::files::DecimalMark;

const AFTER_HELP: &str = "\
To look around, run `noderepo dev`, and `noderepo status` in another terminal.

Commands that call a server take its token from NODEREPO_TOKEN. They need none beside a server that was started \
with the defaults. Exit status: 0 done, 1 refused or failed, 2 wrong usage.";

/// Places the nodes of services that hold data on a fleet of hosts.
#[derive(Parser)]
#[command(name = "noderepo", version, after_help = AFTER_HELP)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) target: Target,
    /// Print one JSON document in place of tables
    #[arg(long, global = true, help_heading = "General options")]
    pub(crate) json: bool,
}

#[derive(Args)]
pub(crate) struct Target {
    /// The server to call, or several with commas between
    #[arg(long, global = true, env = "NODEREPO_SERVER", value_name = "URL", default_value = "http://127.0.0.1:4080")]
    #[arg(help_heading = "General options")]
    pub(crate) server: String,
    /// The authorities that may sign a server's certificate [default: the system's]
    #[arg(long, global = true, env = "NODEREPO_CA_FILE", value_name = "FILE", help_heading = "General options")]
    pub(crate) ca_file: Option<PathBuf>,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run a throwaway zone on this machine, with hosts, agents and a service
    Dev(Dev),
    /// Run a zone
    Serve(Serve),
    /// Run the nodes of this machine. The first time, NODEREPO_TOKEN must be an enrolment token
    Agent(Box<Agent>),
    /// Fill an empty store from another node repository's list of nodes, with no server running
    Import(Import),
    /// Save a running zone to a file
    Backup { file: PathBuf },
    /// Fill an empty store from a backup, with no server running
    Restore {
        /// What `backup` has written
        file: PathBuf,
        #[command(flatten)]
        place: Place,
    },
    /// List hosts, or add them from a table
    Hosts(Hosts),
    /// Show what deploying an application file would change
    Plan {
        /// The application file, in TOML or JSON
        file: PathBuf,
        #[command(flatten)]
        data: GiveUp,
    },
    /// Make an application what its file says
    Deploy {
        /// The application file, in TOML or JSON
        file: PathBuf,
        /// Return once it is accepted, and leave it to the zone to finish when its hosts have come
        #[arg(long)]
        no_wait: bool,
        #[command(flatten)]
        data: GiveUp,
        #[command(flatten)]
        write: Write,
    },
    /// Remove an application, and give up its nodes and their data
    Remove {
        /// As tenant.application.instance
        application: ApplicationId,
        #[command(flatten)]
        data: GiveUp,
        #[command(flatten)]
        write: Write,
    },
    /// Show the zone at a glance
    Status,
    /// List the nodes on the hosts
    Nodes(Nodes),
    /// List applications, or print the file of one
    Apps {
        /// As tenant.application.instance
        application: Option<ApplicationId>,
    },
    /// Show what has changed, who did it and why
    Events(Events),
    /// Say why a host, node or application is as it is, and what it waits for
    Explain {
        /// A hostname or an application id
        name: String,
    },
    /// Move the work off hosts or nodes, as fast as their clusters can bear
    Retire {
        #[arg(required = true)]
        hostnames: Vec<Hostname>,
        /// Withdraw the request. Nodes that have been replaced stay so
        #[arg(long)]
        cancel: bool,
        /// Then give the hosts back to their provider, which destroys them
        #[arg(long, conflicts_with = "cancel")]
        deprovision: bool,
        #[command(flatten)]
        write: Write,
    },
    /// Mark hosts or nodes as broken, and replace them
    Fail(TakeOut),
    /// Take hosts or nodes out of use at once, and keep them as they are
    Park(TakeOut),
    /// Restart the services of an application, as fast as its clusters can bear
    Restart {
        /// As tenant.application.instance
        application: ApplicationId,
        /// Only those of this cluster
        #[arg(long)]
        cluster: Option<ClusterId>,
        /// Only this node's
        #[arg(long)]
        hostname: Option<Hostname>,
        #[command(flatten)]
        write: Write,
    },
    /// Reboot hosts, as fast as their clusters can bear
    Reboot(Reboot),
    /// Show how upgrades of the hosts are going and what holds them up, or begin one
    Upgrade {
        #[command(subcommand)]
        action: Option<UpgradeAction>,
    },
    /// Say whether these hosts, or a whole rack, could be lost, and exit with 1 if not
    Capacity(Capacity),
    /// Show which hosts would be emptied and given back, and what that saves
    Consolidation,
    /// List where clients reach each cluster, or check that they can
    Endpoints(Endpoints),
    /// Print a table of flavors for cloud.catalog, from the instance types of an AWS region and your prices
    Catalog(Catalog),
    /// List the snapshots of nodes' data, or make, restore or delete one
    Snapshots {
        #[command(subcommand)]
        action: Option<SnapshotsAction>,
    },
    /// List the archives for nodes' logs, or change one
    Archives {
        #[command(subcommand)]
        action: Option<ArchivesAction>,
    },
    /// List the tokens, or change one
    Tokens {
        #[command(subcommand)]
        action: Option<TokensAction>,
    },
    /// List the secrets that run tables can name, or change one
    Secrets {
        #[command(subcommand)]
        action: Option<SecretsAction>,
    },
    /// Stop all planned disruption, until `resume`
    Pause(Write),
    /// End a pause
    Resume(Write),
    /// List the machines that are paid for and not on record, or settle one
    Machines {
        #[command(subcommand)]
        action: Option<MachinesAction>,
    },
    /// List the jobs, or run one
    Jobs {
        #[command(subcommand)]
        action: Option<JobsAction>,
    },
    /// List the feature flags, or change one
    Flags {
        #[command(subcommand)]
        action: Option<FlagsAction>,
    },
    /// Play a workload on the real rules and jobs in simulated time, with no server
    Simulate(Simulate),
    /// Time a server of its own on a generated zone, with an agent for each host
    Bench(Bench),
    /// Test the zone against its invariants, and exit with 1 if any is broken
    Check,
    /// Be the service of examples/hello.toml
    #[command(hide = true)]
    Hello { port: u16 },
}

#[derive(Args)]
pub(crate) struct Write {
    /// Show what would change, and change nothing
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// Why, for the zone's events
    #[arg(long, value_name = "TEXT")]
    pub(crate) reason: Option<String>,
}

#[derive(Args)]
pub(crate) struct Place {
    /// The zone file. Every key in it has a default
    #[arg(long, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// The folder that holds the zone [default: ~/.local/share/noderepo]
    #[arg(long, value_name = "DIR")]
    pub(crate) data: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct Serve {
    #[command(flatten)]
    pub(crate) place: Place,
    /// The address and port to serve on [default: the zone file's, or 127.0.0.1:4080]
    #[arg(long, value_name = "ADDR")]
    pub(crate) listen: Option<SocketAddr>,
    /// Where the other servers reach this one [default: the address that it listens on]
    #[arg(long, value_name = "URL")]
    pub(crate) url: Option<String>,
    /// The config server node that this server runs on, whose health it then reports
    #[arg(long, value_name = "HOSTNAME")]
    pub(crate) node: Option<Hostname>,
    /// Stop the clock and the jobs, to try an operation step by step. Changes are still stored
    #[arg(long)]
    pub(crate) rehearsal: bool,
    /// Replace the admin token, by NODEREPO_TOKEN or else by a new one in the data folder
    #[arg(long)]
    pub(crate) new_token: bool,
    /// Accept that the zone file gives the zone another environment, infrastructure tenant, provider or an empty store
    #[arg(long)]
    pub(crate) change_zone: bool,
    /// How to write the log to standard error [default: text on a terminal, otherwise json]
    #[arg(long, value_name = "FORMAT")]
    pub(crate) log_format: Option<LogFormat>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

#[derive(Args)]
pub(crate) struct Dev {
    /// An application file to deploy in place of the example
    pub(crate) application_file: Option<PathBuf>,
    /// The address and port to serve on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:4080")]
    pub(crate) listen: SocketAddr,
}

#[derive(Args)]
pub(crate) struct Catalog {
    /// A CSV table with the columns name and cost_per_hour. It may also have spot_cost_per_hour
    pub(crate) prices: PathBuf,
    /// Such as eu-north-1
    #[arg(long)]
    pub(crate) region: String,
    /// The largest data volume for a type that has no disk of its own. A shared host gets one of this size
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..=65536))]
    pub(crate) disk_gb: u32,
    /// Leave out the types that have addresses for fewer nodes
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    pub(crate) node_addresses: u32,
}

#[derive(Args)]
pub(crate) struct Import {
    /// The answer to GET /nodes/v2/node/?recursive=true
    pub(crate) file: PathBuf,
    #[command(flatten)]
    pub(crate) place: Place,
}

#[derive(Args)]
pub(crate) struct Hosts {
    #[command(subcommand)]
    pub(crate) action: Option<HostsAction>,
    /// Only hosts in these states
    #[arg(long, value_delimiter = ',')]
    pub(crate) state: Vec<State>,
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
    /// model and labels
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
pub(crate) struct GiveUp {
    /// Managed clusters that hold data, and that this may remove or drop groups of
    #[arg(long, value_name = "CLUSTER", value_delimiter = ',')]
    pub(crate) give_up_data: Vec<ClusterId>,
}

#[derive(Args)]
pub(crate) struct TakeOut {
    #[arg(required = true)]
    pub(crate) hostnames: Vec<Hostname>,
    /// Do it although a managed cluster cannot bear it
    #[arg(long)]
    pub(crate) force: bool,
    #[command(flatten)]
    pub(crate) write: Write,
}

#[derive(Subcommand)]
pub(crate) enum MachinesAction {
    /// Take a machine on record, as a parked host
    Adopt(Stray),
    /// Have a machine destroyed, with all that is on it
    Release(Stray),
}

#[derive(Args)]
pub(crate) struct Stray {
    pub(crate) id: MachineId,
    #[command(flatten)]
    pub(crate) write: Write,
}

#[derive(Subcommand)]
pub(crate) enum JobsAction {
    /// Run one pass of a job now, even if it is inactive
    Run {
        job: String,
        /// Show what would change, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(Subcommand)]
pub(crate) enum FlagsAction {
    /// Give a flag a value. Its values for single applications stay
    Set {
        #[command(flatten)]
        target: FlagTarget,
        /// In JSON, such as true, 3 or '["NodeFailer"]'. Anything else is taken for text
        value: String,
    },
    /// Give a flag its default again
    Unset(FlagTarget),
}

#[derive(Args)]
pub(crate) struct FlagTarget {
    pub(crate) flag: FlagId,
    /// Only for this application
    #[arg(long)]
    pub(crate) application: Option<ApplicationId>,
    /// Although the flag is not defined, or takes another kind of value
    #[arg(long)]
    pub(crate) force: bool,
    #[command(flatten)]
    pub(crate) write: Write,
}
