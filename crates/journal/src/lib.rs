//! Keeping a zone on disk, or in ZooKeeper.
//!
//! The journal is a log with an entry for each commit, and a checkpoint that spares a start from reading all of it.
//! An entry holds the records that the commit wrote, and an [`Event`] that says who made it and why, so the log is
//! also the audit trail.
//!
//! A [`Store`] keeps bytes and knows nothing of what they mean. All that is read from it is checked, and a zone is
//! loaded whole or not at all.

pub mod backup;
mod election;
mod error;
mod event;
mod extent;
mod format;
mod journal;
mod sqlite;
mod store;
mod zookeeper;

pub use election::{Election, Observation, Server, Term};
pub use error::StoreError;
pub use event::{Cause, Event};
pub use extent::{Checkpoint, Extent};
pub use format::FORMAT_VERSION;
pub use journal::{Journal, Loaded, Retention};
pub use sqlite::SqliteStore;
pub use store::{Entry, Part, Store};
pub use zookeeper::{Ensemble, ZooKeeperStore};
