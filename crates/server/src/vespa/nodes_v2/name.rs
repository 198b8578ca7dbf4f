//! The hostname in a path of `/nodes/v2`.

use types::{Hostname, abridged};

use crate::http::{ApiError, segment};

/// A hostname. Text that no node could have as its name is not found, and is no bad request.
pub(super) struct NodeName(pub(super) Hostname);

segment!(NodeName, "A hostname", "examples": ["a1.fleet.example"], |text| {
    text.parse().map(NodeName).map_err(|_| ApiError::not_found(format!("No node with hostname '{}'", abridged(text))))
});
