//! Target versions, and firmware checks.

use api::nodes_v2::{TargetVersions, Targets};
use api::read_object;
use axum::extract::State;
use axum::response::Response;
use rules::upgrades;
use types::{NodeType, Version};
use zone::Draft;

use super::message;
use crate::App;
use crate::http::{Answer, Body, Refusal, Segments, Write, json};

pub(super) async fn targets(State(app): State<App>) -> Response {
    let zone = app.engine.zone();
    json(&TargetVersions {
        versions: zone.control().target_versions.clone(),
        os_versions: zone.control().os_targets.iter().map(|(&of, target)| (of, target.version.clone())).collect(),
        ..TargetVersions::default()
    })
}

pub(super) async fn set(write: Write, Segments(node_type): Segments<String>, Body(body): Body) -> Answer {
    let (node_type, Targets { version, os_version, force }): (NodeType, _) = (node_type.parse()?, read_object(&body)?);
    let version = version.map(Option::unwrap_or_default);
    let os_version =
        os_version.map(|text| text.filter(|it| !it.is_empty()).map(|it| it.parse::<Version>()).transpose());
    let os_version = os_version.transpose()?;
    let parts = [
        version.as_ref().map(|version| format!("version to {version}")),
        os_version.as_ref().map(|it| format!("osVersion to {}", it.as_ref().map_or("null".into(), Version::to_string))),
    ];
    let parts = Vec::from_iter(parts.into_iter().flatten()).join(", ");
    if parts.is_empty() {
        return Err(Refusal::bad_request("give version, osVersion or both"));
    }
    let rule = move |draft: &mut Draft| {
        version.map_or(Ok(()), |version| upgrades::set_version(draft, node_type, version, force))?;
        os_version.map_or(Ok(()), |version| upgrades::set_os(draft, node_type, version, force))?;
        Ok::<_, Refusal>(format!("Set {parts} for nodes of type {node_type}"))
    };
    Ok(message(&write, write.apply(format!("set the targets of type {node_type}"), rule).await?))
}

pub(super) async fn check_firmware(write: Write) -> Answer {
    firmware(write, true, "ask for firmware checks", "Will request firmware checks on all hosts.").await
}

pub(super) async fn cancel_firmware(write: Write) -> Answer {
    firmware(write, false, "cancel the firmware checks", "Cancelled outstanding requests for firmware checks").await
}

async fn firmware(write: Write, is_wanted: bool, what: &str, done: &'static str) -> Answer {
    let rule = move |draft: &mut Draft| {
        upgrades::check_firmware(draft, is_wanted);
        Ok::<_, Refusal>(done.into())
    };
    Ok(message(&write, write.apply(what.into(), rule).await?))
}
