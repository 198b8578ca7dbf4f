//! What the rules do, told as stories in an operator's words, and held against plain scans in `properties`.
//!
//! Every story runs in a `harness::World`, which checks the invariants after each commit. This is one binary, so
//! that it is linked once.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod harness;

mod acl;
mod activation;
mod addresses;
mod archives;
mod autoscaling;
mod balancers;
mod buying;
mod capacity;
mod cloud_faults;
mod config_servers;
mod consolidation;
mod containers;
mod data;
mod draining;
mod exclusivity;
mod expiry;
mod failing;
mod filters;
mod flapping;
mod gate;
mod groups;
mod heartbeats;
mod images;
mod importing;
mod infrastructure;
mod inventory;
mod jobs;
mod lifecycle;
mod losing_hosts;
mod metrics;
mod node_updates;
mod notes;
mod os_upgrades;
mod placement;
mod policies;
mod primaries;
mod properties;
mod quota;
mod rebalancing;
mod rebooting;
mod resizing;
mod resources;
mod retirement;
mod returning;
mod roll_outs;
mod snapshots;
mod spread;
mod tenants;
mod throttle;
mod upgrading;
mod violations;
