//! The commands and their flags. The comments here are the help text.

mod access;
mod agent;
mod archives;
mod drill;
mod endpoints;
mod examples;
mod fleet;
mod operating;
mod serving;
mod simulate;
mod snapshots;
mod upgrade;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use types::{ApplicationId, Hostname};

pub(crate) use self::access::*;
pub(crate) use self::agent::*;
pub(crate) use self::archives::*;
pub(crate) use self::drill::{Drill, DrillCall};
pub(crate) use self::endpoints::{Endpoints, EndpointsAction};
pub(crate) use self::examples::command;
pub(crate) use self::fleet::*;
pub(crate) use self::operating::*;
pub(crate) use self::serving::*;
pub(crate) use self::simulate::*;
pub(crate) use self::snapshots::*;
pub(crate) use self::upgrade::*;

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
        place: ZoneLocation,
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
    /// List the built-in recipes, or show one with its settings and files
    Recipes {
        /// A built-in recipe, or the path of a folder
        name: Option<String>,
        /// Copy the recipe to a new folder, to change it there
        #[arg(long, value_name = "FOLDER", requires = "name")]
        copy_to: Option<PathBuf>,
    },
    /// Run an application on a throwaway zone under faults, and count the acknowledged writes that it loses
    Drill(Drill),
    /// Run a command of a drill beside a node
    #[command(hide = true)]
    DrillCall(DrillCall),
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
    Apps(Apps),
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
        /// Show how the moves get on, until they are over. Ctrl-C ends only the waiting
        #[arg(long, conflicts_with_all = ["cancel", "dry_run"])]
        wait: bool,
        #[command(flatten)]
        write: Write,
    },
    /// Mark hosts or nodes as broken, and replace them
    Fail {
        #[command(flatten)]
        nodes: ForcibleNodes,
        #[command(flatten)]
        data: GiveUp,
    },
    /// Take hosts or nodes out of use at once, and keep them as they are
    Park(ForcibleNodes),
    /// Take failed, parked or inactive nodes back into their clusters, with their data
    Recover(NodeNames),
    /// List every copy of data, and when it will be deleted
    Data(Data),
    /// Restart the services of an application, as fast as its clusters can bear
    Restart(Restart),
    /// Hand a cluster's primary role to a replica, with no write lost
    Switchover(Switchover),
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
    /// Print the script by which a shell completes these commands
    Completions { shell: clap_complete::Shell },
    /// Write a man page for each command into a folder
    Man { folder: PathBuf },
    /// Print the JSON Schema of the application file or the zone file, for an editor
    Schema { file: FileKind },
    /// Be the service of examples/hello.toml
    #[command(hide = true)]
    Hello { port: u16 },
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum FileKind {
    Application,
    Zone,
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
pub(crate) struct Catalog {
    /// A CSV table with the columns name and cost_per_hour. It may also have spot_cost_per_hour
    pub(crate) prices: PathBuf,
    /// Such as eu-north-1
    #[arg(long)]
    pub(crate) region: String,
    /// The largest data volume for a type that has no disk of its own. A shared host gets one of this size
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..=65536))]
    pub(crate) disk_gb: u32,
    /// What a GB of gp3 costs for a month. The data volume is added to the price of each type that needs one
    #[arg(long, value_name = "DOLLARS", default_value = "0.08", value_parser = agent::amount)]
    pub(crate) volume_price: types::Quantity,
    /// Leave out the types that have addresses for fewer nodes
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    pub(crate) node_addresses: u32,
}
