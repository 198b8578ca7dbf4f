//! Services as containers, through the API of a Docker engine.
//!
//! A container is used once. A container that has ended is removed, and its output is kept in the node's folder. The
//! engine is called only for nodes that have an image, so a host that runs none needs no engine.

mod container;
mod credentials;
mod engine;
mod hooks;
mod images;
mod separation;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use api::zone_v1::{AssignedNode, Cpu};
use bollard::Docker;
use bollard::errors::Error;
use bollard::models::{ContainerCreateBody, ContainerInspectResponse};
use bollard::query_parameters::{
    CreateContainerOptions, InspectContainerOptions, LogsOptions, RemoveContainerOptions, StatsOptions,
    StopContainerOptions,
};
use futures_util::StreamExt;
use procfs::process::{Process, all_processes};
use tokio::sync::OnceCell;

use self::engine::{Engine, failure, unless_unknown};
use self::images::Images;
use self::separation::Separation;
use super::limits::Limits;
use super::ownership::{self, Owner};
use super::{Consumption, Ending, NotReady, RunningRevision, Runtime, RuntimeOptions, StartError};
use crate::command::{CommandResult, OutputTail};
use crate::launch::{Environment, Launch};
use crate::store::{NodeFolder, Store};

/// This file exists from before a container is made until after it is removed.
const MARK: &str = "container";

/// The wait for a container's end is made again after this long.
const LONGEST_WAIT: Duration = Duration::from_hours(24);

pub(super) struct Containers {
    socket: PathBuf,
    network: Option<String>,
    engine: OnceCell<Engine>,
    images: Images,
    separation: Separation,
    /// How each service has last ended, by the name of its folder.
    endings: RefCell<BTreeMap<String, Ending>>,
}

pub(super) fn has_container(folder: &NodeFolder) -> bool {
    folder.has_file(MARK)
}

fn name(folder: &NodeFolder) -> String {
    format!("noderepo-{}", folder.name())
}

fn logs(lines: &str) -> Option<LogsOptions> {
    Some(LogsOptions { stdout: true, stderr: true, tail: lines.into(), ..LogsOptions::default() })
}

fn is_running(container: &ContainerInspectResponse) -> bool {
    container.state.as_ref().is_some_and(|state| state.running == Some(true))
}

/// The control group of a container has the container's id in its path.
fn is_in_container(process: &Process, id: &str) -> bool {
    process.cgroups().is_ok_and(|groups| groups.0.iter().any(|group| group.pathname.contains(id)))
}

/// A file that is read twice moves to the active list, and can be dropped all the same. Shared memory is on neither
/// list. Version 1 of control groups has the figures for a whole tree under `total_`.
fn cached_bytes(stats: &HashMap<String, u64>) -> u64 {
    let bytes = |list: &str| stats.get(&format!("total_{list}")).or(stats.get(list)).copied().unwrap_or(0);
    bytes("inactive_file").saturating_add(bytes("active_file"))
}

impl Containers {
    /// The user that a container's files are given to, if that user is known and the agent can give files away.
    async fn owner_of_files(&self, launch: &Launch) -> io::Result<Option<Owner>> {
        let can_give_away = Owner::of_agent().is_root() && !self.engine().await?.remaps_users;
        Ok(launch.run.user.as_ref().and_then(Owner::by_number).filter(|_| can_give_away))
    }

    pub(super) fn new(
        RuntimeOptions { docker_socket, network, allow_metadata, .. }: RuntimeOptions,
        store: &Store,
    ) -> Self {
        let separation = Separation::new(store, network.is_some(), allow_metadata);
        Self {
            socket: docker_socket,
            network,
            engine: OnceCell::new(),
            images: Images::new(store),
            separation,
            endings: RefCell::default(),
        }
    }

    async fn engine(&self) -> io::Result<&Engine> {
        self.engine.get_or_try_init(|| Engine::connect(&self.socket)).await
    }

    async fn client(&self) -> io::Result<&Docker> {
        Ok(&self.engine().await?.client)
    }

    pub(super) fn lack_separation(&self) -> bool {
        self.socket.exists() && self.separation.is_lacking()
    }

    pub(super) async fn separate(&self, nodes: &[AssignedNode], from_scratch: bool) {
        self.separation.set_nodes(nodes);
        self.separation.apply(from_scratch).await;
    }

