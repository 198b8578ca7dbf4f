//! Setting up what a zone calls on. A rehearsal touches nothing real.

use std::sync::Arc;

use cloud::{Local, Resolver, Shared, Simulated, SimulatedService};
use engine::{ExternalServices, HostProvider};
use futures_util::future::BoxFuture;
use server::Vault;
use types::Timestamp;
use types::provider::{Answer, Call, Order};

use super::{aws, joining};
use crate::files::{Provider, Service, ZoneFile};
use crate::problem::Problem;

pub(super) fn simulated(file: &ZoneFile) -> ExternalServices {
    let has_provider = !matches!(file.provider, Provider::None);
    let balancers = file.balancers.as_ref().map(|_| Arc::new(SimulatedService::default()) as _);
    ExternalServices { host_provider: has_provider.then(simulated_provider), balancers, resolver: None }
}

fn simulated_provider() -> HostProvider {
    HostProvider { provider: Arc::new(Simulated::default()), is_simulated: true }
}

pub(super) async fn real(
    file: &ZoneFile,
    vault: &Vault,
    local: Option<Arc<Local>>,
) -> Result<ExternalServices, Problem> {
    let (aws_hosts, aws_balancers) = match file.aws.clone() {
        Some(_) if file.ensemble.is_some() && file.server.secrets_key_file.is_none() => {
            return Err(Problem::new(
                "instances enrol by tokens made with the servers' common key; set server.secrets_key_file",
            ));
        }
        Some(mut setup) => {
            setup.agent.authority = joining::authority(file)?;
            Some(aws::open(setup).await?).unzip()
        }
        None => (None, None),
    };
    let real = |provider| HostProvider {
        provider: Arc::new(Enrolling { provider, vault: vault.clone() }),
        is_simulated: false,
    };
    let host_provider = match &file.provider {
        Provider::None => None,
        Provider::Simulated => Some(simulated_provider()),
        Provider::Local => local.map(|local| real(local)),
        Provider::Exec(exec) => Some(real(Arc::new(exec.clone()))),
        Provider::Aws => aws_hosts.map(real),
    };
    let balancers = file.balancers.as_ref().and_then(|service| match service {
        Service::Shared(setup) => Some(Arc::new(Shared(setup.clone())) as _),
        Service::Simulated => Some(Arc::new(SimulatedService::default()) as _),
        Service::Haproxy(haproxy) => Some(Arc::new(haproxy.clone()) as _),
        Service::Aws => aws_balancers,
    });
    Ok(ExternalServices { host_provider, balancers, resolver: Some(Resolver::new(&file.dns_servers)) })
}

/// Gives each order its machine's enrolment token, so that the token is never in the zone or its log.
struct Enrolling {
    provider: Arc<dyn cloud::Provider>,
    vault: Vault,
}

impl cloud::Provider for Enrolling {
    fn call<'a>(&'a self, call: &'a Call, now: Timestamp) -> BoxFuture<'a, Answer> {
        let Call::Order(order) = call else { return self.provider.call(call, now) };
        let enrolment_token =
            self.vault.enrolment_secret(&order.token).map(|secret| format!("{}:{secret}", order.hostname));
        let call = Call::Order(Box::new(Order { enrolment_token, ..Order::clone(order) }));
        Box::pin(async move { self.provider.call(&call, now).await })
    }
}
