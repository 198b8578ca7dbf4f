//! The parts of the zone file that say how a server is reached, and where it keeps the zone.

use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::Duration;

use engine::Compaction;
use journal::Ensemble;
use schemars::JsonSchema;
use serde::Deserialize;
use server::TlsFiles;

use super::{Mistake, set};

/// ZooKeeper has all that it stores in memory.
const EVENTS_IN_ZOOKEEPER: u64 = 100_000;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ServerKeys {
    listen: Option<SocketAddr>,
    tls_cert_file: Option<PathBuf>,
    tls_key_file: Option<PathBuf>,
    tls_ca_file: Option<PathBuf>,
    behind_proxy: bool,
    secrets_key_file: Option<PathBuf>,
}

pub(crate) struct ServerSetup {
    pub(crate) listen: SocketAddr,
    pub(crate) tls: Option<TlsFiles>,
    pub(crate) ca_file: Option<PathBuf>,
    pub(crate) behind_proxy: bool,
    pub(crate) secrets_key_file: Option<PathBuf>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct StoreKeys {
    zookeeper: Option<String>,
    zookeeper_auth_file: Option<PathBuf>,
    zookeeper_ca_file: Option<PathBuf>,
    zookeeper_cert_file: Option<PathBuf>,
    zookeeper_key_file: Option<PathBuf>,
    zookeeper_local_member: Option<String>,
    checkpoint_every: Option<NonZeroU64>,
    keep_events_days: Option<u32>,
    keep_events: Option<u64>,
}

fn within(folder: &Path, path: &Option<PathBuf>) -> Option<PathBuf> {
    path.as_ref().map(|path| folder.join(path))
}

fn pair(
    folder: &Path,
    table: &'static str,
    [(first_key, first), (second_key, second)]: [(&'static str, &Option<PathBuf>); 2],
) -> Result<Option<(PathBuf, PathBuf)>, Mistake> {
    match (first, second) {
        (Some(_), None) => Err(([table, first_key], "a certificate needs its key; add the key file")),
        (None, Some(_)) => Err(([table, second_key], "a key needs its certificate; add the cert file")),
        _ => Ok(within(folder, first).zip(within(folder, second))),
    }
}

fn is_member(text: &str) -> bool {
    text.rsplit_once(':').is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok_and(|port| port > 0))
}

impl ServerKeys {
    /// `folder` is the zone file's.
    pub(super) fn setup(&self, folder: &Path) -> Result<ServerSetup, Mistake> {
        let tls =
            pair(folder, "server", [("tls_cert_file", &self.tls_cert_file), ("tls_key_file", &self.tls_key_file)])?;
        Ok(ServerSetup {
            listen: self.listen.unwrap_or((Ipv4Addr::LOCALHOST, 4080).into()),
            tls: tls.map(|(certificate, key)| TlsFiles { certificate, key }),
            ca_file: within(folder, &self.tls_ca_file),
            behind_proxy: self.behind_proxy,
            secrets_key_file: within(folder, &self.secrets_key_file),
        })
    }
}

impl StoreKeys {
    pub(super) fn ensemble(&self, folder: &Path) -> Result<Option<Ensemble>, Mistake> {
        let identity =
            [("zookeeper_cert_file", &self.zookeeper_cert_file), ("zookeeper_key_file", &self.zookeeper_key_file)];
        let options = Ensemble {
            auth_file: within(folder, &self.zookeeper_auth_file),
            ca_file: within(folder, &self.zookeeper_ca_file),
            identity_files: pair(folder, "store", identity)?,
            local_member: self.zookeeper_local_member.clone(),
            ..Ensemble::default()
        };
        let Some(text) = self.zookeeper.as_ref().map(|text| text.replace(' ', "")) else {
            let is_unused = options == Ensemble::default();
            return if is_unused {
                Ok(None)
            } else {
                Err((["store", "zookeeper"], "the zookeeper_ keys go with zookeeper; add it"))
            };
        };
        let (members, path) = text.split_once('/').map_or((&*text, ""), |(it, path)| (it, path.trim_end_matches('/')));
        if path.is_empty() || !members.split(',').all(is_member) {
            Err((
                ["store", "zookeeper"],
                "give each member's port, and a path of the zone's own: zk1:2181,zk2:2181/noderepo",
            ))
        } else if !options.local_member.as_deref().is_none_or(is_member) {
            Err((["store", "zookeeper_local_member"], "write it like localhost:2181"))
        } else if options.identity_files.is_some() && options.ca_file.is_none() {
            Err((["store", "zookeeper_cert_file"], "TLS is turned on by zookeeper_ca_file; add it"))
        } else {
            Ok(Some(Ensemble { members: members.into(), path: format!("/{path}"), ..options }))
        }
    }

    pub(super) fn upkeep(&self) -> Compaction {
        let mut upkeep =
            Compaction { checkpoint_every: self.checkpoint_every.map(NonZeroU64::get), ..Compaction::default() };
        set(&mut upkeep.retention.age, self.keep_events_days.map(|days| Duration::from_hours(24 * u64::from(days))));
        set(&mut upkeep.retention.entries, self.keep_events.or(self.zookeeper.as_ref().map(|_| EVENTS_IN_ZOOKEEPER)));
        upkeep
    }
}
