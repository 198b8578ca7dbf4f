//! A secret, as it is stored.

use prost::Message;
use types::Timestamp;
use zone::{Rotation, Secret, SecretId};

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
    #[prost(message, optional, tag = "5")]
    rotation: Option<StoredRotation>,
}

#[derive(Message)]
struct StoredRotation {
    #[prost(bytes, tag = "1")]
    earlier: Vec<u8>,
    #[prost(bool, tag = "2")]
    is_accepted: bool,
}

impl StoredSecret {
    pub(super) fn new(Secret { id, sealed, set_at, rotation }: &Secret, exists: bool) -> Self {
        let application = id.application.to_string();
        let name = id.name.to_string();
        let rotation = rotation.clone().filter(|_| exists);
        let rotation = rotation.map(|Rotation { earlier, is_accepted }| StoredRotation { earlier, is_accepted });
        Self { application, name, sealed: exists.then(|| sealed.clone()), set_at: set_at.millis(), rotation }
    }

    pub(super) fn restore(self) -> Decoded<(SecretId, Option<Secret>)> {
        let id = SecretId { application: parse(&self.application)?, name: parse(&self.name)? };
        let set_at = Timestamp::from_millis(self.set_at);
        let rotation = self.rotation.map(|StoredRotation { earlier, is_accepted }| Rotation { earlier, is_accepted });
        Ok((id.clone(), self.sealed.map(|sealed| Secret { id, sealed, set_at, rotation })))
    }
}
