//! Changing a cluster's primary by plan, and showing where its elections stand.

use api::zone_v1::{ElectionSummary, SwitchoverBegun};
use rules::primaries;
use types::{ApplicationId, ClusterId, Hostname};
use zone::{ClusterSpec, Draft, Zone};

use crate::http::{Answer, ApiError, NoBody, Path, Query, Write, json, query};

query! { SwitchoverQuery:
    /// The cluster, if several have a primary
    cluster: Option<ClusterId> = one,
    /// The node that is to take over
    to: Option<Hostname> = one,
    /// If there is no primary to hand over, promotes a node although acknowledged writes may be lost
    force: bool = switch,
}

pub(super) async fn begin(
    write: Write,
    _: NoBody,
    Path(id): Path<ApplicationId>,
    Query(SwitchoverQuery { cluster, to, force }): Query<SwitchoverQuery>,
) -> Answer<SwitchoverBegun> {
    let what = format!("switch {id} over{}", if force { " by force" } else { "" });
    let rule = move |draft: &mut Draft| {
        primaries::request(draft, &id, cluster.as_ref(), to.as_ref(), force).map_err(ApiError::bad_request)
    };
    let (cluster, ending_term) = write.apply(what, rule).await?.value;
    Ok(json(&SwitchoverBegun { cluster, ending_term }))
}

pub(super) fn summary(zone: &Zone, cluster: &ClusterSpec) -> Option<ElectionSummary> {
    let term = &zone.election(cluster)?.term;
    Some(ElectionSummary {
        term: term.number,
        primary: term.primary().map(|primary| primary.hostname.clone()),
        is_promoted: primaries::is_led(zone, cluster),
        is_switching_over: term.switchover().is_some(),
        confirmers: term.quorum.confirmers.iter().map(|confirmer| confirmer.hostname.clone()).collect(),
        lag: primaries::longest_lag(zone, cluster),
        trouble: primaries::trouble(zone, cluster).map(|trouble| trouble.to_string()),
    })
}
