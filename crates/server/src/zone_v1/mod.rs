//! `/zone/v1`: noderepo's own routes.

mod agents;
mod applications;
pub(crate) mod archives;
mod backup;
mod capacity;
mod check;
mod clock;
pub(crate) mod commands;
mod consolidation;
mod data;
mod endpoints;
mod events;
mod explain;
pub(crate) mod flags;
mod fleet;
pub(crate) mod jobs;
mod load;
mod machines;
mod map;
mod old_agents;
mod operations;
mod polls;
mod samples;
mod secrets;
pub(crate) mod snapshots;
mod status;
mod summaries;
mod switchover;
mod tokens;
pub(crate) mod upgrades;

use crate::access::Grant::*;
use crate::access::{ADMINS, READERS};
use crate::route::{Route, delete, get, patch, post, put, table};

pub(crate) fn routes() -> Vec<Route> {
    table! {
        /// The zone at a glance
        get("/zone/v1/status", status::status, READERS).at_the_leader(),
        /// Whose the token is
        get("/zone/v1/caller", tokens::bearer, &[Readers, Tenants, Hosts, Enrollers]),
        /// The hosts by failure domain, and how full they are
        get("/zone/v1/map", map::show, READERS),
        /// Tests the zone against its invariants
        get("/zone/v1/check", check::check, READERS),
        /// Each commit, as a server-sent event
        get("/zone/v1/events", events::stream, READERS),
        /// A backup of the zone
        get("/zone/v1/backup", backup::download, ADMINS),
        /// Lists hosts
        get("/zone/v1/hosts", fleet::hosts, READERS),
        /// Adds or updates hosts, and nodes that run on them
        post("/zone/v1/hosts", fleet::add, ADMINS),
        /// Lists the nodes on hosts
        get("/zone/v1/nodes", fleet::nodes, &[Readers, Tenants]),
        /// A host's or node's history and reports
        get("/zone/v1/nodes/{hostname}", fleet::details, &[Readers, Family]),
        /// Lists applications
        get("/zone/v1/application", summaries::applications, &[Readers, Tenants]).at_the_leader(),
        /// An application, with its document
        get("/zone/v1/application/{id}", applications::show, &[Readers, Owner]),
        /// Deploys an application. 202 if it waits for hosts
        put("/zone/v1/application/{id}", applications::deploy, &[Owner]),
        /// Removes an application
        delete("/zone/v1/application/{id}", applications::remove, &[Owner]),
        /// Each cluster's load over time
        get("/zone/v1/application/{id}/load", load::show, &[Readers, Owner]).at_the_leader(),
        /// Activates what was reserved
        post("/zone/v1/application/{id}/activate", applications::activate, &[Owner]),
        /// Begins to hand a cluster's primary role to another node
        post("/zone/v1/application/{id}/switchover", switchover::begin, &[Owner]),
        /// Whether clients can reach these endpoints
        post("/zone/v1/application/{id}/endpoints/check", endpoints::check, &[Readers, Owner]),
        /// Lists endpoints
        get("/zone/v1/endpoints", endpoints::list, &[Readers, Tenants]),
        /// Why a host, node or application is as it is
        get("/zone/v1/explain/{name}", explain::explain, &[Readers, Owner]).at_the_leader(),
        // An assignment can tell an agent to wipe a node, which takes a zone that is known to be the latest.
        /// What a host is to run. 204 if that stays as it was seen for 45 s
        get("/zone/v1/agent/{hostname}", polls::assignment, &[Itself]).at_the_leader(),
        /// An agent's report
        post("/zone/v1/agent/{hostname}", agents::heartbeat, &[Itself]),
        /// Gives a host an agent
        post("/zone/v1/agent/{hostname}/enrol", agents::enrol, &[Enrollers]),
        /// Revokes an agent's token
        delete("/zone/v1/agent/{hostname}/enrol", tokens::revoke_agent, ADMINS),
        /// Lists tokens
        get("/zone/v1/tokens", tokens::list, ADMINS),
        /// Makes a token
        post("/zone/v1/tokens/{name}", tokens::create, ADMINS),
        /// Sets when a token expires
        patch("/zone/v1/tokens/{name}", tokens::expire, ADMINS),
        /// Revokes a token
        delete("/zone/v1/tokens/{name}", tokens::revoke, ADMINS),
        /// Lists secrets, without their values
        get("/zone/v1/secrets", secrets::list, &[Readers, Tenants]),
        /// Sets a secret
        put("/zone/v1/secrets/{id}/{secret}", secrets::set, &[Owner]),
        /// Removes a secret
        delete("/zone/v1/secrets/{id}/{secret}", secrets::remove, &[Owner]),
        /// Runs one pass of a job
        post("/zone/v1/jobs/{job}/run", jobs::run, ADMINS),
        /// The jobs and their last passes
        get("/zone/v1/jobs", jobs::jobs, READERS).at_the_leader(),
        /// Reports the health of nodes
        post("/zone/v1/health", operations::report_health, &[Tenants, Hosts]),
        /// Reports the load of nodes
        post("/zone/v1/samples", samples::push, &[Tenants, Hosts]),
        /// Moves the work off hosts or nodes
        post("/zone/v1/retire", operations::retire, ADMINS),
        /// Withdraws a retirement
        post("/zone/v1/unretire", operations::unretire, ADMINS),
        /// Retires hosts, and gives them back
        post("/zone/v1/deprovision", operations::deprovision, ADMINS),
        /// The machines that are paid for and not on record
        get("/zone/v1/machines", machines::strays, READERS).at_the_leader(),
        /// Takes a machine on record
        post("/zone/v1/machines/{id}/adopt", machines::adopt, ADMINS),
        /// Has a machine destroyed
        post("/zone/v1/machines/{id}/release", machines::release, ADMINS),
        /// Gives hosts or nodes up for lost
        post("/zone/v1/fail", operations::fail, ADMINS),
        /// Sets hosts or nodes aside
        post("/zone/v1/park", operations::park, ADMINS),
        /// Takes kept copies back into their clusters
        post("/zone/v1/recover", operations::recover, ADMINS),
        /// Lists every copy of data, and when it will be deleted
        get("/zone/v1/data", data::list, &[Readers, Tenants]).at_the_leader(),
        /// Says that retired nodes have handed over all their data
        post("/zone/v1/data/drained", operations::mark_drained, &[Tenants]),
        /// Has kept copies wiped
        post("/zone/v1/data/discard", operations::discard, &[Tenants]),
        /// Stops planned disruption
        post("/zone/v1/pause", operations::pause, ADMINS),
        /// Ends a pause
        post("/zone/v1/resume", operations::resume, ADMINS),
        /// Restarts the services of the nodes that match
        post("/zone/v1/restart", commands::restart, &[NamedFamily, NamedOwner]),
        /// Reboots the nodes that match
        post("/zone/v1/reboot", commands::reboot, &[NamedFamily]),
        /// The flags that are defined, and those that are set
        get("/zone/v1/flags", flags::list, READERS),
        /// Sets a flag
        put("/zone/v1/flags/{id}", flags::set, ADMINS),
        /// Unsets a flag
        delete("/zone/v1/flags/{id}", flags::unset, ADMINS),
        /// The archives for logs
        get("/zone/v1/archives", archives::list, READERS),
        /// Sets an archive
        put("/zone/v1/archives/{kind}/{key}", archives::set, ADMINS),
        /// Removes an archive
        delete("/zone/v1/archives/{kind}/{key}", archives::remove, ADMINS),
        /// Lists snapshots
        get("/zone/v1/snapshots", snapshots::list, READERS),
        /// Asks for a snapshot
        post("/zone/v1/snapshots/{hostname}", snapshots::create, &[Family]),
        /// Deletes a snapshot
        delete("/zone/v1/snapshots/{hostname}/{snapshot}", snapshots::remove, &[Family]),
        /// Asks for a snapshot to be restored
        post("/zone/v1/snapshots/{hostname}/{snapshot}/restore", snapshots::restore, &[Family]),
        /// A snapshot's key, sealed to the caller's
        post("/zone/v1/snapshots/{hostname}/{snapshot}/key", snapshots::key, &[Family]),
        /// Asks for firmware checks
        post("/zone/v1/upgrade/firmware", upgrades::check_firmware, ADMINS),
        /// Cancels firmware checks
        delete("/zone/v1/upgrade/firmware", upgrades::cancel_firmware, ADMINS),
        /// Sets the target versions of a type
        patch("/zone/v1/upgrade/{type}", upgrades::set, ADMINS),
        /// How upgrades are going
        get("/zone/v1/upgrade", upgrades::upgrades, READERS).at_the_leader(),
        /// Lets an upgrade that has halted go on
        post("/zone/v1/upgrade/{type}/resume", upgrades::resume, ADMINS),
        /// What the loss of hosts would come to
        get("/zone/v1/capacity", capacity::capacity, READERS),
        /// The hosts that are being emptied, or would be
        get("/zone/v1/consolidation", consolidation::show, READERS).at_the_leader(),
        /// Moves the clock of a rehearsal
        post("/zone/v1/clock", clock::advance_clock, ADMINS),
    }
}
