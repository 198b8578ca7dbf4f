//! The bodies that add and change nodes.

use std::collections::BTreeSet;
use std::time::Duration;

use api::vespa::nodes_v2::{Gpu, NewNode, NewResources, NodePatch};
use rules::lifecycle::{NodeError, Patch, flavor_resources};
use types::{DiskSpeed, Invalid, NodeType, Quantity, StorageType, Version};
use zone::{Amounts, Hardware, Node, Pool, Resources, Settings, Site};

use super::imported::certificate;
use crate::error::ApiError;

pub(crate) fn new_node(settings: &Settings, node: NewNode) -> Result<Node, ApiError> {
    let given = &node.resources;
    let resources = match &node.flavor {
        Some(flavor) => {
            let mut fixed = flavor_resources(settings, flavor)?;
            fixed.amounts.disk_gb = given.disk_gb.unwrap_or(fixed.amounts.disk_gb);
            if overlaid(settings, given, node.gpu, fixed.clone()) != fixed {
                return Err(NodeError::FixedByFlavor { flavor: flavor.clone(), what: "the node's resources" }.into());
            }
            fixed
        }
        None if [given.vcpu, given.memory_gb, given.disk_gb, given.bandwidth_gbps].contains(&None) => {
            let needs = "needs a flavor, or resources with vcpu, memoryGb, diskGb and bandwidthGbps";
            return Err(ApiError::bad_request(format!("{} {needs}", node.hostname)));
        }
        None => overlaid(settings, given, node.gpu, Resources::default()),
    };
    let site = Site {
        pool: Pool { addresses: node.additional_ip_addresses, hostnames: node.additional_hostnames },
        extra_id: node.extra_id,
        model: node.model_name,
        switch: node.switch_hostname,
        failure_domain: node.failure_domain,
        labels: node.labels,
        reserved_to: node.reserved_to,
        exclusive_to: node.exclusive_to.or_else(|| node.provisioned_for.clone()),
        provisioned_for: node.provisioned_for,
        ..Site::default()
    };
    Ok(Node {
        id: node.id.into(),
        parent: node.parent_hostname,
        flavor: node.flavor,
        addresses: node.ip_addresses.as_slice().into(),
        site: site.into(),
        ..Node::new(node.hostname, node.node_type.unwrap_or(NodeType::Tenant), resources)
    })
}

/// What is given, over a base. GPUs may be given in any of three places.
fn overlaid(settings: &Settings, given: &NewResources, gpu: Option<Gpu>, base: Resources) -> Resources {
    let gpu = given.gpu.clone().or(gpu).unwrap_or_default();
    let amounts = Amounts {
        vcpu: given.vcpu.unwrap_or(base.amounts.vcpu),
        memory_gb: given.memory_gb.unwrap_or(base.amounts.memory_gb),
        disk_gb: given.disk_gb.unwrap_or(base.amounts.disk_gb),
        bandwidth_gbps: given.bandwidth_gbps.unwrap_or(base.amounts.bandwidth_gbps),
        gpus: given.gpu_count.or(gpu.gpu_count).map_or(base.amounts.gpus, Quantity::whole),
    };
    let hardware = Hardware {
        disk_speed: given.disk_speed.unwrap_or(base.hardware.disk_speed),
        storage_type: given.storage_type.unwrap_or(base.hardware.storage_type),
        architecture: given.architecture.unwrap_or(base.hardware.architecture),
        gpu_type: given.gpu_type.clone().or(gpu.gpu_type).or(base.hardware.gpu_type),
        gpu_memory_gb: given.gpu_memory_gb.or(gpu.gpu_memory).unwrap_or(base.hardware.gpu_memory_gb),
        ..base.hardware
    };
    settings.with_gpu_type(Resources { amounts, hardware })
}

pub(crate) fn patch(given: NodePatch) -> Result<Patch, NodeError> {
    let image = given.current_docker_image.0.map(|image| (!image.is_empty()).then(|| image.parse()).transpose());
    let bad_image = |error: Invalid| NodeError::Field { field: "currentDockerImage", problem: error.to_string() };
    let trust_store = given.trust_store.0.map(|certificates| {
        let mut seen = BTreeSet::new();
        certificates
            .into_iter()
            .filter(|it| seen.insert((it.fingerprint.clone(), it.expiry)))
            .map(certificate)
            .collect()
    });
    Ok(Patch {
        is_untrusted: false,
        id: given.id.0.map(Into::into),
        parent: given.parent_hostname.0,
        fail_count: given.fail_count.0,
        flavor: given.flavor.0,
        vcpu: given.vcpu.0,
        memory_gb: given.memory_gb.0,
        disk_gb: given.disk_gb.0,
        bandwidth_gbps: given.bandwidth_gbps.0,
        disk_speed: given.fast_disk.0.map(|fast| if fast { DiskSpeed::Fast } else { DiskSpeed::Slow }),
        storage_type: given
            .remote_storage
            .0
            .map(|remote| if remote { StorageType::Remote } else { StorageType::Local }),
        required_disk_speed: given.required_disk_speed.0,
        want_to_retire: given.want_to_retire.0,
        want_to_deprovision: given.want_to_deprovision.0,
        want_to_rebuild: given.want_to_rebuild.0,
        booting_after_rebuild: given.booting_after_rebuild.0,
        want_to_upgrade_flavor: given.want_to_upgrade_flavor.0,
        addresses: given.ip_addresses.0,
        pool_addresses: given.additional_ip_addresses.0,
        pool_hostnames: given.additional_hostnames.0,
        model: given.model_name.0,
        switch: given.switch_hostname.0,
        failure_domain: given.failure_domain.0,
        labels: given.labels.0,
        reserved_to: given.reserved_to.0,
        exclusive_to: given.exclusive_to.0,
        provisioned_for: given.provisioned_for.0,
        exclusive_to_cluster_type: given.exclusive_to_cluster_type.0,
        time_to_live: given.host_ttl.0.map(|millis| millis.map(Duration::from_millis)),
        empty_at: given.host_empty_at.0,
        reboot_generation: given.current_reboot_generation.0,
        restart_generation: given.current_restart_generation.0,
        image: image.transpose().map_err(bad_image)?,
        version: given.vespa_version.0.or(given.current_vespa_version.0).map(Version::stated),
        os_version: given.current_os_version.0.map(Version::stated),
        wanted_os_version: given.wanted_os_version.0.map(|version| version.and_then(Version::stated)),
        firmware_checked_at: given.current_firmware_check.0,
        trust_store,
        wireguard_key: given.wireguard.0.map(|wireguard| wireguard.key),
        reports: given.reports.0,
    })
}
