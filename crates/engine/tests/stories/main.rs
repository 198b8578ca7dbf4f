//! What the engine promises, on a store whose writes a test can hold up or fail. This is one binary, so that it is
//! linked once.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod gated_store;
mod harness;

mod aggregating;
mod durability;
mod no_trace;
