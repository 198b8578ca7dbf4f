//! Target versions, firmware checks, and how upgrades are going.

use std::sync::Arc;

use api::zone_v1::{Message, Outcome, Targets, Upgrades};
use rules::upgrades;
use types::{NodeType, Version};
use zone::{Draft, Zone};

use crate::http::{Answer, ApiError, App, Json, Path, Write, infallible, json};
use crate::translate;

pub(super) async fn upgrades(app: App) -> Answer<Upgrades> {
    let now = app.engine.now();
    let compute = move |zone: &Arc<Zone>| {
        let types = NodeType::ALL.iter().filter(|node_type| node_type.is_host());
        let fleets = types.filter_map(|&host_type| translate::fleet_upgrade(zone, host_type, now)).collect();
        json(&Upgrades { fleets, firmware_check: zone.control().firmware_check.map(Into::into) })
    };
    app.compute(compute).await
}

pub(super) async fn resume(write: Write, Path(host_type): Path<NodeType>) -> Answer<Outcome> {
    let what = format!("resume the OS upgrade of type {host_type}");
    write.outcome(what, move |draft| upgrades::resume_os(draft, host_type)).await
}

pub(crate) async fn set(
    write: Write,
    Path(node_type): Path<NodeType>,
    Json(targets): Json<Targets>,
) -> Answer<Message> {
    let version = targets.version.0.map(Option::unwrap_or_default);
    let os_version = targets.os_version.0;
    let parts = [
        version.as_ref().map(|version| format!("version to {version}")),
        os_version.as_ref().map(|it| format!("osVersion to {}", it.as_ref().map_or("null".into(), Version::to_string))),
    ];
    let parts = Vec::from_iter(parts.into_iter().flatten()).join(", ");
    if parts.is_empty() {
        return Err(ApiError::bad_request("give a version, an OS version or both"));
    }
    let rule = move |draft: &mut Draft| {
        version.map_or(Ok(()), |version| upgrades::set_version(draft, node_type, version, targets.force))?;
        os_version.map_or(Ok(()), |version| upgrades::set_os(draft, node_type, version, targets.force))?;
        Ok::<_, ApiError>(format!("Set {parts} for nodes of type {node_type}"))
    };
    write.message(format!("set the targets of type {node_type}"), rule).await
}

pub(crate) async fn check_firmware(write: Write) -> Answer<Message> {
    firmware(write, true, "ask for firmware checks", "Will request firmware checks on all hosts.").await
}

pub(crate) async fn cancel_firmware(write: Write) -> Answer<Message> {
    firmware(write, false, "cancel the firmware checks", "Cancelled outstanding requests for firmware checks").await
}

async fn firmware(write: Write, is_wanted: bool, what: &str, done: &str) -> Answer<Message> {
    let written = write.apply(what.into(), infallible(move |draft| upgrades::check_firmware(draft, is_wanted))).await?;
    Ok(json(&written.into_message(&write, |()| done.into())))
}
