//! What a zone asks of its load-balancer service, and what it is told.
//!
//! A call states all that a load balancer is to be, and names it by its seed. So any call can be repeated, and each
//! call mends whatever an earlier call left half done.

use std::collections::BTreeSet;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

use ipnet::IpNet;

use crate::provider::CloudError;
use crate::text::{Invalid, text_form};
use crate::{AllowedUrn, ApplicationId, AuthMethod, CloudAccount, ClusterId, EndpointStatus, Hostname, ZoneId};

/// A load balancer's id, written `tenant:application:instance:name`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct BalancerId {
    pub application: ApplicationId,
    pub name: ClusterId,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Call {
    /// Makes or changes a load balancer, and returns its instance. An error is `fatal` only if the spec can never be
    /// met.
    Apply(Spec),
    /// Removes a load balancer. The call succeeds only when all that was made for the seed is gone, or if nothing was
    /// made.
    Remove(Spec),
}

/// The answer to a call, which has an instance if the call was `Apply`.
pub type Answer = Result<Option<Instance>, CloudError>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Spec {
    pub zone: ZoneId,
    /// The name that the service knows the load balancer by. The seed stays when the id changes, as it does for a load
    /// balancer from the pool.
    pub seed: String,
    pub id: BalancerId,
    pub account: Option<CloudAccount>,
    /// Where clients connect.
    pub port: u16,
    pub exposure: Exposure,
    pub reals: BTreeSet<Real>,
    /// The reals that get no new connections, but keep their open ones. Connections to any unlisted node are cut.
    pub leaving: BTreeSet<Real>,
    /// The nodes that may become reals at any moment. Until then they reject the load balancer's connections, and so
    /// fail its checks.
    pub standbys: BTreeSet<Real>,
}

/// A node's address that a load balancer sends traffic to.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Real {
    pub hostname: Hostname,
    pub address: SocketAddr,
}

/// Who can reach a load balancer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Exposure {
    pub public: bool,
    /// Whether the load balancer is offered to other networks as a private endpoint service.
    pub private: bool,
    pub auth_methods: BTreeSet<AuthMethod>,
    pub allowed_urns: BTreeSet<AllowedUrn>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Instance {
    pub front: Front,
    pub ipv6: Option<Ipv6Addr>,
    pub dns_zone: Option<String>,
    /// The networks that the load balancer connects to the nodes from.
    pub networks: BTreeSet<IpNet>,
    /// The ids of the load balancer's private endpoint services. The last is the present one.
    pub service_ids: Vec<String>,
}

/// A load balancer that its service has, with the zone's tag.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Listed {
    /// The name by which the service shows the load balancer.
    pub name: String,
    pub seed: String,
    pub account: Option<CloudAccount>,
}

/// What clients connect to.
#[derive(Clone, PartialEq, Eq)]
pub enum Front {
    Name(Hostname),
    Address(Ipv4Addr),
}

/// Whether clients can use an endpoint, and why not. A worse finding sorts first.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    pub status: EndpointStatus,
    pub message: String,
}

/// What DNS has for a name.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Records {
    pub addresses: BTreeSet<IpAddr>,
    /// The name that the looked-up name is an alias of.
    pub canonical: Option<Hostname>,
}

impl Call {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Apply(_) => "apply_load_balancer",
            Self::Remove(_) => "remove_load_balancer",
        }
    }

    pub fn spec(&self) -> &Spec {
        let (Self::Apply(spec) | Self::Remove(spec)) = self;
        spec
    }
}

impl Default for Exposure {
    fn default() -> Self {
        Self { public: true, private: false, auth_methods: [AuthMethod::Mtls].into(), allowed_urns: BTreeSet::new() }
    }
}

impl Instance {
    pub fn at(front: Front) -> Self {
        Self { front, ipv6: None, dns_zone: None, networks: BTreeSet::new(), service_ids: Vec::new() }
    }
}

impl Finding {
    /// The finding for a load balancer that has `healthy` healthy reals, according to its service.
    pub fn of(spec: &Spec, healthy: usize) -> Self {
        let status = if healthy > 0 { EndpointStatus::Available } else { EndpointStatus::ContainersUnhealthy };
        Self { status, message: format!("{healthy} of the {} reals of {} are healthy", spec.reals.len(), spec.id) }
    }
}

impl FromStr for BalancerId {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let parts =
            text.rsplit_once(':').and_then(|(application, name)| application.parse().ok().zip(name.parse().ok()));
        let invalid = || Invalid::new("load balancer id", text, "write tenant:application:instance:cluster");
        parts.map(|(application, name)| Self { application, name }).ok_or_else(invalid)
    }
}

impl fmt::Display for BalancerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.application.with_colons(), self.name)
    }
}

text_form!(BalancerId, "load balancer id");

impl FromStr for Front {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        text.parse().map(Self::Address).or_else(|_| text.parse().map(Self::Name))
    }
}

impl fmt::Display for Front {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => name.fmt(f),
            Self::Address(address) => address.fmt(f),
        }
    }
}

text_form!(Front, "hostname or IPv4 address");
