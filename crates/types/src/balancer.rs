//! What a zone asks of its load-balancer service, and what it is told.
//!
//! A call states all that a load balancer is to be, and names it by its seed. So any call can be repeated, and one mends
//! whatever an earlier one left half done.

use std::collections::BTreeSet;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

use ipnet::IpNet;

use crate::provider::CloudError;
use crate::text::{Invalid, text_form};
use crate::{AllowedUrn, ApplicationId, AuthMethod, CloudAccount, ClusterId, EndpointStatus, Hostname, ZoneId};

/// `tenant:application:instance:name`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct BalancerId {
    pub application: ApplicationId,
    pub name: ClusterId,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Call {
    /// Makes or changes a load balancer, and gives its instance. It is `fatal` only if the spec can never be met.
    Apply(Spec),
    /// Is done only when all that was made for the seed is gone, or if nothing was.
    Remove(Spec),
}

/// There is an instance if the call was to apply.
pub type Answer = Result<Option<Instance>, CloudError>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Spec {
    pub zone: ZoneId,
    /// It stays when the id changes, as that of a load balancer from the pool does.
    pub seed: String,
    pub id: BalancerId,
    pub account: Option<CloudAccount>,
    /// Where clients connect.
    pub port: u16,
    pub exposure: Exposure,
    pub reals: BTreeSet<Real>,
    /// These get no new connections, and keep those that they have. Any other's are cut.
    pub leaving: BTreeSet<Real>,
    /// These may become reals at any moment. Until then they reject the load balancer's connections, and so fail its checks.
    pub standbys: BTreeSet<Real>,
}

/// Somewhere that a load balancer sends traffic.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Real {
    pub hostname: Hostname,
    pub address: SocketAddr,
}

/// Who can reach a load balancer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Exposure {
    pub public: bool,
    /// It is offered to other networks as a private endpoint service.
    pub private: bool,
    pub auth_methods: BTreeSet<AuthMethod>,
    pub allowed_urns: BTreeSet<AllowedUrn>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Instance {
    pub front: Front,
    pub ipv6: Option<Ipv6Addr>,
    pub dns_zone: Option<String>,
    /// Where its connections to the nodes come from.
    pub networks: BTreeSet<IpNet>,
    /// Of its private endpoint services. The last is the present one.
    pub service_ids: Vec<String>,
}

/// A load balancer that its service has, with the zone's tag.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Listed {
    /// The name by which the service shows it.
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

/// Whether clients can use an endpoint, and why not. Less is worse.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    pub status: EndpointStatus,
    pub message: String,
}

/// What DNS has for a name.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Records {
    pub addresses: BTreeSet<IpAddr>,
    /// What it is an alias of.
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
    /// Of a load balancer whose service finds so many of its reals healthy.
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
