//! What is done to the host itself: reboots, upgrades and firmware checks, each by a command of the operator's.
//!
//! While a chore has the nodes stopped the keepers stand still, or one would end its node's leave. What the agent may
//! not live to see the end of, it writes down first.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io};

use api::zone_v1::{AgentRequest, AssignedHost, Assignment, HostFacts, HostOperation};
use serde::{Deserialize, Serialize};
use tokio::process::Command;
use tokio::time::{Instant, sleep, timeout};
use types::{Span, Version};

use crate::host::Host;
use crate::link::{Link, Topic};
use crate::runtime::{await_detached, run_detached, run_on_host};
use crate::store;
use crate::supervisor::Supervisor;

const RECORD: &str = "chore.json";
const LOG: &str = "chore.log";

/// A chore that has failed has mostly cost the nodes a stop.
const BETWEEN_TRIES: Duration = Duration::from_hours(1);
const TO_GO_DOWN: Duration = Duration::from_mins(10);

/// A keeper may be busy for hours with a snapshot, and the others must not wait for that.
const TO_STAND_STILL: Duration = Duration::from_secs(5);
const BETWEEN_ASKS: Duration = Duration::from_secs(2);

/// Lines for `sh`.
pub struct Commands {
    pub reboot: Option<String>,
    pub upgrade_os: Option<String>,
    pub os_version: Option<String>,
    pub check_firmware: Option<String>,
    pub upgrade_agent: Option<String>,
    pub boot_id_file: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Record {
    operation: HostOperation,
    /// The boot in which it was begun.
    boot: String,
    /// The generation that a reboot carries out.
    reboot: u64,
    /// Whether the host is about to go down.
    is_rebooting: bool,
}

struct HostOperations<'a> {
    host: &'a Host,
    commands: Commands,
    facts: HostFacts,
    /// Those that are not to be begun before some time, with why if they have failed.
    resting: BTreeMap<HostOperation, (Instant, Option<String>)>,
}

enum Ending {
    /// With what it waits for.
    NotBegun(String),
    Done,
    /// The new program is to take this one's place.
    Replaced,
}

/// It returns when the agent has been replaced.
pub(crate) async fn keep(host: &Host, commands: Commands) {
    let stillness = host.turn.write().await;
    let (os_version, complaint) =
        os_version(&commands).await.map_or_else(|why| (None, Some(why)), |version| (version, None));
    let version = env!("CARGO_PKG_VERSION").parse().unwrap_or_default();
    let has_container_network = host.runtime.has_container_network(&host.store.nodes()).await;
    let facts = HostFacts {
        version,
        os_version,
        can_reboot: commands.reboot.is_some(),
        has_container_network,
        has_firewall: false,
    };
    let mut host_operations = HostOperations { host, commands, facts, resting: BTreeMap::new() };
    host_operations.take_up().await;
    drop(stillness);
    let mut assignments = host.assignment.subscribe();
    loop {
        let Some(assignment) = assignments.borrow_and_update().clone() else {
            let _ = assignments.changed().await;
            continue;
        };
        let Some(status_messages) = host_operations.tick(&assignment).await else { return };
        host.link.status_message(
            Topic::HostOperations,
            complaint.iter().chain(&status_messages).cloned().reduce(|all, next| format!("{all}; {next}")),
        );
        let _ = timeout(BETWEEN_ASKS, assignments.changed()).await;
    }
}

fn shell(line: &str, wanted: Option<&Version>) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", line]).envs(wanted.map(|version| ("WANTED_VERSION", version.to_string())));
    command
}

async fn os_version(commands: &Commands) -> Result<Option<Version>, String> {
    let Some(line) = &commands.os_version else {
        let release = fs::read_to_string("/etc/os-release").unwrap_or_default();
        let named = release.lines().find_map(|line| line.strip_prefix("VERSION_ID="));
        return Ok(named.and_then(|text| text.trim_matches(['"', '\'']).parse().ok()).and_then(Version::stated));
    };
    let printed = run_on_host(shell(line, None), "")
        .await
        .and_then(|text| text.parse::<Version>().map_err(|error| error.to_string()));
    printed.map(Version::stated).map_err(|why| format!("its --os-version-command fails: {why}"))
}

fn purpose(operation: &HostOperation) -> String {
    match operation {
        HostOperation::UpgradeAgent(version) => format!("its agent is to have version {version}"),
        HostOperation::CheckFirmware(_) => "its firmware is to be checked".into(),
        HostOperation::UpgradeOs(version) => format!("it is to have OS {version}"),
        HostOperation::Reboot(_) => "it is to be rebooted".into(),
    }
}

