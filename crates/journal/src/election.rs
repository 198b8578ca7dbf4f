//! What a store must offer if several servers share it.
//!
//! Safety does not rest on time: every write names the state of the store that it follows, so once another server has
//! taken over, no write of the old leader's can succeed. The lease is for what is not a write. It ends before anyone may
//! take over, so a leader that has it may answer from memory and call the outside.

use serde::{Deserialize, Serialize};
use types::{Hostname, Version};

use crate::{Extent, StoreError};

pub trait Election: Send + Sync {
    /// Who leads, and how far the log has got. If it is to be `exact`, it shows every write that is acknowledged by now.
    fn look(&self, exact: bool) -> Result<Sight, StoreError>;

    /// Becomes the leader, if the post was vacant at the last look and the store is still as it was then.
    fn take_over(&self) -> Result<(), StoreError>;

    /// Extends the lease, if that is due.
    fn renew(&self) -> Result<(), StoreError>;

    /// While this server has the lease. It is another after each break.
    fn term(&self) -> Option<Term>;

    /// Lets another take over at once.
    fn resign(&self);

    /// Says that this server is there and has these warnings, and gives all that have lately.
    fn register(&self, warnings: &[String]) -> Result<Vec<Server>, StoreError>;

    /// Says that it no longer is, which the others would otherwise learn only after some seconds.
    fn depart(&self);
}

pub type Term = u64;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sight {
    pub extent: Extent,
    /// The URL of another server that leads. With none, the post is vacant.
    pub leader: Option<String>,
}

/// What a server tells the others of itself. It only ever gains keys.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Server {
    pub url: String,
    pub version: Version,
    /// The newest stored format that it reads. A version that brings a newer one must not write that while this is listed.
    pub format: u32,
    /// The config server node that it runs on.
    pub node: Option<Hostname>,
    /// What is wrong with the member of the store that is beside it.
    pub fault: Option<String>,
    /// What will go wrong with it unless an operator acts, such as a certificate that is about to expire.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}
