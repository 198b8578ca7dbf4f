//! Whether a server leads, follows, or cannot tell.

use journal::{StoreError, Term};

/// What a server is to its zone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ServerRole {
    Leading(Term),
    /// The server follows the leader that has this URL.
    Following(String),
    Leaderless,
    OutOfTouch(StoreError),
}
