//! The external services that a zone calls: its provider, its service of load balancers, and DNS.

use std::sync::Arc;

use cloud::{Balancers, Provider, Resolver};

#[derive(Default)]
pub struct ExternalServices {
    pub host_provider: Option<HostProvider>,
    pub balancers: Option<Arc<dyn Balancers>>,
    /// A rehearsal has no resolver.
    pub resolver: Option<Resolver>,
}

/// Where a zone's hosts come from.
pub struct HostProvider {
    pub provider: Arc<dyn Provider>,
    /// The provider's hosts do not exist, so the server simulates their agents.
    pub is_simulated: bool,
}
