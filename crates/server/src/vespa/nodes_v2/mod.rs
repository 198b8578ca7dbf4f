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
use crate::http::{Base, Reply, json};
use crate::route::{Route, delete, get, patch, post, put, table};
use crate::zone_v1;

pub(crate) fn routes() -> Vec<Route> {
    table! {
        /// Links to the resources
        get("/nodes/v2", index, READERS),
        /// Lists nodes
        get("/nodes/v2/node", reads::nodes, &[Readers, NamedFamily, NamedOwner]),
        /// Adds nodes. 500 if a hostname is taken
        post("/nodes/v2/node", writes::add, ADMINS),
        /// One node
        get("/nodes/v2/node/{hostname}", reads::node, &[Readers, Family]),
        /// Changes fields of a node
        patch("/nodes/v2/node/{hostname}", writes::patch, &[Family]),
        /// Removes a node
        delete("/nodes/v2/node/{hostname}", writes::remove, ADMINS),
        /// The states, or their nodes
        get("/nodes/v2/state", reads::states, READERS),
        /// The nodes in a state
        get("/nodes/v2/state/{state}", reads::state, READERS),
        /// Moves a node to a state
        put("/nodes/v2/state/{state}/{hostname}", writes::move_to, &[Family]),
        /// Links to the commands
        get("/nodes/v2/command", commands, READERS),
        /// Restarts the services of the nodes that match
        post("/nodes/v2/command/restart", commands::restart, &[NamedFamily, NamedOwner]).strictly(),
        /// Reboots the nodes that match
        post("/nodes/v2/command/reboot", commands::reboot, &[NamedFamily]).strictly(),
        /// Who may connect to a node, or to a host's children
        get("/nodes/v2/acl/{hostname}", acl::show, &[Readers, Family]),
        /// Links to the applications
        get("/nodes/v2/application", applications::all, READERS),
        /// An application's sizes and load
        get("/nodes/v2/application/{id}", applications::show, &[Readers, Owner]).at_the_leader(),
        /// Sets an application's share of traffic
        patch("/nodes/v2/application/{id}", applications::patch, ADMINS),
        /// An application's sizes and load
        get("/nodes/v2/applications/{id}", applications::show, &[Readers, Owner]).at_the_leader(),
        /// Sets an application's share of traffic
        patch("/nodes/v2/applications/{id}", applications::patch, ADMINS),
        /// Has content nodes drop their data
        post("/nodes/v2/application/{id}/drop-documents", applications::drop_documents, &[Owner]).strictly(),
        /// The jobs
        get("/nodes/v2/maintenance", jobs::all, READERS),
        /// Runs one pass of a job
        post("/nodes/v2/maintenance/run/{job}", zone_v1::jobs::run, ADMINS),
        /// The target versions
        get("/nodes/v2/upgrade", upgrades::targets, READERS),
        /// Sets the target versions of a type
        patch("/nodes/v2/upgrade/{type}", upgrades::set, ADMINS),
        /// Asks for firmware checks
        post("/nodes/v2/upgrade/firmware", zone_v1::upgrades::check_firmware, ADMINS),
        /// Cancels firmware checks
        delete("/nodes/v2/upgrade/firmware", zone_v1::upgrades::cancel_firmware, ADMINS),
        /// The archives for logs
        get("/nodes/v2/archive", zone_v1::archives::list, READERS),
        /// Sets an archive
        patch("/nodes/v2/archive/{kind}/{key}", archives::set, ADMINS),
        /// Removes an archive
        delete("/nodes/v2/archive/{kind}/{key}", zone_v1::archives::remove, ADMINS),
        /// Which hosts can be lost, in words or as JSON
        get("/nodes/v2/capacity", capacity::check, READERS),
        /// Cost and load
        get("/nodes/v2/stats", overviews::statistics, READERS).at_the_leader(),
        /// Always empty, since there are no locks
        get("/nodes/v2/locks", overviews::locks, READERS),
        /// The config servers' WireGuard keys
        get("/nodes/v2/wireguard", overviews::wireguard, &[Readers, Hosts]),
        /// All snapshots
        get("/nodes/v2/snapshot", snapshots::all, READERS),
        /// A node's snapshots
        get("/nodes/v2/snapshot/{hostname}", snapshots::of_node, &[Readers, Family]),
        /// Asks for a snapshot
        post("/nodes/v2/snapshot/{hostname}", snapshots::create, &[Family]),
        /// One snapshot
        get("/nodes/v2/snapshot/{hostname}/{snapshot}", snapshots::show, &[Readers, Family]),
        /// Says how far a snapshot has got
        patch("/nodes/v2/snapshot/{hostname}/{snapshot}", snapshots::report, &[Family]),
        /// Deletes a snapshot
        delete("/nodes/v2/snapshot/{hostname}/{snapshot}", snapshots::remove, &[Family]),
        /// Asks for a snapshot to be restored
        post("/nodes/v2/snapshot/{hostname}/{snapshot}/restore", snapshots::restore, &[Family]),
        /// A snapshot's key, sealed to the caller's
        post("/nodes/v2/snapshot/{hostname}/{snapshot}/key", snapshots::key, &[Family]),
    }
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
