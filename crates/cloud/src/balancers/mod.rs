//! The services that make load balancers. The calls and what each promises are in [`types::balancer`].

mod haproxy;
mod simulated;

use futures_util::future::BoxFuture;
use types::balancer::{Answer, Call, Finding, Front, Instance, Listed, Spec};
use types::provider::CloudError;
use types::{EndpointStatus, ZoneId};

pub use self::haproxy::{Haproxy, Socket};
pub use self::simulated::{SimulatedBalancers, SimulatedService};

pub trait Balancers: Send + Sync {
    /// Makes a call, which must end within a bounded time.
    fn call<'a>(&'a self, call: &'a Call) -> BoxFuture<'a, Answer>;

    /// How the load balancer's own checks find its reals.
    fn examine<'a>(&'a self, spec: &'a Spec) -> BoxFuture<'a, Result<Finding, CloudError>>;

    /// The zone's load balancers that cost money for as long as they exist.
    fn list<'a>(&'a self, _: &'a ZoneId) -> BoxFuture<'a, Result<Vec<Listed>, CloudError>> {
        Box::pin(async { Ok(Vec::new()) })
    }
}

/// A routing layer that exists already, and reads `/loadbalancers/v1` or the nodes for itself.
pub struct Shared(pub Front);

impl Balancers for Shared {
    fn call<'a>(&'a self, call: &'a Call) -> BoxFuture<'a, Answer> {
        Box::pin(async move { Ok(matches!(call, Call::Apply(_)).then(|| Instance::at(self.0.clone()))) })
    }

    fn examine<'a>(&'a self, _: &'a Spec) -> BoxFuture<'a, Result<Finding, CloudError>> {
        let message = "the shared routing layer is taken to be healthy".into();
        Box::pin(async { Ok(Finding { status: EndpointStatus::Available, message }) })
    }
}
