//! The parts of the zone file that say how clusters are reached, and what DNS to ask.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroU16;
use std::path::Path;

use cloud::{Haproxy, Socket};
use ipnet::IpNet;
use schemars::JsonSchema;
use serde::Deserialize;
use types::balancer::Front;
use types::{BalancerService, Protocol, Range, Span};
use zone::Settings;

use super::{Mistake, set};

const TABLE: &str = "load_balancers";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct BalancerKeys {
    service: Option<BalancerService>,
    address: Option<Front>,
    sockets: Vec<String>,
    ports: Option<Range<u32>>,
    networks: BTreeSet<IpNet>,
    for_containers: Option<bool>,
    for_servers: Option<bool>,
    port: Option<NonZeroU16>,
    server_port: Option<NonZeroU16>,
    public: Option<bool>,
    protocol: Option<Protocol>,
    drain: Option<Span>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct DnsKeys {
    verify: bool,
    servers: Vec<String>,
}

pub(crate) enum Service {
    Shared(Front),
    Simulated,
    Haproxy(Haproxy),
    Aws,
}

impl BalancerKeys {
    /// `folder` is the zone file's.
    pub(super) fn apply(self, settings: &mut Settings, folder: &Path) -> Result<Option<Service>, Mistake> {
        use BalancerService::*;
        let all = &[Shared, Simulated, Haproxy, Aws][..];
        let uses = [
            ("address", self.address.is_some(), &[Shared, Haproxy][..]),
            ("sockets", !self.sockets.is_empty(), &[Haproxy]),
            ("ports", self.ports.is_some(), &[Haproxy]),
            ("networks", !self.networks.is_empty(), &[Haproxy]),
            ("for_containers", self.for_containers.is_some(), all),
            ("for_servers", self.for_servers == Some(true), &[Simulated, Haproxy, Aws]),
            ("public", self.public == Some(false), &[Simulated, Aws]),
            ("protocol", self.protocol.is_some_and(|it| it != Protocol::Ipv4), &[Shared, Simulated, Haproxy]),
            ("port", self.port.is_some(), all),
            ("server_port", self.server_port.is_some(), all),
            ("drain", self.drain.is_some(), all),
        ];
        let is_amiss =
            |(_, is_set, services): &(_, bool, &[_])| *is_set && !self.service.is_some_and(|it| services.contains(&it));
        if let Some((key, ..)) = uses.into_iter().find(is_amiss) {
            return Err((
                [TABLE, key],
                "this does not go with load_balancers.service as that is; set it, or leave this out",
            ));
        }
        let Some(service) = self.service else { return Ok(None) };
        let mut balancing = settings.balancing.clone().with_service(service);
        set(&mut balancing.for_containers, self.for_containers);
        set(&mut balancing.for_servers, self.for_servers);
        set(&mut balancing.port, self.port.map(u16::from));
        set(&mut balancing.server_port, self.server_port.map(u16::from));
        set(&mut balancing.public, self.public);
        set(&mut balancing.protocol, self.protocol);
        set(&mut balancing.drain, self.drain);
        if balancing.drain > Span::from_mins(10) {
            return Err(([TABLE, "drain"], "every restart waits this long; give at most 10m"));
        }
        balancing.ports = self.ports;
        settings.balancing = balancing;

        let front =
            self.address.ok_or(([TABLE, "service"], "say where clients connect, as in address = \"lb.example\""));
        Ok(Some(match service {
            Shared => Service::Shared(front?),
            Simulated => Service::Simulated,
            Aws => Service::Aws,
            Haproxy => {
                let ports = self
                    .ports
                    .ok_or(([TABLE, "service"], "say which ports HAProxy has, as in ports = [20000, 20099]"))?;
                if ports.min() == 0 || ports.max() > u16::MAX.into() {
                    return Err(([TABLE, "ports"], "a port is from 1 to 65535"));
                }
                if self.sockets.is_empty() {
                    return Err((
                        [TABLE, "service"],
                        "name each HAProxy's admin socket, as in sockets = [\"lb1.example:9999\"]",
                    ));
                }
                let sockets = self.sockets.iter().map(|text| socket(text, folder)).collect::<Result<_, _>>()?;
                Service::Haproxy(cloud::Haproxy { front: front?, networks: self.networks, sockets })
            }
        }))
    }
}

fn socket(text: &str, folder: &Path) -> Result<Socket, Mistake> {
    match text.rsplit_once(':') {
        _ if text.contains('/') => Ok(Socket::Unix(folder.join(text))),
        Some((host, port)) if !host.is_empty() && port.parse::<NonZeroU16>().is_ok() => Ok(Socket::Tcp(text.into())),
        _ => Err(([TABLE, "sockets"], "write each as HOST:PORT, or as a path with a slash in it")),
    }
}

impl DnsKeys {
    /// It gives the servers.
    pub(super) fn apply(self, settings: &mut Settings) -> Result<Vec<SocketAddr>, Mistake> {
        if self.verify && !settings.is_dynamic() {
            return Err((
                ["dns", "verify"],
                "this concerns only hosts that are bought; set cloud.provider, or leave it out",
            ));
        }
        settings.verifies_dns = self.verify;
        let server =
            |text: &String| text.parse().or_else(|_| text.parse::<IpAddr>().map(|address| (address, 53).into()));
        let servers = self.servers.iter().map(server).collect::<Result<_, _>>();
        servers.map_err(|_| (["dns", "servers"], "give each as an IP address, with a port if that is not 53"))
    }
}
