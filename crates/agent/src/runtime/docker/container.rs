//! What a node's container is made with. Nothing in a run table can give it a privilege, or a folder of the host's.

use std::collections::HashMap;

use api::zone_v1::Cpu;
use bollard::models::{
    ContainerCreateBody, ContainerInspectResponse, ContainerUpdateBody, DeviceRequest, EndpointIpamConfig,
    EndpointSettings, HostConfig, HostConfigLogConfig, Mount, MountType, NetworkingConfig, ResourcesUlimits,
};
use types::Quantity;

use crate::launch::Launch;
use crate::runtime::RunningRevision;
use crate::store::Subfolder;

const REVISION: &str = "noderepo.edition";

/// Kubernetes uses the same number. Before version 1.3.2, runc makes one unit of cgroup v2's weight of every 26 shares,
/// so a much smaller number would give all nodes nearly the lowest weight that there is.
const SHARES_PER_CORE: f64 = 1024.0;
const MOST_SHARES: i64 = 1 << 18;

/// The kernel's usual period. A cap is the CPU time that a container may have in each period.
const PERIOD_MICROS: i64 = 100_000;

pub(super) fn service(
    launch: &Launch,
    network: Option<&str>,
    revision: &RunningRevision,
    cpu: Cpu,
    gpus: Vec<String>,
) -> ContainerCreateBody {
    let mut body = base(launch, network, cpu);
    body.cmd = Some(launch.fill(&launch.run.command)).filter(|command| !command.is_empty());
    // The engine goes by this timeout when it stops the container itself, as it does when the host shuts down.
    body.stop_timeout = Some(launch.run.time_to_stop().as_secs().min(i32::MAX as u64).cast_signed());
    body.labels.get_or_insert_default().insert(REVISION.into(), serde_json::to_string(revision).unwrap_or_default());
    body.host_config.get_or_insert_default().device_requests = (!gpus.is_empty()).then(|| {
        vec![DeviceRequest {
            device_ids: Some(gpus),
            capabilities: Some(vec![vec!["gpu".into()]]),
            ..Default::default()
        }]
    });
    body
}

pub(super) fn hook(launch: &Launch, network: Option<&str>, command: Vec<String>) -> ContainerCreateBody {
    ContainerCreateBody { entrypoint: Some(command), ..base(launch, network, launch.node.cpu) }
}

pub(super) fn revision(container: &ContainerInspectResponse) -> Option<RunningRevision> {
    serde_json::from_str(container.config.as_ref()?.labels.as_ref()?.get(REVISION)?).ok()
}

/// A container's CPU settings, within the kernel's bounds.
pub(super) fn cpu_update(Cpu { cores, cap }: Cpu) -> ContainerUpdateBody {
    ContainerUpdateBody {
        cpu_shares: Some(((SHARES_PER_CORE * cores.as_f64()).round() as i64).clamp(2, MOST_SHARES)),
        cpu_period: Some(PERIOD_MICROS),
        cpu_quota: Some(cap.map_or(-1, |cap| ((PERIOD_MICROS as f64 * cap.as_f64()).round() as i64).max(1000))),
        ..ContainerUpdateBody::default()
    }
}

pub(super) fn variables(environment: impl IntoIterator<Item = (String, String)>) -> Vec<String> {
    environment.into_iter().map(|(name, value)| format!("{name}={value}")).collect()
}

fn base(launch: &Launch, network: Option<&str>, cpu: Cpu) -> ContainerCreateBody {
    let Launch { node, run, .. } = *launch;
    let own_place = network.zip(node.member.address.filter(|_| node.has_own_address));
    let ContainerUpdateBody { cpu_shares, cpu_period, cpu_quota, .. } = cpu_update(cpu);
    let mount = |subfolder: Subfolder| Mount {
        typ: Some(MountType::BIND),
        source: Some(launch.folder.subfolder(subfolder).display().to_string()),
        target: Some(launch.path(subfolder)),
        read_only: Some(!subfolder.is_writable()),
        ..Mount::default()
    };
    let ulimit = |(name, &value): (&types::Ulimit, &i64)| ResourcesUlimits {
        name: Some(name.to_string()),
        soft: Some(value),
        hard: Some(value),
    };
    let host_config = HostConfig {
        cpu_shares,
        cpu_period,
        cpu_quota,
        memory: Some(bytes(node.memory_gb)),
        // This limit is for memory and swap together, so it leaves no swap.
        memory_swap: Some(bytes(node.memory_gb)),
        shm_size: run.shm_gb.map(bytes),
        ulimits: Some(run.ulimits.iter().map(ulimit).collect()),
        mounts: Some(Subfolder::ALL.map(mount).into()),
        network_mode: Some(own_place.map_or("host", |(network, _)| network).into()),
        // The container could otherwise read and forge the traffic of its neighbours.
        cap_drop: Some(vec!["NET_RAW".into()]),
        security_opt: Some(vec!["no-new-privileges".into()]),
        log_config: Some(HostConfigLogConfig {
            typ: Some("json-file".into()),
            config: Some(texts([("max-size", "16m".into()), ("max-file", "2".into())])),
        }),
        ..HostConfig::default()
    };
    let endpoint = |(network, address): (&str, std::net::IpAddr)| {
        let fixed = EndpointIpamConfig {
            ipv4_address: address.is_ipv4().then(|| address.to_string()),
            ipv6_address: address.is_ipv6().then(|| address.to_string()),
            ..EndpointIpamConfig::default()
        };
        let settings = EndpointSettings { ipam_config: Some(fixed), ..EndpointSettings::default() };
        NetworkingConfig { endpoints_config: Some([(network.into(), settings)].into()) }
    };
    let hostname = node.member.hostname.to_string();
    ContainerCreateBody {
        image: run.image.as_ref().map(ToString::to_string),
        user: run.user.as_ref().map(ToString::to_string),
        env: Some(variables(launch.environment())),
        // The kernel refuses a longer hostname.
        hostname: own_place.map(|_| hostname.clone()).filter(|hostname| hostname.len() < 64),
        labels: Some(texts([("noderepo.node", hostname), ("noderepo.application", node.application.to_string())])),
        host_config: Some(host_config),
        networking_config: own_place.map(endpoint),
        ..ContainerCreateBody::default()
    }
}

fn bytes(gb: Quantity) -> i64 {
    (gb.as_f64() * crate::BYTES_IN_GB) as i64
}

fn texts<const N: usize>(pairs: [(&str, String); N]) -> HashMap<String, String> {
    pairs.into_iter().map(|(key, value)| (key.into(), value)).collect()
}
