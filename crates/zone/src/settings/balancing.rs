//! How a zone's clusters are reached.

use std::net::IpAddr;
use std::time::Duration;

use types::{BalancerService, Protocol, Range, Span};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Balancing {
    /// With none, there are no load balancers.
    pub service: Option<BalancerService>,
    /// Whether container and combined clusters get one without asking.
    pub for_containers: bool,
    /// Whether the config servers or controllers get one, and where they serve.
    pub for_servers: bool,
    pub server_port: u16,
    /// For clusters that name none.
    pub port: u16,
    pub public: bool,
    pub protocol: Protocol,
    /// For how long a node that is taken out keeps its connections.
    pub drain: Span,
    /// Set if all load balancers have one address, and are told apart by these.
    pub ports: Option<Range<u32>>,
}

impl Default for Balancing {
    fn default() -> Self {
        Self {
            service: None,
            for_containers: false,
            for_servers: false,
            server_port: 4080,
            port: 4443,
            public: true,
            protocol: Protocol::Dualstack,
            drain: Span::from_secs(0),
            ports: None,
        }
    }
}

impl Balancing {
    pub fn with_service(self, service: BalancerService) -> Self {
        let with = Self { service: Some(service), ..self };
        match service {
            BalancerService::Shared => Self { for_servers: false, ..with },
            BalancerService::Simulated => with,
            BalancerService::Haproxy => Self { drain: Span::from_secs(10), ..with },
            // AWS advises at least this long, for the change to reach all of a load balancer.
            BalancerService::Aws => {
                Self { drain: Span::from_secs(120), protocol: Protocol::Ipv4, public: false, ..with }
            }
        }
    }

    /// Whether each is a thing of its own, which can be private, be in another account, and be made ahead of its use.
    pub fn is_dedicated(&self) -> bool {
        matches!(self.service, Some(BalancerService::Simulated | BalancerService::Aws))
    }

    /// Whether the service takes minutes to send traffic to a node that it has not been told of before.
    pub fn registers_slowly(&self) -> bool {
        self.service == Some(BalancerService::Aws)
    }

    /// How often the service is told again what it has confirmed. HAProxy can forget that when it is restarted.
    pub fn reminder(&self) -> Duration {
        Duration::from_secs(if self.service == Some(BalancerService::Haproxy) { 2 } else { 1800 })
    }

    pub fn reaches(&self, address: IpAddr) -> bool {
        self.protocol != if address.is_ipv4() { Protocol::Ipv6 } else { Protocol::Ipv4 }
    }
}
