//! `[load_balancers]`: how a zone's clusters are reached.

use std::net::IpAddr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use types::{BalancerService, Protocol, Range, Span};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Balancing {
    /// What makes the zone's load balancers. Default: nothing, so there are none.
    pub service: Option<BalancerService>,
    /// Whether container and combined clusters get a load balancer without asking. Default: false, or true in the
    /// profile `vespa`.
    pub for_containers: bool,
    /// Whether the config servers or controllers get a load balancer. Default: false, or true in the profile `vespa`
    /// unless the service is `shared`.
    pub for_servers: bool,
    /// The port on which the config servers or controllers serve. Default: 4080, or 4443 in the profile `vespa`.
    #[schemars(range(min = 1))]
    pub server_port: u16,
    /// The port of clusters that name none. Default: 4443.
    #[schemars(range(min = 1))]
    pub port: u16,
    /// Whether load balancers are public, unless their cluster says otherwise. Default: true, or false with `aws`.
    pub public: bool,
    /// Which of a node's addresses load balancers use. Default: `dualstack`, or `ipv4` with `aws`.
    pub protocol: Protocol,
    /// How long a node that is taken out keeps its open connections, at most 10m. Default: 10s with `haproxy`, 2m with
    /// `aws`, else 0s.
    pub drain: Span,
    /// The range of ports that tell load balancers apart where all have one address. Required with `haproxy`.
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

    /// Whether each load balancer is a resource of its own, which can be private, be in another account, and be made
    /// ahead of its use.
    pub fn is_dedicated(&self) -> bool {
        matches!(self.service, Some(BalancerService::Simulated | BalancerService::Aws))
    }

    /// Whether the service takes minutes to send traffic to a node that it has not been told of before.
    pub fn registers_slowly(&self) -> bool {
        self.service == Some(BalancerService::Aws)
    }

    /// How often the service is told again what it has confirmed. A restarted HAProxy has forgotten its nodes.
    pub fn reminder(&self) -> Duration {
        Duration::from_secs(if self.service == Some(BalancerService::Haproxy) { 2 } else { 1800 })
    }

    pub fn reaches(&self, address: IpAddr) -> bool {
        self.protocol != if address.is_ipv4() { Protocol::Ipv6 } else { Protocol::Ipv4 }
    }
}
