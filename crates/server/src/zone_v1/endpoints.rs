//! Where clusters are reached, and whether they can be.

use std::collections::BTreeSet;
use std::sync::Arc;

use api::zone_v1::{Availability, EndpointCheck, EndpointChecks, EndpointSummary, Endpoints};
use rules::balancing::{self, Expectation, find_in_dns};
use types::balancer::{Finding, Front, Real, Spec};
use types::{ApplicationId, BalancerId, EndpointStatus, Hostname, abridged};
use zone::{Balancer, Zone};

use crate::http::{Answer, ApiError, App, Caller, Json, Path, Query, json, query};

/// Each check takes calls to DNS and to the service.
const MOST_CHECKS: usize = 500;

query! { ApplicationQuery:
    /// Only these applications
    application: Option<BTreeSet<ApplicationId>> = set,
}

pub(super) async fn list(app: App, caller: Caller, Query(query): Query<ApplicationQuery>) -> Answer<Endpoints> {
    let wanted = query.application;
    let list = move |zone: &Arc<Zone>| {
        let is_shown =
            |id: &ApplicationId| caller.may_see(id) && wanted.as_ref().is_none_or(|wanted| wanted.contains(id));
        let shown = zone.balancers().filter(|balancer| is_shown(&balancer.id.application));
        json(&Endpoints { endpoints: shown.map(|balancer| summary(zone, balancer)).collect() })
    };
    app.compute(list).await
}

fn summary(zone: &Zone, balancer: &Balancer) -> EndpointSummary {
    let name = |real: &Real| real.hostname.clone();
    let nodes = BTreeSet::from_iter(balancing::reals(zone, balancer).iter().map(name));
    let reached = BTreeSet::from_iter(balancer.reals.iter().chain(balancer.leaving.keys()).map(name));
    EndpointSummary {
        application: balancer.id.application.clone(),
        name: balancer.id.name.clone(),
        state: balancer.state,
        address: balancer.address(),
        public: balancer.exposure.public,
        service_id: balancer.instance.as_ref().and_then(|it| it.service_ids.last().cloned()),
        role: balancer.backing.as_ref().and_then(|it| it.role.clone()),
        leaving: Vec::from_iter(&reached - &nodes),
        nodes: Vec::from_iter(nodes),
    }
}

/// DNS is asked about every endpoint first, and then the service. The worst answer wins.
pub(super) async fn check(
    app: App,
    Path(id): Path<ApplicationId>,
    Json(EndpointChecks { endpoints }): Json<EndpointChecks>,
) -> Answer<Availability> {
    if endpoints.len() > MOST_CHECKS {
        return Err(ApiError::bad_request(format!("at most {MOST_CHECKS} endpoints are checked at a time")));
    }
    let subjects = endpoints.into_iter().map(|check| subject(&app, &id, check));
    let (specs, expected): (Vec<_>, Vec<_>) = subjects.collect::<Result<_, _>>()?;
    let names = expected.iter().flatten().flat_map(|it| [Some(it.name.clone()), it.canonical.clone()]).flatten();
    let found = app.engine.look_up(names.collect()).await;
    let records = |name: &Hostname| found.get(name).cloned().unwrap_or(Ok(Default::default()));
    let mut results = Vec::from_iter(expected.iter().flatten().find_map(|expected| find_in_dns(expected, records)));
    for spec in specs.iter().take(if results.is_empty() { specs.len() } else { 0 }) {
        let unknown =
            |error| Finding { status: EndpointStatus::EndpointsUnavailable, message: format!("{}: {error}", spec.id) };
        results.push(app.engine.examine(spec).await.unwrap_or_else(unknown));
    }
    let none = || Finding { status: EndpointStatus::EndpointsUnavailable, message: "there are no endpoints".into() };
    let Finding { status, message } = results.into_iter().min().unwrap_or_else(none);
    Ok(json(&Availability { status, message }))
}

/// What to check of one endpoint. DNS has nothing to look up if clients use an address.
fn subject(
    app: &App,
    application: &ApplicationId,
    check: EndpointCheck,
) -> Result<(Spec, Option<Expectation>), ApiError> {
    let zone = app.engine.zone();
    let id = BalancerId { application: application.clone(), name: check.name };
    let made =
        zone.balancer(&id).and_then(|it| Some((balancing::spec(&zone, it, app.engine.now())?, it.instance.as_ref()?)));
    let absent =
        || ApiError::bad_request(format!("there is no load balancer {id} yet; `noderepo endpoints` lists them"));
    let (spec, instance) = made.ok_or_else(absent)?;
    let front = match check.url {
        None => instance.front.clone(),
        Some(url) => {
            let host = reqwest::Url::parse(&url).ok().and_then(|url| url.host_str()?.parse().ok());
            let invalid =
                || format!("'{}' is not a URL with a hostname; write it like https://shop.example/", abridged(&url));
            host.ok_or_else(|| ApiError::bad_request(invalid()))?
        }
    };
    let Front::Name(name) = front else { return Ok((spec, None)) };
    Ok((spec, Some(Expectation { name, address: check.address, canonical: check.canonical_name })))
}
