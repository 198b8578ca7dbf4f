//! The arguments of the commands that change a running zone.

use clap::{Args, Subcommand};
use types::{ApplicationId, ClusterId, FlagId, Hostname, MachineId};

use super::Write;

#[derive(Args, Default)]
pub(crate) struct GiveUp {
    /// The clusters that may lose data by this
    #[arg(long, value_name = "CLUSTER", value_delimiter = ',')]
    pub(crate) give_up_data: Vec<ClusterId>,
}

#[derive(Args)]
pub(crate) struct ForcibleNodes {
    #[arg(required = true)]
    pub(crate) hostnames: Vec<Hostname>,
    /// Do it although a cluster cannot bear it, and wait for no lease. The data is kept
    #[arg(long)]
    pub(crate) force: bool,
    #[command(flatten)]
    pub(crate) write: Write,
}

#[derive(Args)]
pub(crate) struct NodeNames {
    #[arg(required = true)]
    pub(crate) hostnames: Vec<Hostname>,
    #[command(flatten)]
    pub(crate) write: Write,
}

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(crate) struct Data {
    /// Only the copies of this application, as tenant.application.instance
    pub(crate) application: Option<types::ApplicationId>,
    #[command(subcommand)]
    pub(crate) action: Option<DataAction>,
}

#[derive(Subcommand)]
pub(crate) enum DataAction {
    /// Say that retired nodes have handed over all their data, so that they may leave and be wiped
    Drained(NodeNames),
    /// Wipe the kept data of failed, parked or inactive nodes now, or give up a host's folders that are not on record
    Discard(NodeNames),
}

#[derive(Subcommand)]
pub(crate) enum MachinesAction {
    /// Take a machine on record, as a parked host
    Adopt(Stray),
    /// Have a machine destroyed, with all that is on it, or a load balancer deleted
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

#[derive(Args)]
pub(crate) struct Reboot {
    #[arg(required_unless_present = "all")]
    pub(crate) hostnames: Vec<Hostname>,
    /// Every host
    #[arg(long, conflicts_with = "hostnames")]
    pub(crate) all: bool,
    #[command(flatten)]
    pub(crate) write: Write,
}

#[derive(Args)]
pub(crate) struct Restart {
    /// As tenant.application.instance
    pub(crate) application: types::ApplicationId,
    /// Only those of this cluster
    #[arg(long)]
    pub(crate) cluster: Option<types::ClusterId>,
    /// Only this node's
    #[arg(long)]
    pub(crate) hostname: Option<Hostname>,
    /// Restart all these nodes at once, although their clusters may become unavailable
    #[arg(long)]
    pub(crate) force: bool,
    #[command(flatten)]
    pub(crate) write: Write,
}

#[derive(Args)]
pub(crate) struct Switchover {
    /// As tenant.application.instance
    pub(crate) application: ApplicationId,
    /// The cluster, if several have a primary
    #[arg(long)]
    pub(crate) cluster: Option<ClusterId>,
    /// The node that is to take over [default: a replica that is not about to stop]
    #[arg(long, value_name = "NODE")]
    pub(crate) to: Option<Hostname>,
    /// If there is no primary to hand over, promote the best node that answers, although acknowledged writes may be lost
    #[arg(long)]
    pub(crate) force: bool,
    #[command(flatten)]
    pub(crate) write: Write,
}
