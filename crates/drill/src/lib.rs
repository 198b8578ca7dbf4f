//! Drills: a real application on real agents, under a load of numbered writes, while faults hit it one after another.
//!
//! After each fault the application must recover, and must still have every write that it has acknowledged. The hosts
//! are on this machine. Where the drill may make namespaces, each has a network and a disk of its own, so that it can be
//! cut off, and so that a power cut takes what was not synced.

mod director;
mod disk;
mod faults;
mod host;
mod load;
mod network;
mod plan;
mod programs;
mod report;
mod rounds;
mod site;
mod victims;

use std::io;

pub use director::add_hosts;
pub use host::services_in;
pub use network::Network;
pub use plan::{Fault, Load, Plan};
pub use report::{Report, Round};
pub use rounds::run;
pub use site::Site;
use types::{ApplicationId, ClusterId, Hostname, Span};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "no cluster of {0} says how records are written; give one a recipe, or a table such as \
         drill = {{ write = [\"…\"], read = [\"…\"] }}"
    )]
    NoLoad(ApplicationId),
    #[error("no agent runs cluster {0}; give it a run table with a command or an image")]
    NotRun(ClusterId),
    #[error("a drill runs at most {0} nodes on one machine; lower `nodes` for it")]
    TooLarge(u32),
    #[error("none of the faults that --only names can be made here: {0}")]
    NoFault(String),
    #[error("{what} within {timeout}: {cause}")]
    TimedOut { what: &'static str, timeout: Span, cause: String },
    #[error(
        "drill.read does not print the records that drill.write has stored, even before any fault; check the two commands"
    )]
    NotReadBack,
    #[error("drill.read fails on {node}: {cause}")]
    Unreadable { node: Hostname, cause: io::Error },
    #[error("the drill cannot work its hosts: {0}")]
    Machine(#[from] io::Error),
    #[error(transparent)]
    Zone(#[from] api::ClientError),
}
