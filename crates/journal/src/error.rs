//! What can go wrong with a store, sorted by what the operator does next.

use zone::Revision;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    #[error("another noderepo is using {place}; stop it, or choose another folder with --data")]
    Locked { place: String },
    #[error(
        "the store in {place} has format version {found}, and this noderepo reads up to version {}; \
         run a newer noderepo",
        crate::FORMAT_VERSION
    )]
    Newer { place: String, found: u32 },
    #[error("the store in {place} is damaged: {detail}. Nothing was loaded from it; put back a copy of the folder")]
    Damaged { place: String, detail: String },
    #[error("the disk of {place} is full, so nothing was changed; free some space and try again")]
    Full { place: String },
    #[error("the store in {place} holds a zone already; give an empty folder with --data")]
    NotEmpty { place: String },
    #[error("the store in {place} is no longer at revision {expected}, so something else has written to it; restart")]
    Overtaken { place: String, expected: Revision },
    #[error("the events up to revision {through} are no longer kept; ask for those since {through}")]
    Pruned { through: Revision },
    #[error("cannot use the store in {place}: {detail}; check the folder, its permissions and its disk")]
    Unusable { place: String, detail: String },
}
