//! The arguments of `upgrade`, `reboot`, `capacity`, `archives` and `snapshots`.

use clap::{ArgGroup, Args, Subcommand};
use types::{CloudAccount, FailureDomain, Hostname, Location, NodeType, SnapshotId, Switch, Tenant, Version};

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

#[derive(Subcommand)]
pub(crate) enum ArchivesAction {
    /// Have the logs of nodes uploaded before they are wiped
    Set {
        /// Such as s3://bucket/logs or file:///srv/logs
        uri: Location,
        #[command(flatten)]
        whose: ArchiveOwner,
    },
    /// Stop that. What is uploaded stays
    Remove(ArchiveOwner),
}

#[derive(Args)]
pub(crate) struct ArchiveOwner {
    #[arg(long, required_unless_present = "account")]
    pub(crate) tenant: Option<Tenant>,
    /// For the nodes in a cloud account that has a network of its own
    #[arg(long, conflicts_with = "tenant")]
    pub(crate) account: Option<CloudAccount>,
    #[command(flatten)]
    pub(crate) write: Write,
}

#[derive(Subcommand)]
pub(crate) enum SnapshotsAction {
    /// Save a node's data. It is stopped meanwhile, once its cluster can bear that
    Create {
        hostname: Hostname,
        #[command(flatten)]
        write: Write,
    },
    /// Replace a node's data by a snapshot of it
    Restore {
        #[command(flatten)]
        target: SnapshotTarget,
        /// Although the node is in a quorum, or the snapshot is of an earlier node with its hostname
        #[arg(long)]
        force: bool,
    },
    /// Delete a snapshot, with its file
    Delete {
        #[command(flatten)]
        target: SnapshotTarget,
        /// Although its node is at work on it, or needs it
        #[arg(long)]
        force: bool,
    },
}

#[derive(Args)]
pub(crate) struct SnapshotTarget {
    pub(crate) hostname: Hostname,
    pub(crate) id: SnapshotId,
    #[command(flatten)]
    pub(crate) write: Write,
}
