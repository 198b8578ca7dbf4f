//! `/orchestrator/v1`: asking the gate.

mod suspensions;
mod views;

use api::orchestrator_v1::*;
use rules::orchestrator::GateError;
use types::{Hostname, abridged};

use crate::access::Grant::*;
use crate::access::{ADMINS, READERS};
use crate::http::Refusal;
use crate::routes::{Route, delete, get, patch, post, put};

pub(crate) fn routes() -> Vec<Route> {
    vec![
        get("/orchestrator/v1/hosts/{hostname}", views::host, &[Readers, Family])
            .gives::<GatedNode>("A node's leave and services"),
        patch("/orchestrator/v1/hosts/{hostname}", suspensions::set_status, ADMINS)
            .takes::<StatusPatch>()
            .gives::<StatusPatched>("Sets a node's leave, past the gate"),
        put("/orchestrator/v1/hosts/{hostname}/suspended", suspensions::suspend, &[Family])
            .gives_or_denies::<Ruling>("Asks for leave to stop a node. 409 is a denial"),
        delete("/orchestrator/v1/hosts/{hostname}/suspended", suspensions::resume, &[Family])
            .gives_or_denies::<Ruling>("Ends a node's leave"),
        put("/orchestrator/v1/suspensions/hosts/{parent}", suspensions::suspend_all, &[NamedFamily])
            .with(&["hostname"])
            .strictly()
            .gives_or_denies::<JointRuling>("Asks for leave for a host and its nodes together"),
        get("/orchestrator/v1/suspensions/applications", suspensions::applications, READERS)
            .gives::<Vec<String>>("The applications that are suspended"),
        post("/orchestrator/v1/suspensions/applications", suspensions::suspend_application, ADMINS)
            .takes_text()
            .gives_nothing("Suspends the application whose id is the body"),
        get("/orchestrator/v1/suspensions/applications/{id}", suspensions::is_suspended, READERS)
            .gives_nothing("204 if an application is suspended, and otherwise 404"),
        delete("/orchestrator/v1/suspensions/applications/{id}", suspensions::resume_application, ADMINS)
            .gives_nothing("Ends an application's suspension"),
        get("/orchestrator/v1/instances", views::instances, READERS)
            .gives::<Vec<String>>("References to the applications"),
        get("/orchestrator/v1/instances/{reference}", views::instance, READERS)
            .gives::<GatedApplication>("An application's nodes and services"),
        get("/orchestrator/v1/instances/{reference}/serviceStatusInfo", views::service, READERS)
            .with(&["clusterId", "serviceType", "configId"])
            .gives::<ServiceStatusInfo>("The health of one service"),
        get("/orchestrator/v1/health", views::monitored, READERS)
            .gives::<MonitoredApplications>("Links to the health of each application"),
        get("/orchestrator/v1/health/{id}", views::health, READERS)
            .gives::<ApplicationHealth>("The health of an application's services"),
    ]
}

fn hostname(text: &str) -> Result<Hostname, Refusal> {
    text.parse().map_err(|_| Refusal::not_found(format!("Hostname {} not found in any instances", abridged(text))))
}

/// A denial is an answer with a body of its own, and changes nothing. Any other error is a refusal like all others.
fn denial(outcome: Result<(), GateError>) -> Result<Option<rules::orchestrator::Denial>, GateError> {
    match outcome {
        Err(GateError::Denied(denial)) => Ok(Some(denial)),
        outcome => outcome.map(|()| None),
    }
}
