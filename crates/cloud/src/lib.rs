//! The providers that a zone buys its hosts from, the services that make its load balancers, and DNS.
//!
//! The calls and what each promises are in [`types::provider`], and `tests/contract` holds every provider to them. A
//! provider knows nothing of the zone and checks nothing: what to call, and when, is for `rules`.

pub mod aws;
mod balancers;
mod exec;
mod local;
mod resolver;
mod simulated;

pub use balancers::{Balancers, Haproxy, Shared, SimulatedBalancers, SimulatedService, Socket};
pub use exec::Exec;
use futures_util::future::BoxFuture;
pub use local::{Local, LocalSetup};
pub use resolver::Resolver;
pub use simulated::{Conditions, Instance, Simulated, SimulatedCloud};
use types::Timestamp;
use types::provider::{Answer, Call};

pub trait Provider: Send + Sync {
    /// Makes a call, which must end within a bounded time. Several calls can be under way at once, and after a crash
    /// even two identical ones.
    fn call<'a>(&'a self, call: &'a Call, now: Timestamp) -> BoxFuture<'a, Answer>;
}
