//! Small values that several records hold. Quantities are in millionths, and times in milliseconds.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::str::FromStr;

use prost::Message;
use types::{Invalid, Market, Quantity};
use zone::{Amounts, Hardware, Labels, Resources, TokenHash};

use super::codes::Coded;
use super::{Decoded, Undecodable};

#[derive(Message)]
pub(super) struct StoredResources {
    #[prost(int64, tag = "1")]
    vcpu: i64,
    #[prost(int64, tag = "2")]
    memory_gb: i64,
    #[prost(int64, tag = "3")]
    disk_gb: i64,
    #[prost(int64, tag = "4")]
    bandwidth_gbps: i64,
    #[prost(int64, tag = "5")]
    gpus: i64,
    #[prost(uint32, tag = "6")]
    disk_speed: u32,
    #[prost(uint32, tag = "7")]
    storage_type: u32,
    #[prost(uint32, tag = "8")]
    architecture: u32,
    #[prost(string, optional, tag = "9")]
    gpu_type: Option<String>,
    #[prost(int64, tag = "10")]
    gpu_memory_gb: i64,
    /// The market's code, which is absent for on demand.
    #[prost(uint32, tag = "11")]
    market: u32,
}

impl From<&Resources> for StoredResources {
    fn from(Resources { amounts, hardware }: &Resources) -> Self {
        Self {
            vcpu: amounts.vcpu.millionths(),
            memory_gb: amounts.memory_gb.millionths(),
            disk_gb: amounts.disk_gb.millionths(),
            bandwidth_gbps: amounts.bandwidth_gbps.millionths(),
            gpus: amounts.gpus.millionths(),
            disk_speed: hardware.disk_speed.code(),
            storage_type: hardware.storage_type.code(),
            architecture: hardware.architecture.code(),
            market: Some(hardware.market).filter(|&market| market != Market::OnDemand).code(),
            gpu_type: text(&hardware.gpu_type),
            gpu_memory_gb: hardware.gpu_memory_gb.millionths(),
        }
    }
}

impl StoredResources {
    pub(super) fn restore(self) -> Decoded<Resources> {
        let [vcpu, memory_gb, disk_gb, bandwidth_gbps, gpus] =
            [self.vcpu, self.memory_gb, self.disk_gb, self.bandwidth_gbps, self.gpus].map(Quantity::from_millionths);
        let hardware = Hardware {
            disk_speed: Coded::from_code(self.disk_speed)?,
            storage_type: Coded::from_code(self.storage_type)?,
            architecture: Coded::from_code(self.architecture)?,
            market: Option::from_code(self.market)?.unwrap_or(Market::OnDemand),
            gpu_type: parse_optional(self.gpu_type)?,
            gpu_memory_gb: Quantity::from_millionths(self.gpu_memory_gb),
        };
        Ok(Resources { amounts: Amounts { vcpu, memory_gb, disk_gb, bandwidth_gbps, gpus }, hardware })
    }
}

pub(super) fn text(value: &Option<impl ToString>) -> Option<String> {
    value.as_ref().map(ToString::to_string)
}

pub(super) fn parse<T: FromStr<Err = Invalid>>(text: &str) -> Decoded<T> {
    Ok(text.parse()?)
}

pub(super) fn parse_optional<T: FromStr<Err = Invalid>>(text: Option<String>) -> Decoded<Option<T>> {
    text.as_deref().map(parse).transpose()
}

/// Restores each item into a list that has no room to spare.
pub(super) fn restore_all<S, T>(stored: Vec<S>, restore: impl Fn(S) -> Decoded<T>) -> Decoded<Vec<T>> {
    let mut restored = Vec::with_capacity(stored.len());
    for item in stored {
        restored.push(restore(item)?);
    }
    Ok(restored)
}

pub(super) fn store_texts(map: &BTreeMap<impl ToString, impl ToString>) -> BTreeMap<String, String> {
    map.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

pub(super) fn restore_labels(stored: BTreeMap<String, String>) -> Decoded<Labels> {
    stored.iter().map(|(key, value)| Ok((parse(key)?, parse(value)?))).collect()
}

/// An address as four bytes, or sixteen for IPv6.
pub(super) fn store_address(address: &IpAddr) -> Vec<u8> {
    match address {
        IpAddr::V4(v4) => v4.octets().into(),
        IpAddr::V6(v6) => v6.octets().into(),
    }
}

pub(super) fn restore_address(bytes: Vec<u8>) -> Decoded<IpAddr> {
    let v4 = <[u8; 4]>::try_from(bytes.as_slice()).map(IpAddr::from);
    v4.or_else(|_| <[u8; 16]>::try_from(bytes.as_slice()).map(IpAddr::from)).map_err(|_| Undecodable::Field("address"))
}

pub(super) fn restore_token_hash(bytes: Vec<u8>) -> Decoded<TokenHash> {
    bytes.try_into().map_err(|_| Undecodable::Field("token"))
}

pub(super) fn restore_port(port: u32) -> Decoded<u16> {
    port.try_into().map_err(|_| Undecodable::Field("port"))
}
