//! Why the engine could not do what it was asked.

use journal::StoreError;
use zone::Revision;

/// Why nothing was changed.
#[derive(Debug, thiserror::Error)]
pub enum Failure<E> {
    #[error(transparent)]
    Refused(E),
    #[error(transparent)]
    Engine(#[from] EngineError),
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum EngineError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("the server is stopping, so nothing was changed; try again when it is back")]
    Stopping,
    #[error(
        "this request was carried out as revision {0}, and its answer is no longer known; `noderepo events` shows it"
    )]
    Repeated(Revision),
    #[error("this met a bug in noderepo, and nothing was changed; the server's log has the details")]
    Bug,
    #[error("the system refused what the server needs to run: {0}")]
    System(String),
}
