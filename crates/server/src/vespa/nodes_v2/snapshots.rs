//! Snapshots and their keys, in Vespa's format.

use api::vespa::nodes_v2::{KeyRequest, SealedKey, Snapshot, SnapshotPatch, Snapshots};
use api::zone_v1::Message;
use types::SnapshotId;
use zone::SnapshotName;

use super::name::NodeName;
use crate::http::{Answer, App, Force, Json, Path, Query, Reply, Write, json};
use crate::vespa::params::LenientForce;
use crate::zone_v1::snapshots::{self, view, view_all};

type SnapshotPath = Path<(NodeName, SnapshotId)>;

fn name(Path((NodeName(hostname), id)): SnapshotPath) -> SnapshotName {
    SnapshotName { hostname, id }
}

pub(super) async fn all(app: App) -> Answer<Snapshots> {
    app.compute(|zone| json(&view_all(zone.snapshots()).into())).await
}

pub(super) async fn of_node(app: App, Path(NodeName(node)): Path<NodeName>) -> Reply<Snapshots> {
    json(&view_all(app.engine.zone().snapshots_of(&node)).into())
}

pub(super) async fn show(app: App, path: SnapshotPath) -> Answer<Snapshot> {
    Ok(json(&view(&*rules::snapshots::find(&app.engine.zone(), &name(path))?).into()))
}

pub(super) async fn create(app: App, write: Write, Path(NodeName(node)): Path<NodeName>) -> Answer<Message> {
    snapshots::create(app, write, Path(node)).await
}

pub(super) async fn report(write: Write, path: SnapshotPath, Json(patch): Json<SnapshotPatch>) -> Answer<Message> {
    let name = name(path);
    let what = format!("report on {name}");
    let done = format!("Updated snapshot '{}' for node {}", name.id, name.hostname);
    write.message(what, move |draft| rules::snapshots::report(draft, &name, patch.state).map(|()| done)).await
}

pub(super) async fn restore(write: Write, path: SnapshotPath, Query(query): Query<LenientForce>) -> Answer<Message> {
    snapshots::restore(write, Path(name(path)), Query(Force { force: query.force })).await
}

pub(super) async fn remove(write: Write, path: SnapshotPath, Query(query): Query<LenientForce>) -> Answer<Message> {
    snapshots::remove(write, Path(name(path)), Query(Force { force: query.force })).await
}

pub(super) async fn key(app: App, write: Write, path: SnapshotPath, body: Json<KeyRequest>) -> Answer<SealedKey> {
    let sealed_shared_key = snapshots::seal_key(&app, write, name(path), &body.0.sealing_key).await?;
    Ok(json(&SealedKey { sealed_shared_key }))
}
