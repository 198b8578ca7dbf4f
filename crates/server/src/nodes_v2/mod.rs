//! `/nodes/v2`: the routes of Vespa's node repository.

mod acl;
mod applications;
mod archives;
mod capacity;
mod filter;
mod jobs;
mod overviews;
mod reads;
mod snapshots;
mod upgrades;
mod writes;

use api::nodes_v2::*;
use axum::response::Response;
use types::{Hostname, abridged};

use self::filter::LISTING;
use crate::access::Grant::*;
use crate::access::{ADMINS, READERS};
use crate::http::{Base, Refusal, Write, Written, json};
use crate::routes::{Route, delete, get, patch, post, put};

pub(crate) fn routes() -> Vec<Route> {
    vec![
        get("/nodes/v2", index, READERS).gives::<ResourceLinks>("Links to the resources"),
        get("/nodes/v2/node", reads::nodes, &[Readers, NamedFamily, NamedOwner])
            .with(LISTING)
            .gives::<NodeList>("Lists nodes"),
        post("/nodes/v2/node", writes::add, ADMINS)
            .takes::<Vec<NewNode>>()
            .gives::<Message>("Adds nodes. 500 if a hostname is taken"),
        get("/nodes/v2/node/{hostname}", reads::node, &[Readers, Family]).gives::<Node>("One node"),
        patch("/nodes/v2/node/{hostname}", writes::patch, &[Family])
            .takes::<NodePatch>()
            .gives::<Message>("Changes fields of a node"),
        delete("/nodes/v2/node/{hostname}", writes::remove, ADMINS).gives::<Message>("Removes a node"),
        get("/nodes/v2/state", reads::states, READERS).with(LISTING).gives::<States>("The states, or their nodes"),
        get("/nodes/v2/state/{state}", reads::state, READERS).with(LISTING).gives::<NodeList>("The nodes in a state"),
        put("/nodes/v2/state/{state}/{hostname}", writes::move_to, &[Family])
            .with(&["force"])
            .gives::<Message>("Moves a node to a state"),
        get("/nodes/v2/command", commands, READERS).gives::<ResourceLinks>("Links to the commands"),
        post("/nodes/v2/command/restart", writes::restart, &[NamedFamily, NamedOwner])
            .with(LISTING)
            .strictly()
            .gives::<Message>("Restarts the services of the nodes that match"),
        post("/nodes/v2/command/reboot", writes::reboot, &[NamedFamily])
            .with(LISTING)
            .strictly()
            .gives::<Message>("Reboots the nodes that match"),
        get("/nodes/v2/acl/{hostname}", acl::show, &[Readers, Family])
            .with(&["children"])
            .gives::<Acl>("Who may connect to a node, or to a host's children"),
        get("/nodes/v2/application", applications::all, READERS).gives::<ApplicationLinks>("Links to the applications"),
        get("/nodes/v2/application/{id}", applications::show, &[Readers, Owner])
            .at_the_leader()
            .gives::<Application>("An application's sizes and load"),
        patch("/nodes/v2/application/{id}", applications::patch, ADMINS)
            .takes::<ApplicationPatch>()
            .gives::<Message>("Sets an application's share of traffic"),
        get("/nodes/v2/applications/{id}", applications::show, &[Readers, Owner])
            .at_the_leader()
            .gives::<Application>("An application's sizes and load"),
        patch("/nodes/v2/applications/{id}", applications::patch, ADMINS)
            .takes::<ApplicationPatch>()
            .gives::<Message>("Sets an application's share of traffic"),
        post("/nodes/v2/application/{id}/drop-documents", applications::drop_documents, &[Owner])
            .with(&["clusterId"])
            .strictly()
            .gives::<Message>("Has content nodes drop their data"),
        get("/nodes/v2/maintenance", jobs::all, READERS).gives::<JobNames>("The jobs"),
        post("/nodes/v2/maintenance/run/{job}", jobs::run, ADMINS).gives::<Message>("Runs one pass of a job"),
        get("/nodes/v2/upgrade", upgrades::targets, READERS).gives::<TargetVersions>("The target versions"),
        patch("/nodes/v2/upgrade/{type}", upgrades::set, ADMINS)
            .takes::<Targets>()
            .gives::<Message>("Sets the target versions of a type"),
        post("/nodes/v2/upgrade/firmware", upgrades::check_firmware, ADMINS)
            .gives::<Message>("Asks for firmware checks"),
        delete("/nodes/v2/upgrade/firmware", upgrades::cancel_firmware, ADMINS)
            .gives::<Message>("Cancels firmware checks"),
        get("/nodes/v2/archive", archives::all, READERS).gives::<Archives>("The archives for logs"),
        patch("/nodes/v2/archive/{kind}/{key}", archives::set, ADMINS)
            .takes::<Archive>()
            .gives::<Message>("Sets an archive"),
        delete("/nodes/v2/archive/{kind}/{key}", archives::remove, ADMINS).gives::<Message>("Removes an archive"),
        get("/nodes/v2/capacity", capacity::check, READERS)
            .with(&["hosts", "json"])
            .sends("*/*", "Which hosts can be lost, in words or as JSON"),
        get("/nodes/v2/stats", overviews::statistics, READERS).at_the_leader().gives::<Statistics>("Cost and load"),
        get("/nodes/v2/locks", overviews::locks, READERS).gives::<Locks>("Always empty, since there are no locks"),
        get("/nodes/v2/wireguard", overviews::wireguard, &[Readers, Hosts])
            .gives::<WireguardPeers>("The config servers' WireGuard keys"),
        get("/nodes/v2/snapshot", snapshots::all, READERS).gives::<Snapshots>("All snapshots"),
        get("/nodes/v2/snapshot/{hostname}", snapshots::of_node, &[Readers, Family])
            .gives::<Snapshots>("A node's snapshots"),
        post("/nodes/v2/snapshot/{hostname}", snapshots::create, &[Family]).gives::<Message>("Asks for a snapshot"),
        get("/nodes/v2/snapshot/{hostname}/{snapshot}", snapshots::show, &[Readers, Family])
            .gives::<Snapshot>("One snapshot"),
        patch("/nodes/v2/snapshot/{hostname}/{snapshot}", snapshots::report, &[Family])
            .takes::<SnapshotPatch>()
            .gives::<Message>("Says how far a snapshot has got"),
        delete("/nodes/v2/snapshot/{hostname}/{snapshot}", snapshots::remove, &[Family])
            .with(&["force"])
            .gives::<Message>("Deletes a snapshot"),
        post("/nodes/v2/snapshot/{hostname}/{snapshot}/restore", snapshots::restore, &[Family])
            .with(&["force"])
            .gives::<Message>("Asks for a snapshot to be restored"),
        post("/nodes/v2/snapshot/{hostname}/{snapshot}/key", snapshots::key, &[Family])
            .takes::<KeyRequest>()
            .gives::<SealedKey>("A snapshot's key, sealed to the caller's"),
    ]
}

