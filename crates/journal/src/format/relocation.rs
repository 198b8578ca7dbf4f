//! A node's part in a relocation, as it is stored.

use prost::Message;
use types::Uptime;
use zone::{Abort, Arrival, Relocation, TransferKey};

use super::codes::Coded;
use super::values::{parse, restore_all};
use super::{Decoded, Undecodable};

/// A target has a step, a source that was aborted has a reason, and a node that is yet to stop has no field.
#[derive(Message)]
pub(super) struct StoredRelocation {
    /// The id of the source or of the successor.
    #[prost(string, tag = "1")]
    other: String,
    #[prost(uint32, tag = "2")]
    step: u32,
    #[prost(bytes, tag = "3")]
    key: Vec<u8>,
    #[prost(int64, tag = "4")]
    since: i64,
    #[prost(string, optional, tag = "5")]
    reason: Option<String>,
    #[prost(string, repeated, tag = "6")]
    hosts: Vec<String>,
}

impl From<&Relocation> for StoredRelocation {
    fn from(relocation: &Relocation) -> Self {
        match relocation {
            Relocation::Arriving(Arrival { source, key, step, since }) => Self {
                other: source.to_string(),
                step: step.code(),
                key: key.0.into(),
                since: since.millis(),
                ..Self::default()
            },
            Relocation::Aborted(Abort { at, reason, hosts }) => Self {
                since: at.millis(),
                reason: Some(reason.clone()),
                hosts: hosts.iter().map(ToString::to_string).collect(),
                ..Self::default()
            },
            Relocation::Stopping => Self::default(),
            Relocation::HandedOver(successor) => Self { other: successor.to_string(), ..Self::default() },
        }
    }
}

impl StoredRelocation {
    pub(super) fn restore(self) -> Decoded<Relocation> {
        let since = Uptime::from_millis(self.since);
        Ok(match (Coded::from_code(self.step)?, self.reason) {
            (Some(step), _) => {
                let key = TransferKey(self.key.try_into().map_err(|_| Undecodable::Field("key of a transfer"))?);
                Relocation::Arriving(Arrival { source: self.other.into(), key, step, since })
            }
            (None, Some(reason)) => {
                Relocation::Aborted(Abort { at: since, reason, hosts: restore_all(self.hosts, |host| parse(&host))? })
            }
            (None, None) if self.other.is_empty() => Relocation::Stopping,
            (None, None) => Relocation::HandedOver(self.other.into()),
        })
    }
}
