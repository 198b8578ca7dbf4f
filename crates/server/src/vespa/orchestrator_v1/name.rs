//! The hostname in a path of `/orchestrator/v1`.

use types::{Hostname, abridged};

use crate::http::{ApiError, segment};

/// A hostname. Text that no node could have as its name is not found, and is no bad request.
pub(super) struct MemberName(pub(super) Hostname);

segment!(MemberName, "A hostname", "examples": ["a1.fleet.example"], |text| {
    let unknown = |_| ApiError::not_found(format!("Hostname {} not found in any instances", abridged(text)));
    text.parse().map(MemberName).map_err(unknown)
});