impl HostOperations<'_> {
    fn path(&self) -> PathBuf {
        self.host.store.root().join(RECORD)
    }

    fn log(&self) -> PathBuf {
        self.host.store.root().join(LOG)
    }

    fn boot(&self) -> io::Result<String> {
        fs::read_to_string(&self.commands.boot_id_file)
    }

    fn fail(&mut self, operation: HostOperation, why: String) {
        tracing::warn!(?operation, why, "a chore has failed");
        self.resting.insert(operation, (Instant::now() + BETWEEN_TRIES, Some(why)));
    }

    fn say_running(&self, operation: &HostOperation) {
        self.host.link.status_message(
            Topic::HostOperations,
            Some(format!("{}, and the command for that is running", purpose(operation))),
        );
    }

    /// It returns once the zone has taken the deed.
    async fn insist(&self, request: AgentRequest) {
        while self.host.link.ask(request.clone()).await.is_err() {
            sleep(BETWEEN_ASKS).await;
        }
    }

    /// Sees to what the last agent began.
    async fn take_up(&mut self) {
        let Ok(Some(Record { operation, boot, reboot, is_rebooting })) = store::read_json(&self.path()) else { return };
        match &operation {
            HostOperation::UpgradeAgent(wanted) if *wanted != self.facts.version => {
                self.fail(operation, format!("its command has left version {}", self.facts.version));
            }
            HostOperation::UpgradeAgent(_) => {}
            _ if self.boot().is_ok_and(|now| now == boot) => {
                if is_rebooting {
                    let begun = fs::metadata(self.path())
                        .and_then(|file| file.modified())
                        .ok()
                        .and_then(|at| at.elapsed().ok());
                    self.fail(operation.clone(), await_reboot(begun.unwrap_or(TO_GO_DOWN)).await);
                } else {
                    self.say_running(&operation);
                    await_detached(&self.log()).await;
                    let _ = fs::remove_file(self.log());
                }
                // An OS counts only once it has booted, so the record stays, and the chore is done again.
                if matches!(operation, HostOperation::UpgradeOs(_)) {
                    self.facts.os_version = None;
                    return;
                }
            }
            _ => {
                self.insist(AgentRequest::Rebooted(reboot)).await;
                if let HostOperation::UpgradeOs(wanted) = &operation
                    && self.facts.os_version.as_ref() != Some(wanted)
                {
                    self.insist(AgentRequest::FellBack(wanted.clone())).await;
                    let found = self.facts.os_version.as_ref().map_or("no version".into(), Version::to_string);
                    self.fail(operation, format!("it has come back with {found}"));
                } else {
                    // The assignment may be from before the zone was told.
                    self.resting.insert(HostOperation::Reboot(reboot), (Instant::now() + BETWEEN_TRIES, None));
                }
            }
        }
        let _ = fs::remove_file(self.path());
    }

    /// It gives what stands in the way of the chores, or none if the agent has been replaced.
    async fn tick(&mut self, assignment: &Assignment) -> Option<Vec<String>> {
        let (AssignedHost { suspended, facts, host_operations }, link) = (&assignment.host, &self.host.link);
        self.facts.has_firewall =
            self.host.has_firewall.get().unwrap_or(facts.as_ref().is_some_and(|known| known.has_firewall));
        let is_known = |known: &HostFacts| {
            *known
                == HostFacts {
                    os_version: self.facts.os_version.clone().or(known.os_version.clone()),
                    ..self.facts.clone()
                }
        };
        if !facts.as_ref().is_some_and(is_known) {
            let _ = link.ask(AgentRequest::Describes(self.facts.clone())).await;
            return Some(Vec::new());
        }
        self.resting.retain(|_, (retry_at, _)| Instant::now() < *retry_at);
        let mut status_messages = Vec::new();
        for operation in host_operations {
            if !self.resting.contains_key(operation) {
                match self.carry_out(assignment, operation).await {
                    Ok(Ending::Replaced) => return None,
                    Ok(Ending::Done) => {
                        self.resting.insert(operation.clone(), (Instant::now() + BETWEEN_TRIES, None));
                        return Some(status_messages);
                    }
                    Ok(Ending::NotBegun(why)) => status_messages.push(format!("{}, but {why}", purpose(operation))),
                    Err(why) => self.fail(operation.clone(), why),
                }
            }
            let failure = self.resting.get(operation).and_then(|(_, why)| why.as_ref());
            let again = Span::from(BETWEEN_TRIES);
            status_messages.extend(failure.map(|why| {
                format!(
                    "{}, but {why}; that is tried again after {again}, or when the agent is restarted",
                    purpose(operation)
                )
            }));
        }
        if *suspended {
            let _ = self.host.link.ask(AgentRequest::ResumeHost).await;
        }
        Some(status_messages)
    }

    async fn carry_out(&self, assignment: &Assignment, operation: &HostOperation) -> Result<Ending, String> {
        let (host, commands) = (self.host, &self.commands);
        let (line, flag, wanted) = match operation {
            HostOperation::UpgradeAgent(version) => (&commands.upgrade_agent, "agent-upgrade", Some(version)),
            HostOperation::CheckFirmware(_) => (&commands.check_firmware, "firmware", None),
            HostOperation::UpgradeOs(version) => (&commands.upgrade_os, "os-upgrade", Some(version)),
            HostOperation::Reboot(_) => (&commands.reboot, "reboot", None),
        };
        let Some(line) = line else { return Ok(Ending::NotBegun(format!("its agent has no --{flag}-command"))) };
        let Ok(stillness) = timeout(TO_STAND_STILL, host.turn.write()).await else {
            return Ok(Ending::NotBegun("its agent is busy with a node".into()));
        };
        let stops_nodes = !matches!(operation, HostOperation::UpgradeAgent(_));
        if let Err(denial) =
            host.link.ask(if stops_nodes { AgentRequest::SuspendHost } else { AgentRequest::SuspendAgent }).await
        {
            return Ok(Ending::NotBegun(denial));
        }
        tracing::info!(?operation, "beginning a chore");
        self.say_running(operation);
        // Nodes that run on need their keepers, above all if they have a lease.
        let stillness = stops_nodes.then_some(stillness);
        if stops_nodes {
            self.stop_nodes(assignment, &format!("its host is down, since {}", purpose(operation))).await?;
            self.write_down(assignment, operation, false)?;
        }
        let log = self.log();
        let run = async || {
            run_detached(shell(line, wanted), &log).await.map_err(|why| format!("its --{flag}-command fails: {why}"))
        };
        match operation {
            HostOperation::CheckFirmware(at) => {
                run().await?;
                // The nodes need not wait for a zone that may be away.
                drop(stillness);
                self.insist(AgentRequest::FirmwareChecked(*at)).await;
                Ok(Ending::Done)
            }
            HostOperation::UpgradeAgent(_) => {
                run().await?;
                while timeout(TO_STAND_STILL, host.turn.write()).await.is_err() {
                    sleep(BETWEEN_ASKS).await;
                }
                self.write_down(assignment, operation, false).map(|()| Ending::Replaced)
            }
            HostOperation::UpgradeOs(_) => {
                run().await?;
                Err(self.reboot(assignment, operation).await)
            }
            HostOperation::Reboot(_) => Err(self.reboot(assignment, operation).await),
        }
    }

    async fn stop_nodes(&self, assignment: &Assignment, why: &str) -> Result<(), String> {
        let host = self.host;
        let halt = async |node: &api::zone_v1::AssignedNode| {
            Supervisor::new(&host.runtime, &host.link, host.store.node(&node.member.id)).halt(node, why).await
        };
        let outcomes = futures_util::future::join_all(assignment.nodes.iter().map(halt)).await;
        outcomes.into_iter().collect::<Result<(), _>>().map_err(|error| format!("a node cannot be stopped: {error}"))
    }

    fn write_down(&self, assignment: &Assignment, operation: &HostOperation, is_rebooting: bool) -> Result<(), String> {
        let generation = |operation: &HostOperation| {
            if let HostOperation::Reboot(generation) = operation { Some(*generation) } else { None }
        };
        let reboot = assignment.host.host_operations.iter().find_map(generation).unwrap_or(0);
        let record = self.boot().map(|boot| Record { operation: operation.clone(), boot, reboot, is_rebooting });
        record.and_then(|record| store::write_json(&self.path(), &record)).map_err(|error| error.to_string())
    }

    /// It returns only if the host stays up, and says why that is.
    async fn reboot(&self, assignment: &Assignment, operation: &HostOperation) -> String {
        if let Err(why) = self.write_down(assignment, operation, true) {
            return why;
        }
        let why =
            match run_detached(shell(self.commands.reboot.as_deref().unwrap_or_default(), None), &self.log()).await {
                // One that is killed has most likely been killed by the reboot.
                Err(why) if !why.ends_with("(killed)") => format!("its --reboot-command fails: {why}"),
                _ => await_reboot(Duration::ZERO).await,
            };
        let _ = self.write_down(assignment, operation, false);
        why
    }
}

async fn await_reboot(waited: Duration) -> String {
    sleep(TO_GO_DOWN.saturating_sub(waited)).await;
    format!("it was still up {} after its --reboot-command", Span::from(TO_GO_DOWN))
}
