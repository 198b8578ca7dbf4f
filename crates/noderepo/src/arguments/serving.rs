//! The arguments of the commands that hold a zone themselves.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use types::Hostname;

#[derive(Args)]
pub(crate) struct ZoneLocation {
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
    pub(crate) place: ZoneLocation,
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
    /// Also answer DNS for the names of clusters and nodes, at this address and port
    #[arg(long, value_name = "ADDR")]
    pub(crate) dns: Option<SocketAddr>,
}

#[derive(Args)]
pub(crate) struct Import {
    /// The answer to GET /nodes/v2/node/?recursive=true
    pub(crate) file: PathBuf,
    #[command(flatten)]
    pub(crate) place: ZoneLocation,
}
