//! A running zone.
//!
//! One writer applies rules in order and makes many durable at a time. Nothing is answered, shown or acted on before
//! it is durable. Readers take a snapshot and never wait. Beside the writer, checkpoints are written and jobs are run.
//!
//! Where several servers share a store, only the one that leads does any of that, and the others follow the log.
//!
//! This crate knows nothing of HTTP.

mod calls;
mod checkpoints;
mod clock;
mod elector;
mod engine;
mod error;
mod job_states;
mod measurements;
mod membership;
mod metrics;
mod requests;
mod role;
mod running;
mod runtime;
mod scheduler;
mod services;
mod shared;
mod timekeeping;
mod watch_registry;
mod watching;
mod writer;

pub use checkpoints::Compaction;
pub use clock::Clock;
pub use engine::{Applied, Engine};
pub use error::{EngineError, Failure};
pub use job_states::Pass;
pub use metrics::latency;
pub use role::ServerRole;
pub use running::Running;
pub use services::{ExternalServices, HostProvider};
pub use watch_registry::Subscription;
