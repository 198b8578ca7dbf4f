//! The real rules, jobs and agents, with a simulated clock, hosts and services.
//!
//! A run plays a workload, with faults if asked. Safety is checked at every commit, by what the simulated world knows
//! to be true and not by what the zone believes. The world has the users' data too, and the zone must never delete the
//! last copy of any of it without consent. Then the faults stop, and the zone must settle: every cluster at full
//! strength, nothing left over, and no more commits. All randomness comes from one seed, so any run can be repeated
//! exactly.

mod agent_faults;
mod agents;
mod backups;
mod balancers;
mod baselines;
mod clusters;
mod copying;
mod data;
mod disruption;
mod driver;
mod events;
pub mod failover;
mod faults;
mod hosts;
mod network;
mod operator;
mod owners;
mod platform;
mod playing;
mod processes;
mod provider;
mod report;
mod rng;
mod runtime;
mod safety;
mod scenario;
mod server;
mod service;
mod settling;
mod simulation;
mod store;
mod time;
mod tooling;
mod traffic;
mod upgrade;
mod world;

pub use baselines::CostBaselines;
pub use playing::{SetupError, run};
pub use report::{BilledPeriod, Report, TrafficStats};
pub use scenario::{Demand, Scenario, Traffic};
pub use traffic::compare;
