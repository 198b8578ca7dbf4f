//! `/loadbalancers/v1`.

use std::sync::Arc;

use api::load_balancers_v1::{LoadBalancer, LoadBalancers, Real, Settings};
use axum::extract::State;
use rules::balancing;
use types::balancer::{self, Exposure, Front};
use types::{ApplicationId, BalancerId, BalancerState};
use zone::{Balancer, Zone};

use crate::App;
use crate::access::ADMINS;
use crate::access::Grant::{NamedOwner, Readers};
use crate::http::{Answer, Params, Segments, Write, json};
use crate::nodes_v2::message;
use crate::routes::{Route, get, put};

pub(crate) fn routes() -> Vec<Route> {
    vec![
        get("/loadbalancers/v1", all, &[Readers, NamedOwner])
            .with(&["application"])
            .gives::<LoadBalancers>("Lists load balancers"),
        put("/loadbalancers/v1/state/{state}/{id}", set_state, ADMINS)
            .gives::<api::nodes_v2::Message>("Sets a load balancer's state"),
    ]
}

async fn all(State(app): State<App>, params: Params) -> Answer {
    let application: Option<ApplicationId> = params.one("application")?;
    let list = move |zone: &Arc<Zone>| {
        let load_balancers = match &application {
            Some(id) => zone.balancers_of(id).map(|balancer| view(zone, balancer)).collect(),
            None => zone.balancers().map(|balancer| view(zone, balancer)).collect(),
        };
        json(&LoadBalancers { load_balancers })
    };
    app.compute(list).await
}

async fn set_state(write: Write, Segments((state, id)): Segments<(String, String)>) -> Answer {
    let (state, id): (BalancerState, BalancerId) = (state.parse()?, id.parse()?);
    let (what, done) = (format!("make load balancer {id} {state}"), format!("Moved load balancer {id} to {state}"));
    Ok(message(&write, write.apply(what, move |draft| balancing::set_state(draft, &id, state).map(|()| done)).await?))
}

fn view(zone: &Zone, balancer: &Balancer) -> LoadBalancer {
    let Balancer { id, seed, state, changed_at, account, port, exposure, instance: made, .. } = balancer.clone();
    let [tenant, application, instance] = id.application.parts().map(String::from);
    let real = |balancer::Real { hostname, address }| Real { hostname, ip_address: address.ip(), port: address.port() };
    let (is_made, is_unusual) = (made.is_some(), exposure != Exposure::default());
    let (hostname, ip_address) = match made.as_ref().map(|it| it.front.clone()) {
        Some(Front::Name(name)) => (Some(name), None),
        Some(Front::Address(address)) => (None, Some(address)),
        None => (None, None),
    };
    LoadBalancer {
        cluster: id.name.clone(),
        id,
        id_seed: seed,
        state,
        changed_at,
        tenant,
        application,
        instance,
        hostname,
        ip_address,
        ip6_address: made.as_ref().and_then(|it| it.ipv6),
        dns_zone: made.as_ref().and_then(|it| it.dns_zone.clone()),
        service_id: made.as_ref().and_then(|it| it.service_ids.last().cloned()),
        networks: made.map(|it| it.networks).unwrap_or_default(),
        ports: Vec::from_iter(is_made.then_some(port)),
        reals: balancing::reals(zone, balancer).into_iter().map(real).collect(),
        public: is_made.then_some(exposure.public),
        settings: (is_made && is_unusual)
            .then_some(Settings { allowed_urns: exposure.allowed_urns, auth_methods: exposure.auth_methods }),
        cloud_account: account.filter(|_| is_made),
    }
}
