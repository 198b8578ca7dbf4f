//! Vespa's routes and formats, for the tools that were written against them, and the import of its node list.
//!
//! Where `/zone/v1` has the same operation, a handler here only translates and calls that one. Only the router and
//! the command `import` use this module.

mod flags_v1;
mod import;
mod load_balancers_v1;
mod nodes_v2;
mod orchestrator_v1;
mod params;
mod translate;

use axum::extract::Request;
use axum::http::Method;

pub use self::import::{ListError, read_node_list};
pub(crate) use self::nodes_v2::routes as node_routes;
use crate::error::ApiError;
use crate::route::Route;

/// The routes whose paths answer a method that they lack with 405, as Vespa's do.
pub(crate) fn other_routes() -> impl Iterator<Item = Route> {
    [load_balancers_v1::routes(), flags_v1::routes(), orchestrator_v1::routes()].into_iter().flatten()
}

/// Lets a POST to `/nodes/v2` stand for a PATCH, which some HTTP libraries cannot send.
pub(crate) fn override_method(request: &mut Request) -> Result<(), ApiError> {
    let may_stand_in = request.method() == Method::POST && request.uri().path().starts_with("/nodes/v2");
    match request.headers().get("x-http-method-override").filter(|_| may_stand_in) {
        Some(meant) if meant == "PATCH" => *request.method_mut() = Method::PATCH,
        Some(_) => return Err(ApiError::bad_request("X-HTTP-Method-Override can only be PATCH")),
        None => {}
    }
    Ok(())
}
