//! The arguments of `upgrade`.

use clap::{ArgGroup, Args, Subcommand};
use types::{NodeType, Version};

use super::Write;

#[derive(Subcommand)]
pub(crate) enum UpgradeAction {
    /// Take hosts to an OS version, as fast as their clusters can bear
    #[command(group(ArgGroup::new("wish").required(true).args(["version", "cancel", "resume"])))]
    Os {
        version: Option<Version>,
        /// Remove the target. Hosts that have begun go on
        #[arg(long)]
        cancel: bool,
        /// Go on with an upgrade that has halted
        #[arg(long)]
        resume: bool,
        #[command(flatten)]
        scope: UpgradeScope,
    },
    /// Set the version that hosts' agents are to have
    Agents {
        version: Version,
        #[command(flatten)]
        scope: UpgradeScope,
    },
    /// Have every host check its firmware
    Firmware {
        /// Withdraw the request
        #[arg(long)]
        cancel: bool,
        #[command(flatten)]
        write: Write,
    },
}

#[derive(Args)]
pub(crate) struct UpgradeScope {
    /// Or confighost, proxyhost or controllerhost
    #[arg(long = "type", value_name = "TYPE", default_value = "host")]
    pub(crate) node_type: NodeType,
    /// Although the version is lower than the present target
    #[arg(long)]
    pub(crate) force: bool,
    #[command(flatten)]
    pub(crate) write: Write,
}
