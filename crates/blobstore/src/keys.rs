//! Each snapshot has a key of its own, which is only ever stored or sent sealed.
//!
//! Sealing is HPKE (RFC 9180) with X25519, HKDF-SHA256 and AES-128-GCM. A sealed key is the Base62 of a version byte,
//! the snapshot's id and the encapsulated key, each after a byte with its length, and the ciphertext.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{fmt, fs};

use base64::prelude::{BASE64_STANDARD, Engine};
use hpke::aead::AesGcm128;
use hpke::kdf::HkdfSha256;
use hpke::kem::X25519HkdfSha256 as X25519;
use hpke::{Deserializable, Kem, OpModeR, OpModeS, Serializable};
use types::SnapshotId;

const VERSION: u8 = 1;
const BASE62: &str = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/// What precedes the 32 bytes of an X25519 key in DER (RFC 8410).
const SECRET_DER: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x6e\x04\x22\x04\x20";
const PUBLIC_DER: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x6e\x03\x21\x00";

#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error("{} has no key for snapshots; make one with `openssl genpkey -algorithm X25519 -out 1.pem`", .0.display())]
    NoKeys(PathBuf),
    #[error("{} is not an X25519 private key in PEM format; `openssl genpkey -algorithm X25519` makes one", .0.display())]
    Unreadable(PathBuf),
    #[error("the snapshot's key does not open with version {0} of the servers' key; put that file back")]
    Lost(u32),
    #[error("the sealing key is not an X25519 public key in base64")]
    NotPublic,
    #[error("the system has no randomness to give")]
    Randomness,
}

#[derive(PartialEq, Eq)]
pub struct DataKey(pub(crate) [u8; 16]);

pub struct SecretKey(<X25519 as Kem>::PrivateKey);

pub struct PublicKey(<X25519 as Kem>::PublicKey);

/// The servers' keys by version, from a folder with `1.pem`, `2.pem` and so on.
pub struct Keyring {
    latest: (u32, PublicKey),
    all: BTreeMap<u32, SecretKey>,
}

impl SecretKey {
    pub fn generate() -> Result<Self, KeyError> {
        Ok(Self(X25519::derive_keypair(&random::<32>()?).0))
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(X25519::sk_to_pk(&self.0))
    }

    /// Only a key that was sealed for this very snapshot opens.
    pub fn open(&self, id: &SnapshotId, sealed: &str) -> Option<DataKey> {
        let bytes = base_x::decode(BASE62, sealed).ok()?;
        let (length, rest) = bytes.strip_prefix(heading(id).as_slice())?.split_first()?;
        let (encapsulated, ciphertext) = rest.split_at_checked((*length).into())?;
        let encapsulated = Deserializable::from_bytes(encapsulated).ok()?;
        let open = hpke::single_shot_open::<AesGcm128, HkdfSha256, X25519>;
        let key = open(&OpModeR::Base, &self.0, &encapsulated, &[], ciphertext, id.as_str().as_bytes());
        key.ok()?.try_into().ok().map(DataKey)
    }
}

impl PublicKey {
    pub fn seal(&self, id: &SnapshotId, key: &DataKey) -> Result<String, KeyError> {
        let label = id.as_str().as_bytes();
        let sealed =
            hpke::single_shot_seal::<AesGcm128, HkdfSha256, X25519>(&OpModeS::Base, &self.0, &[], &key.0, label);
        let (encapsulated, ciphertext) = sealed.map_err(|_| KeyError::NotPublic)?;
        let encapsulated = encapsulated.to_bytes();
        let pieces: [&[u8]; 4] = [&heading(id), &[encapsulated.len() as u8], &encapsulated, &ciphertext];
        Ok(base_x::encode(BASE62, &pieces.concat()))
    }
}

fn heading(id: &SnapshotId) -> Vec<u8> {
    [&[VERSION, id.as_str().len() as u8], id.as_str().as_bytes()].concat()
}

fn random<const N: usize>() -> Result<[u8; N], KeyError> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map(|()| bytes).map_err(|_| KeyError::Randomness)
}

impl FromStr for PublicKey {
    type Err = KeyError;

    /// Reads the Base64 of the key's 32 bytes, or of the DER that OpenSSL writes.
    fn from_str(text: &str) -> Result<Self, KeyError> {
        let bytes = BASE64_STANDARD.decode(text.trim()).map_err(|_| KeyError::NotPublic)?;
        Deserializable::from_bytes(bytes.strip_prefix(PUBLIC_DER).unwrap_or(&bytes))
            .map(Self)
            .or(Err(KeyError::NotPublic))
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&BASE64_STANDARD.encode(self.0.to_bytes()))
    }
}

impl Keyring {
    pub fn read(folder: &Path) -> Result<Self, KeyError> {
        let mut all = BTreeMap::new();
        for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
            let name = path.file_name().and_then(|name| name.to_str());
            if let Some(version) = name.and_then(|name| name.strip_suffix(".pem")?.parse().ok()) {
                all.insert(version, read_key(&path).ok_or(KeyError::Unreadable(path))?);
            }
        }
        let (&version, key) = all.last_key_value().ok_or_else(|| KeyError::NoKeys(folder.into()))?;
        Ok(Self { latest: (version, key.public()), all })
    }

    /// Makes a snapshot's key, and returns it sealed to the latest of the servers' keys, with that key's version.
    pub fn issue(&self, id: &SnapshotId) -> Result<(String, u32), KeyError> {
        let (version, key) = &self.latest;
        Ok((key.seal(id, &DataKey(random()?))?, *version))
    }

    pub fn open(&self, id: &SnapshotId, sealed: &str, version: u32) -> Result<DataKey, KeyError> {
        self.all.get(&version).and_then(|key| key.open(id, sealed)).ok_or(KeyError::Lost(version))
    }
}

fn read_key(path: &Path) -> Option<SecretKey> {
    let der = pem::parse(fs::read(path).ok()?).ok()?.into_contents();
    Deserializable::from_bytes(der.strip_prefix(SECRET_DER)?).ok().map(SecretKey)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_snapshot_keeps_its_version_of_the_key_and_opens_only_under_its_own_id() {
        let folder = tempfile::tempdir().unwrap();
        let [old, new] = ["old", "new"].map(SnapshotId::fixed);
        let rotate = |version: u8| {
            let key = pem::Pem::new("PRIVATE KEY", [SECRET_DER, &[version; 32]].concat());
            fs::write(folder.path().join(format!("{version}.pem")), pem::encode(&key)).unwrap();
            Keyring::read(folder.path()).unwrap()
        };
        assert!(matches!(Keyring::read(folder.path()), Err(KeyError::NoKeys(_))));
        let (sealed, version) = rotate(9).issue(&old).unwrap();
        let keyring = rotate(10);
        assert_eq!((version, keyring.issue(&new).unwrap().1), (9, 10));

        let key = keyring.open(&old, &sealed, 9).unwrap();
        let caller = SecretKey::generate().unwrap();
        let resealed = caller.public().to_string().parse::<PublicKey>().unwrap().seal(&old, &key).unwrap();
        assert!(caller.open(&old, &resealed) == Some(key));
        assert!(caller.open(&new, &resealed).is_none() && keyring.open(&old, &sealed, 10).is_err());
    }
}
