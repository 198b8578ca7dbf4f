//! `/nodes/v2`: the routes of Vespa's node repository.

mod acl;
mod applications;
mod filter;
mod jobs;
mod reads;
mod writes;

use api::nodes_v2::{Link, Message};
use axum::Router;
use axum::response::Response;
use axum::routing::{get, post, put};
use engine::Applied;
use terms::{Hostname, abridged};

use crate::App;
use crate::http::{Base, Refusal, Write, json, list};

pub(crate) fn routes() -> Router<App> {
    let application = || get(applications::show).patch(applications::patch);
    Router::new()
        .route("/nodes/v2", get(index))
        .route("/nodes/v2/node", get(reads::nodes).post(writes::add))
        .route("/nodes/v2/node/{hostname}", get(reads::node).patch(writes::patch).delete(writes::remove))
        .route("/nodes/v2/state", get(reads::states))
        .route("/nodes/v2/state/{state}", get(reads::state))
        .route("/nodes/v2/state/{state}/{hostname}", put(writes::move_to))
        .route("/nodes/v2/command", get(commands))
        .route("/nodes/v2/command/restart", post(writes::restart))
        .route("/nodes/v2/command/reboot", post(writes::reboot))
        .route("/nodes/v2/acl/{hostname}", get(acl::show))
        .route("/nodes/v2/application", get(applications::all))
        .route("/nodes/v2/application/{id}", application())
        .route("/nodes/v2/applications/{id}", application())
        .route("/nodes/v2/application/{id}/drop-documents", post(applications::drop_documents))
        .route("/nodes/v2/maintenance", get(jobs::all))
        .route("/nodes/v2/maintenance/run/{job}", post(jobs::run))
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
