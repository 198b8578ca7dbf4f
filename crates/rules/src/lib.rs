//! Every decision that a zone makes.
//!
//! A rule is a plain function of a [`zone::Draft`] and its input. It reads no clock and does no I/O: the time and the
//! randomness are the draft's. A rule that returns an error may have written to the draft, which is then dropped, so
//! each rule takes effect whole or not at all.

pub mod acl;
pub mod agents;
pub mod archives;
pub mod assignment;
pub mod autoscaling;
pub mod balancing;
pub mod buying;
pub mod capacity;
pub mod consolidation;
pub mod costs;
pub mod data;
pub mod deployment;
pub mod explain;
pub mod filter;
pub mod flags;
mod flapping;
pub mod forecast;
pub mod health;
pub mod health_reports;
pub mod images;
pub mod infrastructure;
pub mod initialisation;
pub mod inventory;
pub mod jobs;
pub mod leases;
pub mod lifecycle;
pub mod metrics;
mod moves;
pub mod names;
pub mod needs;
pub mod operations;
pub mod orchestrator;
pub mod ordering;
pub mod placement;
pub mod primaries;
pub mod releases;
pub mod reloading;
pub mod relocation;
pub mod restoring;
pub mod rotation;
pub mod secrets;
pub mod sizing;
pub mod snapshots;
pub mod stand_in;
mod state_change;
pub mod tokens;
mod transitions;
pub mod upgrades;
