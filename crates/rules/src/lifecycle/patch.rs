//! Setting single fields of a node.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};
use types::{
    Agent, ApplicationId, ClusterType, DiskSpeed, EventKind, FailureDomain, FlavorName, Hostname, Image, Quantity,
    State, StorageType, Switch, Tenant, Timestamp, Version,
};
use zone::{
    Allocation, Draft, Labels, Node, NodeId, Report, Retirement, Settings, Severity, TrustedCertificate, WireguardKey,
};

use super::{NodeError, children, documents, edit, flavor_resources, save};

/// The fields to set. `None` leaves a field alone, and `Some(None)` clears it.
#[derive(Debug, Clone, Default)]
pub struct Patch {
    pub id: Option<NodeId>,
    pub parent: Option<Hostname>,
    pub fail_count: Option<u32>,

    pub flavor: Option<FlavorName>,
    pub vcpu: Option<Quantity>,
    pub memory_gb: Option<Quantity>,
    pub disk_gb: Option<Quantity>,
    pub bandwidth_gbps: Option<Quantity>,
    pub disk_speed: Option<DiskSpeed>,
    pub storage_type: Option<StorageType>,
    pub required_disk_speed: Option<DiskSpeed>,

    /// On a host, `want_to_retire` and `want_to_deprovision` are set on the children too.
    pub want_to_retire: Option<bool>,
    pub want_to_deprovision: Option<bool>,
    pub want_to_rebuild: Option<bool>,
    pub booting_after_rebuild: Option<bool>,
    pub want_to_upgrade_flavor: Option<bool>,

    pub addresses: Option<Vec<IpAddr>>,
    pub pool_addresses: Option<Vec<IpAddr>>,
    pub pool_hostnames: Option<Vec<Hostname>>,
    pub model: Option<Option<String>>,
    pub switch: Option<Option<Switch>>,
    pub failure_domain: Option<Option<FailureDomain>>,
    pub labels: Option<Labels>,
    pub reserved_to: Option<Option<Tenant>>,
    pub exclusive_to: Option<Option<ApplicationId>>,
    /// Setting or clearing `provisioned_for` does the same to `exclusive_to`.
    pub provisioned_for: Option<Option<ApplicationId>>,
    pub exclusive_to_cluster_type: Option<Option<ClusterType>>,
    pub time_to_live: Option<Option<Duration>>,
    pub empty_at: Option<Option<Timestamp>>,

    pub reboot_generation: Option<u64>,
    pub restart_generation: Option<u64>,
    pub image: Option<Option<Image>>,
    pub version: Option<Option<Version>>,
    pub os_version: Option<Option<Version>>,
    pub wanted_os_version: Option<Option<Version>>,
    pub firmware_checked_at: Option<Timestamp>,
    pub trust_store: Option<Vec<TrustedCertificate>>,
    pub wireguard_key: Option<String>,
    /// The changes to the node's reports, which are merged by id.
    pub reports: Option<Option<ReportChanges>>,
    /// The patch comes from the host itself, which could otherwise withdraw an operator's request by filing a report
    /// and deleting it.
    pub is_untrusted: bool,
}

/// New reports by id. `None` deletes the report with that id.
type ReportChanges = BTreeMap<String, Option<Map<String, Value>>>;

/// Applies a patch to a node in any state.
pub fn patch(draft: &mut Draft, hostname: &Hostname, patch: &Patch) -> Result<(), NodeError> {
    let mut node = edit(draft, hostname)?;
    let now = draft.now();
    if patch.flavor.is_some() || patch.failure_domain.is_some() {
        check_not_on_order(&node)?;
    }
    // An agent keeps a node's folder under the node's id, on the node's host.
    let is_displaced = patch.id.as_ref().is_some_and(|id| *id != node.id)
        || patch.parent.as_ref().is_some_and(|parent| Some(parent) != node.parent.as_ref());
    if is_displaced && node.is_holder() && node.cluster().is_some_and(|it| it.is_run_by_agents()) {
        let remedy = "its data would stay behind under its old id and host; retire the node instead";
        return Err(NodeError::wrong_state("change the id or the host of", &node, remedy));
    }
    set(&mut node.id, &patch.id);
    set(&mut node.parent, &patch.parent.clone().map(Some));
    set(&mut node.fail_count, &patch.fail_count);
    patch.resize(&mut node, draft.settings(), now)?;
    patch.describe_site(&mut node);
    patch.report_progress(&mut node, now)?;
    patch.report_status(&mut node, now)?;
    let flags = match patch.want_to_retire {
        Some(true) => super::requests::before_retiring(node.retirement, draft.settings().is_dynamic()),
        _ => node.retirement,
    };
    node.set_retirement(patch.retirement(flags), Agent::Operator, now);
    patch.merge_reports(&mut node, now);

    if patch.addresses.is_some() || patch.pool_addresses.is_some() {
        draft.check_new_addresses(&node)?;
    }
    if patch.labels.is_some() || patch.failure_domain.is_some() {
        super::queue_redeployment(draft, &node);
    }
    let drops_documents = patch.reports.iter().flatten().any(|reports| reports.contains_key(zone::Dropping::REPORT));
    let reporter = drops_documents.then(|| node.clone());
    save(draft, node)?;
    if let Some(reporter) = reporter {
        reporter.cluster().inspect(|cluster| crate::data::note_loss(draft, cluster));
        documents::release_if_all_dropped(draft, &reporter);
    }
    patch.pass_on_to_children(draft, hostname)
}