    /// An image is in use if a node is to run it, or would be started with it after a crash.
    pub(super) async fn remove_unused_images(&self, store: &Store, nodes: &[AssignedNode], is_urgent: bool) {
        let wanted = nodes.iter().filter_map(|node| node.run.as_ref()?.image.clone());
        let last_run = store.nodes().into_iter().filter_map(|folder| folder.running().ok()??.run.image);
        if self.images.has_pulled_any()
            && let Ok(client) = self.client().await
            && let Err(error) =
                self.images.remove_unused(client, &BTreeSet::from_iter(wanted.chain(last_run)), is_urgent).await
        {
            tracing::warn!(%error, "cannot remove the images that are no longer used");
        }
    }

    pub(super) async fn scratch_bytes(&self, folder: &NodeFolder) -> Option<u64> {
        let options = Some(InspectContainerOptions { size: true });
        self.client().await.ok()?.inspect_container(&name(folder), options).await.ok()?.size_rw?.try_into().ok()
    }

    pub(super) async fn own_network(&self, folder: &NodeFolder) -> Option<i64> {
        self.network.as_ref()?;
        let found = self.inspect(folder).await.ok()??;
        let is_apart = found.host_config?.network_mode? != "host";
        found.state?.pid.filter(|&pid| pid > 0 && is_apart)
    }

    pub(super) async fn are_all_apart(&self, folders: &[NodeFolder]) -> bool {
        if self.network.is_none() {
            return false;
        }
        for folder in folders.iter().filter(|folder| has_container(folder)) {
            let running = self.inspect(folder).await.ok().flatten().filter(is_running);
            if running.and_then(|found| found.host_config?.network_mode).is_some_and(|mode| mode == "host") {
                return false;
            }
        }
        true
    }

    pub(super) async fn processes(&self, folder: &NodeFolder) -> io::Result<Vec<i32>> {
        let Some(id) = self.inspect(folder).await?.filter(is_running).and_then(|found| found.id) else {
            return Ok(Vec::new());
        };
        let inside = all_processes().into_iter().flatten().flatten().filter(|process| is_in_container(process, &id));
        let processes = Some(Vec::from_iter(inside.map(|process| process.pid))).filter(|found| !found.is_empty());
        processes.ok_or_else(|| io::Error::other("the agent cannot see the processes of its containers"))
    }

    async fn inspect(&self, folder: &NodeFolder) -> io::Result<Option<ContainerInspectResponse>> {
        unless_unknown(self.engine().await?.quick().inspect_container(&name(folder), None).await)
    }

    pub(super) async fn consumption(&self, folder: &NodeFolder) -> Option<Consumption> {
        let options = Some(StatsOptions { stream: false, one_shot: true });
        let stats = self.client().await.ok()?.stats(&name(folder), options).next().await?.ok()?;
        let memory = stats.memory_stats?;
        let memory_bytes = memory.usage?.saturating_sub(memory.stats.as_ref().map_or(0, cached_bytes));
        Some(Consumption { cpu: Duration::from_nanos(stats.cpu_stats?.cpu_usage?.total_usage?), memory_bytes })
    }

    async fn launch(&self, folder: &NodeFolder, mut body: ContainerCreateBody) -> io::Result<()> {
        let Engine { client: engine, has_systemd_driver, .. } = self.engine().await?;
        let name = name(folder);
        let parent = if *has_systemd_driver {
            separation::slice(folder)
        } else {
            format!("/{}", separation::parent_group(folder))
        };
        body.host_config.get_or_insert_default().cgroup_parent = self.separation.is_possible.then_some(parent);
        folder.disk.save(&folder.file(MARK), b"")?;
        let options = CreateContainerOptions { name: Some(name.clone()), ..CreateContainerOptions::default() };
        engine.create_container(Some(options), body).await.map_err(failure)?;
        engine.start_container(&name, None).await.map_err(failure)
    }

    /// Removes a container even if its output cannot be saved, since the container would block the next one.
    async fn remove(&self, folder: &NodeFolder) -> io::Result<()> {
        let engine = self.client().await?;
        let name = name(folder);
        if let Ok(mut file) = folder.open_output() {
            let mut lines = engine.logs(&name, logs("all"));
            while lines.next().await.is_some_and(|line| line.is_ok_and(|line| file.write_all(line.as_ref()).is_ok())) {}
        }
        let options = RemoveContainerOptions { v: true, force: true, ..RemoveContainerOptions::default() };
        unless_unknown(engine.remove_container(&name, Some(options)).await)?;
        folder.delete(MARK)
    }
}

impl Runtime for Containers {
    async fn prepare(&self, launch: &Launch) -> Result<(), NotReady> {
        self.images.fetch(self.client().await.map_err(NotReady::NoEngine)?, launch).await
    }

