//! The health that a node last reported. Only a change is recorded; the time of the last report is in the zone's
//! memory.

use types::{Blame, ReleaseId, Slug, Timestamp};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Health {
    pub up: bool,
    /// When `up` last changed.
    pub since: Timestamp,
    /// Why the node went down.
    pub error: Option<String>,
    /// The node is taken for down only because it is no longer heard from.
    pub is_silent: bool,
    pub blame: Blame,
    /// The release that the node runs. There is none unless that is the last release of which its agent has heard.
    pub release: Option<ReleaseId>,
    /// The node has the data that it needs to stand in for another.
    pub caught_up: bool,
    /// False is a veto on stopping the node.
    pub safe_to_stop: bool,
    /// The node is retired, and has handed over all that it had.
    pub drained: bool,
    /// The node's role in its cluster. A `primary` is disrupted last.
    pub role: Option<Slug>,
}

impl Health {
    /// The error that is shown for a silent node.
    pub const SILENT: &str = "it has stopped reporting";
}
