//! A secret, as it is stored.

use prost::Message;
use types::Timestamp;
use zone::{Secret, SecretId};

use super::Decoded;
use super::values::parse;

#[derive(Message)]
pub(super) struct StoredSecret {
    #[prost(string, tag = "1")]
    application: String,
    #[prost(string, tag = "2")]
    name: String,
    /// The encrypted value, which is absent for a deleted secret.
    #[prost(bytes, optional, tag = "3")]
    sealed: Option<Vec<u8>>,
    #[prost(int64, tag = "4")]
    set_at: i64,
}

impl StoredSecret {
    pub(super) fn new(Secret { id, sealed, set_at }: &Secret, exists: bool) -> Self {
        let application = id.application.to_string();
        let name = id.name.to_string();
        Self { application, name, sealed: exists.then(|| sealed.clone()), set_at: set_at.millis() }
    }

    pub(super) fn restore(self) -> Decoded<(SecretId, Option<Secret>)> {
        let id = SecretId { application: parse(&self.application)?, name: parse(&self.name)? };
        let set_at = Timestamp::from_millis(self.set_at);
        Ok((id.clone(), self.sealed.map(|sealed| Secret { id, sealed, set_at })))
    }
}
