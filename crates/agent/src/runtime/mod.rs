//! What runs a node's service.

mod docker;
mod process;

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use api::zone_v1::{Cpu, Generations};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use types::CommandLine;

use self::docker::Containers;
use self::process::Processes;
use crate::Means;
use crate::launch::{Environment, Launch};
use crate::store::NodeFolder;

/// Why a service cannot be started yet.
#[derive(Debug, thiserror::Error)]
pub(crate) enum NotReady {
    /// This host cannot run it, and another might.
    #[error("{0}")]
    Host(String),
    /// It waits for something that any host would wait for, such as its image or its lease.
    #[error("{0}")]
    Waiting(String),
}

/// What a service was started as.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RunningRevision {
    pub(crate) release: String,
    /// A start carries out every restart and reboot that was wanted by then.
    pub(crate) generations: Generations,
}

/// What a service has used since it was started, and holds now.
pub(crate) struct Consumption {
    pub(crate) cpu: Duration,
    /// Without cached files, which fill whatever memory a service is given.
    pub(crate) memory_bytes: u64,
}

/// A runtime finds a service by the node's folder, whichever agent started it.
pub(crate) trait Runtime {
    /// Sets about fetching what a start needs, and says why there can be none yet.
    async fn prepare(&self, launch: &Launch<'_>) -> Result<(), NotReady>;

    /// What runs for a node, if anything does.
    async fn find(&self, folder: &NodeFolder) -> io::Result<Option<RunningRevision>>;

    async fn start(&self, launch: &Launch<'_>, revision: &RunningRevision, cpu: Cpu) -> io::Result<()>;

    /// Changes the CPU of a service as it runs.
    async fn limit(&self, folder: &NodeFolder, cpu: Cpu) -> io::Result<()>;

    /// It returns once nothing of the service is left, and kills what is left after `patience`.
    async fn stop(&self, folder: &NodeFolder, patience: Duration) -> io::Result<()>;

    /// Runs a hook or a check beside the service, or in its place if it does not run. It gives what that printed, or why
    /// it failed.
    async fn call(&self, launch: &Launch<'_>, command: Vec<String>, extra: Environment) -> Result<String, String>;

    /// Runs a hook or a check, and gives what it printed, or why it failed.
    async fn hook(&self, launch: &Launch<'_>, line: &CommandLine) -> Result<String, String> {
        self.call(launch, launch.fill(line), Environment::new()).await
    }

    /// The end of what the service has printed.
    async fn last_output(&self, folder: &NodeFolder) -> String;
}

/// A node with an image is a container, and any other a process. One that runs stays what it is until it is stopped.
pub(crate) struct Runtimes {
    containers: Containers,
    processes: Processes,
}

impl Runtimes {
    pub(crate) fn new(Means { allow_processes, docker_socket, network }: Means) -> Self {
        Self {
            containers: Containers::new(docker_socket, network),
            processes: Processes { are_allowed: allow_processes },
        }
    }

    /// There is none unless the service runs.
    pub(crate) async fn consumption(&self, folder: &NodeFolder) -> Option<Consumption> {
        match docker::has_container(folder) {
            true => self.containers.consumption(folder).await,
            false => process::consumption(folder).await,
        }
    }

    /// Whether containers get a network of their own, and none that was started without one is left.
    pub(crate) async fn has_container_network(&self, folders: &[NodeFolder]) -> bool {
        self.containers.are_all_apart(folders).await
    }

    /// The ids of all the processes of a node's service.
    pub(crate) async fn processes(&self, folder: &NodeFolder) -> io::Result<Vec<u32>> {
        match docker::has_container(folder) {
            true => self.containers.processes(folder).await,
            false => process::of_service(folder),
        }
    }

    /// A process of a node's service, if that runs in a network namespace of its own.
    pub(crate) async fn own_network(&self, folder: &NodeFolder) -> Option<i64> {
        self.containers.own_network(Some(folder).filter(|it| docker::has_container(it))?).await
    }
}

macro_rules! either {
    ($self:ident, $is_container:expr, $($call:tt)+) => {
        if $is_container { $self.containers.$($call)+.await } else { $self.processes.$($call)+.await }
    };
}

impl Runtime for Runtimes {
    async fn prepare(&self, launch: &Launch<'_>) -> Result<(), NotReady> {
        either!(self, launch.run.image.is_some(), prepare(launch))
    }

    async fn find(&self, folder: &NodeFolder) -> io::Result<Option<RunningRevision>> {
        either!(self, docker::has_container(folder), find(folder))
    }

    async fn start(&self, launch: &Launch<'_>, revision: &RunningRevision, cpu: Cpu) -> io::Result<()> {
        either!(self, launch.run.image.is_some(), start(launch, revision, cpu))
    }

    async fn limit(&self, folder: &NodeFolder, cpu: Cpu) -> io::Result<()> {
        either!(self, docker::has_container(folder), limit(folder, cpu))
    }

    async fn stop(&self, folder: &NodeFolder, patience: Duration) -> io::Result<()> {
        either!(self, docker::has_container(folder), stop(folder, patience))
    }

    async fn call(&self, launch: &Launch<'_>, command: Vec<String>, extra: Environment) -> Result<String, String> {
        if command.is_empty() {
            return Ok(String::new());
        }
        either!(self, launch.run.image.is_some(), call(launch, command, extra))
    }

    async fn last_output(&self, folder: &NodeFolder) -> String {
        either!(self, docker::has_container(folder), last_output(folder))
    }
}

/// What a hook prints, of which only the end is kept.
#[derive(Default)]
struct Printed(Vec<u8>);

impl Printed {
    const KEPT: usize = 4096;

    fn push(&mut self, bytes: &[u8]) {
        self.0.extend(bytes);
        self.0.drain(..self.0.len().saturating_sub(Self::KEPT));
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.0).trim().into()
    }

    async fn read(mut pipe: Option<impl AsyncRead + Unpin>) -> Self {
        let (mut printed, mut buffer) = (Self::default(), Vec::with_capacity(Self::KEPT));
        while let Some(pipe) = &mut pipe
            && pipe.read_buf(&mut buffer).await.is_ok_and(|length| length > 0)
        {
            printed.push(&buffer);
            buffer.clear();
        }
        printed
    }
}

/// Runs one of the host's own programs to its end, and gives what it printed, or why it failed.
pub(crate) async fn run_on_host(mut command: Command, input: &str) -> Result<String, String> {
    let name = command.as_std().get_program().display().to_string();
    let failure = |error: io::Error| format!("cannot run {name}: {error}");
    // In a group of its own, so that a Ctrl-C for the agent does not cut an upgrade short.
    command
        .env_remove("NODEREPO_TOKEN")
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().map_err(failure)?;
    let stdin = child.stdin.take();
    let feed = async move { stdin?.write_all(input.as_bytes()).await.ok() };
    let (_, output, complaint, status) =
        tokio::join!(feed, Printed::read(child.stdout.take()), Printed::read(child.stderr.take()), child.wait());
    answer(status.map_err(failure)?.code().map(i64::from), &output, &complaint)
}

/// Runs a program that must be able to outlive the agent, so it prints to a file and not a pipe. It holds that file's
/// lock for as long as it runs, by which [`await_detached`] can wait for it.
pub(crate) async fn run_detached(mut command: Command, log: &Path) -> Result<(), String> {
    let run = async {
        let file = std::fs::File::create(log)?;
        file.try_lock()?;
        command.env_remove("NODEREPO_TOKEN").process_group(0).stdin(Stdio::null());
        let status = command.stdout(file.try_clone()?).stderr(file).status().await?;
        let printed = Printed::read(tokio::fs::File::open(log).await.ok()).await;
        io::Result::Ok(answer(status.code().map(i64::from), &printed, &Printed::default()).map(drop))
    };
    let outcome = run.await.unwrap_or_else(|error| Err(error.to_string()));
    // A daemon that it has started may have the lock still.
    let _ = std::fs::remove_file(log);
    outcome
}

/// Waits for the program that an earlier agent has left running, if there is one.
pub(crate) async fn await_detached(log: &Path) {
    if let Ok(file) = std::fs::File::open(log) {
        let _ = crate::aside(move || file.lock()).await;
    }
}

/// A hook's answer. A failure is told by the last line of its complaint, or else of its output.
fn answer(exit_code: Option<i64>, output: &Printed, complaint: &Printed) -> Result<String, String> {
    let (output, complaint) = (output.text(), complaint.text());
    let reason = complaint.lines().last().or(output.lines().last()).unwrap_or("it printed nothing");
    match exit_code {
        Some(0) => Ok(output),
        Some(code) => Err(format!("{reason} (exit status {code})")),
        None => Err(format!("{reason} (killed)")),
    }
}
