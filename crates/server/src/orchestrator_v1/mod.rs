//! `/orchestrator/v1`: asking the gate. On this wire a "host" is any active node.

mod suspensions;
mod views;

use rules::orchestrator::GateError;
use terms::{Hostname, abridged};

use crate::access::Grant::*;
use crate::access::{ADMINS, READERS};
use crate::http::Refusal;
use crate::routes::{Route, delete, get, patch, post, put};

pub(crate) fn routes() -> Vec<Route> {
    vec![
        get("/orchestrator/v1/hosts/{hostname}", views::host, &[Readers, Family]),
        patch("/orchestrator/v1/hosts/{hostname}", suspensions::set_status, ADMINS),
        put("/orchestrator/v1/hosts/{hostname}/suspended", suspensions::suspend, &[Family]),
        delete("/orchestrator/v1/hosts/{hostname}/suspended", suspensions::resume, &[Family]),
        put("/orchestrator/v1/suspensions/hosts/{parent}", suspensions::suspend_all, &[NamedFamily]),
        get("/orchestrator/v1/suspensions/applications", suspensions::applications, READERS),
        post("/orchestrator/v1/suspensions/applications", suspensions::suspend_application, ADMINS),
        get("/orchestrator/v1/suspensions/applications/{id}", suspensions::is_suspended, READERS),
        delete("/orchestrator/v1/suspensions/applications/{id}", suspensions::resume_application, ADMINS),
        get("/orchestrator/v1/instances", views::instances, READERS),
        get("/orchestrator/v1/instances/{reference}", views::instance, READERS),
        get("/orchestrator/v1/instances/{reference}/serviceStatusInfo", views::service, READERS),
        get("/orchestrator/v1/health", views::monitored, READERS),
        get("/orchestrator/v1/health/{id}", views::health, READERS),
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
