//! A load balancer's record, as it is stored.

use std::net::{IpAddr, SocketAddr};

use prost::Message;
use types::balancer::{Exposure, Instance, Real};
use types::{AllowedUrn, BalancerId, Timestamp};
use zone::{Backing, Balancer};

use super::codes::Coded;
use super::values::{parse, parse_optional, restore_address, restore_port, store_address, text};
use super::{Decoded, Undecodable};

#[derive(Message)]
pub(super) struct StoredBalancer {
    #[prost(string, tag = "1")]
    id: String,
    /// The state's code, which is absent for a deleted load balancer.
    #[prost(uint32, tag = "2")]
    state: u32,
    #[prost(string, tag = "3")]
    seed: String,
    #[prost(int64, tag = "4")]
    changed_at: i64,
    #[prost(string, optional, tag = "5")]
    account: Option<String>,
    #[prost(uint32, tag = "6")]
    port: u32,
    #[prost(message, required, tag = "7")]
    exposure: StoredExposure,
    #[prost(message, optional, tag = "8")]
    backing: Option<StoredBacking>,
    #[prost(message, optional, tag = "9")]
    instance: Option<StoredInstance>,
    #[prost(string, optional, tag = "10")]
    refusal: Option<String>,
    #[prost(message, repeated, tag = "11")]
    reals: Vec<StoredReal>,
    #[prost(message, repeated, tag = "12")]
    leaving: Vec<StoredReal>,
    #[prost(bool, tag = "13")]
    is_settled: bool,
}

#[derive(Message)]
struct StoredExposure {
    #[prost(bool, tag = "1")]
    public: bool,
    #[prost(bool, tag = "2")]
    private: bool,
    #[prost(uint32, repeated, tag = "3")]
    auth_methods: Vec<u32>,
    #[prost(message, repeated, tag = "4")]
    allowed_urns: Vec<StoredUrn>,
}

#[derive(Message)]
struct StoredUrn {
    #[prost(uint32, tag = "1")]
    urn_type: u32,
    #[prost(string, tag = "2")]
    urn: String,
}

#[derive(Message)]
struct StoredBacking {
    #[prost(string, tag = "1")]
    cluster: String,
    #[prost(uint32, tag = "2")]
    port: u32,
    #[prost(string, optional, tag = "3")]
    role: Option<String>,
}

#[derive(Message)]
struct StoredInstance {
    #[prost(string, tag = "1")]
    front: String,
    #[prost(bytes, optional, tag = "2")]
    ipv6: Option<Vec<u8>>,
    #[prost(string, optional, tag = "3")]
    dns_zone: Option<String>,
    #[prost(string, repeated, tag = "4")]
    networks: Vec<String>,
    #[prost(string, repeated, tag = "5")]
    service_ids: Vec<String>,
}

#[derive(Message)]
struct StoredReal {
    #[prost(string, tag = "1")]
    hostname: String,
    #[prost(bytes, tag = "2")]
    address: Vec<u8>,
    #[prost(uint32, tag = "3")]
    port: u32,
    /// The time until which a leaving real keeps its connections.
    #[prost(int64, tag = "4")]
    until: i64,
}

impl StoredBalancer {
    pub(super) fn new(balancer: &Balancer, exists: bool) -> Self {
        let backing = balancer.backing.as_ref().map(|Backing { cluster, port, role }| StoredBacking {
            cluster: cluster.to_string(),
            port: (*port).into(),
            role: text(role),
        });
        Self {
            id: balancer.id.to_string(),
            state: exists.then_some(balancer.state).code(),
            seed: balancer.seed.clone(),
            changed_at: balancer.changed_at.millis(),
            account: text(&balancer.account),
            port: balancer.port.into(),
            exposure: (&balancer.exposure).into(),
            backing,
            instance: balancer.instance.as_ref().map(Into::into),
            refusal: balancer.refusal.clone(),
            reals: balancer.reals.iter().map(|real| StoredReal::new(real, Timestamp::default())).collect(),
            leaving: balancer.leaving.iter().map(|(real, &until)| StoredReal::new(real, until)).collect(),
            is_settled: balancer.is_settled,
        }
    }

