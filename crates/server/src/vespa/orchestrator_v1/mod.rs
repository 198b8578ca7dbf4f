//! `/orchestrator/v1`: asking the gate.

mod name;
mod suspensions;
mod views;

use crate::access::Grant::*;
use crate::access::{ADMINS, READERS};
use crate::route::{Route, delete, get, patch, post, put, table};

pub(crate) fn routes() -> Vec<Route> {
    table! {
        /// A node's suspension and services
        get("/orchestrator/v1/hosts/{hostname}", views::host, &[Readers, Family]),
        /// Sets a node's suspension, past the gate
        patch("/orchestrator/v1/hosts/{hostname}", suspensions::set_status, ADMINS),
        /// Asks to suspend a node. 409 is a denial
        put("/orchestrator/v1/hosts/{hostname}/suspended", suspensions::suspend, &[Family]),
        /// Ends a node's suspension
        delete("/orchestrator/v1/hosts/{hostname}/suspended", suspensions::resume, &[Family]),
        /// Asks to suspend a host and its nodes together
        put("/orchestrator/v1/suspensions/hosts/{parent}", suspensions::suspend_all, &[NamedFamily]).strictly(),
        /// The applications that are suspended
        get("/orchestrator/v1/suspensions/applications", suspensions::applications, READERS),
        /// Suspends the application whose id is the body
        post("/orchestrator/v1/suspensions/applications", suspensions::suspend_application, ADMINS),
        /// 204 if an application is suspended, and otherwise 404
        get("/orchestrator/v1/suspensions/applications/{id}", suspensions::is_suspended, READERS),
        /// Ends an application's suspension
        delete("/orchestrator/v1/suspensions/applications/{id}", suspensions::resume_application, ADMINS),
        /// References to the applications
        get("/orchestrator/v1/instances", views::instances, READERS),
        /// An application's nodes and services
        get("/orchestrator/v1/instances/{reference}", views::instance, READERS),
        /// The health of one service
        get("/orchestrator/v1/instances/{reference}/serviceStatusInfo", views::service, READERS),
        /// Links to the health of each application
        get("/orchestrator/v1/health", views::monitored, READERS),
        /// The health of an application's services
        get("/orchestrator/v1/health/{id}", views::health, READERS),
    }
}
