//! Target versions, in Vespa's format.

use api::vespa::nodes_v2::{TargetVersions, Targets};
use api::zone_v1::Message;
use types::{NodeType, Version};

use crate::http::{Answer, App, Json, Path, Reply, Write, json};

pub(super) async fn targets(app: App) -> Reply<TargetVersions> {
    let zone = app.engine.zone();
    json(&TargetVersions {
        versions: zone.control().target_versions.clone(),
        os_versions: zone.control().os_targets.iter().map(|(&of, target)| (of, target.version.clone())).collect(),
        ..TargetVersions::default()
    })
}

pub(super) async fn set(write: Write, node_type: Path<NodeType>, Json(targets): Json<Targets>) -> Answer<Message> {
    let Targets { version, os_version, force } = targets;
    let parse = |text: Option<String>| text.filter(|it| !it.is_empty()).map(|it| it.parse::<Version>()).transpose();
    let os_version = api::Omittable(os_version.0.map(parse).transpose()?);
    crate::zone_v1::upgrades::set(write, node_type, Json(api::zone_v1::Targets { version, os_version, force })).await
}
