//! Restarting and rebooting the nodes that match Vespa's filter.

use api::zone_v1::Message;
use axum::http::Uri;
use rules::filter::Filter;
use rules::lifecycle;

use super::filter::NodeQuery;
use crate::http::{Answer, ApiError, NoBody, Params, Query, Write};
use crate::zone_v1::commands::schedule;

pub(super) async fn restart(write: Write, _: NoBody, uri: Uri, Query(query): Query<NodeQuery>) -> Answer<Message> {
    schedule(write, "restart", lifecycle::restart, strict_filter(&uri, query)?).await
}

pub(super) async fn reboot(write: Write, _: NoBody, uri: Uri, Query(query): Query<NodeQuery>) -> Answer<Message> {
    schedule(write, "reboot", lifecycle::reboot, strict_filter(&uri, query)?).await
}

/// Refuses the values that a list would ignore, since ignoring them would widen a command.
fn strict_filter(uri: &Uri, query: NodeQuery) -> Result<Filter, ApiError> {
    let params = Params::of(uri);
    params.refuse_empty::<NodeQuery>()?;
    params.flag("enclave")?;
    Ok(query.into())
}