/// Refuses another flavor or failure domain for a host that is on order.
pub(crate) fn check_not_on_order(node: &Node) -> Result<(), NodeError> {
    match node.is_on_order() {
        true => Err(NodeError::wrong_state("move or resize", node, "its order has fixed both")),
        false => Ok(()),
    }
}

pub(crate) fn set<T: Clone>(field: &mut T, value: &Option<T>) {
    if let Some(value) = value {
        field.clone_from(value);
    }
}

fn allocation_of<'a>(node: &'a mut Node, field: &'static str) -> Result<&'a mut Allocation, NodeError> {
    node.allocation.as_mut().ok_or_else(|| NodeError::Field { field, problem: "Node is not allocated".into() })
}

impl Patch {
    fn resize(&self, node: &mut Node, settings: &Settings, now: Timestamp) -> Result<(), NodeError> {
        let flavor_before = node.flavor.clone();
        let resources_before = node.resources.clone();
        if let Some(flavor) = &self.flavor {
            node.resources = flavor_resources(settings, flavor)?;
            node.flavor = Some(flavor.clone());
        }
        let flavor = node.flavor.as_ref();
        let resources = &mut node.resources;
        set(&mut resources.amounts.disk_gb, &self.disk_gb);
        set_unless_fixed(&mut resources.amounts.vcpu, self.vcpu, flavor, "vcpu")?;
        set_unless_fixed(&mut resources.amounts.memory_gb, self.memory_gb, flavor, "memory")?;
        set_unless_fixed(&mut resources.amounts.bandwidth_gbps, self.bandwidth_gbps, flavor, "bandwidth")?;
        set_unless_fixed(&mut resources.hardware.disk_speed, self.disk_speed, flavor, "disk speed")?;
        set_unless_fixed(&mut resources.hardware.storage_type, self.storage_type, flavor, "storage type")?;
        if node.flavor != flavor_before || node.resources != resources_before {
            super::adding::check_host_size(node)?;
            node.history.record(EventKind::Resized, Agent::Operator, now);
        }
        if let Some(speed) = self.required_disk_speed {
            let cluster = Arc::make_mut(&mut allocation_of(node, "requiredDiskSpeed")?.cluster);
            cluster.requested.hardware.disk_speed = speed;
        }
        Ok(())
    }

    fn describe_site(&self, node: &mut Node) {
        set(&mut node.addresses, &self.addresses.as_deref().map(Into::into));
        let mut site = zone::Site::clone(&node.site);
        set(&mut site.pool.addresses, &self.pool_addresses);
        set(&mut site.pool.hostnames, &self.pool_hostnames);
        set(&mut site.model, &self.model);
        set(&mut site.switch, &self.switch);
        set(&mut site.failure_domain, &self.failure_domain);
        set(&mut site.labels, &self.labels);
        set(&mut site.reserved_to, &self.reserved_to);
        set(&mut site.provisioned_for, &self.provisioned_for);
        set(&mut site.exclusive_to, &self.provisioned_for);
        set(&mut site.exclusive_to, &self.exclusive_to);
        set(&mut site.exclusive_to_cluster_type, &self.exclusive_to_cluster_type);
        set(&mut site.time_to_live, &self.time_to_live);
        set(&mut site.empty_at, &self.empty_at);
        if site != *node.site {
            node.site = site.into();
        }
    }

    /// Notes that a reboot or restart is done. A reboot generation can be reported again, after a reboot that nobody
    /// asked for.
    fn report_progress(&self, node: &mut Node, now: Timestamp) -> Result<(), NodeError> {
        if let Some(generation) = self.reboot_generation {
            if generation < node.reboot.current {
                let problem = format!("it cannot go back from {} to {generation}", node.reboot.current);
                return Err(NodeError::Field { field: "currentRebootGeneration", problem });
            }
            node.reboot.current = generation;
            node.history.record(EventKind::Rebooted, Agent::System, now);
        }
        if let Some(generation) = self.restart_generation {
            allocation_of(node, "currentRestartGeneration")?.restart.current = generation;
        }
        Ok(())
    }

