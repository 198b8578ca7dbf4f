//! `/loadbalancers/v1`. A zone has no load balancers, and says so in the form that clients expect.

use axum::response::Response;

use crate::access::READERS;
use crate::http::json;
use crate::routes::{Route, get};

pub(crate) fn routes() -> Vec<Route> {
    vec![get("/loadbalancers/v1", all, READERS)]
}

async fn all() -> Response {
    json(&serde_json::json!({"loadBalancers": []}))
}
