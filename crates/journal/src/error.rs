//! What can go wrong with a store, sorted by what the operator does next.

use types::IN_DOUBT;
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
    #[error("the store in {place} is damaged: {detail}. Nothing was loaded from it; restore a backup")]
    Damaged { place: String, detail: String },
    #[error("the disk of {place} is full, so nothing was changed; free some space and try again")]
    Full { place: String },
    #[error("the store in {place} holds a zone already; give an empty folder with --data, or a new path in ZooKeeper")]
    NotEmpty { place: String },
    #[error("the store in {place} is no longer at revision {expected}, so something else has written to it; restart")]
    Overtaken { place: String, expected: Revision },
    #[error("the events up to revision {through} are no longer kept; ask for those since {through}")]
    Pruned { through: Revision },
    #[error("cannot use the store in {place}: {detail}; check the folder, its permissions and its disk")]
    Unusable { place: String, detail: String },
    #[error(
        "cannot reach {place} ({detail}), so nothing was changed; see that a majority of its members are up, and that it and zookeeper_ca_file agree on TLS"
    )]
    Away { place: String, detail: String },
    #[error("cannot log in to {place} ({detail}); check the keys of [store] in the zone file")]
    Refused { place: String, detail: String },
    #[error("the store in {place} is another, or an older one, than this server has followed; start the server again")]
    Replaced { place: String },
    #[error("this server no longer leads the zone, so nothing was changed; try again")]
    Deposed,
    #[error(
        "contact with {place} was lost, and the change {IN_DOUBT}; \
         it is safe to ask again with the same Idempotency-Key"
    )]
    Unsettled { place: String },
}
