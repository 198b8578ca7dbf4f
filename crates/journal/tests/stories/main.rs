//! What the journal promises, held against each store: `scripts/test-services zookeeper` runs all but `damage`
//! once more. This is one binary, so that it is linked once.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod harness;
mod specimens;

mod appending;
mod backups;
mod checkpoints;
mod damage;
mod mangling;
mod pruning;
mod round_trips;
mod sharing;
