//! What a supervisor needs of a runtime.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use api::zone_v1::{Cpu, Generations};
use serde::{Deserialize, Serialize};
use types::{Blame, Image, User};

use crate::command::CommandResult;
use crate::launch::{Environment, Launch, Missing};
use crate::server::LinkError;
use crate::store::{FileError, NodeFolder};

/// Why a service cannot be started or replaced yet.
#[derive(Debug, thiserror::Error)]
pub enum NotReady {
    #[error("its agent may not run plain processes; name an image, or start the agent with --allow-processes")]
    ProcessesForbidden,
    #[error("its host has no user {0}; add that user there, or give run.user as numbers, such as 1000:1000")]
    UnknownUser(User),
    #[error(
        "its agent is not root, and so cannot run it as the user {0}; start the agent as root, or leave run.user out"
    )]
    OtherUser(User),
    #[error(
        "it runs only behind its agent's firewall, which is not in force ({0}); install nft and start the agent as root, \
         or set run.firewall = false if something else keeps strangers from its ports"
    )]
    NoFirewall(String),
    #[error("its host has no program {0}; install that there")]
    NoProgram(String),
    #[error(transparent)]
    NoEngine(io::Error),
    #[error(transparent)]
    ImageUnknown(io::Error),
    #[error("its image {0} is being pulled")]
    Pulling(Image),
    #[error("its image {image} cannot be pulled. {cause}")]
    PullFailed { image: Image, cause: Arc<io::Error> },
    #[error(transparent)]
    Missing(Missing),
    #[error("it starts once cluster {0} is up")]
    After(types::ClusterId),
    #[error("it starts once the zone has begun its cluster's first election")]
    NoTerm,
    #[error("the zone has yet to confirm its lease")]
    LeaseUnconfirmed,
    #[error("it is retired, and has never run")]
    NeverRun,
    #[error("it is stopped, since it takes room on the disk that its neighbours were given")]
    OverDisk,
    #[error("its host's disk is full, so the new release could not be started")]
    DiskFull,
    #[error("its data is half replaced; restore a snapshot, or fail it")]
    Torn,
    #[error("its data has been handed over to another host")]
    HandedOver,
    #[error("its data is lost")]
    DataLost,
    #[error(transparent)]
    Zone(LinkError),
}

impl NotReady {
    /// The agent is to blame if another host might run the service. Nobody is to blame if any host would have to wait.
    pub(crate) fn blame(&self) -> Blame {
        match self {
            Self::ProcessesForbidden | Self::NoEngine(_) | Self::UnknownUser(_) | Self::OtherUser(_) => Blame::Agent,
            Self::NoFirewall(_) => Blame::Agent,
            Self::Torn => Blame::Node,
            _ => Blame::Nobody,
        }
    }
}

/// Why a start has failed.
#[derive(Debug)]
pub enum StartError {
    /// The system or the engine will not start the service as it is described.
    Refused(io::Error),
    /// The agent has a fault of its own, such as a full disk or an engine that is away.
    Agent(io::Error),
}

impl From<io::Error> for StartError {
    fn from(error: io::Error) -> Self {
        let is_agents = matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::NotConnected);
        if is_agents || FileError::of(&error).is_some() { Self::Agent(error) } else { Self::Refused(error) }
    }
}

/// The release and generations with which a service was started.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunningRevision {
    /// There is no release if the runtime's record was damaged, and the service had to be found again.
    pub(crate) release: Option<String>,
    /// A start carries out every restart and reboot that was wanted by then.
    pub(crate) generations: Generations,
}

/// How a service has ended by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Ending {
    #[error("it has ended with exit status {0}")]
    Exited(i64),
    #[error("it has been killed by signal {0}")]
    Killed(i32),
    #[error("it ran out of memory and needs a larger memory_gb")]
    OutOfMemory,
}

/// What a service has used since it was started, and holds now.
pub(crate) struct Consumption {
    pub(crate) cpu: Duration,
    /// The memory in use without cached files, which fill whatever memory a service is given.
    pub(crate) memory_bytes: u64,
}

/// A runtime finds a service by the node's folder, whichever agent started it.
#[expect(async_fn_in_trait, reason = "an agent runs on one thread")]
pub trait Runtime {
    /// Begins to fetch what a start needs, and fails while the service cannot be started yet.
    async fn prepare(&self, launch: &Launch) -> Result<(), NotReady>;

    /// Sets up the limits and permissions under which the service and its `join` hook are about to run.
    async fn stage(&self, _: &Launch) -> io::Result<()> {
        Ok(())
    }

    /// Gives the staged texts of the files that are reloaded their owner and mode.
    async fn open_staged_files(&self, _: &Launch) -> io::Result<()> {
        Ok(())
    }

    /// Takes down what [`Self::stage`] has set up, once the service has stopped.
    async fn release(&self, _: &NodeFolder) {}

    /// What runs for a node, if anything does.
    async fn find(&self, folder: &NodeFolder) -> io::Result<Option<RunningRevision>>;

    /// How the service has ended, if [`Self::find`] has learnt that since the last call.
    fn take_ending(&self, _: &NodeFolder) -> Option<Ending> {
        None
    }

    async fn start(&self, launch: &Launch, revision: &RunningRevision, cpu: Cpu) -> Result<(), StartError>;

    /// Changes the CPU of a service as it runs.
    async fn limit(&self, launch: &Launch, cpu: Cpu) -> io::Result<()>;

    /// Waits until the service that runs now has ended. This never returns if the runtime cannot tell.
    async fn exit(&self, folder: &NodeFolder);

    /// Stops a service, and returns once nothing of it is left. Whatever is left after `timeout` is killed.
    async fn stop(&self, folder: &NodeFolder, timeout: Duration) -> io::Result<()>;

    /// Kills a service, and changes none of its records, so that this is safe beside a live agent.
    async fn kill(&self, folder: &NodeFolder) -> io::Result<()>;

    /// Runs a hook or a check beside the service, or in the service's place if that does not run. The command and its
    /// children are killed when it ends or the future is dropped.
    async fn call(&self, launch: &Launch, command: Vec<String>, extra: Environment) -> CommandResult;

    /// The end of what the service has printed.
    async fn last_output(&self, folder: &NodeFolder) -> String;

    /// Something about the node that its owner should know before it does harm.
    fn warning(&self, _: &NodeFolder) -> Option<String> {
        None
    }
}
