//! `/nodes/v2`: the routes of Vespa's node repository.

mod acl;
mod applications;
mod filter;
mod jobs;
mod reads;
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
        get("/nodes/v2/application/{id}", applications::show, &[Readers, Owner]),
        patch("/nodes/v2/application/{id}", applications::patch, ADMINS),
        get("/nodes/v2/applications/{id}", applications::show, &[Readers, Owner]),
        patch("/nodes/v2/applications/{id}", applications::patch, ADMINS),
        post("/nodes/v2/application/{id}/drop-documents", applications::drop_documents, &[Owner]),
        get("/nodes/v2/maintenance", jobs::all, READERS),
        post("/nodes/v2/maintenance/run/{job}", jobs::run, ADMINS),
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
fn message(write: &Write, applied: Applied<String>) -> Response {
    json(&Message { message: applied.value, changes: write.dry_run.then(|| crate::translate::changes(applied.notes)) })
}
