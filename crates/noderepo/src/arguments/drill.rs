//! The arguments of `drill`.

use std::path::PathBuf;

use clap::Args;
use drill::Fault;
use types::{Hostname, Span, Template};

#[derive(Args)]
pub(crate) struct Drill {
    /// The application file. A cluster's recipe, or its `drill` table, says how records are written and read
    pub(crate) file: PathBuf,
    /// The number of faults
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u16).range(1..=200))]
    pub(crate) faults: u16,
    /// Only these kinds of fault, with commas between
    #[arg(long, value_name = "KINDS", value_delimiter = ',', ignore_case = true)]
    pub(crate) only: Vec<Fault>,
    /// The seed that gives the order of the faults and their victims
    #[arg(long, default_value_t = 1)]
    pub(crate) seed: u64,
    /// The time in which the application must start, and must recover from each fault
    #[arg(long, value_name = "TIME", default_value = "3m")]
    pub(crate) timeout: Span,
    /// Write a web page with the timeline
    #[arg(long, value_name = "FILE")]
    pub(crate) report: Option<PathBuf>,
    /// Keep the logs of the agents and the services in this folder
    #[arg(long, value_name = "FOLDER")]
    pub(crate) logs: Option<PathBuf>,
    /// Give the hosts loopback addresses. On any other, OpenSearch demands higher limits than some machines allow
    #[arg(long)]
    pub(crate) loopback: bool,
    /// The command has started itself again in network and mount namespaces of its own
    #[arg(long, hide = true)]
    pub(crate) in_namespaces: bool,
}

#[derive(Args)]
pub(crate) struct DrillCall {
    pub(crate) data: PathBuf,
    pub(crate) node: Hostname,
    pub(crate) timeout: Span,
    pub(crate) record: u64,
    #[arg(last = true)]
    pub(crate) command: Vec<Template>,
}