    fn report_status(&self, node: &mut Node, now: Timestamp) -> Result<(), NodeError> {
        if self.image.is_some() && node.is_host() {
            return Err(NodeError::Field { field: "currentDockerImage", problem: "a host runs no image".into() });
        }
        if let Some(key) = self.wireguard_key.as_ref().filter(|key| !is_wireguard_key(key)) {
            let problem = format!("'{}' is not a public key of 32 bytes in base64", types::abridged(key));
            return Err(NodeError::Field { field: "wireguard", problem });
        }
        if let (Some(old), Some(Some(new))) = (&node.status.os_version, &self.os_version)
            && old != new
        {
            node.history.record(EventKind::OsUpgraded, Agent::System, now);
        }
        if let Some(at) = self.firmware_checked_at {
            node.history.record(EventKind::FirmwareVerified, Agent::System, at);
        }
        let mut status = zone::Status::clone(&node.status);
        set(&mut status.image, &self.image);
        set(&mut status.version, &self.version);
        set(&mut status.os_version, &self.os_version);
        set(&mut status.wanted_os_version, &self.wanted_os_version);
        set(&mut status.firmware_checked_at, &self.firmware_checked_at.map(Some));
        set(&mut status.trust_store, &self.trust_store);
        set(&mut status.wireguard, &self.wireguard_key.clone().map(|key| Some(WireguardKey { key, set_at: now })));
        node.status = status.into();
        Ok(())
    }

    /// Applies to `flags` the part of the patch that also reaches a host's children.
    fn family_retirement(&self, flags: Retirement) -> Retirement {
        Retirement {
            retire: self.want_to_retire.unwrap_or(flags.retire),
            deprovision: self.want_to_deprovision.unwrap_or(flags.deprovision),
            ..flags
        }
    }

    fn retirement(&self, flags: Retirement) -> Retirement {
        Retirement {
            rebuild: self.want_to_rebuild.unwrap_or(flags.rebuild),
            booting_after_rebuild: self.booting_after_rebuild.unwrap_or(flags.booting_after_rebuild),
            upgrade_flavor: self.want_to_upgrade_flavor.unwrap_or(flags.upgrade_flavor),
            ..self.family_retirement(flags)
        }
    }

    fn pass_on_to_children(&self, draft: &mut Draft, host: &Hostname) -> Result<(), NodeError> {
        if self.want_to_retire.or(self.want_to_deprovision).is_none() {
            return Ok(());
        }
        children(draft, host).into_iter().try_for_each(|mut child| {
            child.set_retirement(self.family_retirement(child.retirement), Agent::Operator, draft.now());
            save(draft, child)
        })
    }

    /// Merges the reports. A node's first hard failure marks it for deprovisioning, and the end of its last one
    /// withdraws that mark. Neither happens to a parked node, whose removal may be under way, and a failed node is left
    /// for an operator to judge.
    fn merge_reports(&self, node: &mut Node, now: Timestamp) {
        let Some(changes) = &self.reports else { return };
        let has_hard_failure =
            |node: &Node| node.status.reports.values().any(|it| it.severity() == Some(Severity::Hard));
        let had_hard_failure = has_hard_failure(node);
        if changes.is_none() {
            node.status.reports.clear();
        }
        for (id, fields) in changes.iter().flatten() {
            match fields {
                Some(fields) => node.status.reports.insert(id.clone(), Report::new(fields.clone(), now)),
                None => node.status.reports.remove(id),
            };
        }
        node.status.dropping = zone::Dropping::from_reports(&node.status.reports);
        let flags = match (had_hard_failure, has_hard_failure(node), node.state) {
            (_, _, State::Parked) | (_, true, State::Failed) => return,
            (false, true, _) => Retirement { retire: true, deprovision: true, rebuild: false, ..node.retirement },
            (true, false, _) if !self.is_untrusted => {
                Retirement { retire: false, deprovision: false, upgrade_flavor: false, ..node.retirement }
            }
            _ => return,
        };
        node.set_retirement(flags, Agent::System, now);
    }
}

fn set_unless_fixed<T: PartialEq>(
    field: &mut T,
    value: Option<T>,
    flavor: Option<&FlavorName>,
    what: &'static str,
) -> Result<(), NodeError> {
    match (value.filter(|value| value != field), flavor) {
        (Some(_), Some(flavor)) => return Err(NodeError::FixedByFlavor { flavor: flavor.clone(), what }),
        (Some(value), None) => *field = value,
        (None, _) => {}
    }
    Ok(())
}

fn is_wireguard_key(key: &str) -> bool {
    BASE64_STANDARD.decode(key).is_ok_and(|bytes| bytes.len() == 32)
}
