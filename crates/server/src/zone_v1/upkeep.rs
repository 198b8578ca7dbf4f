//! How upgrades are going, and what the fleet could bear to lose.

use std::sync::Arc;

use api::zone_v1::Upgrades;
use axum::extract::State;
use rules::capacity::Fleet;
use types::{FailureDomain, Hostname, NodeType, Switch};
use zone::{Node, Zone};

use super::outcome;
use crate::http::{Answer, Params, Refusal, Segments, Write, json};
use crate::{App, translate};

pub(super) async fn upgrades(State(app): State<App>) -> Answer {
    let now = app.engine.now();
    let compute = move |zone: &Arc<Zone>| {
        let types = NodeType::ALL.iter().filter(|node_type| node_type.is_host());
        let fleets = types.filter_map(|&host_type| translate::fleet_upgrade(zone, host_type, now)).collect();
        json(&Upgrades { fleets, firmware_check: zone.control().firmware_check.map(Into::into) })
    };
    app.compute(compute).await
}

pub(super) async fn resume(write: Write, Segments(host_type): Segments<String>) -> Answer {
    let host_type: NodeType = host_type.parse()?;
    let what = format!("resume the OS upgrade of type {host_type}");
    Ok(outcome(write.apply(what, move |draft| rules::upgrades::resume_os(draft, host_type)).await?, Vec::new()))
}

/// A name that matches nothing is refused, since losing nothing is always bearable.
pub(super) async fn capacity(State(app): State<App>, params: Params) -> Answer {
    let hosts = params.set::<Hostname>("hosts")?.unwrap_or_default();
    let domain = params.one::<FailureDomain>("failure_domain")?;
    let switch = params.one::<Switch>("switch")?;
    let compute = move |zone: &Arc<Zone>| {
        let fleet = Fleet::of(zone);
        if hosts.is_empty() && domain.is_none() && switch.is_none() {
            let worst = fleet.worst_case(false).ok_or_else(|| {
                Refusal::bad_request("the zone has no hosts; add some with `noderepo hosts add FILE --ready`")
            })?;
            return Ok(json(&translate::view_loss(zone, &worst)));
        }
        for name in &hosts {
            let unknown = || Refusal::not_found(format!("there is no host {name}; `noderepo hosts` lists them"));
            if zone.node(name).ok_or_else(unknown)?.node_type != NodeType::Host {
                return Err(Refusal::bad_request(format!("{name} is not of type host; name one that carries tenants")));
            }
        }
        let in_domain = |host: &Node| domain.is_some() && host.site.failure_domain == domain;
        let on_switch = |host: &Node| switch.is_some() && host.site.switch == switch;
        let loss = fleet.without(|host| hosts.contains(&host.hostname) || in_domain(host) || on_switch(host));
        let has = |test: &dyn Fn(&Node) -> bool| loss.hosts.iter().any(|host| test(host));
        match (domain.is_some() && !has(&in_domain)) || (switch.is_some() && !has(&on_switch)) {
            true => {
                Err(Refusal::not_found("no host is in that failure domain, or on that switch; see `noderepo hosts`"))
            }
            false => Ok(json(&translate::view_loss(zone, &loss))),
        }
    };
    app.compute(compute).await?
}
