//! The keys with which secrets and snapshots are sealed. They are kept apart from the store, so that no copy of that
//! gives them away.

use std::path::PathBuf;
use std::sync::Arc;

use api::zone_v1::SecretValue;
use blobstore::Keyring;
use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};
use hmac::{Hmac, Mac};
use rules::snapshots::SnapshotError;
use sha2::{Digest, Sha256};
use types::RequestToken;
use zone::{Secret, SecretId};

use crate::error::ApiError;

/// The nonce is long enough to be drawn at random for each value.
const NONCE: usize = 24;

/// The default vault has no key, and can neither seal nor open.
#[derive(Clone, Default)]
pub struct Vault {
    cipher: Option<XChaCha20Poly1305>,
    enroller: Option<Hmac<Sha256>>,
    snapshot_keys: Option<PathBuf>,
}

impl Vault {
    /// The text of `key` must be as hard to guess as a random key.
    pub fn new(key: &str) -> Self {
        let cipher = Some(XChaCha20Poly1305::new(&Sha256::digest(key.trim())));
        let enroller = Hmac::new_from_slice(format!("enrolment {}", key.trim()).as_bytes()).ok();
        Self { cipher, enroller, snapshot_keys: None }
    }

    /// The secret that the agent of a bought machine enrols with. A repeated order must be identical, so the secret is
    /// derived from the order's token.
    pub fn enrolment_secret(&self, order: &RequestToken) -> Option<String> {
        Some(hex::encode(self.enroller.clone()?.chain_update(order.as_str()).finalize().into_bytes()))
    }

    pub fn with_snapshot_keys(self, folder: Option<PathBuf>) -> Self {
        Self { snapshot_keys: folder, ..self }
    }

    /// Reads the keys for snapshots. They are read for each use, so a new key needs no restart.
    pub(crate) fn keyring(&self) -> Result<Keyring, ApiError> {
        Ok(Keyring::read(self.snapshot_keys.as_deref().ok_or(SnapshotError::NoStore)?)?)
    }

    /// What an operator must know if some of these secrets do not open.
    pub fn complaint<'a>(&self, secrets: impl Iterator<Item = &'a Arc<Secret>>) -> Option<String> {
        let closed = secrets.filter(|secret| self.open(secret).is_none()).count();
        let remedy = "give every server the key that they were set with, as server.secrets_key_file, or set them again";
        (closed > 0).then(|| format!("this server's key does not open {}; {remedy}", types::counted(closed, "secret")))
    }

    /// The id is bound to the value, so a value that is moved to another application does not open.
    pub(crate) fn seal(&self, id: &SecretId, value: &SecretValue) -> Option<Vec<u8>> {
        let mut nonce = [0; NONCE];
        getrandom::fill(&mut nonce).ok()?;
        let payload = Payload { msg: value.0.as_bytes(), aad: &label(id) };
        let sealed = self.cipher.as_ref()?.encrypt(&XNonce::from(nonce), payload).ok()?;
        Some([&nonce, sealed.as_slice()].concat())
    }

    pub(crate) fn open(&self, secret: &Secret) -> Option<SecretValue> {
        self.unseal(&secret.id, &secret.sealed)
    }

    pub(crate) fn unseal(&self, id: &SecretId, sealed: &[u8]) -> Option<SecretValue> {
        let (nonce, msg) = sealed.split_first_chunk::<NONCE>()?;
        let plain = self.cipher.as_ref()?.decrypt(&XNonce::from(*nonce), Payload { msg, aad: &label(id) }).ok()?;
        String::from_utf8(plain).ok().map(SecretValue)
    }
}

fn label(id: &SecretId) -> Vec<u8> {
    format!("{}/{}", id.application, id.name).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_opens_only_with_its_key_and_under_its_own_name() {
        let id = |application: &str| SecretId { application: application.parse().unwrap(), name: "a".parse().unwrap() };
        let vault = Vault::new("one key");
        let value = SecretValue("open sesame".into());
        let sealed = vault.seal(&id("a.b.c"), &value).unwrap();
        let secret = Secret { id: id("a.b.c"), sealed, set_at: Default::default(), rotation: None };
        assert_eq!(vault.open(&secret), Some(value));
        assert_eq!(Vault::new("another").open(&secret), None);
        assert_eq!(vault.open(&Secret { id: id("x.b.c"), ..secret }), None);
    }
}
