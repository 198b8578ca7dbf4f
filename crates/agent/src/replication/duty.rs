//! What a member's service is to do.

use crate::launch::Environment;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Lead,
    /// The primary takes no writes, and lets its heir copy the last of them.
    HandOver,
    Follow,
    /// The service copies no node.
    Detach,
}

/// A role with the variables of its hook. The hook is run again when either changes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Duty {
    pub(super) role: Role,
    pub(super) variables: Environment,
}
