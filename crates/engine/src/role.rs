//! Whether a server leads, follows, or cannot tell.

use journal::{StoreError, Term};

/// What a server is to its zone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ServerRole {
    Leading(Term),
    /// With the leader's URL.
    Following(String),
    Leaderless,
    OutOfTouch(StoreError),
}
