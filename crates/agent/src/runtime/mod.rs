//! The two runtimes that can run a node's service: Docker containers and plain processes.

mod cgroups;
mod contract;
mod docker;
mod limits;
mod ownership;
mod process;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use api::zone_v1::{AssignedNode, Cpu};
use types::Isolation;

pub(crate) use self::contract::Consumption;
pub use self::contract::{Ending, NotReady, RunningRevision, Runtime, StartError};
use self::docker::Containers;
use self::process::Processes;
use crate::command::CommandResult;
use crate::launch::{Environment, Launch};
use crate::store::{NodeFolder, Store};

/// What the host's operator lets the agent run nodes with.
#[derive(Clone)]
pub struct RuntimeOptions {
    pub allow_processes: bool,
    pub docker_socket: PathBuf,
    /// The Docker network for nodes that have an address of their own. Without one they use the host's network.
    pub network: Option<String>,
    /// Whether containers may reach the cloud's metadata service, which has the machine's credentials.
    pub allow_metadata: bool,
}

/// A node that has nearly or more than all the disk that it was given.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct DiskAlert {
    pub(crate) message: String,
    /// The node takes room that its neighbours were given, and so may not run.
    pub(crate) must_stop: bool,
}

/// A node with an image is a container, and any other node is a process. A service keeps its runtime until it is
/// stopped.
pub(crate) struct Runtimes {
    containers: Containers,
    processes: Processes,
    /// The alerts by the name of the node's folder.
    pub(crate) disk_alerts: RefCell<BTreeMap<String, DiskAlert>>,
}

impl Runtimes {
    pub(crate) fn new(options: RuntimeOptions, store: &Store) -> Self {
        Self {
            processes: Processes::new(options.allow_processes),
            containers: Containers::new(options, store),
            disk_alerts: RefCell::default(),
        }
    }

    /// The kinds of isolation that would apply to the services of this host, and that the host does not allow.
    pub(crate) fn lacks(&self) -> impl Iterator<Item = Isolation> {
        let limits = self.processes.lack_limits().then_some(Isolation::ProcessLimits);
        limits.into_iter().chain(self.containers.lack_separation().then_some(Isolation::ContainerNetwork))
    }

    /// Keeps the containers of these nodes apart. `from_scratch` also applies unchanged rules.
    pub(crate) async fn separate(&self, nodes: &[AssignedNode], from_scratch: bool) {
        self.containers.separate(nodes, from_scratch).await;
    }

    pub(crate) async fn remove_unused_images(&self, store: &Store, nodes: &[AssignedNode], is_urgent: bool) {
        self.containers.remove_unused_images(store, nodes, is_urgent).await;
    }

    /// What a service has used, if it runs.
    pub(crate) async fn consumption(&self, folder: &NodeFolder) -> Option<Consumption> {
        match docker::has_container(folder) {
            true => self.containers.consumption(folder).await,
            false => process::consumption(folder).await,
        }
    }

    /// The bytes that a container has written outside the node's folders.
    pub(crate) async fn scratch_bytes(&self, folder: &NodeFolder) -> Option<u64> {
        self.containers.scratch_bytes(Some(folder).filter(|it| docker::has_container(it))?).await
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
    async fn prepare(&self, launch: &Launch) -> Result<(), NotReady> {
        if self.disk_alerts.borrow().get(launch.folder.name()).is_some_and(|alert| alert.must_stop) {
            return Err(NotReady::OverDisk);
        }
        either!(self, launch.run.image.is_some(), prepare(launch))
    }

    async fn stage(&self, launch: &Launch) -> io::Result<()> {
        either!(self, launch.run.image.is_some(), stage(launch))
    }

    async fn open_staged_files(&self, launch: &Launch) -> io::Result<()> {
        either!(self, launch.run.image.is_some(), open_staged_files(launch))
    }

    async fn release(&self, folder: &NodeFolder) {
        self.containers.release(folder).await;
        self.processes.release(folder).await;
    }

    async fn find(&self, folder: &NodeFolder) -> io::Result<Option<RunningRevision>> {
        either!(self, docker::has_container(folder), find(folder))
    }

    fn take_ending(&self, folder: &NodeFolder) -> Option<Ending> {
        self.containers.take_ending(folder).or(self.processes.take_ending(folder))
    }

    async fn start(&self, launch: &Launch, revision: &RunningRevision, cpu: Cpu) -> Result<(), StartError> {
        either!(self, launch.run.image.is_some(), start(launch, revision, cpu))
    }

    async fn limit(&self, launch: &Launch, cpu: Cpu) -> io::Result<()> {
        either!(self, docker::has_container(&launch.folder), limit(launch, cpu))
    }

    async fn exit(&self, folder: &NodeFolder) {
        either!(self, docker::has_container(folder), exit(folder))
    }

    async fn stop(&self, folder: &NodeFolder, timeout: Duration) -> io::Result<()> {
        either!(self, docker::has_container(folder), stop(folder, timeout))
    }

    async fn kill(&self, folder: &NodeFolder) -> io::Result<()> {
        either!(self, docker::has_container(folder), kill(folder))
    }

    async fn call(&self, launch: &Launch, command: Vec<String>, extra: Environment) -> CommandResult {
        either!(self, launch.run.image.is_some(), call(launch, command, extra))
    }

    async fn last_output(&self, folder: &NodeFolder) -> String {
        either!(self, docker::has_container(folder), last_output(folder))
    }

    fn warning(&self, folder: &NodeFolder) -> Option<String> {
        self.disk_alerts.borrow().get(folder.name()).map(|alert| alert.message.clone())
    }
}
