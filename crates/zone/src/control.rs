//! State that belongs to the zone as a whole.

use std::collections::BTreeMap;

use terms::{NodeType, Version};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Control {
    /// Who may call. Only the hash of a token is known.
    pub tokens: BTreeMap<TokenHash, Token>,
    /// What each type of infrastructure node is to run.
    pub target_versions: BTreeMap<NodeType, Version>,
}

/// The SHA-256 of a token.
pub type TokenHash = [u8; 32];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Token {
    /// The author of the changes made with it.
    pub name: String,
    pub role: Role,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Role {
    Admin,
}
