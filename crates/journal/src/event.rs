//! The account that each commit gives of itself.

use types::Timestamp;
use zone::{Note, Revision};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Event {
    pub revision: Revision,
    pub at: Timestamp,
    pub cause: Cause,
    pub notes: Vec<Note>,
}

/// Who made a change, and why.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cause {
    /// The name of a token or of a job.
    pub author: String,
    pub reason: String,
    /// The request's own name, by which it is known if it is sent again.
    pub key: Option<String>,
}

impl Cause {
    pub fn new(author: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { author: author.into(), reason: reason.into(), key: None }
    }
}
