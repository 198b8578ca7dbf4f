//! Operations on the host itself: reboots, upgrades and firmware checks, each by a command of the operator's.
//!
//! The supervisors are paused while an operation has the nodes stopped, or one of them would end its node's suspension.
//! The agent writes a record before any step whose end it may not live to see.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, io};

use api::zone_v1::{AgentRequest, AssignedHost, AssignedNode, HostFacts, HostOperation};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, timeout};
use types::{Span, Timestamp, Version};

use crate::command::CommandError;
use crate::host::Host;
use crate::link::Topic;
use crate::orders::Orders;
use crate::platform::{Platform, Protection};
use crate::server::LinkError;
use crate::supervisor::Supervisor;

const RECORD: &str = "chore.json";
const LOG: &str = "chore.log";

/// The backoff is long, because a failed operation has mostly cost the nodes a stop.
const BACKOFF: Duration = Duration::from_hours(1);
const REBOOT_TIMEOUT: Duration = Duration::from_mins(10);

/// A supervisor may be busy with a snapshot for hours, and the other supervisors must not be paused for that long.
const PAUSE_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_INTERVAL: Duration = Duration::from_secs(2);

/// After waiting this long for a load balancer to drain the nodes, the agent lets their supervisors work and asks anew.
const LONGEST_DRAIN: Duration = Duration::from_mins(15);

/// The operator's commands, each a line for `sh`.
pub struct Commands {
    pub reboot: Option<String>,
    pub upgrade_os: Option<String>,
    pub os_version: Option<String>,
    pub check_firmware: Option<String>,
    pub upgrade_agent: Option<String>,
    pub boot_id_file: PathBuf,
}

/// A host operation in its stored form, which does not change with the protocol.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Operation {
    UpgradeAgent(Version),
    CheckFirmware(Timestamp),
    UpgradeOs(Version),
    Reboot(u64),
}

/// The operation that was last begun.
#[derive(Serialize, Deserialize)]
struct Record {
    #[serde(rename = "chore")]
    operation: Operation,
    /// The id of the boot in which the operation was begun.
    boot: String,
    /// The generation that a reboot carries out.
    reboot: u64,
    /// Whether the host is about to go down.
    is_rebooting: bool,
    /// When the record was written, as the time since that boot.
    #[serde(default)]
    written_at: Duration,
}

