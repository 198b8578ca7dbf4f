//! The parts of the zone file that the jobs and the gate go by.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use api::zone_v1::Flags;
use schemars::JsonSchema;
use serde::Deserialize;
use types::{FlagId, Location, Span, Window};
use zone::{FlagData, Gate, Settings, Timing};

use super::{Mistake, set};
use crate::files::Source;
use crate::problem::Problem;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct TimingKeys {
    silence: Option<Span>,
    grace: Option<Span>,
    provisioned: Option<Span>,
    reserved: Option<Span>,
    inactive: Option<Span>,
    dirty: Option<Span>,
    failed_stateless: Option<Span>,
    failed_stateful: Option<Span>,
    deprovisioned: Option<Span>,
    retired: Option<Span>,
    keep_data: Option<Span>,
    redeploy: Option<Span>,
    warm_up: Option<Span>,
    os_upgrade: Option<Span>,
    snapshot: Option<Span>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct MaintenanceKeys {
    windows: Vec<Window>,
    time_zone: Option<String>,
    config_servers: Option<NonZeroU32>,
    proxies: Option<NonZeroU32>,
    hosts_percent: Option<u32>,
    proxies_percent: Option<u32>,
    trust_unmanaged_content: Option<bool>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct SnapshotKeys {
    store: Option<Location>,
    key_folder: Option<PathBuf>,
}

impl SnapshotKeys {
    /// It gives the folder of keys. `folder` is the zone file's.
    pub(super) fn apply(self, settings: &mut Settings, folder: &Path) -> Result<Option<PathBuf>, Mistake> {
        match (&self.store, &self.key_folder) {
            (Some(store), _) if !["s3", "file"].contains(&store.scheme()) => {
                Err((["snapshots", "store"], "use s3:// or file://"))
            }
            (Some(_), None) => Err((["snapshots", "store"], "snapshots are encrypted; add key_folder")),
            (None, Some(_)) => Err((["snapshots", "key_folder"], "say where snapshots go; add store")),
            _ => {
                settings.snapshot_store = self.store;
                Ok(self.key_folder.map(|keys| folder.join(keys)))
            }
        }
    }
}

impl TimingKeys {
    pub(super) fn apply(self, timing: &mut Timing) -> Result<(), Mistake> {
        // With none of these, a job would act the moment that it could, and never rest.
        let needed = [
            ("silence", self.silence),
            ("grace", self.grace),
            ("redeploy", self.redeploy),
            ("dirty", self.dirty),
            ("reserved", self.reserved),
            ("provisioned", self.provisioned),
        ];
        if let Some((key, _)) = needed.into_iter().find(|(_, span)| *span == Some(Span::from_secs(0))) {
            return Err((["timing", key], "this must be at least 1s"));
        }
        set(&mut timing.silence, self.silence);
        set(&mut timing.grace, self.grace);
        set(&mut timing.provisioned, self.provisioned);
        set(&mut timing.reserved, self.reserved);
        set(&mut timing.inactive, self.inactive);
        set(&mut timing.dirty, self.dirty);
        set(&mut timing.failed_stateless, self.failed_stateless);
        set(&mut timing.failed_stateful, self.failed_stateful);
        set(&mut timing.deprovisioned, self.deprovisioned);
        set(&mut timing.retired, self.retired);
        set(&mut timing.keep_data, self.keep_data);
        set(&mut timing.redeploy, self.redeploy);
        set(&mut timing.warm_up, self.warm_up);
        set(&mut timing.os_upgrade, self.os_upgrade);
        set(&mut timing.snapshot, self.snapshot);
        Ok(())
    }
}

impl MaintenanceKeys {
    pub(super) fn apply(self, gate: &mut Gate) -> Result<(), Mistake> {
        let time_zone = self.time_zone.map(|name| jiff::tz::TimeZone::get(&name)).transpose();
        let unknown =
            (["maintenance", "time_zone"], "this machine knows no such time zone; write it like \"Europe/Oslo\"");
        set(&mut gate.schedule.time_zone, time_zone.map_err(|_| unknown)?);
        let shares = [("hosts_percent", self.hosts_percent), ("proxies_percent", self.proxies_percent)];
        if let Some((key, _)) = shares.into_iter().find(|(_, share)| *share > Some(100)) {
            return Err((["maintenance", key], "a share is at most 100"));
        }
        gate.schedule.windows = self.windows;
        set(&mut gate.config_servers, self.config_servers.map(NonZeroU32::get));
        gate.proxies = self.proxies.map(NonZeroU32::get);
        set(&mut gate.hosts_percent, self.hosts_percent);
        set(&mut gate.proxies_percent, self.proxies_percent);
        set(&mut gate.trust_unmanaged_content, self.trust_unmanaged_content);
        Ok(())
    }
}

pub(super) fn flag_overrides(path: &Path) -> Result<BTreeMap<FlagId, FlagData>, Problem> {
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
