//! What the fleet could bear to lose.

use std::collections::BTreeSet;
use std::sync::Arc;

use rules::capacity::Fleet;
use types::{FailureDomain, Hostname, NodeType, Switch};
use zone::{Node, Zone};

use crate::http::{Answer, ApiError, App, Query, json, query};
use crate::translate;

query! { LossQuery:
    /// Hostnames
    hosts: Option<BTreeSet<Hostname>> = set,
    /// All hosts in this failure domain
    domain as "failure_domain": Option<FailureDomain> = one,
    /// All hosts on this switch
    switch: Option<Switch> = one,
}

/// A name that matches nothing is refused, since losing nothing is always bearable.
pub(super) async fn capacity(app: App, Query(query): Query<LossQuery>) -> Answer<api::zone_v1::Loss> {
    let LossQuery { hosts, domain, switch } = query;
    let hosts = hosts.unwrap_or_default();
    let compute = move |zone: &Arc<Zone>| {
        let fleet = Fleet::of(zone);
        if hosts.is_empty() && domain.is_none() && switch.is_none() {
            let worst = fleet.worst_case(false).ok_or_else(|| {
                ApiError::bad_request("the zone has no hosts; add some with `noderepo hosts add FILE --ready`")
            })?;
            return Ok(json(&translate::view_loss(zone, &worst)));
        }
        for name in &hosts {
            let unknown = || ApiError::not_found(format!("there is no host {name}; `noderepo hosts` lists them"));
            if zone.node(name).ok_or_else(unknown)?.node_type != NodeType::Host {
                return Err(ApiError::bad_request(format!(
                    "{name} is not of type host; name one that carries tenants"
                )));
            }
        }
        let in_domain = |host: &Node| domain.is_some() && host.site.failure_domain == domain;
        let on_switch = |host: &Node| switch.is_some() && host.site.switch == switch;
        let loss = fleet.without(|host| hosts.contains(&host.hostname) || in_domain(host) || on_switch(host));
        let has = |test: &dyn Fn(&Node) -> bool| loss.hosts.iter().any(|host| test(host));
        match (domain.is_some() && !has(&in_domain)) || (switch.is_some() && !has(&on_switch)) {
            true => {
                Err(ApiError::not_found("no host is in that failure domain, or on that switch; see `noderepo hosts`"))
            }
            false => Ok(json(&translate::view_loss(zone, &loss))),
        }
    };
    app.compute(compute).await?
}