/// Why an operation has not begun. The agent tries again at its next tick.
#[derive(Debug, thiserror::Error)]
enum NotStarted {
    #[error("its agent has no --{0}-command")]
    NoCommand(&'static str),
    #[error("its agent is busy with a node")]
    Busy,
    #[error("its agent could not start again the nodes that it does not understand")]
    NotUnderstood,
    #[error(transparent)]
    Denied(LinkError),
}

#[derive(Debug, thiserror::Error)]
enum OperationError {
    #[error("its --{flag}-command fails: {cause}")]
    Command { flag: &'static str, cause: CommandError },
    #[error("its command has left version {0}")]
    NotUpgraded(Version),
    #[error("it has come back with {}", .0.as_ref().map_or("no version".into(), Version::to_string))]
    FellBack(Option<Version>),
    #[error("it was still up {} after its --reboot-command", Span::from(REBOOT_TIMEOUT))]
    StillUp,
    #[error("a node cannot be stopped: {0}")]
    CannotStop(io::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

enum Ending {
    NotBegun(NotStarted),
    Done,
    /// The agent's new program is to take the place of the one that runs.
    Replaced,
}

/// An operation that has ended is not begun again for a while, since the assignment may still list it.
struct Backoff {
    until: Instant,
    error: Option<OperationError>,
}

struct Operator<'a, P> {
    host: &'a Host<P>,
    commands: Commands,
    facts: HostFacts,
    backoffs: BTreeMap<Operation, Backoff>,
}

/// Carries out the host's operations, and returns when the agent's program has been replaced.
pub(crate) async fn run<P: Platform>(host: &Host<P>, commands: Commands) {
    let paused = host.supervision.write().await;
    let os_version = os_version(host, &commands).await;
    let version_failure = os_version.as_ref().err().map(ToString::to_string);
    let facts = HostFacts {
        version: env!("CARGO_PKG_VERSION").parse().unwrap_or_default(),
        os_version: os_version.unwrap_or_default(),
        can_reboot: commands.reboot.is_some(),
        has_container_network: false,
        has_firewall: false,
        lacks_isolation: Vec::new(),
    };
    let mut operator = Operator { host, commands, facts, backoffs: BTreeMap::new() };
    operator.recover().await;
    drop(paused);
    let mut inbox = host.orders.subscribe();
    loop {
        let orders = inbox.borrow_and_update().clone();
        if let Some(orders) = &orders {
            let Some(messages) = operator.tick(orders).await else { return };
            let message = version_failure.iter().cloned().chain(messages).reduce(|all, next| format!("{all}; {next}"));
            host.link.set_status(Topic::HostOperations, message);
        }
        let has_work = orders.is_some_and(|orders| operator.has_work(&orders.assignment.host));
        tokio::select! {
            biased;
            _ = inbox.changed() => {}
            () = host.platform.protection_changed() => {}
            () = sleep(RETRY_INTERVAL.max(host.heartbeat_interval() / 6)), if has_work => {}
        }
    }
}

async fn os_version(host: &Host<impl Platform>, commands: &Commands) -> Result<Option<Version>, OperationError> {
    let Some(line) = &commands.os_version else {
        let release = host.store.disk.read_text(Path::new("/etc/os-release")).unwrap_or_default();
        let named = release.lines().find_map(|line| line.strip_prefix("VERSION_ID="));
        return Ok(named.and_then(|text| text.trim_matches(['"', '\'']).parse().ok()).and_then(Version::stated));
    };
    let printed = host.platform.query(line).await;
    let version = printed.and_then(|text| Ok(text.parse().map_err(io::Error::other)?));
    version.map(Version::stated).map_err(|cause| OperationError::Command { flag: "os-version", cause })
}

impl Operation {
    fn of(operation: &HostOperation) -> Option<Self> {
        match operation.clone() {
            HostOperation::UpgradeAgent { version } => Some(Self::UpgradeAgent(version)),
            HostOperation::CheckFirmware { requested_at } => Some(Self::CheckFirmware(requested_at)),
            HostOperation::UpgradeOs { version } => Some(Self::UpgradeOs(version)),
            HostOperation::Reboot { generation } => Some(Self::Reboot(generation)),
            HostOperation::Unknown => None,
        }
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UpgradeAgent(version) => write!(f, "its agent is to have version {version}"),
            Self::CheckFirmware(_) => f.write_str("its firmware is to be checked"),
            Self::UpgradeOs(version) => write!(f, "it is to have OS {version}"),
            Self::Reboot(_) => f.write_str("it is to be rebooted"),
        }
    }
}

impl<P: Platform> Operator<'_, P> {
    fn has_work(&self, host: &AssignedHost) -> bool {
        host.suspended || !host.operations.is_empty() || !self.is_described(host)
    }

    fn is_described(&self, AssignedHost { facts, .. }: &AssignedHost) -> bool {
        let os_version = self.facts.os_version.clone().or_else(|| facts.as_ref()?.os_version.clone());
        *facts == Some(HostFacts { os_version, ..self.facts.clone() })
    }

    /// Asks for a suspension, and repeats the request while a load balancer drains the nodes.
    async fn suspend(&self, request: AgentRequest) -> Result<(), LinkError> {
        let began = Instant::now();
        loop {
            match self.host.link.send(Some(request.clone())).await {
                Err(LinkError::Early(_)) if began.elapsed() < LONGEST_DRAIN => sleep(RETRY_INTERVAL / 4).await,
                outcome => return outcome,
            }
        }
    }

    fn file(&self, name: &str) -> PathBuf {
        self.host.store.root().join(name)
    }

    fn boot(&self) -> io::Result<String> {
        self.host.store.disk.read_text(&self.commands.boot_id_file)
    }

    fn back_off(&mut self, operation: Operation, error: Option<OperationError>) {
        if let Some(error) = &error {
            tracing::warn!(?operation, %error, "a host operation has failed");
        }
        self.backoffs.insert(operation, Backoff { until: Instant::now() + BACKOFF, error });
    }

    fn report_running(&self, operation: &Operation) {
        let message = format!("{operation}, and the command for that is running");
        self.host.link.set_status(Topic::HostOperations, Some(message));
    }

    async fn send_until_accepted(&self, request: AgentRequest) {
        while self.host.link.send(Some(request.clone())).await.is_err() {
            sleep(RETRY_INTERVAL).await;
        }
    }

