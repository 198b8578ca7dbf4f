//! Copying a folder to another machine while it is in use.
//!
//! A [`Sender`] makes *passes*. In each, it compares its folder with the target's listing, and sends the blocks that
//! differ. Live passes run beside the service. The final pass runs once the service has stopped, and succeeds only if the
//! target has synced a tree that is equal to the source.
//!
//! The sender keeps nothing between passes, and the target keeps only a cache of what it has read. Either can therefore
//! be killed at any time, and the next pass goes on from what the target has on its disk.

mod applying;
mod attributes;
mod blocks;
mod cache;
mod listener;
mod listing;
mod messages;
mod pacing;
mod pass;
mod receiving;
mod sender;
mod stamps;
#[cfg(test)]
mod tests;
mod tls;
mod walk;
mod wire;
mod writers;

use std::io;

pub use listener::{Expected, Listener};
pub use receiving::Destination;
pub use sender::{Progress, Route, Sender};

/// The secret that the two ends of one transfer share.
pub type Key = [u8; 32];

/// Why a pass has failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Another pass may succeed.
    #[error("the connection to the target failed: {0}")]
    Connection(io::Error),
    #[error("its data cannot be read: {0}")]
    Source(#[from] io::Error),
    #[error("the target {0}")]
    Target(String),
    #[error("the copy differs from the original, which something may still be writing to")]
    Differs,
    #[error("{program} (process {pid}) has {} open for writing although the service has stopped; end it", file.display())]
    InUse { program: String, pid: i32, file: std::path::PathBuf },
    #[error("the copy was called off")]
    Cancelled,
}
