//! A cluster's elections, as they are stored.

use prost::Message;
use types::Timestamp;
use zone::{Election, TransferKey};

use super::{Decoded, Undecodable};

#[derive(Message)]
pub(super) struct StoredElection {
    /// The term is JSON, in the form in which agents store it too.
    #[prost(string, tag = "1")]
    term: String,
    #[prost(bytes = "vec", tag = "2")]
    key: Vec<u8>,
    #[prost(int64, tag = "3")]
    since: i64,
}

impl From<&Election> for StoredElection {
    fn from(Election { term, key, since }: &Election) -> Self {
        Self { term: serde_json::to_string(term).unwrap_or_default(), key: key.0.into(), since: since.millis() }
    }
}

impl StoredElection {
    pub(super) fn restore(self) -> Decoded<Election> {
        Ok(Election {
            term: serde_json::from_str(&self.term).map_err(|_| Undecodable::Field("term"))?,
            key: TransferKey(self.key.try_into().map_err(|_| Undecodable::Field("key of an election"))?),
            since: Timestamp::from_millis(self.since),
        })
    }
}
