//! `/zone/v1`: noderepo's own routes.

mod agents;
mod applications;
mod backup;
mod consolidation;
mod data;
mod endpoints;
mod events;
mod explain;
mod fleet;
mod load;
mod machines;
mod map;
mod operations;
mod polls;
mod requests;
mod samples;
mod secrets;
mod status;
mod summaries;
mod tokens;
mod upkeep;

use std::time::Duration;

use api::read_object;
use api::zone_v1::*;
use axum::extract::State;
use axum::response::Response;

pub(crate) use self::polls::Told;
use crate::access::Grant::{Enrollers, Hosts, Itself, Owner, Readers, Tenants};
use crate::access::{ADMINS, READERS};
use crate::http::{Answer, Body, Refusal, Written, json};
use crate::routes::{Route, delete, get, patch, post, put};
use crate::{App, translate};

pub(crate) fn routes() -> Vec<Route> {
    vec![
        get("/zone/v1/status", status::status, READERS).at_the_leader().gives::<Status>("The zone at a glance"),
        get("/zone/v1/caller", tokens::bearer, &[Readers, Tenants, Hosts, Enrollers])
            .gives::<Bearer>("Whose the token is"),
        get("/zone/v1/map", map::show, READERS)
            .with(&["failure_domain"])
            .gives::<FleetMap>("The hosts by failure domain, and how full they are"),
        get("/zone/v1/check", check, READERS).gives::<Check>("Tests the zone against its invariants"),
        get("/zone/v1/events", events::stream, READERS)
            .with(&["since", "follow"])
            .sends("text/event-stream", "Each commit, as a server-sent event"),
        get("/zone/v1/backup", backup::download, ADMINS).sends("application/octet-stream", "A backup of the zone"),
        get("/zone/v1/hosts", fleet::hosts, READERS)
            .with(&["hostname", "state", "failure_domain", "switch", "search", "pools", "limit", "after"])
            .gives::<api::zone_v1::Hosts>("Lists hosts"),
        post("/zone/v1/hosts", fleet::add, ADMINS)
            .takes::<Inventory>()
            .gives::<Outcome>("Adds or updates hosts, and nodes that run on them"),
        get("/zone/v1/nodes", fleet::nodes, &[Readers, Tenants])
            .with(&["hostname", "application", "cluster", "host", "state", "search", "limit", "after"])
            .gives::<Nodes>("Lists the nodes on hosts"),
        get("/zone/v1/application", summaries::applications, &[Readers, Tenants])
            .at_the_leader()
            .with(&["application", "search", "limit", "after"])
            .gives::<Applications>("Lists applications"),
        get("/zone/v1/application/{id}", applications::show, &[Readers, Owner])
            .gives::<Deployment>("An application, with its document"),
        put("/zone/v1/application/{id}", applications::deploy, &[Owner])
            .with(&["activate", "bootstrap", "give_up_data"])
            .takes::<Document>()
            .gives::<Deployment>("Deploys an application. 202 if it waits for hosts"),
        delete("/zone/v1/application/{id}", applications::remove, &[Owner])
            .with(&["give_up_data"])
            .gives::<Outcome>("Removes an application"),
        get("/zone/v1/application/{id}/load", load::show, &[Readers, Owner])
            .at_the_leader()
            .gives::<LoadHistory>("Each cluster's load over time"),
        post("/zone/v1/application/{id}/activate", applications::activate, &[Owner])
            .gives::<Deployment>("Activates what was reserved"),
        post("/zone/v1/application/{id}/endpoints/check", endpoints::check, &[Readers, Owner])
            .without_commit()
            .takes::<EndpointChecks>()
            .gives::<Availability>("Whether clients can reach these endpoints"),
        get("/zone/v1/endpoints", endpoints::list, &[Readers, Tenants])
            .with(&["application"])
            .gives::<Endpoints>("Lists endpoints"),
        get("/zone/v1/explain/{name}", explain::explain, &[Readers, Owner])
            .at_the_leader()
            .gives::<Explanation>("Why a host, node or application is as it is"),
        // It can tell an agent to wipe a node, which takes a zone that is known to be the latest.
        get("/zone/v1/agent/{hostname}", polls::assignment, &[Itself])
            .at_the_leader()
            .with(&["seen", "acls", "instance", "epoch", "revision", "issuer"])
            .gives::<Assignment>("What a host is to run. 204 if that stays as it was seen for 45 s"),
        post("/zone/v1/agent/{hostname}", agents::hear, &[Itself])
            .takes::<Heartbeat>()
            .gives::<HeartbeatResponse>("An agent's report"),
        post("/zone/v1/agent/{hostname}/enrol", agents::enrol, &[Enrollers])
            .takes::<Enrolment>()
            .gives::<Outcome>("Gives a host an agent"),
        delete("/zone/v1/agent/{hostname}/enrol", tokens::revoke_agent, ADMINS)
            .gives::<Outcome>("Revokes an agent's token"),
        get("/zone/v1/tokens", tokens::list, ADMINS).gives::<Tokens>("Lists tokens"),
        post("/zone/v1/tokens/{name}", tokens::create, ADMINS)
            .with(&["role", "tenant", "host", "expires_in"])
            .gives::<NewToken>("Makes a token"),
        patch("/zone/v1/tokens/{name}", tokens::expire, ADMINS)
            .with(&["expires_in"])
            .gives::<Outcome>("Sets when a token expires"),
        delete("/zone/v1/tokens/{name}", tokens::revoke, ADMINS).gives::<Outcome>("Revokes a token"),
        get("/zone/v1/secrets", secrets::list, &[Readers, Tenants])
            .gives::<Secrets>("Lists secrets, without their values"),
        put("/zone/v1/secrets/{id}/{secret}", secrets::set, &[Owner])
            .takes::<NewSecret>()
            .gives::<Outcome>("Sets a secret"),
        delete("/zone/v1/secrets/{id}/{secret}", secrets::remove, &[Owner]).gives::<Outcome>("Removes a secret"),
        get("/zone/v1/jobs", explain::jobs, READERS).at_the_leader().gives::<Jobs>("The jobs and their last passes"),
        post("/zone/v1/health", operations::report_health, &[Tenants, Hosts])
            .takes::<HealthReports>()
            .gives::<Outcome>("Reports the health of nodes"),
        post("/zone/v1/samples", samples::push, &[Tenants, Hosts])
            .takes::<Samples>()
            .gives::<Outcome>("Reports the load of nodes"),
        post("/zone/v1/retire", operations::retire, ADMINS)
            .takes::<Operation>()
            .gives::<Outcome>("Moves the work off hosts or nodes"),
        post("/zone/v1/unretire", operations::unretire, ADMINS)
            .takes::<Operation>()
            .gives::<Outcome>("Withdraws a retirement"),
        post("/zone/v1/deprovision", operations::deprovision, ADMINS)
            .takes::<Operation>()
            .gives::<Outcome>("Retires hosts, and gives them back"),
        get("/zone/v1/machines", machines::strays, READERS)
            .at_the_leader()
            .gives::<Strays>("The machines that are paid for and not on record"),
        post("/zone/v1/machines/{id}/adopt", machines::adopt, ADMINS).gives::<Outcome>("Takes a machine on record"),
        post("/zone/v1/machines/{id}/release", machines::release, ADMINS).gives::<Outcome>("Has a machine destroyed"),
        post("/zone/v1/fail", operations::fail, ADMINS)
            .takes::<Operation>()
            .gives::<Outcome>("Gives hosts or nodes up for lost"),
        post("/zone/v1/park", operations::park, ADMINS)
            .takes::<Operation>()
            .gives::<Outcome>("Sets hosts or nodes aside"),
        post("/zone/v1/recover", operations::recover, ADMINS)
            .takes::<Operation>()
            .gives::<Outcome>("Takes kept copies back into their clusters"),
        get("/zone/v1/data", data::list, &[Readers, Tenants])
            .at_the_leader()
            .with(&["application"])
            .gives::<DataCopies>("Lists every copy of data, and when it will be deleted"),
        post("/zone/v1/data/drained", operations::mark_drained, &[Tenants])
            .takes::<Operation>()
            .gives::<Outcome>("Says that retired nodes have handed over all their data"),
        post("/zone/v1/data/discard", operations::discard, &[Tenants])
            .takes::<Operation>()
            .gives::<Outcome>("Has kept copies wiped"),
        post("/zone/v1/pause", operations::pause, ADMINS).gives::<Outcome>("Stops planned disruption"),
        post("/zone/v1/resume", operations::resume, ADMINS).gives::<Outcome>("Ends a pause"),
        get("/zone/v1/upgrade", upkeep::upgrades, READERS).at_the_leader().gives::<Upgrades>("How upgrades are going"),
        post("/zone/v1/upgrade/{type}/resume", upkeep::resume, ADMINS)
            .gives::<Outcome>("Lets an upgrade that has halted go on"),
        get("/zone/v1/capacity", upkeep::capacity, READERS)
            .with(&["hosts", "failure_domain", "switch"])
            .gives::<Loss>("What the loss of hosts would come to"),
        get("/zone/v1/consolidation", consolidation::show, READERS)
            .at_the_leader()
            .gives::<Consolidation>("The hosts that are being emptied, or would be"),
        post("/zone/v1/clock", advance_clock, ADMINS)
            .without_commit()
            .takes::<Advance>()
            .gives::<Clock>("Moves the clock of a rehearsal"),
    ]
}

async fn check(State(app): State<App>) -> Answer {
    let show = |found: zone::Violation| Violation { invariant: found.invariant().into(), message: found.to_string() };
    let violations = app.compute(move |zone| zone::violations(zone).into_iter().map(show).collect()).await?;
    Ok(json(&Check { violations }))
}

async fn advance_clock(State(app): State<App>, Body(body): Body) -> Answer {
    let Advance { advance_seconds } = read_object(&body)?;
    let now = app.engine.clock().advance(Duration::from_micros(advance_seconds.millionths().unsigned_abs()));
    let now = now.ok_or_else(|| Refusal::bad_request("the clock can be moved only under `serve --rehearsal`"))?;
    Ok(json(&Clock { now: now.into() }))
}

fn outcome<T>(Written { revision, notes, holders, .. }: Written<T>, warnings: Vec<String>) -> Response {
    json(&Outcome { revision, changes: translate::changes(notes), holders, warnings })
}
