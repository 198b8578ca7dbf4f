//! How a node last said that it was. Only a change is recorded; when it was last heard is in the zone's memory.

use terms::{Slug, Timestamp};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Health {
    pub up: bool,
    /// When `up` last changed.
    pub since: Timestamp,
    /// Why it went down.
    pub error: Option<String>,
    /// It has the data that it needs to stand in for another.
    pub caught_up: bool,
    /// False is a veto on stopping it.
    pub safe_to_stop: bool,
    /// It is retired, and has handed over all that it had.
    pub drained: bool,
    /// A `primary` goes last.
    pub role: Option<Slug>,
}