    /// Finishes the operation that the last run of the agent began.
    async fn recover(&mut self) {
        let path = self.file(RECORD);
        let record = self.host.store.disk.read_json(&path);
        let record = record.inspect_err(|error| tracing::warn!(%error, "the last host operation may be done again"));
        let Ok(Some(Record { operation, boot, reboot, is_rebooting, written_at })) = record else { return };
        match &operation {
            Operation::UpgradeAgent(wanted) if *wanted != self.facts.version => {
                self.back_off(operation, Some(OperationError::NotUpgraded(self.facts.version.clone())));
            }
            Operation::UpgradeAgent(_) => {}
            _ if self.boot().is_ok_and(|now| now == boot) => {
                if is_rebooting {
                    let waited = self.host.platform.since_boot().saturating_sub(written_at);
                    self.back_off(operation.clone(), Some(await_reboot(waited).await));
                } else {
                    self.report_running(&operation);
                    self.host.platform.await_detached(&self.file(LOG)).await;
                }
                // An OS counts only once it has booted, so the record stays, and the operation is done again.
                if matches!(operation, Operation::UpgradeOs(_)) {
                    self.facts.os_version = None;
                    return;
                }
            }
            Operation::UpgradeOs(wanted) if self.facts.os_version.as_ref() != Some(wanted) => {
                self.send_until_accepted(AgentRequest::Rebooted { generation: reboot }).await;
                self.send_until_accepted(AgentRequest::OsFellBack { wanted: wanted.clone() }).await;
                self.back_off(operation, Some(OperationError::FellBack(self.facts.os_version.clone())));
            }
            _ => {
                self.send_until_accepted(AgentRequest::Rebooted { generation: reboot }).await;
                self.back_off(Operation::Reboot(reboot), None);
            }
        }
        let _ = self.host.store.disk.delete(&path);
    }

    /// Returns what stands in the way of the operations, or nothing if the agent's program has been replaced.
    async fn tick(&mut self, orders: &Orders) -> Option<Vec<String>> {
        let AssignedHost { suspended, facts, operations } = &orders.assignment.host;
        let had_firewall = facts.as_ref().is_some_and(|known| known.has_firewall);
        let Protection { has_container_network, has_firewall, lacks } = self.host.platform.protection();
        self.facts.has_container_network = has_container_network;
        self.facts.has_firewall = has_firewall.unwrap_or(had_firewall);
        self.facts.lacks_isolation = lacks;
        if !self.is_described(&orders.assignment.host) {
            let _ = self.host.link.send(Some(AgentRequest::DescribeHost { facts: self.facts.clone() })).await;
            return Some(Vec::new());
        }
        self.backoffs.retain(|_, backoff| Instant::now() < backoff.until);
        let unknown = "it has an operation that its agent does not know; upgrade the agent";
        let mut messages = Vec::from_iter(operations.contains(&HostOperation::Unknown).then(|| unknown.into()));
        for operation in operations.iter().filter_map(Operation::of) {
            if !self.backoffs.contains_key(&operation) {
                match self.carry_out(orders, &operation).await {
                    Ok(Ending::Replaced) => return None,
                    Ok(Ending::Done) => {
                        self.back_off(operation, None);
                        return Some(messages);
                    }
                    Ok(Ending::NotBegun(obstacle)) => messages.push(format!("{operation}, but {obstacle}")),
                    Err(error) => self.back_off(operation.clone(), Some(error)),
                }
            }
            if let Some(Backoff { error: Some(error), .. }) = self.backoffs.get(&operation) {
                let retry =
                    format!("that is tried again after {}, or when the agent is restarted", Span::from(BACKOFF));
                messages.push(format!("{operation}, but {error}; {retry}"));
            }
        }
        if *suspended {
            let _ = self.host.link.send(Some(AgentRequest::ResumeHost)).await;
        }
        Some(messages)
    }