    async fn stage(&self, launch: &Launch) -> io::Result<()> {
        let owner = self.owner_of_files(launch).await?;
        ownership::close_folder(launch)?;
        ownership::open_config(launch, owner)?;
        launch.folder.begin_hosts(&container::first_hosts(launch, self.network.as_deref()))?;
        self.separation.admit(&launch.folder).await;
        Ok(())
    }

    async fn open_staged_files(&self, launch: &Launch) -> io::Result<()> {
        ownership::open_staged(launch, self.owner_of_files(launch).await?)
    }

    async fn release(&self, folder: &NodeFolder) {
        self.separation.dismiss(folder).await;
    }

    async fn find(&self, folder: &NodeFolder) -> io::Result<Option<RunningRevision>> {
        let found = self.inspect(folder).await?;
        let state = found.as_ref().and_then(|found| found.state.clone()).unwrap_or_default();
        let revision = found.filter(is_running).and_then(|found| container::revision(&found));
        if revision.is_none() {
            self.remove(folder).await?;
            let ending = if state.oom_killed == Some(true) {
                Some(Ending::OutOfMemory)
            } else {
                state.exit_code.map(Ending::Exited)
            };
            self.endings.borrow_mut().extend(ending.map(|ending| (folder.name().into(), ending)));
        }
        Ok(revision)
    }

    fn take_ending(&self, folder: &NodeFolder) -> Option<Ending> {
        self.endings.borrow_mut().remove(folder.name())
    }

    async fn start(&self, launch: &Launch, revision: &RunningRevision, cpu: Cpu) -> Result<(), StartError> {
        let gpus = launch.folder.claim_gpus(launch.node.gpus)?;
        Ok(self
            .launch(&launch.folder, container::service(launch, self.network.as_deref(), revision, cpu, gpus))
            .await?)
    }

    async fn limit(&self, launch: &Launch, cpu: Cpu) -> io::Result<()> {
        let update = container::update(Limits::of(launch, cpu));
        self.client().await?.update_container(&name(&launch.folder), update).await.map_err(failure)
    }

    async fn exit(&self, folder: &NodeFolder) {
        while let Ok(engine) = self.engine().await {
            match engine.patient(LONGEST_WAIT).wait_container(&name(folder), None).next().await {
                Some(Ok(_) | Err(Error::DockerContainerWaitError { .. })) => return,
                Some(Err(Error::RequestTimeoutError)) => {}
                _ => break,
            }
        }
        std::future::pending().await
    }

    async fn kill(&self, folder: &NodeFolder) -> io::Result<()> {
        match self.engine().await?.quick().kill_container(&name(folder), None).await {
            // The container is gone, or does not run.
            Ok(()) | Err(Error::DockerResponseServerError { status_code: 404 | 409, .. }) => Ok(()),
            Err(error) => Err(failure(error)),
        }
    }

    async fn stop(&self, folder: &NodeFolder, timeout: Duration) -> io::Result<()> {
        let engine = self.engine().await?.patient(timeout);
        let options = StopContainerOptions { t: timeout.as_secs().try_into().ok(), ..StopContainerOptions::default() };
        unless_unknown(engine.stop_container(&name(folder), Some(options)).await)?;
        self.remove(folder).await
    }

    async fn call(&self, launch: &Launch, command: Vec<String>, extra: Environment) -> CommandResult {
        match has_container(&launch.folder) {
            true => self.run_beside(launch, command, extra).await,
            false => self.run_instead(launch, command).await,
        }
    }

    async fn last_output(&self, folder: &NodeFolder) -> String {
        let mut printed = OutputTail::default();
        if let Ok(engine) = self.engine().await {
            let mut lines = engine.quick().logs(&name(folder), logs("20"));
            while let Some(Ok(line)) = lines.next().await {
                printed.push(line.as_ref());
            }
        }
        Some(printed.text()).filter(|text| !text.is_empty()).or_else(|| folder.last_output()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn active_and_inactive_files_are_cache_under_either_version_of_control_groups() {
        let cached = |stats: &[(&str, u64)]| cached_bytes(&stats.iter().map(|&(key, it)| (key.into(), it)).collect());
        assert_eq!(cached(&[("anon", 1), ("shmem", 2), ("active_file", 40), ("inactive_file", 300)]), 340);
        assert_eq!(cached(&[("active_file", 4), ("total_active_file", 40), ("total_inactive_file", 300)]), 340);
    }
}
