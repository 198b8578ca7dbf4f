//! How the load balancers' service is reached, and which DNS servers to ask.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroU16;
use std::path::Path;

use cloud::{Haproxy, Socket};
use ipnet::IpNet;
use schemars::JsonSchema;
use serde::Deserialize;
use types::balancer::Front;
use types::{BalancerService, Protocol, Span};
use zone::Balancing;

use super::overlay::Overlay;
use crate::problem::Problem;

const TABLE: &str = "load_balancers";

/// The keys of `[load_balancers]` that only the service's client needs.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct ServiceKeys {
    /// The name or address that clients connect to. Required with `shared` and `haproxy`.
    address: Option<Front>,
    /// The admin socket of each HAProxy, as HOST:PORT or as a path with a slash in it. Required with `haproxy`.
    sockets: Vec<String>,
    /// The networks that the HAProxies connect from, for the nodes' firewalls. Default: none.
    networks: BTreeSet<IpNet>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct DnsKeys {
    /// Whether a bought host is left unused until its name, and each of its nodes', has the right address in DNS.
    /// Default: false.
    pub(super) verify: bool,
    /// The DNS servers to ask, such as `["10.0.0.2", "10.0.0.3:5353"]`. Default: the system's.
    servers: Vec<String>,
    /// The address and port at which this server answers for the names of clusters, roles and nodes, to anyone who
    /// can reach it. Default: none.
    pub(super) listen: Option<SocketAddr>,
}

pub(crate) enum Service {
    Shared(Front),
    Simulated,
    Haproxy(Haproxy),
    Aws,
}

/// The service that the file names. `folder` is the zone file's folder.
pub(super) fn read(file: &Overlay, balancing: &Balancing, folder: &Path) -> Result<Option<Service>, Problem> {
    let keys: ServiceKeys = file.get(&[TABLE])?;
    keys.check(file, balancing)?;
    let missing = |remedy| file.refuse(TABLE, "service", remedy);
    let front = keys.address.ok_or_else(|| missing("say where clients connect, as in address = \"lb.example\""));
    Ok(Some(match balancing.service {
        None => return Ok(None),
        Some(BalancerService::Shared) => Service::Shared(front?),
        Some(BalancerService::Simulated) => Service::Simulated,
        Some(BalancerService::Aws) => Service::Aws,
        Some(BalancerService::Haproxy) => {
            let remedy = "say which ports HAProxy has, as in ports = [20000, 20099]";
            let ports = balancing.ports.ok_or_else(|| missing(remedy))?;
            let are_ports = ports.min() > 0 && ports.max() <= u16::MAX.into();
            file.require(are_ports, TABLE, "ports", "a port is from 1 to 65535")?;
            if keys.sockets.is_empty() {
                return Err(missing("name each HAProxy's admin socket, as in sockets = [\"lb1.example:9999\"]"));
            }
            let sockets = keys.sockets.iter().map(|text| socket(text, folder)).collect::<Option<_>>();
            let remedy = "write each as HOST:PORT, or as a path with a slash in it";
            let sockets = sockets.ok_or_else(|| file.refuse(TABLE, "sockets", remedy))?;
            Service::Haproxy(Haproxy { front: front?, networks: keys.networks, sockets })
        }
    }))
}

impl ServiceKeys {
    /// Refuses a key that the chosen service would ignore, and a drain that is too long.
    fn check(&self, file: &Overlay, balancing: &Balancing) -> Result<(), Problem> {
        use BalancerService::*;
        for (key, matters, services) in [
            ("address", true, &[Shared, Haproxy][..]),
            ("sockets", !self.sockets.is_empty(), &[Haproxy]),
            ("ports", true, &[Haproxy]),
            ("networks", !self.networks.is_empty(), &[Haproxy]),
            ("for_containers", true, BalancerService::ALL),
            ("for_servers", balancing.for_servers, &[Simulated, Haproxy, Aws]),
            ("public", !balancing.public, &[Simulated, Aws]),
            ("protocol", balancing.protocol != Protocol::Ipv4, &[Shared, Simulated, Haproxy]),
            ("port", true, BalancerService::ALL),
            ("server_port", true, BalancerService::ALL),
            ("drain", true, BalancerService::ALL),
        ] {
            let is_supported = balancing.service.is_some_and(|service| services.contains(&service));
            let remedy = "this does not go with load_balancers.service as that is; set it, or leave this out";
            file.require(is_supported || !(matters && file.has(TABLE, key)), TABLE, key, remedy)?;
        }
        let remedy = "every restart waits this long; give at most 10m";
        file.require(balancing.drain <= Span::from_mins(10), TABLE, "drain", remedy)
    }
}

fn socket(text: &str, folder: &Path) -> Option<Socket> {
    if text.contains('/') {
        return Some(Socket::Unix(folder.join(text)));
    }
    let (host, port) = text.rsplit_once(':')?;
    (!host.is_empty() && port.parse::<NonZeroU16>().is_ok()).then(|| Socket::Tcp(text.into()))
}

impl DnsKeys {
    pub(super) fn servers(&self, file: &Overlay) -> Result<Vec<SocketAddr>, Problem> {
        let server =
            |text: &String| text.parse().or_else(|_| text.parse::<IpAddr>().map(|address| (address, 53).into()));
        let servers = self.servers.iter().map(server).collect::<Result<_, _>>();
        servers.map_err(|_| file.refuse("dns", "servers", "give each as an IP address, with a port if that is not 53"))
    }
}
