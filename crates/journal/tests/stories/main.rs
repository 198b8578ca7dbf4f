//! What the journal promises. `scripts/test-services zookeeper` runs `appending`, `checkpoints`, `pruning` and
//! `round_trips` once more on ZooKeeper, and `sharing` only there. This is one binary, so that it is linked once.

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
