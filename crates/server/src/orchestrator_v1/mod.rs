//! `/orchestrator/v1`: asking the gate. On this wire a "host" is any active node.

mod suspensions;
mod views;

use axum::Router;
use axum::routing::{get, put};
use rules::orchestrator::GateError;
use terms::{Hostname, abridged};

use crate::App;
use crate::http::Refusal;

pub(crate) fn routes() -> Router<App> {
    let application = get(suspensions::is_suspended).delete(suspensions::resume_application);
    let applications = get(suspensions::applications).post(suspensions::suspend_application);
    Router::new()
        .route("/orchestrator/v1/hosts/{hostname}", get(views::host).patch(suspensions::set_status))
        .route("/orchestrator/v1/hosts/{hostname}/suspended", put(suspensions::suspend).delete(suspensions::resume))
        .route("/orchestrator/v1/suspensions/hosts/{parent}", put(suspensions::suspend_all))
        .route("/orchestrator/v1/suspensions/applications", applications)
        .route("/orchestrator/v1/suspensions/applications/{id}", application)
        .route("/orchestrator/v1/instances", get(views::instances))
        .route("/orchestrator/v1/instances/{reference}", get(views::instance))
        .route("/orchestrator/v1/instances/{reference}/serviceStatusInfo", get(views::service))
        .route("/orchestrator/v1/health", get(views::monitored))
        .route("/orchestrator/v1/health/{id}", get(views::health))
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
