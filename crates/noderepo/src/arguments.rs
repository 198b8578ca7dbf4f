//! The commands and their flags. The comments here are the help text.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use terms::{ApplicationId, ClusterId, Hostname, State};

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
    /// The server to call
    #[arg(long, global = true, env = "NODEREPO_SERVER", value_name = "URL", default_value = "http://127.0.0.1:4080")]
    #[arg(help_heading = "General options")]
    pub(crate) server: String,
    /// Print one JSON document in place of tables
    #[arg(long, global = true, help_heading = "General options")]
    pub(crate) json: bool,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run a throwaway zone with example hosts and an application
    Dev(Dev),
    /// Run a zone
    Serve(Serve),
    /// Fill an empty store from another node repository's list of nodes, with no server running
    Import(Import),
    /// List hosts, or add them from a table
    Hosts(Hosts),
    /// Show what deploying an application file would change
    Plan {
        /// The application file, in TOML or JSON
        file: PathBuf,
    },
    /// Make an application what its file says
    Deploy {
        /// The application file, in TOML or JSON
        file: PathBuf,
        #[command(flatten)]
        write: Write,
    },
    /// Remove an application, and give up its nodes and their data
    Remove {
        /// As tenant.application.instance
        application: ApplicationId,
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
    /// Test the zone against its invariants, and exit with 1 if any is broken
    Check,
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
    /// Stop the clock and the jobs, to try an operation step by step. Changes are still stored
    #[arg(long)]
    pub(crate) rehearsal: bool,
    /// Replace the admin token, by NODEREPO_TOKEN or else by a new one in the data folder
    #[arg(long)]
    pub(crate) new_token: bool,
    /// Accept that the zone file gives the zone another environment or infrastructure tenant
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
