//! A method for each route that commands and agents call.

use reqwest::Method;
use serde::Serialize;
use serde::de::DeserializeOwned;
use types::{ApplicationId, FlagId, Hostname, MachineId, NodeType, Slug, SnapshotId, Span};

use super::error::lost;
use super::{Client, ClientError, EventStream};
use crate::zone_v1::*;

#[derive(Debug, Clone, Default, Serialize)]
pub struct WriteOptions {
    pub dry_run: bool,
    /// The reason that the zone's events will show.
    pub reason: Option<String>,
    /// The clusters whose data a deployment or removal may give up, with commas between.
    pub give_up_data: Option<String>,
}

/// The names and values of the parameters that narrow a list or a command.
type Filter<'a> = &'a [(&'a str, String)];

/// Defines methods from their signatures and routes. A route is a method and the segments of a path below `/zone/v1`.
/// `query` adds parameters, and `body` a JSON body.
macro_rules! routes {
    ($send:ident: $($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),*) -> $answer:ty =
        $method:ident [$($segment:expr),+] $(query($query:expr))* $(body($body:expr))?;)+) => {
        $($(#[$doc])* pub async fn $name(&self, $($argument: $type),*) -> Result<$answer, ClientError> {
            let request = self.request(Method::$method, &[$(&$segment.to_string()),+])$(.query(&$query))*;
            $(let request = self.with_body(request, &$body)?;)?
            self.$send(request).await
        })+
    };
}

