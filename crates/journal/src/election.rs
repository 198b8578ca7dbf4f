//! What a store must offer if several servers share it.
//!
//! Safety does not rest on time: every write names the state of the store that it follows, so once another server has
//! taken over, no write of the old leader's can succeed. The lease covers everything that is not a write. The lease
//! ends before anyone may take over, so a leader that holds it may answer from memory and call providers.

use serde::{Deserialize, Serialize};
use types::{Hostname, Version};

use crate::{Extent, StoreError};

pub trait Election: Send + Sync {
    /// Reads who leads, and how far the log has got. With `exact`, the answer shows every write that is acknowledged by
    /// now.
    fn look(&self, exact: bool) -> Result<Observation, StoreError>;

    /// Becomes the leader, if there was no leader at the last look and the store is still as it was then.
    fn take_over(&self) -> Result<(), StoreError>;

    /// Extends the lease, if that is due.
    fn renew(&self) -> Result<(), StoreError>;

    /// The current term, while this server holds the lease. Each break in the lease starts a new term.
    fn term(&self) -> Option<Term>;

    /// Gives up the lead, so that another server can take over at once.
    fn resign(&self);

    /// Lists this server as present with these warnings, and returns every server that has registered lately.
    fn register(&self, warnings: &[String]) -> Result<Vec<Server>, StoreError>;

    /// Removes this server from the list, which the others would otherwise learn only after some seconds.
    fn depart(&self);
}

pub type Term = u64;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Observation {
    pub extent: Extent,
    /// The URL of another server that leads. With none, this server may take over.
    pub leader: Option<String>,
}

/// What a server tells the others about itself. Keys may be added to this record, but never removed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Server {
    pub url: String,
    pub version: Version,
    /// The newest stored format that the server reads. No server may write a newer format while this one is listed.
    pub format: u32,
    /// The config server node that the server runs on.
    pub node: Option<Hostname>,
    /// What is wrong with the ZooKeeper member on the server's machine.
    pub fault: Option<String>,
    /// What will go wrong with the server unless an operator acts, such as a certificate that is about to expire.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}
