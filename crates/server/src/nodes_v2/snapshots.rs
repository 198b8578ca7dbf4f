//! Snapshots, and their keys.

use std::sync::Arc;

use api::nodes_v2::{self as wire, KeyRequest, Message, SnapshotPatch};
use api::read_object;
use axum::extract::State;
use axum::response::Response;
use blobstore::{Keyring, PublicKey};
use engine::EngineError;
use rules::snapshots;
use zone::{Draft, SealedKey, Snapshot, SnapshotName};

use super::{hostname, message, worded};
use crate::App;
use crate::http::{Answer, Body, Refusal, Segments, Write, Written, json};

type Named = Segments<(String, String)>;

fn name(Segments((node, id)): Named) -> Result<SnapshotName, Refusal> {
    Ok(SnapshotName { hostname: hostname(&node)?, id: id.parse()? })
}

fn view(snapshot: &Snapshot) -> wire::Snapshot {
    let Snapshot { name, state, member, account, history, key, fault, .. } = snapshot.clone();
    let (sealed_shared_key, sealing_key_version) =
        key.map(|key| (key.text, key.version.to_string())).unwrap_or_default();
    wire::Snapshot {
        id: name.id,
        hostname: name.hostname,
        state,
        instance: wire::WithColons(member.application),
        cluster: member.cluster,
        cluster_index: member.index,
        history: history.into_iter().map(|(event, at)| wire::SnapshotEvent { event, at }).collect(),
        cloud_account: account.map(|account| account.to_string()).unwrap_or_default(),
        sealed_shared_key,
        sealing_key_version,
        fault,
    }
}

fn list<'a>(snapshots: impl Iterator<Item = &'a Arc<Snapshot>>) -> Response {
    let mut kept = Vec::from_iter(snapshots.filter(|snapshot| !snapshot.is_discarded()));
    kept.sort_by_key(|snapshot| (&snapshot.name.hostname, snapshot.ordered_at()));
    json(&wire::Snapshots { snapshots: kept.into_iter().map(|snapshot| view(snapshot)).collect() })
}

pub(super) async fn all(State(app): State<App>) -> Answer {
    app.compute(|zone| list(zone.snapshots())).await
}

pub(super) async fn of_node(State(app): State<App>, Segments(node): Segments<String>) -> Answer {
    Ok(list(app.engine.zone().snapshots_of(&hostname(&node)?)))
}

pub(super) async fn show(State(app): State<App>, path: Named) -> Answer {
    Ok(json(&view(&*snapshots::find(&app.engine.zone(), &name(path)?)?)))
}

fn give_key(draft: &mut Draft, keyring: &Keyring, name: &SnapshotName) -> Result<SealedKey, Refusal> {
    let (text, version) = keyring.issue(&name.id)?;
    Ok(snapshots::key_or(draft, name, SealedKey { text, version })?)
}

pub(super) async fn create(State(app): State<App>, write: Write, Segments(node): Segments<String>) -> Answer {
    let (node, keyring) = (hostname(&node)?, app.vault.keyring()?);
    let what = format!("make a snapshot of {node}");
    let rule = move |draft: &mut Draft| {
        let name = snapshots::create(draft, &node)?;
        give_key(draft, &keyring, &name).map(|_| name)
    };
    let Written { value: SnapshotName { hostname, id }, zone, revision, notes, is_repeat, holders } =
        write.apply(what, rule).await?;
    if is_repeat {
        return Err(EngineError::Repeated(revision).into());
    }
    let value = format!("Triggered a new snapshot of {hostname}: {id}");
    Ok(json(&Message { id: Some(id), ..worded(&write, Written { value, zone, revision, notes, is_repeat, holders }) }))
}

pub(super) async fn report(write: Write, path: Named, Body(body): Body) -> Answer {
    let (name, SnapshotPatch { state }) = (name(path)?, read_object(&body)?);
    let (what, done) =
        (format!("report on {name}"), format!("Updated snapshot '{}' for node {}", name.id, name.hostname));
    Ok(message(&write, write.apply(what, move |draft| snapshots::report(draft, &name, state).map(|()| done)).await?))
}

pub(super) async fn restore(write: Write, path: Named) -> Answer {
    let (name, force) = (name(path)?, write.params.is_true("force"));
    let (what, done) =
        (format!("restore {name}"), format!("Triggered restore of snapshot '{}' to {}", name.id, name.hostname));
    Ok(message(&write, write.apply(what, move |draft| snapshots::restore(draft, &name, force).map(|()| done)).await?))
}

pub(super) async fn remove(write: Write, path: Named) -> Answer {
    let (name, force) = (name(path)?, write.params.is_true("force"));
    let (what, done) =
        (format!("delete {name}"), format!("Removed snapshot '{}' belonging to {}", name.id, name.hostname));
    Ok(message(&write, write.apply(what, move |draft| snapshots::discard(draft, &name, force).map(|()| done)).await?))
}

pub(super) async fn key(State(app): State<App>, write: Write, path: Named, Body(body): Body) -> Answer {
    let (name, KeyRequest { sealing_key }) = (name(path)?, read_object(&body)?);
    let (caller, keyring): (PublicKey, _) = (sealing_key.parse()?, app.vault.keyring()?);
    let what = format!("give {name} its key");
    let rule = move |draft: &mut Draft| {
        let SealedKey { text, version } = give_key(draft, &keyring, &name)?;
        Ok::<_, Refusal>(caller.seal(&name.id, &keyring.open(&name.id, &text, version)?)?)
    };
    Ok(json(&wire::SealedKey { sealed_shared_key: write.apply(what, rule).await?.value }))
}
