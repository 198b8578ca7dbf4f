//! Upgrades, capacity, archives and snapshots.

use reqwest::Method;
use types::{Hostname, Location, NodeType, SnapshotId};

use super::{Client, ClientError, WriteOptions};
use crate::nodes_v2::{Archive, Archives, KeyRequest, Message, SealedKey, Snapshots, Targets};
use crate::zone_v1::{Consolidation, Loss, Outcome, Upgrades};

type Answer<T = Message> = Result<T, ClientError>;

impl Client {
    pub async fn upgrades(&self) -> Answer<Upgrades> {
        self.call(self.request(Method::GET, &["upgrade"])).await
    }

    pub async fn set_targets(&self, node_type: NodeType, targets: &Targets, options: &WriteOptions) -> Answer {
        let request = self.nodes_v2(Method::PATCH, &["upgrade", node_type.as_str()]).query(options);
        self.call(self.with_body(request, targets)?).await
    }

    pub async fn resume_os_upgrade(&self, host_type: NodeType, options: &WriteOptions) -> Answer<Outcome> {
        self.call(self.request(Method::POST, &["upgrade", host_type.as_str(), "resume"]).query(options)).await
    }

    pub async fn check_firmware(&self, is_wanted: bool, options: &WriteOptions) -> Answer {
        let method = if is_wanted { Method::POST } else { Method::DELETE };
        self.call(self.nodes_v2(method, &["upgrade", "firmware"]).query(options)).await
    }

    /// With no filter, the smallest loss that was found to be too much.
    pub async fn loss(&self, filter: &[(&str, String)]) -> Answer<Loss> {
        self.call(self.request(Method::GET, &["capacity"]).query(filter)).await
    }

    pub async fn consolidation(&self) -> Answer<Consolidation> {
        self.call(self.request(Method::GET, &["consolidation"])).await
    }

    pub async fn archives(&self) -> Answer<Archives> {
        self.call(self.nodes_v2(Method::GET, &["archive"])).await
    }

    /// `kind` is `tenant` or `account`. With no location, the archive is removed.
    pub async fn set_archive(
        &self,
        [kind, key]: [&str; 2],
        location: Option<Location>,
        options: &WriteOptions,
    ) -> Answer {
        let method = if location.is_some() { Method::PATCH } else { Method::DELETE };
        let archive = location.map(|uri| Archive { tenant: None, account: None, uri });
        self.call(self.with_body(self.nodes_v2(method, &["archive", kind, key]).query(options), &archive)?).await
    }

    pub async fn snapshots(&self) -> Answer<Snapshots> {
        self.call(self.nodes_v2(Method::GET, &["snapshot"])).await
    }

    pub async fn create_snapshot(&self, node: &Hostname, options: &WriteOptions) -> Answer {
        self.call(self.nodes_v2(Method::POST, &["snapshot", node.as_str()]).query(options)).await
    }

    pub async fn restore_snapshot(
        &self,
        node: &Hostname,
        id: &SnapshotId,
        force: bool,
        options: &WriteOptions,
    ) -> Answer {
        let request = self.nodes_v2(Method::POST, &["snapshot", node.as_str(), id.as_str(), "restore"]);
        self.call(request.query(options).query(&[("force", force)])).await
    }

    pub async fn delete_snapshot(
        &self,
        node: &Hostname,
        id: &SnapshotId,
        force: bool,
        options: &WriteOptions,
    ) -> Answer {
        let request = self.nodes_v2(Method::DELETE, &["snapshot", node.as_str(), id.as_str()]);
        self.call(request.query(options).query(&[("force", force)])).await
    }

    pub async fn snapshot_key(&self, node: &Hostname, id: &SnapshotId, sealing_key: String) -> Answer<SealedKey> {
        let request = self.nodes_v2(Method::POST, &["snapshot", node.as_str(), id.as_str(), "key"]);
        self.call_without_key(self.with_body(request, &KeyRequest { sealing_key })?).await
    }
}