    async fn carry_out(&self, orders: &Orders, operation: &Operation) -> Result<Ending, OperationError> {
        let (line, flag, wanted) = match operation {
            Operation::UpgradeAgent(version) => (&self.commands.upgrade_agent, "agent-upgrade", Some(version)),
            Operation::CheckFirmware(_) => (&self.commands.check_firmware, "firmware", None),
            Operation::UpgradeOs(version) => (&self.commands.upgrade_os, "os-upgrade", Some(version)),
            Operation::Reboot(_) => (&self.commands.reboot, "reboot", None),
        };
        let Some(line) = line else { return Ok(Ending::NotBegun(NotStarted::NoCommand(flag))) };
        let stops_nodes = !matches!(operation, Operation::UpgradeAgent(_));
        if stops_nodes && !orders.not_understood.is_empty() {
            return Ok(Ending::NotBegun(NotStarted::NotUnderstood));
        }
        let Ok(paused) = timeout(PAUSE_TIMEOUT, self.host.supervision.write()).await else {
            return Ok(Ending::NotBegun(NotStarted::Busy));
        };
        // The gate would take such a node for down, and let it stop whatever its peers do.
        if stops_nodes && self.host.link.withholds_a_condition() {
            return Ok(Ending::NotBegun(NotStarted::Busy));
        }
        let suspension = if stops_nodes { AgentRequest::SuspendHost } else { AgentRequest::SuspendAgent };
        if let Err(denial) = self.suspend(suspension).await {
            return Ok(Ending::NotBegun(NotStarted::Denied(denial)));
        }
        tracing::info!(?operation, "beginning a host operation");
        self.report_running(operation);
        // Nodes that run on need their supervisors.
        let paused = stops_nodes.then_some(paused);
        if stops_nodes {
            self.stop_nodes(orders, operation).await.map_err(OperationError::CannotStop)?;
            self.write_record(orders, operation, false)?;
        }
        if !matches!(operation, Operation::Reboot(_)) {
            let outcome = self.host.platform.run_detached(line, wanted, &self.file(LOG)).await;
            outcome.map_err(|cause| OperationError::Command { flag, cause })?;
        }
        match *operation {
            Operation::CheckFirmware(requested_at) => {
                // The nodes need not wait for a zone that may be away.
                drop(paused);
                self.send_until_accepted(AgentRequest::FirmwareChecked { requested_at }).await;
                Ok(Ending::Done)
            }
            Operation::UpgradeAgent(_) => {
                while timeout(PAUSE_TIMEOUT, self.host.supervision.write()).await.is_err() {
                    sleep(RETRY_INTERVAL).await;
                }
                self.write_record(orders, operation, false)?;
                Ok(Ending::Replaced)
            }
            Operation::UpgradeOs(_) | Operation::Reboot(_) => {
                self.write_record(orders, operation, true)?;
                let error = self.reboot().await;
                let _ = self.write_record(orders, operation, false);
                Err(error)
            }
        }
    }

    async fn stop_nodes(&self, orders: &Orders, operation: &Operation) -> io::Result<()> {
        let Host { link, store, .. } = self.host;
        let why = format!("its host is down, since {operation}");
        let halt = async |node: &AssignedNode| {
            Supervisor::new(self.host.runtime(), link, store.node(&node.member.id))
                .halt(&node.clone().into(), &why)
                .await
        };
        futures_util::future::join_all(orders.assignment.nodes.iter().map(halt)).await.into_iter().collect()
    }

    fn write_record(&self, orders: &Orders, operation: &Operation, is_rebooting: bool) -> io::Result<()> {
        let reboot = orders.assignment.host.operations.iter().find_map(|operation| match operation {
            HostOperation::Reboot { generation } => Some(*generation),
            _ => None,
        });
        let record = Record {
            operation: operation.clone(),
            boot: self.boot()?,
            reboot: reboot.unwrap_or(0),
            is_rebooting,
            written_at: self.host.platform.since_boot(),
        };
        self.host.store.disk.save_json(&self.file(RECORD), &record)
    }

    /// Reboots the host. This function returns only if the host stays up.
    async fn reboot(&self) -> OperationError {
        let line = self.commands.reboot.as_deref().unwrap_or_default();
        match self.host.platform.run_detached(line, None, &self.file(LOG)).await {
            // A command that is killed has most likely been killed by the reboot.
            Ok(_) | Err(CommandError::Killed { .. }) => await_reboot(Duration::ZERO).await,
            Err(cause) => OperationError::Command { flag: "reboot", cause },
        }
    }
}

async fn await_reboot(waited: Duration) -> OperationError {
    sleep(REBOOT_TIMEOUT.saturating_sub(waited)).await;
    OperationError::StillUp
}
