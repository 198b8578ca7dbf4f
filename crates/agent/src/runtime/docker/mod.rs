//! Services as containers, through the API of a Docker engine.
//!
//! A container is used once. A container that has ended is removed, and its output is kept in the node's folder. The
//! engine is called only for nodes that have an image, so a host that runs none needs no engine.

mod container;
mod credentials;
mod hooks;
mod images;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use api::zone_v1::Cpu;
use bollard::errors::Error;
use bollard::models::{ContainerCreateBody, ContainerInspectResponse};
use bollard::query_parameters::{
    CreateContainerOptions, LogsOptions, RemoveContainerOptions, StatsOptions, StopContainerOptions,
};
use bollard::{API_DEFAULT_VERSION, Docker};
use futures_util::StreamExt;
use procfs::process::{Process, all_processes};
use tokio::sync::OnceCell;

use self::images::Images;
use super::{Consumption, NotReady, RunningRevision, Runtime};
use crate::command::{CommandResult, OutputTail};
use crate::launch::{Environment, Launch};
use crate::store::{self, NodeFolder};

/// This file exists from before a container is made until after it is removed.
const MARK: &str = "container";

const CALL_TIMEOUT: Duration = Duration::from_mins(2);

pub(super) struct Containers {
    socket: PathBuf,
    network: Option<String>,
    engine: OnceCell<Docker>,
    images: Images,
}

pub(super) fn has_container(folder: &NodeFolder) -> bool {
    folder.file(MARK).exists()
}

fn name(folder: &NodeFolder) -> String {
    format!("noderepo-{}", folder.name())
}

fn failure(error: Error) -> io::Error {
    io::Error::other(match error {
        Error::DockerResponseServerError { message, .. } | Error::DockerStreamError { error: message } => {
            format!("Docker says: {message}")
        }
        error => format!("cannot use Docker ({error}); start it, or name its socket with --docker-socket"),
    })
}

fn unless_unknown<T>(outcome: Result<T, Error>) -> io::Result<Option<T>> {
    match outcome {
        Err(Error::DockerResponseServerError { status_code: 404, .. }) => Ok(None),
        outcome => outcome.map(Some).map_err(failure),
    }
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
    pub(super) fn new(socket: PathBuf, network: Option<String>) -> Self {
        Self { socket, network, engine: OnceCell::new(), images: Images::default() }
    }

    /// The client for the engine, which speaks the newest version of the API that both sides have.
    async fn engine(&self) -> io::Result<&Docker> {
        let connect = async || {
            let socket = self.socket.to_string_lossy();
            let engine = Docker::connect_with_unix(&socket, CALL_TIMEOUT.as_secs(), API_DEFAULT_VERSION)?;
            let engine = engine.negotiate_version().await?;
            // The library leaves the version out of its paths, which would mean the engine's newest.
            let prefix = format!("/v{}/", engine.client_version());
            Ok(engine.with_request_modifier(move |mut request| {
                let uri = request.uri().to_string();
                let path = request.uri().path_and_query().map_or("", |it| it.as_str());
                let server = uri.strip_suffix(path).filter(|_| !path.starts_with(&prefix));
                if let Some(Ok(uri)) = server.map(|it| format!("{it}{prefix}{}", path.trim_start_matches('/')).parse())
                {
                    *request.uri_mut() = uri;
                }
                request
            }))
        };
        self.engine.get_or_try_init(connect).await.map_err(failure)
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
        unless_unknown(self.engine().await?.inspect_container(&name(folder), None).await)
    }

    pub(super) async fn consumption(&self, folder: &NodeFolder) -> Option<Consumption> {
        let options = Some(StatsOptions { stream: false, one_shot: true });
        let stats = self.engine().await.ok()?.stats(&name(folder), options).next().await?.ok()?;
        let memory = stats.memory_stats?;
        let memory_bytes = memory.usage?.saturating_sub(memory.stats.as_ref().map_or(0, cached_bytes));
        Some(Consumption { cpu: Duration::from_nanos(stats.cpu_stats?.cpu_usage?.total_usage?), memory_bytes })
    }

    async fn launch(&self, folder: &NodeFolder, body: ContainerCreateBody) -> io::Result<()> {
        let engine = self.engine().await?;
        let name = name(folder);
        store::write(&folder.file(MARK), b"")?;
        let options = CreateContainerOptions { name: Some(name.clone()), ..CreateContainerOptions::default() };
        engine.create_container(Some(options), body).await.map_err(failure)?;
        engine.start_container(&name, None).await.map_err(failure)
    }

    /// Removes a container even if its output cannot be saved, since the container would block the next one.
    async fn remove(&self, folder: &NodeFolder) -> io::Result<()> {
        let engine = self.engine().await?;
        let name = name(folder);
        if let Ok(mut file) = File::options().create(true).append(true).open(folder.output()) {
            let mut lines = engine.logs(&name, logs("all"));
            while lines.next().await.is_some_and(|line| line.is_ok_and(|line| file.write_all(line.as_ref()).is_ok())) {}
        }
        let options = RemoveContainerOptions { v: true, force: true, ..RemoveContainerOptions::default() };
        unless_unknown(engine.remove_container(&name, Some(options)).await)?;
        folder.delete(MARK)
    }
}

impl Runtime for Containers {
    async fn prepare(&self, launch: &Launch<'_>) -> Result<(), NotReady> {
        self.images.fetch(self.engine().await.map_err(NotReady::NoEngine)?, launch).await
    }

    async fn find(&self, folder: &NodeFolder) -> io::Result<Option<RunningRevision>> {
        let found = self.inspect(folder).await?;
        let state = found.as_ref().and_then(|found| found.state.clone()).unwrap_or_default();
        let revision = found.filter(is_running).and_then(|found| container::revision(&found));
        if revision.is_none() {
            self.remove(folder).await?;
            if state.oom_killed == Some(true) {
                writeln!(File::options().append(true).open(folder.output())?, "[killed: it ran out of memory]")?;
            }
        }
        Ok(revision)
    }

    async fn start(&self, launch: &Launch<'_>, revision: &RunningRevision, cpu: Cpu) -> io::Result<()> {
        let gpus = launch.folder.claim_gpus(launch.node.gpus)?;
        self.launch(launch.folder, container::service(launch, self.network.as_deref(), revision, cpu, gpus)).await
    }

    async fn limit(&self, folder: &NodeFolder, cpu: Cpu) -> io::Result<()> {
        self.engine().await?.update_container(&name(folder), container::cpu_update(cpu)).await.map_err(failure)
    }

    async fn stop(&self, folder: &NodeFolder, timeout: Duration) -> io::Result<()> {
        let engine = self.engine().await?.clone().with_timeout(timeout.saturating_add(CALL_TIMEOUT));
        let options = StopContainerOptions { t: timeout.as_secs().try_into().ok(), ..StopContainerOptions::default() };
        unless_unknown(engine.stop_container(&name(folder), Some(options)).await)?;
        self.remove(folder).await
    }

    async fn call(&self, launch: &Launch<'_>, command: Vec<String>, extra: Environment) -> CommandResult {
        match has_container(launch.folder) {
            true => self.run_beside(launch, command, extra).await,
            false => self.run_instead(launch, command).await,
        }
    }

    async fn last_output(&self, folder: &NodeFolder) -> String {
        let mut printed = OutputTail::default();
        if let Ok(engine) = self.engine().await {
            let mut lines = engine.logs(&name(folder), logs("20"));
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
