//! `/loadbalancers/v1`.

use std::sync::Arc;

use api::vespa::load_balancers_v1::{LoadBalancer, LoadBalancers, Real, Settings};
use api::zone_v1::Message;
use rules::balancing;
use types::balancer::{self, Exposure, Front};
use types::{ApplicationId, BalancerId, BalancerState};
use zone::{Balancer, Zone};

use crate::access::ADMINS;
use crate::access::Grant::{NamedOwner, Readers};
use crate::http::{Answer, App, Path, Query, Write, json, query};
use crate::route::{Route, get, put, table};

pub(crate) fn routes() -> Vec<Route> {
    table! {
        /// Lists load balancers
        get("/loadbalancers/v1", all, &[Readers, NamedOwner]),
        /// Sets a load balancer's state
        put("/loadbalancers/v1/state/{state}/{id}", set_state, ADMINS),
    }
}

query! { BalancerQuery:
    /// Only the load balancers of this application
    application: Option<ApplicationId> = one,
}

async fn all(app: App, Query(query): Query<BalancerQuery>) -> Answer<LoadBalancers> {
    let list = move |zone: &Arc<Zone>| {
        let load_balancers = match &query.application {
            Some(id) => zone.balancers_of(id).map(|balancer| view(zone, balancer)).collect(),
            None => zone.balancers().map(|balancer| view(zone, balancer)).collect(),
        };
        json(&LoadBalancers { load_balancers })
    };
    app.compute(list).await
}

async fn set_state(write: Write, Path((state, id)): Path<(BalancerState, BalancerId)>) -> Answer<Message> {
    let what = format!("make load balancer {id} {state}");
    let done = format!("Moved load balancer {id} to {state}");
    write.message(what, move |draft| balancing::set_state(draft, &id, state).map(|()| done)).await
}

fn view(zone: &Zone, balancer: &Balancer) -> LoadBalancer {
    let Balancer { id, seed, state, changed_at, account, port, exposure, instance: made, .. } = balancer.clone();
    let [tenant, application, instance] = id.application.parts().map(String::from);
    let real = |balancer::Real { hostname, address }| Real { hostname, ip_address: address.ip(), port: address.port() };
    let is_made = made.is_some();
    let is_unusual = exposure != Exposure::default();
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
