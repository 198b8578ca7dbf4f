//! Restarting and rebooting the nodes that match a filter.

use std::collections::BTreeSet;

use api::zone_v1::Message;
use axum::http::Uri;
use rules::filter::Filter;
use rules::{lifecycle, operations};
use types::{ApplicationId, ClusterId, Hostname, NodeType};
use zone::Draft;

use crate::http::{Answer, ApiError, NoBody, Params, Query, Write, infallible, query};

query! { Selection:
    /// Hostnames
    hostname: Option<BTreeSet<Hostname>> = set,
    /// Applications
    application: Option<BTreeSet<ApplicationId>> = set,
    /// Names of clusters
    cluster: Option<BTreeSet<ClusterId>> = set,
    /// Types of node
    types as "type": Option<BTreeSet<NodeType>> = set,
}

impl Selection {
    fn into_filter(self, uri: &Uri) -> Result<Filter, ApiError> {
        Params::of(uri).refuse_empty::<Self>()?;
        let Self { hostname: hostnames, application: applications, cluster: cluster_ids, types } = self;
        Ok(Filter { hostnames, applications, cluster_ids, types, ..Filter::default() })
    }
}

query! { Force:
    /// Restarts the nodes at once and with the latest release, although the gate would deny that
    force: bool = switch,
}

pub(super) async fn restart(
    write: Write,
    _: NoBody,
    uri: Uri,
    Query(query): Query<Selection>,
    Query(Force { force }): Query<Force>,
) -> Answer<Message> {
    let filter = query.into_filter(&uri)?;
    if !force {
        return schedule(write, "restart", lifecycle::restart, filter).await;
    }
    let rule = infallible(move |draft| {
        let warning = operations::halted_release(draft, &filter).map(|node| {
            format!(", with the release that has failed on {node}; if that is not meant, deploy one that works")
        });
        let count = operations::restart_by_force(draft, &filter);
        format!("Scheduled restart of {count} matching nodes{}", warning.unwrap_or_default())
    });
    write.message("restart".into(), rule).await
}

pub(super) async fn reboot(write: Write, _: NoBody, uri: Uri, Query(query): Query<Selection>) -> Answer<Message> {
    schedule(write, "reboot", lifecycle::reboot, query.into_filter(&uri)?).await
}

type Command = fn(&mut Draft, &Filter) -> usize;

pub(crate) async fn schedule(write: Write, name: &'static str, command: Command, filter: Filter) -> Answer<Message> {
    let rule = infallible(move |draft| format!("Scheduled {name} of {} matching nodes", command(draft, &filter)));
    write.message(name.into(), rule).await
}
