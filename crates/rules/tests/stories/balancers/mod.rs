//! Load balancers.

mod life;
mod traffic;

use std::sync::Arc;

use types::{BalancerService, Endpoint, Span};
use zone::Balancer;

use crate::harness::*;

const WEB: &str = "shop:search:default:web";

impl World {
    /// Containers get a load balancer automatically, and a node that is taken out keeps its connections for a minute.
    fn balancing() -> Self {
        Self::with_hosts(6).configured(|settings| {
            settings.balancing = settings.balancing.clone().with_service(BalancerService::Simulated);
            settings.balancing.for_containers = true;
            settings.balancing.drain = Span::from_mins(1);
        })
    }

    #[track_caller]
    fn balancer(&self, id: &str) -> Arc<Balancer> {
        self.zone.balancer(&the(id)).unwrap().clone()
    }

    /// Each load balancer's name and state.
    fn balancer_states(&self) -> String {
        Vec::from_iter(self.zone.balancers().map(|it| format!("{} {}", it.id.name, it.state))).join(", ")
    }

    /// The nodes that the service routes to. Nodes in brackets only keep their connections.
    #[track_caller]
    fn routed(&self, id: &str) -> String {
        let spec = self.balancers.all().find(|spec| spec.id == the(id)).unwrap();
        let leaving = spec.leaving.iter().map(|real| format!("({})", real.hostname));
        spaced(spec.reals.iter().map(|real| real.hostname.to_string()).chain(leaving))
    }

    /// The zone finishes a deployment that waits for its load balancer.
    #[track_caller]
    fn deploy_and_settle(&mut self, id: &str, clusters: impl IntoIterator<Item = Cluster>) {
        self.deploy(id, clusters);
        self.settle();
    }
}

impl Cluster {
    fn reached(self, change: impl FnOnce(&mut Endpoint)) -> Self {
        self.with(|it| change(it.endpoint.get_or_insert_default()))
    }
}
