//! A value that only an application's own nodes are shown.

use std::fmt;

use types::{ApplicationId, Slug, Timestamp};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Secret {
    pub id: SecretId,
    /// The value, encrypted with a key that the servers have and the zone does not.
    pub sealed: Vec<u8>,
    pub set_at: Timestamp,
    pub rotation: Option<Rotation>,
}

/// A change of value during which the earlier value is still valid.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rotation {
    /// The earlier value, encrypted as the new one is.
    pub earlier: Vec<u8>,
    /// Every node accepts the new value, so the nodes are changing over to it. Until then they use the earlier one.
    pub is_accepted: bool,
}

impl Secret {
    /// The sealed value that nodes are to use now, or the alternate one that they are to accept as well.
    pub fn value(&self, is_alternate: bool) -> &[u8] {
        match &self.rotation {
            Some(rotation) if rotation.is_accepted == is_alternate => &rotation.earlier,
            _ => &self.sealed,
        }
    }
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