impl Client {
    routes! { call:
        fn status() -> Status = GET ["status"];
        fn check() -> Check = GET ["check"];
        fn explain(name: &str) -> Explanation = GET ["explain", name];
        fn consolidation() -> Consolidation = GET ["consolidation"];
        /// With an empty filter, the answer is the smallest loss that was found to be too much.
        fn loss(filter: Filter<'_>) -> Loss = GET ["capacity"] query(filter);

        fn hosts(filter: Filter<'_>) -> Hosts = GET ["hosts"] query(filter);
        fn nodes(filter: Filter<'_>) -> Nodes = GET ["nodes"] query(filter);
        fn add_hosts(hosts: &Inventory, options: &WriteOptions) -> Outcome = POST ["hosts"] query(options) body(hosts);
        fn strays() -> Strays = GET ["machines"];
        /// `verb` is `adopt` or `release`.
        fn settle_stray(verb: &str, id: &MachineId, options: &WriteOptions) -> Outcome =
            POST ["machines", id, verb] query(options);

        fn applications(filter: Filter<'_>) -> Applications = GET ["application"] query(filter);
        fn application(id: &ApplicationId) -> Deployment = GET ["application", id];
        fn deploy(id: &ApplicationId, document: &Document, options: &WriteOptions) -> Deployment =
            PUT ["application", id] query(options) body(document);
        fn remove(id: &ApplicationId, options: &WriteOptions) -> Outcome = DELETE ["application", id] query(options);
        fn data(id: Option<&ApplicationId>) -> DataCopies = GET ["data"] query([("application", id)]);
        fn endpoints(id: Option<&ApplicationId>) -> Endpoints = GET ["endpoints"] query([("application", id)]);

        fn set_paused(paused: bool, options: &WriteOptions) -> Outcome =
            POST [if paused { "pause" } else { "resume" }] query(options);
        fn restart(filter: Filter<'_>, options: &WriteOptions) -> Message = POST ["restart"] query(filter) query(options);
        fn switchover(id: &ApplicationId, filter: Filter<'_>, options: &WriteOptions) -> SwitchoverBegun =
            POST ["application", id, "switchover"] query(filter) query(options);
        fn reboot(filter: Filter<'_>, options: &WriteOptions) -> Message = POST ["reboot"] query(filter) query(options);
        fn jobs() -> Jobs = GET ["jobs"];
        fn run_job(name: &str, options: &WriteOptions) -> Message = POST ["jobs", name, "run"] query(options);

        fn flags() -> FlagOverview = GET ["flags"];
        fn set_flag(id: &FlagId, flag: &NewFlag, force: bool, options: &WriteOptions) -> Outcome =
            PUT ["flags", id] query(options) query([("force", force)]) body(flag);
        fn unset_flag(id: &FlagId, force: bool, options: &WriteOptions) -> Outcome =
            DELETE ["flags", id] query(options) query([("force", force)]);

        fn upgrades() -> Upgrades = GET ["upgrade"];
        fn set_targets(node_type: NodeType, targets: &Targets, options: &WriteOptions) -> Message =
            PATCH ["upgrade", node_type] query(options) body(targets);
        fn resume_os_upgrade(host_type: NodeType, options: &WriteOptions) -> Outcome =
            POST ["upgrade", host_type, "resume"] query(options);
        fn check_firmware(options: &WriteOptions) -> Message = POST ["upgrade", "firmware"] query(options);
        fn cancel_firmware_check(options: &WriteOptions) -> Message = DELETE ["upgrade", "firmware"] query(options);

        fn archives() -> Archives = GET ["archives"];
        /// `kind` is `tenant` or `account`.
        fn set_archive(kind: &str, key: &str, archive: &NewArchive, options: &WriteOptions) -> Message =
            PUT ["archives", kind, key] query(options) body(archive);
        fn remove_archive(kind: &str, key: &str, options: &WriteOptions) -> Message =
            DELETE ["archives", kind, key] query(options);

        fn snapshots() -> Snapshots = GET ["snapshots"];
        fn create_snapshot(node: &Hostname, options: &WriteOptions) -> Message = POST ["snapshots", node] query(options);
        fn restore_snapshot(node: &Hostname, id: &SnapshotId, force: bool, options: &WriteOptions) -> Message =
            POST ["snapshots", node, id, "restore"] query(options) query([("force", force)]);
        fn delete_snapshot(node: &Hostname, id: &SnapshotId, force: bool, options: &WriteOptions) -> Message =
            DELETE ["snapshots", node, id] query(options) query([("force", force)]);

        fn tokens() -> Tokens = GET ["tokens"];
        fn create_token(name: &Slug, token: &TokenRequest, options: &WriteOptions) -> NewToken =
            POST ["tokens", name] query(options) query(token);
        fn expire_token(name: &Slug, after: Span, options: &WriteOptions) -> Outcome =
            PATCH ["tokens", name] query(options) query([("expires_in", after)]);
        fn revoke_token(name: &Slug, options: &WriteOptions) -> Outcome = DELETE ["tokens", name] query(options);

        fn secrets() -> Secrets = GET ["secrets"];
        fn set_secret(id: &ApplicationId, name: &Slug, secret: &NewSecret, options: &WriteOptions) -> Outcome =
            PUT ["secrets", id, name] query(options) body(secret);
        fn remove_secret(id: &ApplicationId, name: &Slug, options: &WriteOptions) -> Outcome =
            DELETE ["secrets", id, name] query(options);

        fn enrol(host: &Hostname, enrolment: &Enrolment) -> Outcome = POST ["agent", host, "enrol"] body(enrolment);
        fn revoke_agent(host: &Hostname, options: &WriteOptions) -> Outcome =
            DELETE ["agent", host, "enrol"] query(options);
        fn assignment(host: &Hostname) -> Assignment<serde_json::Value> = GET ["agent", host];
    }

    routes! { call_without_key:
        fn tell(host: &Hostname, heartbeat: &Heartbeat) -> HeartbeatResponse = POST ["agent", host] body(heartbeat);
        fn push(samples: &Samples) -> Outcome = POST ["samples"] body(samples);
        fn check_endpoints(id: &ApplicationId, checks: &EndpointChecks) -> Availability =
            POST ["application", id, "endpoints", "check"] body(checks);
        fn snapshot_key(node: &Hostname, id: &SnapshotId, sealing_key: String) -> SealedKey =
            POST ["snapshots", node, id, "key"] body(KeyRequest { sealing_key });
    }

    /// `route` is `retire`, `unretire`, `deprovision`, `fail`, `park`, `recover`, `data/drained` or `data/discard`.
    pub async fn operate(&self, route: &str, body: &Operation, options: &WriteOptions) -> Result<Outcome, ClientError> {
        let request = self.request(Method::POST, &Vec::from_iter(route.split('/'))).query(options);
        self.call(self.with_body(request, body)?).await
    }

    /// Waits a while for an assignment that the agent has not seen. `T` is `Assignment`, or a part of that.
    pub async fn next_assignment<T: DeserializeOwned>(
        &self,
        host: &Hostname,
        poll: &Poll,
    ) -> Result<Option<T>, ClientError> {
        self.poll(self.request(Method::GET, &["agent", host.as_str()]).query(poll)).await
    }

    /// The events after a revision. Without `follow`, the stream ends with the latest event.
    pub async fn events(&self, since: u64, follow: bool) -> Result<EventStream, ClientError> {
        let request = self.request(Method::GET, &["events"]).query(&[("since", since)]).query(&[("follow", follow)]);
        self.send(request).await.map(EventStream::new)
    }

    /// Hands over the bytes of a backup as they come.
    pub async fn backup<E: From<ClientError>>(&self, mut take: impl FnMut(&[u8]) -> Result<(), E>) -> Result<(), E> {
        let mut response = self.send(self.request(Method::GET, &["backup"])).await?;
        while let Some(bytes) = response.chunk().await.map_err(|error| lost(response.url(), &error))? {
            take(&bytes)?;
        }
        Ok(())
    }
}
