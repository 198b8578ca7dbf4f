//! An event, as it is stored.

use prost::Message;
use types::Timestamp;
use zone::{MemberId, Note, Revision};

use super::Decoded;
use super::codes::Coded;
use super::frame::{event_label, seal, unseal};
use super::values::{parse, restore_all};
use crate::{Cause, Event};

#[derive(Message)]
struct StoredEvent {
    #[prost(int64, tag = "1")]
    at: i64,
    #[prost(string, tag = "2")]
    author: String,
    #[prost(string, tag = "3")]
    reason: String,
    #[prost(message, repeated, tag = "4")]
    notes: Vec<StoredNote>,
    #[prost(string, optional, tag = "5")]
    key: Option<String>,
}

#[derive(Message)]
struct StoredNote {
    #[prost(uint32, tag = "1")]
    action: u32,
    #[prost(string, tag = "2")]
    subject: String,
    #[prost(message, optional, tag = "3")]
    member: Option<StoredMemberId>,
    #[prost(string, tag = "4")]
    detail: String,
}

#[derive(Message)]
struct StoredMemberId {
    #[prost(string, tag = "1")]
    application: String,
    #[prost(string, tag = "2")]
    cluster: String,
    #[prost(uint32, tag = "3")]
    index: u32,
}

pub(crate) fn encode_event(Event { revision, at, cause, notes }: &Event) -> Vec<u8> {
    let member = |MemberId { application, cluster, index }: &MemberId| StoredMemberId {
        application: application.as_str().into(),
        cluster: cluster.as_str().into(),
        index: *index,
    };
    let note = |note: &Note| StoredNote {
        action: note.action.code(),
        subject: note.subject.clone(),
        member: note.member.as_ref().map(member),
        detail: note.detail.clone(),
    };
    let Cause { author, reason, key } = cause.clone();
    seal(
        event_label(*revision),
        &StoredEvent { at: at.millis(), author, reason, key, notes: notes.iter().map(note).collect() },
    )
}

pub(crate) fn decode_event(revision: Revision, frame: &[u8]) -> Decoded<Event> {
    let member = |StoredMemberId { application, cluster, index }| -> Decoded<_> {
        Ok(MemberId { application: parse(&application)?, cluster: parse(&cluster)?, index })
    };
    let StoredEvent { at, author, reason, key, notes } = unseal(event_label(revision), frame)?;
    let notes = restore_all(notes, |note| {
        let action = Coded::from_code(note.action)?;
        let member = note.member.map(member).transpose()?;
        Ok(Note { action, subject: note.subject, member, detail: note.detail })
    })?;
    Ok(Event { revision, at: Timestamp::from_millis(at), cause: Cause { author, reason, key }, notes })
}
