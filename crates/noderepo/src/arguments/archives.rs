//! The arguments of `archives`.

use clap::{Args, Subcommand};
use types::{CloudAccount, Location, Tenant};

use super::Write;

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
