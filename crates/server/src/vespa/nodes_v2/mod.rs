//! `/nodes/v2`: the routes of Vespa's node repository.

mod acl;
mod applications;
mod archives;
mod capacity;
mod commands;
mod filter;
mod jobs;
mod name;
mod overviews;
mod reads;
mod snapshots;
mod upgrades;
mod writes;

use api::vespa::nodes_v2::{Link, ResourceLinks};

use crate::access::Grant::*;
use crate::access::{ADMINS, READERS};
use crate::http::respond::json;
use crate::http::{Base, Reply};
use crate::route::{Route, delete, get, patch, post, put};
use crate::zone_v1;

pub(crate) fn routes() -> Vec<Route> {
    vec![
        get("/nodes/v2", index, READERS).summary("Links to the resources"),
        get("/nodes/v2/node", reads::nodes, &[Readers, NamedFamily, NamedOwner]).summary("Lists nodes"),
        post("/nodes/v2/node", writes::add, ADMINS).summary("Adds nodes. 500 if a hostname is taken"),
        get("/nodes/v2/node/{hostname}", reads::node, &[Readers, Family]).summary("One node"),
        patch("/nodes/v2/node/{hostname}", writes::patch, &[Family]).summary("Changes fields of a node"),
        delete("/nodes/v2/node/{hostname}", writes::remove, ADMINS).summary("Removes a node"),
        get("/nodes/v2/state", reads::states, READERS).summary("The states, or their nodes"),
        get("/nodes/v2/state/{state}", reads::state, READERS).summary("The nodes in a state"),
        put("/nodes/v2/state/{state}/{hostname}", writes::move_to, &[Family]).summary("Moves a node to a state"),
        get("/nodes/v2/command", commands, READERS).summary("Links to the commands"),
        post("/nodes/v2/command/restart", commands::restart, &[NamedFamily, NamedOwner])
            .strictly()
            .summary("Restarts the services of the nodes that match"),
        post("/nodes/v2/command/reboot", commands::reboot, &[NamedFamily])
            .strictly()
            .summary("Reboots the nodes that match"),
        get("/nodes/v2/acl/{hostname}", acl::show, &[Readers, Family])
            .summary("Who may connect to a node, or to a host's children"),
        get("/nodes/v2/application", applications::all, READERS).summary("Links to the applications"),
        get("/nodes/v2/application/{id}", applications::show, &[Readers, Owner])
            .at_the_leader()
            .summary("An application's sizes and load"),
        patch("/nodes/v2/application/{id}", applications::patch, ADMINS)
            .summary("Sets an application's share of traffic"),
        get("/nodes/v2/applications/{id}", applications::show, &[Readers, Owner])
            .at_the_leader()
            .summary("An application's sizes and load"),
        patch("/nodes/v2/applications/{id}", applications::patch, ADMINS)
            .summary("Sets an application's share of traffic"),
        post("/nodes/v2/application/{id}/drop-documents", applications::drop_documents, &[Owner])
            .strictly()
            .summary("Has content nodes drop their data"),
        get("/nodes/v2/maintenance", jobs::all, READERS).summary("The jobs"),
        post("/nodes/v2/maintenance/run/{job}", zone_v1::jobs::run, ADMINS).summary("Runs one pass of a job"),
        get("/nodes/v2/upgrade", upgrades::targets, READERS).summary("The target versions"),
        patch("/nodes/v2/upgrade/{type}", upgrades::set, ADMINS).summary("Sets the target versions of a type"),
        post("/nodes/v2/upgrade/firmware", zone_v1::upgrades::check_firmware, ADMINS)
            .summary("Asks for firmware checks"),
        delete("/nodes/v2/upgrade/firmware", zone_v1::upgrades::cancel_firmware, ADMINS)
            .summary("Cancels firmware checks"),
        get("/nodes/v2/archive", zone_v1::archives::list, READERS).summary("The archives for logs"),
        patch("/nodes/v2/archive/{kind}/{key}", archives::set, ADMINS).summary("Sets an archive"),
        delete("/nodes/v2/archive/{kind}/{key}", zone_v1::archives::remove, ADMINS).summary("Removes an archive"),
        get("/nodes/v2/capacity", capacity::check, READERS).summary("Which hosts can be lost, in words or as JSON"),
        get("/nodes/v2/stats", overviews::statistics, READERS).at_the_leader().summary("Cost and load"),
        get("/nodes/v2/locks", overviews::locks, READERS).summary("Always empty, since there are no locks"),
        get("/nodes/v2/wireguard", overviews::wireguard, &[Readers, Hosts])
            .summary("The config servers' WireGuard keys"),
        get("/nodes/v2/snapshot", snapshots::all, READERS).summary("All snapshots"),
        get("/nodes/v2/snapshot/{hostname}", snapshots::of_node, &[Readers, Family]).summary("A node's snapshots"),
        post("/nodes/v2/snapshot/{hostname}", snapshots::create, &[Family]).summary("Asks for a snapshot"),
        get("/nodes/v2/snapshot/{hostname}/{snapshot}", snapshots::show, &[Readers, Family]).summary("One snapshot"),
        patch("/nodes/v2/snapshot/{hostname}/{snapshot}", snapshots::report, &[Family])
            .summary("Says how far a snapshot has got"),
        delete("/nodes/v2/snapshot/{hostname}/{snapshot}", snapshots::remove, &[Family]).summary("Deletes a snapshot"),
        post("/nodes/v2/snapshot/{hostname}/{snapshot}/restore", snapshots::restore, &[Family])
            .summary("Asks for a snapshot to be restored"),
        post("/nodes/v2/snapshot/{hostname}/{snapshot}/key", snapshots::key, &[Family])
            .summary("A snapshot's key, sealed to the caller's"),
    ]
}

async fn index(base: Base) -> Reply<ResourceLinks> {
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

async fn commands(base: Base) -> Reply<ResourceLinks> {
    resources(base, &["command/restart", "command/reboot"])
}

fn resources(Base(base): Base, names: &[&str]) -> Reply<ResourceLinks> {
    let link = |name| Link { url: format!("{base}/nodes/v2/{name}/") };
    json(&ResourceLinks { resources: names.iter().map(link).collect() })
}
