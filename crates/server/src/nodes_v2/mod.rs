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

use api::nodes_v2::{Link, Message};
use axum::response::Response;
use engine::Applied;
use terms::{Hostname, abridged};

use crate::access::Grant::*;
use crate::access::{ADMINS, READERS};
use crate::http::{Base, Refusal, Write, json, list};
use crate::routes::{Route, delete, get, patch, post, put};

pub(crate) fn routes() -> Vec<Route> {
    vec![
        get("/nodes/v2", index, READERS),
        get("/nodes/v2/node", reads::nodes, &[Readers, NamedFamily, NamedOwner]),
        post("/nodes/v2/node", writes::add, ADMINS),
        get("/nodes/v2/node/{hostname}", reads::node, &[Readers, Family]),
        patch("/nodes/v2/node/{hostname}", writes::patch, &[Family]),
        delete("/nodes/v2/node/{hostname}", writes::remove, ADMINS),
        get("/nodes/v2/state", reads::states, READERS),
        get("/nodes/v2/state/{state}", reads::state, READERS),
        put("/nodes/v2/state/{state}/{hostname}", writes::move_to, &[Family]),
        get("/nodes/v2/command", commands, READERS),
        post("/nodes/v2/command/restart", writes::restart, &[NamedFamily, NamedOwner]),
        post("/nodes/v2/command/reboot", writes::reboot, &[NamedFamily]),
        get("/nodes/v2/acl/{hostname}", acl::show, &[Readers, Family]),
        get("/nodes/v2/application", applications::all, READERS),
        get("/nodes/v2/application/{id}", applications::show, &[Readers, Owner]).at_the_leader(),
        patch("/nodes/v2/application/{id}", applications::patch, ADMINS),
        get("/nodes/v2/applications/{id}", applications::show, &[Readers, Owner]).at_the_leader(),
        patch("/nodes/v2/applications/{id}", applications::patch, ADMINS),
        post("/nodes/v2/application/{id}/drop-documents", applications::drop_documents, &[Owner]),
        get("/nodes/v2/maintenance", jobs::all, READERS),
        post("/nodes/v2/maintenance/run/{job}", jobs::run, ADMINS),
        get("/nodes/v2/upgrade", upgrades::targets, READERS),
        patch("/nodes/v2/upgrade/{type}", upgrades::set, ADMINS),
        post("/nodes/v2/upgrade/firmware", upgrades::check_firmware, ADMINS),
        delete("/nodes/v2/upgrade/firmware", upgrades::cancel_firmware, ADMINS),
        get("/nodes/v2/archive", archives::all, READERS),
        patch("/nodes/v2/archive/{kind}/{key}", archives::set, ADMINS),
        delete("/nodes/v2/archive/{kind}/{key}", archives::remove, ADMINS),
        get("/nodes/v2/capacity", capacity::check, READERS),
        get("/nodes/v2/stats", overviews::statistics, READERS).at_the_leader(),
        get("/nodes/v2/locks", overviews::locks, READERS),
        get("/nodes/v2/wireguard", overviews::wireguard, &[Readers, Hosts]),
        get("/nodes/v2/snapshot", snapshots::all, READERS),
        get("/nodes/v2/snapshot/{hostname}", snapshots::of_node, &[Readers, Family]),
        post("/nodes/v2/snapshot/{hostname}", snapshots::create, &[Family]),
        get("/nodes/v2/snapshot/{hostname}/{snapshot}", snapshots::show, &[Readers, Family]),
        patch("/nodes/v2/snapshot/{hostname}/{snapshot}", snapshots::report, &[Family]),
        delete("/nodes/v2/snapshot/{hostname}/{snapshot}", snapshots::remove, &[Family]),
        post("/nodes/v2/snapshot/{hostname}/{snapshot}/restore", snapshots::restore, &[Family]),
        post("/nodes/v2/snapshot/{hostname}/{snapshot}/key", snapshots::key, &[Family]),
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

fn resources(Base(base): Base, names: &'static [&str]) -> Response {
    list("resources", names.iter().map(move |name| Link { url: format!("{base}/nodes/v2/{name}/") }))
}

/// A name that no node could have is simply not found.
fn hostname(text: &str) -> Result<Hostname, Refusal> {
    text.parse().map_err(|_| Refusal::not_found(format!("No node with hostname '{}'", abridged(text))))
}

/// The answer to a write, whose rule has worded it. A dry run also lists what would change.
pub(crate) fn message(write: &Write, applied: Applied<String>) -> Response {
    json(&worded(write, applied))
}

fn worded(write: &Write, applied: Applied<String>) -> Message {
    Message {
        id: None,
        message: applied.value,
        changes: write.dry_run.then(|| crate::translate::changes(applied.notes)),
    }
}
