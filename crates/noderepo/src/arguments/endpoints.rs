//! The arguments of `endpoints`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use types::ApplicationId;

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(crate) struct Endpoints {
    #[command(subcommand)]
    pub(crate) action: Option<EndpointsAction>,
    /// Only this application's
    pub(crate) application: Option<ApplicationId>,
}

#[derive(Subcommand)]
pub(crate) enum EndpointsAction {
    /// Ask DNS and the load balancers whether clients can reach an application, and exit with 1 if not
    Check { application: ApplicationId },
    /// Print the proxies that HAProxy's configuration needs, one for each of the zone's ports
    Haproxy {
        /// The zone file
        #[arg(long, value_name = "FILE")]
        config: PathBuf,
        /// The most addresses behind one load balancer, those that are leaving included
        #[arg(long, default_value_t = 64, value_parser = clap::value_parser!(u32).range(1..=20_000))]
        servers: u32,
    },
}
