//! The formats of Vespa's routes, for the tools that were written against those. Nothing else in this crate uses them.

pub mod flags_v1;
pub mod load_balancers_v1;
pub mod nodes_v2;
pub mod orchestrator_v1;
