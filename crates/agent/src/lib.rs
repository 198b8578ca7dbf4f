//! The agent, which makes one host match the zone.
//!
//! The agent polls the server, and the server never calls the agent. Each node has a supervisor, which compares what
//! runs with what is wanted, takes one step, and asks the gate before any step that disrupts. Services run on while the
//! agent restarts or the server is away, and all that a restarted agent needs to adopt them is in its data folder.
//!
//! The logic reaches the world only through [`Platform`], [`Runtime`], [`Server`] and [`Files`], so the simulator runs
//! it unchanged.

mod archive;
mod calls;
mod command;
mod copying;
mod enrol;
mod files;
mod folders;
mod health;
mod host;
mod host_operations;
pub mod huge_pages;
mod inspection;
mod launch;
mod leases;
mod link;
mod linux;
mod main_loop;
mod node_tasks;
mod orders;
mod platform;
mod polling;
mod replication;
mod runtime;
mod server;
mod store;
mod supervisor;

use std::path::PathBuf;

pub use command::{CommandError, CommandResult};
pub use copying::{CopyError, Incoming, Outgoing, Pass, Progress};
pub use enrol::{Machine, enrol};
pub use files::{Durability, Files, Metadata};
pub use folders::{adopt, discard, stop_nodes};
pub use host_operations::Commands;
pub use inspection::Services;
pub use launch::{Environment, Launch};
pub use leases::guard_lease;
pub use linux::{run, run_watchdog};
pub use main_loop::manage;
pub use platform::{Datagrams, Platform, Protection};
pub use runtime::{Ending, NotReady, RunningRevision, Runtime, RuntimeOptions, StartError};
pub use server::{CALL_TIMEOUT, LinkError, Server};
pub use store::{Identity, NodeFolder, Store};
use types::{Hostname, Quantity};

/// This file has an id that changes whenever the machine starts.
pub const BOOT_ID_FILE: &str = "/proc/sys/kernel/random/boot_id";

const BYTES_IN_GB: f64 = (1_u64 << 30) as f64;

fn bytes(gb: Quantity) -> u64 {
    (gb.as_f64() * BYTES_IN_GB) as u64
}

#[derive(Debug, thiserror::Error)]
pub enum AgentError {
    #[error("there is no folder {}; mount the disk that the nodes' data is on, or make the folder", .0.display())]
    NoFolder(PathBuf),
    #[error("another agent is using {}; stop that one first", .0.display())]
    InUse(PathBuf),
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: std::io::Error },
    #[error("{0}; delete that file, and start the agent once with --re-enrol and an admin token")]
    Identity(std::io::Error),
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