async fn index(base: Base) -> Response {
    const RESOURCES: &[&str] = &[
        "node",
        "state",
        "acl",
        "command",
        "archive",
        "locks",
        "maintenance",
        "upgrade",
        "capacity",
        "application",
        "stats",
        "wireguard",
        "snapshot",
    ];
    resources(base, RESOURCES)
}

async fn commands(base: Base) -> Response {
    resources(base, &["command/restart", "command/reboot"])
}

fn resources(Base(base): Base, names: &[&str]) -> Response {
    let link = |name| Link { url: format!("{base}/nodes/v2/{name}/") };
    json(&ResourceLinks { resources: names.iter().map(link).collect() })
}

/// A name that no node could have is simply not found.
fn hostname(text: &str) -> Result<Hostname, Refusal> {
    text.parse().map_err(|_| Refusal::not_found(format!("No node with hostname '{}'", abridged(text))))
}

/// The answer to a write, whose rule has worded it. A dry run also lists what would change.
pub(crate) fn message(write: &Write, applied: Written<String>) -> Response {
    json(&worded(write, applied))
}

fn worded(write: &Write, applied: Written<String>) -> Message {
    Message {
        id: None,
        message: applied.value,
        changes: write.dry_run.then(|| crate::translate::changes(applied.notes)),
        holders: if write.dry_run { applied.holders } else { Vec::new() },
    }
}
