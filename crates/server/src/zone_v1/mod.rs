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
mod requests;
mod samples;
mod secrets;
pub(crate) mod snapshots;
mod status;
mod summaries;
mod tokens;
pub(crate) mod upgrades;

pub(crate) use self::polls::SentAssignments;
use crate::access::Grant::*;
use crate::access::{ADMINS, READERS};
use crate::route::{Route, delete, get, patch, post, put};

pub(crate) fn routes() -> Vec<Route> {
    vec![
        get("/zone/v1/status", status::status, READERS).at_the_leader().summary("The zone at a glance"),
        get("/zone/v1/caller", tokens::bearer, &[Readers, Tenants, Hosts, Enrollers]).summary("Whose the token is"),
        get("/zone/v1/map", map::show, READERS).summary("The hosts by failure domain, and how full they are"),
        get("/zone/v1/check", check::check, READERS).summary("Tests the zone against its invariants"),
        get("/zone/v1/events", events::stream, READERS).summary("Each commit, as a server-sent event"),
        get("/zone/v1/backup", backup::download, ADMINS).summary("A backup of the zone"),
        get("/zone/v1/hosts", fleet::hosts, READERS).summary("Lists hosts"),
        post("/zone/v1/hosts", fleet::add, ADMINS).summary("Adds or updates hosts, and nodes that run on them"),
        get("/zone/v1/nodes", fleet::nodes, &[Readers, Tenants]).summary("Lists the nodes on hosts"),
        get("/zone/v1/nodes/{hostname}", fleet::details, &[Readers, Family])
            .summary("A host's or node's history and reports"),
        get("/zone/v1/application", summaries::applications, &[Readers, Tenants])
            .at_the_leader()
            .summary("Lists applications"),
        get("/zone/v1/application/{id}", applications::show, &[Readers, Owner])
            .summary("An application, with its document"),
        put("/zone/v1/application/{id}", applications::deploy, &[Owner])
            .summary("Deploys an application. 202 if it waits for hosts"),
        delete("/zone/v1/application/{id}", applications::remove, &[Owner]).summary("Removes an application"),
        get("/zone/v1/application/{id}/load", load::show, &[Readers, Owner])
            .at_the_leader()
            .summary("Each cluster's load over time"),
        post("/zone/v1/application/{id}/activate", applications::activate, &[Owner])
            .summary("Activates what was reserved"),
        post("/zone/v1/application/{id}/endpoints/check", endpoints::check, &[Readers, Owner])
            .summary("Whether clients can reach these endpoints"),
        get("/zone/v1/endpoints", endpoints::list, &[Readers, Tenants]).summary("Lists endpoints"),
        get("/zone/v1/explain/{name}", explain::explain, &[Readers, Owner])
            .at_the_leader()
            .summary("Why a host, node or application is as it is"),
        // An assignment can tell an agent to wipe a node, which takes a zone that is known to be the latest.
        get("/zone/v1/agent/{hostname}", polls::assignment, &[Itself])
            .at_the_leader()
            .summary("What a host is to run. 204 if that stays as it was seen for 45 s"),
        post("/zone/v1/agent/{hostname}", agents::heartbeat, &[Itself]).summary("An agent's report"),
        post("/zone/v1/agent/{hostname}/enrol", agents::enrol, &[Enrollers]).summary("Gives a host an agent"),
        delete("/zone/v1/agent/{hostname}/enrol", tokens::revoke_agent, ADMINS).summary("Revokes an agent's token"),
        get("/zone/v1/tokens", tokens::list, ADMINS).summary("Lists tokens"),
        post("/zone/v1/tokens/{name}", tokens::create, ADMINS).summary("Makes a token"),
        patch("/zone/v1/tokens/{name}", tokens::expire, ADMINS).summary("Sets when a token expires"),
        delete("/zone/v1/tokens/{name}", tokens::revoke, ADMINS).summary("Revokes a token"),
        get("/zone/v1/secrets", secrets::list, &[Readers, Tenants]).summary("Lists secrets, without their values"),
        put("/zone/v1/secrets/{id}/{secret}", secrets::set, &[Owner]).summary("Sets a secret"),
        delete("/zone/v1/secrets/{id}/{secret}", secrets::remove, &[Owner]).summary("Removes a secret"),
        post("/zone/v1/jobs/{job}/run", jobs::run, ADMINS).summary("Runs one pass of a job"),
        get("/zone/v1/jobs", jobs::jobs, READERS).at_the_leader().summary("The jobs and their last passes"),
        post("/zone/v1/health", operations::report_health, &[Tenants, Hosts]).summary("Reports the health of nodes"),
        post("/zone/v1/samples", samples::push, &[Tenants, Hosts]).summary("Reports the load of nodes"),
        post("/zone/v1/retire", operations::retire, ADMINS).summary("Moves the work off hosts or nodes"),
        post("/zone/v1/unretire", operations::unretire, ADMINS).summary("Withdraws a retirement"),
        post("/zone/v1/deprovision", operations::deprovision, ADMINS).summary("Retires hosts, and gives them back"),
        get("/zone/v1/machines", machines::strays, READERS)
            .at_the_leader()
            .summary("The machines that are paid for and not on record"),
        post("/zone/v1/machines/{id}/adopt", machines::adopt, ADMINS).summary("Takes a machine on record"),
        post("/zone/v1/machines/{id}/release", machines::release, ADMINS).summary("Has a machine destroyed"),
        post("/zone/v1/fail", operations::fail, ADMINS).summary("Gives hosts or nodes up for lost"),
        post("/zone/v1/park", operations::park, ADMINS).summary("Sets hosts or nodes aside"),
        post("/zone/v1/recover", operations::recover, ADMINS).summary("Takes kept copies back into their clusters"),
        get("/zone/v1/data", data::list, &[Readers, Tenants])
            .at_the_leader()
            .summary("Lists every copy of data, and when it will be deleted"),
        post("/zone/v1/data/drained", operations::mark_drained, &[Tenants])
            .summary("Says that retired nodes have handed over all their data"),
        post("/zone/v1/data/discard", operations::discard, &[Tenants]).summary("Has kept copies wiped"),
        post("/zone/v1/pause", operations::pause, ADMINS).summary("Stops planned disruption"),
        post("/zone/v1/resume", operations::resume, ADMINS).summary("Ends a pause"),
        post("/zone/v1/restart", commands::restart, &[NamedFamily, NamedOwner])
            .summary("Restarts the services of the nodes that match"),
        post("/zone/v1/reboot", commands::reboot, &[NamedFamily]).summary("Reboots the nodes that match"),
        get("/zone/v1/flags", flags::list, READERS).summary("The flags that are defined, and those that are set"),
        put("/zone/v1/flags/{id}", flags::set, ADMINS).summary("Sets a flag"),
        delete("/zone/v1/flags/{id}", flags::unset, ADMINS).summary("Unsets a flag"),
        get("/zone/v1/archives", archives::list, READERS).summary("The archives for logs"),
        put("/zone/v1/archives/{kind}/{key}", archives::set, ADMINS).summary("Sets an archive"),
        delete("/zone/v1/archives/{kind}/{key}", archives::remove, ADMINS).summary("Removes an archive"),
        get("/zone/v1/snapshots", snapshots::list, READERS).summary("Lists snapshots"),
        post("/zone/v1/snapshots/{hostname}", snapshots::create, &[Family]).summary("Asks for a snapshot"),
        delete("/zone/v1/snapshots/{hostname}/{snapshot}", snapshots::remove, &[Family]).summary("Deletes a snapshot"),
        post("/zone/v1/snapshots/{hostname}/{snapshot}/restore", snapshots::restore, &[Family])
            .summary("Asks for a snapshot to be restored"),
        post("/zone/v1/snapshots/{hostname}/{snapshot}/key", snapshots::key, &[Family])
            .summary("A snapshot's key, sealed to the caller's"),
        post("/zone/v1/upgrade/firmware", upgrades::check_firmware, ADMINS).summary("Asks for firmware checks"),
        delete("/zone/v1/upgrade/firmware", upgrades::cancel_firmware, ADMINS).summary("Cancels firmware checks"),
        patch("/zone/v1/upgrade/{type}", upgrades::set, ADMINS).summary("Sets the target versions of a type"),
        get("/zone/v1/upgrade", upgrades::upgrades, READERS).at_the_leader().summary("How upgrades are going"),
        post("/zone/v1/upgrade/{type}/resume", upgrades::resume, ADMINS)
            .summary("Lets an upgrade that has halted go on"),
        get("/zone/v1/capacity", capacity::capacity, READERS).summary("What the loss of hosts would come to"),
        get("/zone/v1/consolidation", consolidation::show, READERS)
            .at_the_leader()
            .summary("The hosts that are being emptied, or would be"),
        post("/zone/v1/clock", clock::advance_clock, ADMINS).summary("Moves the clock of a rehearsal"),
    ]
}
