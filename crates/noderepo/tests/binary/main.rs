//! The real binary, as operators and clients meet it: over HTTP, from a shell, and across crashes.
//!
//! Every test has a `harness::Home` of its own, and calls only the servers that it has started there. This is one
//! binary, so that it is linked once.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod harness;

mod agents;
mod autoscaling;
#[cfg(feature = "aws")]
mod aws;
mod backups;
mod bench;
mod buying;
mod cli_applications;
mod cli_conventions;
mod cli_fleet;
mod connections;
mod console;
mod crashes;
mod data;
mod data_folder;
mod deployments;
mod dev;
mod docker;
mod drills;
mod dry_runs;
mod endpoints;
mod etcd;
mod events;
mod firewall;
mod full_disk;
mod gate;
mod haproxy;
mod host_operations;
mod importing;
mod isolation;
mod limits;
mod lists;
mod maintenance;
mod monitoring;
mod openapi;
mod ordering;
mod postgres;
mod primaries;
mod recipes;
mod rehearsal;
mod requests;
mod restarts;
mod roles;
mod secrets;
mod simulations;
mod slips;
mod snapshots;
mod stored_formats;
mod supervision;
mod tls;
mod transcripts;
mod upgrading;
mod zookeeper;
