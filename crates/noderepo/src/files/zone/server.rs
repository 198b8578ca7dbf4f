//! `[server]` and `[store]`: how a server is reached, and where it keeps the zone.

use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::Duration;

use engine::Compaction;
use journal::Ensemble;
use schemars::JsonSchema;
use serde::Deserialize;
use server::TlsFiles;

use super::overlay::Overlay;
use crate::problem::Problem;

/// The default of `keep_events` is lower on ZooKeeper, which holds all that it stores in memory.
const EVENTS_IN_ZOOKEEPER: u64 = 100_000;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct ServerKeys {
    /// The address and port to listen on. Default: "127.0.0.1:4080".
    listen: Option<SocketAddr>,
    /// The server's certificate in PEM format, which turns on TLS. Default: none.
    tls_cert_file: Option<PathBuf>,
    /// The private key of the server's certificate. Required with `tls_cert_file`.
    tls_key_file: Option<PathBuf>,
    /// The authority that signs the other servers' certificates. Default: the system's authorities.
    tls_ca_file: Option<PathBuf>,
    /// Whether a proxy provides TLS, so that the server may listen beyond loopback without it. Default: false.
    behind_proxy: bool,
    /// A file of at least 32 random characters, which encrypts secrets. Default: `secrets-key` in the data folder.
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
#[serde(default)]
pub(super) struct StoreKeys {
    /// The members of a ZooKeeper ensemble and the zone's path in it, such as "zk1:2181,zk2:2181/noderepo".
    /// Default: none, so the zone is an SQLite database in the data folder.
    zookeeper: Option<String>,
    /// A file with `user:password`, for digest authentication. Set it before the first start. Default: none.
    zookeeper_auth_file: Option<PathBuf>,
    /// The authority that signs the members' certificates. Naming one turns on TLS. Default: none.
    zookeeper_ca_file: Option<PathBuf>,
    /// The certificate for members that ask for a client's certificate. Default: none.
    zookeeper_cert_file: Option<PathBuf>,
    /// The private key of the client certificate. Required with `zookeeper_cert_file`.
    zookeeper_key_file: Option<PathBuf>,
    /// The member on this machine, such as "localhost:2181". While that member does not serve, this server's node is
    /// down. Default: none.
    zookeeper_local_member: Option<String>,
    /// The number of commits after which a checkpoint is written in any case. Default: a checkpoint is written only
    /// when the log has grown as large as the zone, and to at least 4 MB.
    checkpoint_every: Option<NonZeroU64>,
    /// The age in days past which an event is dropped at the next checkpoint. Default: 30.
    keep_events_days: Option<u32>,
    /// The most events that a checkpoint keeps. Default: 1000000, or 100000 on ZooKeeper.
    keep_events: Option<u64>,
}

fn within(folder: &Path, path: &Option<PathBuf>) -> Option<PathBuf> {
    path.as_ref().map(|path| folder.join(path))
}

/// The paths of a certificate and of its key, which must both be given or both be left out.
fn pair(
    file: &Overlay,
    folder: &Path,
    table: &str,
    [(first_key, first), (second_key, second)]: [(&'static str, &Option<PathBuf>); 2],
) -> Result<Option<(PathBuf, PathBuf)>, Problem> {
    match (first, second) {
        (Some(_), None) => Err(file.refuse(table, first_key, "a certificate needs its key; add the key file")),
        (None, Some(_)) => Err(file.refuse(table, second_key, "a key needs its certificate; add the cert file")),
        _ => Ok(within(folder, first).zip(within(folder, second))),
    }
}

fn is_member(text: &str) -> bool {
    text.rsplit_once(':').is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok_and(|port| port > 0))
}

impl ServerKeys {
    /// Builds the server's setup. `folder` is the zone file's folder.
    pub(super) fn setup(&self, file: &Overlay, folder: &Path) -> Result<ServerSetup, Problem> {
        let keys = [("tls_cert_file", &self.tls_cert_file), ("tls_key_file", &self.tls_key_file)];
        let tls = pair(file, folder, "server", keys)?;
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
    pub(super) fn ensemble(&self, file: &Overlay, folder: &Path) -> Result<Option<Ensemble>, Problem> {
        let refuse = |key, remedy| Err(file.refuse("store", key, remedy));
        let identity =
            [("zookeeper_cert_file", &self.zookeeper_cert_file), ("zookeeper_key_file", &self.zookeeper_key_file)];
        let options = Ensemble {
            auth_file: within(folder, &self.zookeeper_auth_file),
            ca_file: within(folder, &self.zookeeper_ca_file),
            identity_files: pair(file, folder, "store", identity)?,
            local_member: self.zookeeper_local_member.clone(),
            ..Ensemble::default()
        };
        let Some(text) = self.zookeeper.as_ref().map(|text| text.replace(' ', "")) else {
            let remedy = "the zookeeper_ keys go with zookeeper; add it";
            return if options == Ensemble::default() { Ok(None) } else { refuse("zookeeper", remedy) };
        };
        let (members, path) = text.split_once('/').map_or((&*text, ""), |(it, path)| (it, path.trim_end_matches('/')));
        if path.is_empty() || !members.split(',').all(is_member) {
            refuse("zookeeper", "give each member's port, and a path of the zone's own: zk1:2181,zk2:2181/noderepo")
        } else if !options.local_member.as_deref().is_none_or(is_member) {
            refuse("zookeeper_local_member", "write it like localhost:2181")
        } else if options.identity_files.is_some() && options.ca_file.is_none() {
            refuse("zookeeper_cert_file", "TLS is turned on by zookeeper_ca_file; add it")
        } else {
            Ok(Some(Ensemble { members: members.into(), path: format!("/{path}"), ..options }))
        }
    }

    pub(super) fn compaction(&self) -> Compaction {
        let mut retention = Compaction::default().retention;
        retention.age = self.keep_events_days.map_or(retention.age, |days| Duration::from_hours(24 * u64::from(days)));
        let usual = if self.zookeeper.is_some() { EVENTS_IN_ZOOKEEPER } else { retention.entries };
        retention.entries = self.keep_events.unwrap_or(usual);
        Compaction { checkpoint_every: self.checkpoint_every.map(NonZeroU64::get), retention }
    }
}
