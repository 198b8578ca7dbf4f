//! The agent, which makes one host match the zone.
//!
//! It pulls: the server never calls it. Each node has a keeper, which looks at what is and what is wanted, takes one
//! step, and asks the gate before any that disrupts. Services are no children that die with it. They run on while the
//! agent restarts or the server is away, and all that a restarted agent needs to adopt them is in its data folder.

mod enrol;
mod health;
mod host;
mod keeper;
mod launch;
mod link;
mod process;
mod runtime;
mod store;

use std::path::PathBuf;

pub use enrol::{Machine, enrol};
pub use host::{run, stop_nodes};
pub use store::{Identity, Store};

#[derive(Debug, thiserror::Error)]
pub enum AgentError {
    #[error("there is no folder {}; mount the disk that the nodes' data is on, or make the folder", .0.display())]
    NoFolder(PathBuf),
    #[error("another agent is using {}; stop that one first", .0.display())]
    InUse(PathBuf),
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: std::io::Error },
    #[error("cannot tell this machine's {0}; give it with --{0}")]
    Unmeasured(&'static str),
    #[error(transparent)]
    Server(#[from] api::ClientError),
}
