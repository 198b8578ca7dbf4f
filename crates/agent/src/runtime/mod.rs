//! The two runtimes that can run a node's service: Docker containers and plain processes.

mod docker;
mod process;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use api::zone_v1::{Cpu, Generations};
use serde::{Deserialize, Serialize};
use types::{Blame, CommandLine, Image, Slug};

use self::docker::Containers;
use self::process::Processes;
use crate::command::CommandResult;
use crate::launch::{Environment, Launch};
use crate::link::LinkError;
use crate::store::NodeFolder;

/// What the host's operator lets the agent run nodes with.
#[derive(Clone)]
pub struct RuntimeOptions {
    pub allow_processes: bool,
    pub docker_socket: PathBuf,
    /// The Docker network for nodes that have an address of their own. Without one they use the host's network.
    pub network: Option<String>,
}

/// Why a service cannot be started or replaced yet.
#[derive(Debug, thiserror::Error)]
pub(crate) enum NotReady {
    #[error("its agent may not run plain processes; name an image, or start the agent with --allow-processes")]
    ProcessesForbidden,
    #[error(transparent)]
    NoEngine(io::Error),
    #[error(transparent)]
    ImageUnknown(io::Error),
    #[error("its image {0} is being pulled")]
    Pulling(Image),
    #[error("its image {image} cannot be pulled. {cause}")]
    PullFailed { image: Image, cause: Arc<io::Error> },
    #[error("the server cannot read its secret {0}; restore the key file, or set it again")]
    MissingSecret(Slug),
    #[error("the zone has yet to confirm its lease")]
    LeaseUnconfirmed,
    #[error("it is retired, and has never run")]
    NeverRun,
    #[error("its data is half replaced; restore a snapshot, or fail it")]
    Torn,
    #[error("its data is lost")]
    DataLost,
    #[error(transparent)]
    Zone(LinkError),
}

impl NotReady {
    /// The agent is to blame if another host might run the service. Nobody is to blame if any host would have to wait.
    pub(crate) fn blame(&self) -> Blame {
        match self {
            Self::ProcessesForbidden | Self::NoEngine(_) => Blame::Agent,
            Self::Torn => Blame::Node,
            _ => Blame::Nobody,
        }
    }
}

/// The release and generations with which a service was started.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RunningRevision {
    pub(crate) release: String,
    /// A start carries out every restart and reboot that was wanted by then.
    pub(crate) generations: Generations,
}

/// What a service has used since it was started, and holds now.
pub(crate) struct Consumption {
    pub(crate) cpu: Duration,
    /// The memory in use without cached files, which fill whatever memory a service is given.
    pub(crate) memory_bytes: u64,
}

/// A runtime finds a service by the node's folder, whichever agent started it.
pub(crate) trait Runtime {
    /// Begins to fetch what a start needs, and fails while the service cannot be started yet.
    async fn prepare(&self, launch: &Launch<'_>) -> Result<(), NotReady>;

    /// What runs for a node, if anything does.
    async fn find(&self, folder: &NodeFolder) -> io::Result<Option<RunningRevision>>;

    async fn start(&self, launch: &Launch<'_>, revision: &RunningRevision, cpu: Cpu) -> io::Result<()>;

    /// Changes the CPU of a service as it runs.
    async fn limit(&self, folder: &NodeFolder, cpu: Cpu) -> io::Result<()>;

    /// Stops a service, and returns once nothing of it is left. Whatever is left after `timeout` is killed.
    async fn stop(&self, folder: &NodeFolder, timeout: Duration) -> io::Result<()>;

    /// Runs a hook or a check beside the service, or in the service's place if that does not run.
    async fn call(&self, launch: &Launch<'_>, command: Vec<String>, extra: Environment) -> CommandResult;

    /// Fills in a hook or a check, and runs it.
    async fn hook(&self, launch: &Launch<'_>, line: &CommandLine) -> CommandResult {
        self.call(launch, launch.fill(line), Environment::new()).await
    }

    /// The end of what the service has printed.
    async fn last_output(&self, folder: &NodeFolder) -> String;
}

/// A node with an image is a container, and any other node is a process. A service keeps its runtime until it is
/// stopped.
pub(crate) struct Runtimes {
    containers: Containers,
    processes: Processes,
}

impl Runtimes {
    pub(crate) fn new(RuntimeOptions { allow_processes, docker_socket, network }: RuntimeOptions) -> Self {
        Self {
            containers: Containers::new(docker_socket, network),
            processes: Processes { are_allowed: allow_processes },
        }
    }

    /// What a service has used, if it runs.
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
    pub(crate) async fn processes(&self, folder: &NodeFolder) -> io::Result<Vec<i32>> {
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

    async fn stop(&self, folder: &NodeFolder, timeout: Duration) -> io::Result<()> {
        either!(self, docker::has_container(folder), stop(folder, timeout))
    }

    async fn call(&self, launch: &Launch<'_>, command: Vec<String>, extra: Environment) -> CommandResult {
        if command.is_empty() {
            return Ok(String::new());
        }
        either!(self, launch.run.image.is_some(), call(launch, command, extra))
    }

    async fn last_output(&self, folder: &NodeFolder) -> String {
        either!(self, docker::has_container(folder), last_output(folder))
    }
}