    pub(super) fn restore(self) -> Decoded<(BalancerId, Option<Balancer>)> {
        let id: BalancerId = parse(&self.id)?;
        let Some(state) = Coded::from_code(self.state)? else { return Ok((id, None)) };
        let backing = |StoredBacking { cluster, port, role }| -> Decoded<_> {
            Ok(Backing { cluster: parse(&cluster)?, port: restore_port(port)?, role: parse_optional(role)? })
        };
        let balancer = Balancer {
            id: id.clone(),
            seed: self.seed,
            state,
            changed_at: Timestamp::from_millis(self.changed_at),
            account: parse_optional(self.account)?,
            port: restore_port(self.port)?,
            exposure: self.exposure.restore()?,
            backing: self.backing.map(backing).transpose()?,
            instance: self.instance.map(StoredInstance::restore).transpose()?,
            refusal: self.refusal,
            reals: self.reals.into_iter().map(|real| Ok(real.restore()?.0)).collect::<Decoded<_>>()?,
            leaving: self.leaving.into_iter().map(StoredReal::restore).collect::<Decoded<_>>()?,
            is_settled: self.is_settled,
        };
        Ok((id, Some(balancer)))
    }
}

impl From<&Exposure> for StoredExposure {
    fn from(Exposure { public, private, auth_methods, allowed_urns }: &Exposure) -> Self {
        let urn =
            |AllowedUrn { urn_type, urn }: &AllowedUrn| StoredUrn { urn_type: urn_type.code(), urn: urn.to_string() };
        Self {
            public: *public,
            private: *private,
            auth_methods: auth_methods.iter().map(Coded::code).collect(),
            allowed_urns: allowed_urns.iter().map(urn).collect(),
        }
    }
}

impl StoredExposure {
    fn restore(self) -> Decoded<Exposure> {
        let urn =
            |StoredUrn { urn_type, urn }| Ok(AllowedUrn { urn_type: Coded::from_code(urn_type)?, urn: parse(&urn)? });
        Ok(Exposure {
            public: self.public,
            private: self.private,
            auth_methods: self.auth_methods.into_iter().map(Coded::from_code).collect::<Decoded<_>>()?,
            allowed_urns: self.allowed_urns.into_iter().map(urn).collect::<Decoded<_>>()?,
        })
    }
}

impl From<&Instance> for StoredInstance {
    fn from(Instance { front, ipv6, dns_zone, networks, service_ids }: &Instance) -> Self {
        Self {
            front: front.to_string(),
            ipv6: ipv6.map(|address| store_address(&IpAddr::V6(address))),
            dns_zone: dns_zone.clone(),
            networks: networks.iter().map(ToString::to_string).collect(),
            service_ids: service_ids.clone(),
        }
    }
}

impl StoredInstance {
    fn restore(self) -> Decoded<Instance> {
        let ipv6 = self.ipv6.map(|bytes| <[u8; 16]>::try_from(bytes).map(Into::into)).transpose();
        let networks = self.networks.iter().map(|network| network.parse()).collect::<Result<_, _>>();
        Ok(Instance {
            front: parse(&self.front)?,
            ipv6: ipv6.map_err(|_| Undecodable::Field("address"))?,
            dns_zone: self.dns_zone,
            networks: networks.map_err(|_| Undecodable::Field("network"))?,
            service_ids: self.service_ids,
        })
    }
}

impl StoredReal {
    fn new(Real { hostname, address }: &Real, until: Timestamp) -> Self {
        let port = address.port().into();
        Self { hostname: hostname.to_string(), address: store_address(&address.ip()), port, until: until.millis() }
    }

    fn restore(self) -> Decoded<(Real, Timestamp)> {
        let address = SocketAddr::new(restore_address(self.address)?, restore_port(self.port)?);
        Ok((Real { hostname: parse(&self.hostname)?, address }, Timestamp::from_millis(self.until)))
    }
}
