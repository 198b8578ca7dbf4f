//! The arguments of `snapshots`.

use clap::{Args, Subcommand};
use types::{Hostname, SnapshotId};

use super::Write;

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
