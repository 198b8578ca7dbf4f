//! What a node's container is made with. Nothing in a run table can give it a privilege, or a folder of the host's.

use std::collections::HashMap;

use crate::launch::Launch;
use crate::runtime::RunningRevision;
use crate::runtime::limits::{Limits, PERIOD_MICROS};
use crate::store::Subfolder;
use api::zone_v1::Cpu;
use bollard::models::{
    ContainerCreateBody, ContainerInspectResponse, ContainerUpdateBody, DeviceRequest, EndpointIpamConfig,
    EndpointSettings, HostConfig, HostConfigLogConfig, Mount, MountType, NetworkingConfig, ResourcesUlimits,
};

const REVISION: &str = "noderepo.edition";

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
    body.stop_signal = launch.run.stop_signal.map(|signal| signal.to_string());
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

/// The limits that may change while a container runs.
pub(super) fn update(limits: Limits) -> ContainerUpdateBody {
    ContainerUpdateBody {
        cpu_shares: Some(limits.cpu_shares),
        cpu_period: Some(PERIOD_MICROS),
        cpu_quota: Some(limits.cpu_quota_micros.unwrap_or(-1)),
        pids_limit: Some(limits.processes),
        ..ContainerUpdateBody::default()
    }
}

pub(super) fn variables(environment: impl IntoIterator<Item = (String, String)>) -> Vec<String> {
    environment.into_iter().map(|(name, value)| format!("{name}={value}")).collect()
}

/// The network and the address of a container that is not on its host's network.
fn own_place<'a>(launch: &Launch, network: Option<&'a str>) -> Option<(&'a str, std::net::IpAddr)> {
    network.zip(launch.node.member.address.filter(|_| launch.node.has_own_address))
}

/// What the engine itself would put in the container's `/etc/hosts`.
pub(super) fn first_hosts(launch: &Launch, network: Option<&str>) -> String {
    const LOOPBACK: &str = "127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n";
    match own_place(launch, network) {
        Some((_, address)) => format!("{LOOPBACK}{address} {}\n", launch.node.member.hostname),
        None => std::fs::read_to_string("/etc/hosts").unwrap_or(LOOPBACK.into()),
    }
}

fn base(launch: &Launch, network: Option<&str>, cpu: Cpu) -> ContainerCreateBody {
    let Launch { node, run, .. } = launch;
    let limits = Limits::of(launch, cpu);
    let own_place = own_place(launch, network);
    let ContainerUpdateBody { cpu_shares, cpu_period, cpu_quota, pids_limit, .. } = update(limits);
    let mount = |subfolder: Subfolder| Mount {
        typ: Some(MountType::BIND),
        source: Some(launch.folder.subfolder(subfolder).display().to_string()),
        target: Some(launch.path(subfolder)),
        read_only: Some(!subfolder.is_writable()),
        ..Mount::default()
    };
    let source = Some(launch.folder.hosts_file().display().to_string());
    let hosts = Mount { typ: Some(MountType::BIND), source, target: Some("/etc/hosts".into()), ..Mount::default() };
    let ulimit = |(name, &value): (&types::Ulimit, &i64)| ResourcesUlimits {
        name: Some(name.to_string()),
        soft: Some(value),
        hard: Some(value),
    };
    let host_config = HostConfig {
        cpu_shares,
        cpu_period,
        cpu_quota,
        pids_limit,
        memory: Some(limits.memory_bytes),
        // This limit is for memory and swap together, so it leaves no swap.
        memory_swap: Some(limits.memory_bytes),
        shm_size: run.shm_gb.map(|size| crate::bytes(size).cast_signed()),
        ulimits: Some(run.ulimits.iter().map(ulimit).collect()),
        mounts: Some(Subfolder::ALL.map(mount).into_iter().chain([hosts]).collect()),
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

fn texts<const N: usize>(pairs: [(&str, String); N]) -> HashMap<String, String> {
    pairs.into_iter().map(|(key, value)| (key.into(), value)).collect()
}
