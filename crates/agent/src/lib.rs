//! The agent, which makes one host match the zone.
//!
//! The agent polls the server, and the server never calls the agent. Each node has a supervisor, which compares what
//! runs with what is wanted, takes one step, and asks the gate before any step that disrupts. Services run on while the
//! agent restarts or the server is away, and all that a restarted agent needs to adopt them is in its data folder.

mod archive;
mod command;
mod enrol;
mod firewall;
mod folders;
mod health;
mod host;
mod host_operations;
pub mod huge_pages;
mod launch;
mod leases;
mod link;
mod main_loop;
mod node_tasks;
mod orders;
mod polling;
mod runtime;
mod sampling;
mod store;
mod supervisor;

use std::path::PathBuf;

pub use enrol::{Machine, enrol};
pub use folders::{adopt, discard, stop_nodes};
pub use host_operations::Commands;
pub use main_loop::run;
pub use runtime::RuntimeOptions;
pub use store::{Identity, Store};
use types::Hostname;

const BYTES_IN_GB: f64 = (1_u64 << 30) as f64;

/// Does long work that blocks on a thread of its own, which the agent does not wait for when it is stopped.
async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> std::io::Result<T> {
    let (give, outcome) = tokio::sync::oneshot::channel();
    std::thread::Builder::new().spawn(|| give.send(work()).is_ok())?;
    outcome.await.map_err(std::io::Error::other)
}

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
    #[error("{host} has no node {node}; `noderepo nodes --host {host}` lists those that it has")]
    NoNode { node: Hostname, host: Hostname },
    #[error("no folder here has the id '{0}' and is without a node; `noderepo status` lists those that are")]
    NoStray(String),
    #[error("the agent does not understand all of its assignment, so it leaves every folder alone; upgrade it")]
    NotUnderstood,
    #[error(transparent)]
    Server(#[from] api::ClientError),
}
