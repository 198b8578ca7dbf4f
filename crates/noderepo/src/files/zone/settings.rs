//! Reading the zone's settings: the profile, the environment and the provider choose defaults, and the file's keys
//! replace them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use api::zone_v1::Flags;
use schemars::JsonSchema;
use serde::Deserialize;
use types::{FlagId, Profile, ProviderKind};
use zone::{Buying, Cloud, FlagData, Gate, Quotas, Settings};

use super::overlay::Overlay;
use crate::files::Source;
use crate::problem::Problem;

/// The keys of `[zone]` that are not settings themselves.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct ProfileKeys {
    /// The set of defaults for the other keys. `vespa` has those of Vespa's node repository. Default: `generic`.
    profile: Profile,
    /// A JSON file of flag data, which wins over data that is set through the API. Default: none.
    flags_file: Option<PathBuf>,
}

/// Reads every table that is a struct of settings. `folder` is the zone file's folder.
pub(super) fn read(file: &Overlay, folder: &Path, provider: ProviderKind) -> Result<Settings, Problem> {
    let ProfileKeys { profile, flags_file } = file.get(&["zone"])?;
    let base = defaults(file, profile, provider)?;
    let buying = base.cloud.buying.as_ref().map(|buying| file.over("cloud", buying)).transpose()?;
    let mut settings = Settings {
        flag_overrides: flags_file.map(|path| flag_overrides(&folder.join(path))).transpose()?.unwrap_or_default(),
        images: file.over("zone", &base.images)?,
        cloud: Cloud { buying: buying.map(|it| Buying { provider, ..it }), ..file.over("cloud", &base.cloud)? },
        balancing: file.over("load_balancers", &base.balancing)?,
        limits: file.over("limits", &base.limits)?,
        defaults: file.over("defaults", &base.defaults)?,
        quotas: Quotas { general: file.get(&["quota"])?, ..file.get(&["quota"])? },
        ports: file.over("ports", &base.ports)?,
        timing: file.over("timing", &base.timing)?,
        gate: Gate { schedule: file.get(&["maintenance"])?, ..file.over("maintenance", &base.gate)? },
        autoscaling: file.over("autoscaling", &base.autoscaling)?,
        consolidation: file.over("consolidation", &base.consolidation)?,
        relocation: file.over("relocation", &base.relocation)?,
        prices: file.over("prices", &base.prices)?,
        ..file.over("zone", &base)?
    };
    settings.ports.hosts.extend(base.ports.hosts);
    settings.ports.config_from_nodes.sort_unstable();
    if let Some(buying) = &mut settings.cloud.buying {
        buying.failure_domains.sort_unstable();
        buying.failure_domains.dedup();
    }
    Ok(settings)
}

/// The defaults, which a few of the file's own keys choose.
fn defaults(file: &Overlay, profile: Profile, provider: ProviderKind) -> Result<Settings, Problem> {
    let mut defaults = Settings::new(profile, file.get(&["zone", "environment"])?);
    if let Some(is_required) = file.get(&["zone", "require_addresses"])? {
        defaults.require_addresses = is_required;
    }
    if let Some(service) = file.get(&["load_balancers", "service"])? {
        defaults.balancing = defaults.balancing.with_service(service);
    }
    // The profile's image for GPUs goes with the profile's default image.
    if file.has("zone", "default_image") {
        defaults.images.tenant_gpu = None;
    }
    Ok(if provider == ProviderKind::None { defaults } else { defaults.with_provider(provider) })
}

fn flag_overrides(path: &Path) -> Result<BTreeMap<FlagId, FlagData>, Problem> {
    let source = Source::read(path)?;
    let Flags { flags } =
        api::read_object(source.text.as_bytes()).map_err(|error| source.problem(&error.to_string()))?;
    let read = |flag| {
        let (id, data) = server::flag_data(flag).map_err(|error| source.problem(&error.to_string()))?;
        rules::flags::check(&id, &data, rules::jobs::Job::exists)
            .map_err(|error| source.problem(&error.to_string()))?;
        Ok((id, data))
    };
    flags.into_iter().map(read).collect()
}
