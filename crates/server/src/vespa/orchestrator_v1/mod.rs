//! `/orchestrator/v1`: asking the gate.

mod name;
mod suspensions;
mod views;

use crate::access::Grant::*;
use crate::access::{ADMINS, READERS};
use crate::route::{Route, delete, get, patch, post, put};

pub(crate) fn routes() -> Vec<Route> {
    vec![
        get("/orchestrator/v1/hosts/{hostname}", views::host, &[Readers, Family])
            .summary("A node's suspension and services"),
        patch("/orchestrator/v1/hosts/{hostname}", suspensions::set_status, ADMINS)
            .summary("Sets a node's suspension, past the gate"),
        put("/orchestrator/v1/hosts/{hostname}/suspended", suspensions::suspend, &[Family])
            .summary("Asks to suspend a node. 409 is a denial"),
        delete("/orchestrator/v1/hosts/{hostname}/suspended", suspensions::resume, &[Family])
            .summary("Ends a node's suspension"),
        put("/orchestrator/v1/suspensions/hosts/{parent}", suspensions::suspend_all, &[NamedFamily])
            .strictly()
            .summary("Asks to suspend a host and its nodes together"),
        get("/orchestrator/v1/suspensions/applications", suspensions::applications, READERS)
            .summary("The applications that are suspended"),
        post("/orchestrator/v1/suspensions/applications", suspensions::suspend_application, ADMINS)
            .summary("Suspends the application whose id is the body"),
        get("/orchestrator/v1/suspensions/applications/{id}", suspensions::is_suspended, READERS)
            .summary("204 if an application is suspended, and otherwise 404"),
        delete("/orchestrator/v1/suspensions/applications/{id}", suspensions::resume_application, ADMINS)
            .summary("Ends an application's suspension"),
        get("/orchestrator/v1/instances", views::instances, READERS).summary("References to the applications"),
        get("/orchestrator/v1/instances/{reference}", views::instance, READERS)
            .summary("An application's nodes and services"),
        get("/orchestrator/v1/instances/{reference}/serviceStatusInfo", views::service, READERS)
            .summary("The health of one service"),
        get("/orchestrator/v1/health", views::monitored, READERS).summary("Links to the health of each application"),
        get("/orchestrator/v1/health/{id}", views::health, READERS).summary("The health of an application's services"),
    ]
}
