//! The messages between the agents of one cluster. Each is signed with the cluster's key.
//!
//! A replica's agent sends a probe, the primary's agent answers it, and the replica's agent then grants the lease. The
//! answer and the grant each repeat a stamp of their receiver's, so one that is late or replayed proves no more than it did.

use std::cell::RefCell;
use std::net::SocketAddr;
use std::rc::{Rc, Weak};
use std::time::Duration;

use api::zone_v1::SecretValue;
use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use types::Span;

use crate::platform::Datagrams;

const SIGNATURE_BYTES: usize = 32;

/// A moment on the clock of one run of an agent.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Stamp {
    pub(super) run: u64,
    pub(super) since_boot: Duration,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Message {
    Probe { sent: Stamp },
    Answer { probe: Stamp, sent: Stamp, is_serving: bool, position: Option<u64> },
    Grant { answer: Stamp, length: Span },
}

#[derive(Serialize, Deserialize)]
pub(super) struct Envelope {
    pub(super) to: String,
    pub(super) from: String,
    pub(super) term: u64,
    pub(super) message: Message,
}

fn signer(key: &SecretValue, body: &[u8]) -> Option<Hmac<Sha256>> {
    Some(Hmac::new_from_slice(key.0.as_bytes()).ok()?.chain_update(body))
}

impl Envelope {
    pub(super) fn seal(&self, key: &SecretValue) -> Option<Vec<u8>> {
        let body = serde_json::to_vec(self).ok()?;
        Some([signer(key, &body)?.finalize().into_bytes().as_slice(), &body].concat())
    }

    pub(super) fn open(datagram: &[u8], key: &SecretValue) -> Option<Self> {
        let (signature, body) = datagram.split_at_checked(SIGNATURE_BYTES)?;
        signer(key, body)?.verify_slice(signature).ok()?;
        serde_json::from_slice(body).ok()
    }
}

/// The id of the node that a datagram says it is for. That node's key tells whether it is genuine.
pub(super) fn addressee(datagram: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    struct Address {
        to: String,
    }
    Some(serde_json::from_slice::<Address>(datagram.get(SIGNATURE_BYTES..)?).ok()?.to)
}

/// The agent's port, while that is open. What is sent meanwhile is lost, as any datagram can be.
#[derive(Default)]
pub(crate) struct Port(RefCell<Option<Weak<dyn Datagrams>>>);

impl Port {
    pub(super) fn set(&self, port: &Rc<dyn Datagrams>) {
        self.0.replace(Some(Rc::downgrade(port)));
    }

    pub(super) fn send(&self, to: SocketAddr, datagram: &[u8]) {
        let port = self.0.borrow().as_ref().and_then(Weak::upgrade);
        port.inspect(|port| port.send(to, datagram));
    }
}

#[test]
fn a_datagram_opens_only_unchanged_and_with_its_key() {
    let [key, other] = ["one", "two"].map(|key| SecretValue(key.into()));
    let message = Message::Probe { sent: Stamp { run: 1, since_boot: Duration::ZERO } };
    let datagram = Envelope { to: "a".into(), from: "b".into(), term: 7, message }.seal(&key).unwrap();
    assert_eq!(addressee(&datagram).as_deref(), Some("a"));
    assert_eq!(Envelope::open(&datagram, &key).map(|it| it.term), Some(7));
    assert!(Envelope::open(&datagram, &other).is_none());
    for length in 0..datagram.len() {
        let mut changed = datagram.clone();
        changed[length] ^= 1;
        assert!(Envelope::open(&changed, &key).is_none() && Envelope::open(&datagram[..length], &key).is_none());
    }
}
