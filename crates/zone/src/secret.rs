//! A value that only an application's own nodes are shown.

use std::fmt;

use types::{ApplicationId, Slug, Timestamp};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Secret {
    pub id: SecretId,
    /// The value, encrypted with a key that the servers have and the zone does not.
    pub sealed: Vec<u8>,
    pub set_at: Timestamp,
}

/// The application need not exist, since its first deployment may need the secret.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SecretId {
    pub application: ApplicationId,
    pub name: Slug,
}

impl fmt::Display for SecretId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "secret {} of {}", self.name, self.application)
    }
}
