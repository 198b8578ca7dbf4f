//! Snapshots, and their keys.

use std::sync::Arc;

use api::zone_v1::{self as wire, KeyRequest, Message};
use blobstore::{Keyring, PublicKey};
use rules::snapshots;
use types::{Hostname, SnapshotId};
use zone::{Draft, SealedKey, Snapshot, SnapshotName};

use crate::http::{Answer, ApiError, App, Force, Json, Parameter, Path, Query, Segment, Write, json};

/// The two segments `{hostname}/{snapshot}`.
impl Segment for SnapshotName {
    fn read<'a>(texts: &mut impl Iterator<Item = &'a str>) -> Result<Self, ApiError> {
        Segment::read(texts).map(|(hostname, id)| Self { hostname, id })
    }

    fn parameters() -> Vec<Parameter> {
        <(Hostname, SnapshotId)>::parameters()
    }
}

pub(crate) fn view(snapshot: &Snapshot) -> wire::Snapshot {
    let Snapshot { name, state, member, account, history, key, fault, .. } = snapshot.clone();
    let (sealed_shared_key, sealing_key_version) =
        key.map(|key| (key.text, key.version.to_string())).unwrap_or_default();
    wire::Snapshot {
        id: name.id,
        hostname: name.hostname,
        state,
        application: member.application,
        cluster: member.cluster,
        index: member.index,
        history: history.into_iter().map(|(event, at)| wire::SnapshotEvent { event, at }).collect(),
        cloud_account: account,
        sealed_shared_key,
        sealing_key_version,
        fault,
    }
}

pub(crate) fn view_all<'a>(snapshots: impl Iterator<Item = &'a Arc<Snapshot>>) -> wire::Snapshots {
    let mut kept = Vec::from_iter(snapshots.filter(|snapshot| !snapshot.is_discarded()));
    kept.sort_by_key(|snapshot| (&snapshot.name.hostname, snapshot.ordered_at()));
    wire::Snapshots { snapshots: kept.into_iter().map(|snapshot| view(snapshot)).collect() }
}

pub(super) async fn list(app: App) -> Answer<wire::Snapshots> {
    app.compute(|zone| json(&view_all(zone.snapshots()))).await
}

fn give_key(draft: &mut Draft, keyring: &Keyring, name: &SnapshotName) -> Result<SealedKey, ApiError> {
    let (text, version) = keyring.issue(&name.id)?;
    Ok(snapshots::key_or(draft, name, SealedKey { text, version })?)
}

pub(crate) async fn create(app: App, write: Write, Path(node): Path<Hostname>) -> Answer<Message> {
    let keyring = app.vault.keyring()?;
    let what = format!("make a snapshot of {node}");
    let rule = move |draft: &mut Draft| {
        let name = snapshots::create(draft, &node)?;
        give_key(draft, &keyring, &name).map(|_| name)
    };
    let written = write.apply(what, rule).await?.unless_repeated()?;
    let id = Some(written.value.id.clone());
    let words = |SnapshotName { hostname, id }| format!("Triggered a new snapshot of {hostname}: {id}");
    Ok(json(&Message { id, ..written.into_message(&write, words) }))
}

pub(crate) async fn restore(
    write: Write,
    Path(name): Path<SnapshotName>,
    Query(query): Query<Force>,
) -> Answer<Message> {
    let what = format!("restore {name}");
    let done = format!("Triggered restore of snapshot '{}' to {}", name.id, name.hostname);
    write.message(what, move |draft| snapshots::restore(draft, &name, query.force).map(|()| done)).await
}

pub(crate) async fn remove(
    write: Write,
    Path(name): Path<SnapshotName>,
    Query(query): Query<Force>,
) -> Answer<Message> {
    let what = format!("delete {name}");
    let done = format!("Removed snapshot '{}' belonging to {}", name.id, name.hostname);
    write.message(what, move |draft| snapshots::discard(draft, &name, query.force).map(|()| done)).await
}

pub(super) async fn key(
    app: App,
    write: Write,
    Path(name): Path<SnapshotName>,
    Json(request): Json<KeyRequest>,
) -> Answer<wire::SealedKey> {
    Ok(json(&wire::SealedKey { sealed_shared_key: seal_key(&app, write, name, &request.sealing_key).await? }))
}

/// A snapshot's key, sealed to the caller's public key.
pub(crate) async fn seal_key(
    app: &App,
    write: Write,
    name: SnapshotName,
    public_key: &str,
) -> Result<String, ApiError> {
    let caller: PublicKey = public_key.parse()?;
    let keyring = app.vault.keyring()?;
    let what = format!("give {name} its key");
    let rule = move |draft: &mut Draft| {
        let SealedKey { text, version } = give_key(draft, &keyring, &name)?;
        Ok::<_, ApiError>(caller.seal(&name.id, &keyring.open(&name.id, &text, version)?)?)
    };
    Ok(write.apply(what, rule).await?.value)
}
