//! What a supervisor needs in order to copy a node's data folder to another host. `linux` has the real copy.

use futures_util::future::LocalBoxFuture;
pub use transfer::{Error as CopyError, Progress};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    /// The pass runs beside the service, and succeeds only if the target has room for the rest.
    Live,
    /// The service has stopped. The pass succeeds only once the target has a verified and synced copy.
    Final,
}

/// The source's end of a copy. Dropping it ends the pass that is under way.
pub trait Outgoing {
    fn pass(&self, pass: Pass) -> LocalBoxFuture<'static, Result<(), CopyError>>;

    fn progress(&self) -> Progress;
}

/// The target's end of a copy, which takes passes until it is closed or dropped.
pub trait Incoming {
    /// Takes no more passes, and says whether the last write is over.
    fn close(&self) -> bool;
}
