//! Joining a machine to a zone.

use std::net::{IpAddr, SocketAddr, UdpSocket};

use api::Client;
use api::zone_v1::Enrolment;
use types::{Architecture, FailureDomain, GpuType, Hostname, Quantity};

use crate::{AgentError, BYTES_IN_GB, Identity, Store};

/// NVIDIA's driver keeps a folder here for each GPU.
const GPUS: &str = "/proc/driver/nvidia/gpus";

/// What an operator says of a machine. The agent measures whatever is not said.
pub struct Machine {
    pub hostname: Option<Hostname>,
    pub address: Option<IpAddr>,
    pub vcpu: Option<Quantity>,
    pub memory_gb: Option<Quantity>,
    pub disk_gb: Option<Quantity>,
    pub gpu_count: Option<u32>,
    pub gpu_type: Option<GpuType>,
    pub gpu_memory_gb: Option<Quantity>,
    pub failure_domain: Option<FailureDomain>,
}

/// Enrols this machine. A first secret is on disk before it is sent, so an enrolment that is cut short can be made
/// again. A later enrolment has a new secret, which replaces the old one only once the zone has accepted it.
pub async fn enrol(store: &Store, client: &Client, machine: Machine) -> Result<Identity, AgentError> {
    let own_name = || rustix::system::uname().nodename().to_str().ok()?.parse().ok();
    let hostname = machine.hostname.or_else(own_name).ok_or(AgentError::Unmeasured("hostname"))?;
    let (secret, is_first) = match store.identity()? {
        Some(unfinished) if !unfinished.is_enrolled => (unfinished.secret, true),
        earlier => (new_secret().map_err(|cause| store.error(cause))?, earlier.is_none()),
    };
    let identity = Identity { hostname, secret: secret.clone(), is_enrolled: false };
    if is_first {
        store.save_identity(&identity)?;
    }

    let cores = || Some(Quantity::whole(std::thread::available_parallelism().ok()?.get().try_into().ok()?));
    let gb =
        |units: u64, unit: u64| Quantity::try_from((4.0 * units as f64 * unit as f64 / BYTES_IN_GB).floor() / 4.0).ok();
    let memory = rustix::system::sysinfo();
    let disk = rustix::fs::statvfs(store.root()).ok();
    let enrolment = Enrolment {
        secret,
        address: machine.address.or_else(|| own_address(client)).ok_or(AgentError::Unmeasured("address"))?,
        vcpu: machine.vcpu.or_else(cores).ok_or(AgentError::Unmeasured("vcpu"))?,
        memory_gb: (machine.memory_gb.or_else(|| gb(for_nodes(memory.totalram * u64::from(memory.mem_unit)), 1)))
            .ok_or(AgentError::Unmeasured("memory-gb"))?,
        disk_gb: (machine.disk_gb.or_else(|| disk.and_then(|disk| gb(disk.f_blocks, disk.f_frsize))))
            .ok_or(AgentError::Unmeasured("disk-gb"))?,
        gpu_count: machine.gpu_count.or_else(|| std::fs::read_dir(GPUS).ok()?.count().try_into().ok()),
        gpu_type: machine.gpu_type,
        gpu_memory_gb: machine.gpu_memory_gb,
        architecture: Architecture::OWN,
        failure_domain: machine.failure_domain,
    };
    client.enrol(&identity.hostname, &enrolment).await?;
    let identity = Identity { is_enrolled: true, ..identity };
    store.save_identity(&identity).map(|()| identity)
}

/// The bytes of a machine's memory that nodes may have. The rest is for the kernel, the container engine and the agent.
fn for_nodes(memory: u64) -> u64 {
    memory - (memory / 16).clamp(512 << 20, 8 << 30).min(memory / 4)
}

fn new_secret() -> std::io::Result<String> {
    let mut secret = [0; 32];
    getrandom::fill(&mut secret).map(|()| hex::encode(secret)).map_err(std::io::Error::other)
}

/// Debian gives a machine's own name a loopback address, which is of no use to other hosts. On the server's machine the
/// default route decides instead.
fn own_address(client: &Client) -> Option<IpAddr> {
    const ANYWHERE: ([u8; 4], u16) = ([192, 0, 2, 1], 9);
    let own = address_towards(client.address()?).filter(|own| !own.is_loopback() || client.is_local());
    own.or_else(|| address_towards(ANYWHERE.into()))
}

/// The address from which this machine reaches another. Nothing is sent to find that out.
fn address_towards(server: SocketAddr) -> Option<IpAddr> {
    let socket = UdpSocket::bind(if server.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" }).ok()?;
    socket.connect(server).and_then(|()| socket.local_addr()).ok().map(|address| address.ip())
}

#[test]
fn a_sixteenth_of_the_memory_is_held_back_within_bounds() {
    assert_eq!([1, 4, 64, 1024].map(|gb| for_nodes(gb << 30) as f64 / BYTES_IN_GB), [0.75, 3.5, 60.0, 1016.0]);
}
