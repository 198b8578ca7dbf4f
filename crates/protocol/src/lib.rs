//! The zone's side of the agents' protocol, as functions between the wire's types and the rules.
//!
//! Nothing here does I/O, so the server and the simulator answer agents with the same code.

mod assignment;
mod heartbeat;
mod requests;

pub use assignment::{OpenSecret, assignment};
pub use heartbeat::Message;
