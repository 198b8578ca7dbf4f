//! A running zone.
//!
//! One writer applies rules in order and makes many durable at a time. Nothing is answered, shown or acted on before
//! it is durable. Readers take a snapshot and never wait. Beside the writer, checkpoints are written and jobs are run.
//!
//! This crate knows nothing of HTTP.

mod checkpoints;
mod clock;
mod engine;
mod scheduler;
mod writer;

pub use checkpoints::Upkeep;
pub use clock::Clock;
pub use engine::{Applied, Engine, EngineError, Failure, Running, Supplier};
pub use scheduler::Pass;
