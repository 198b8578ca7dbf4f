//! One host: a real agent, with its folder and its services.

use std::fs::File;
use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::rc::Rc;

use agent::{RuntimeOptions, Services};
use rustix::process::Signal;
use tokio::process::{Child, Command};
use types::{Hostname, Span, Template};

use crate::disk::Disk;
use crate::network::Socket;
use crate::programs::{run, signal, with_descendants};

/// The hosts only claim their size, which is enough for any node.
const SIZE: [&str; 6] = ["--vcpu", "256", "--memory-gb", "2048", "--disk-gb", "100000"];

/// What all the agents are started with.
pub(crate) struct Setup {
    /// The `noderepo` binary.
    pub(crate) program: PathBuf,
    pub(crate) server: SocketAddr,
    pub(crate) token: String,
}

pub(crate) struct Host {
    name: Hostname,
    setup: Rc<Setup>,
    folder: PathBuf,
    pub(crate) socket: Socket,
    disk: Option<Disk>,
    agent: Option<Child>,
    pub(crate) services: Services,
}

/// The services of the agent that has this data folder.
pub fn services_in(folder: &Path) -> Services {
    let docker_socket = "/var/run/docker.sock".into();
    Services::of(folder, RuntimeOptions { allow_processes: true, docker_socket, network: None, allow_metadata: false })
}

impl Host {
    pub(crate) fn new(name: Hostname, setup: Rc<Setup>, folder: PathBuf, socket: Socket, disk: Option<Disk>) -> Self {
        Self { name, setup, services: services_in(&folder), folder, socket, disk, agent: None }
    }

    fn noderepo(&self) -> Command {
        let mut command = self.socket.command(&self.setup.program);
        command.env_remove("NODEREPO_SERVER").env_remove("NODEREPO_CA_FILE");
        command
    }

    fn agent(&self) -> Command {
        let mut agent = self.noderepo();
        agent.args(["agent", "--server", &self.setup.server.to_string(), "--data"]).arg(&self.folder);
        agent.env("NODEREPO_TOKEN", &self.setup.token);
        agent
    }

    /// The agent is on a leash, so it stops its nodes if the drill is killed. Its nodes find the binary on their path.
    pub(crate) fn start_agent(&mut self) -> io::Result<()> {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let folders =
            self.setup.program.parent().map(PathBuf::from).into_iter().chain(std::env::split_paths(&inherited));
        let mut agent = self.agent();
        agent.args(["--hostname", self.name.as_str(), "--address", &self.socket.address.to_string()]).args(SIZE);
        agent
            .args(["--allow-processes", "--leash"])
            .env("PATH", std::env::join_paths(folders).map_err(io::Error::other)?);
        agent.stderr(File::options().create(true).append(true).open(self.folder.with_extension("log"))?);
        self.agent = Some(agent.stdin(Stdio::piped()).spawn()?);
        Ok(())
    }

    /// The command that runs one of a drill's commands beside a node, unless the host is off.
    pub(crate) fn call(&self, node: &Hostname, command: &[Template], record: u64, timeout: Span) -> Option<Command> {
        self.agent.as_ref()?;
        let mut call = self.noderepo();
        call.arg("drill-call").arg(&self.folder).args([node.to_string(), timeout.to_string(), record.to_string()]);
        call.arg("--").args(command.iter().map(ToString::to_string));
        Some(call)
    }

    /// Stops the agent and the services where they are, and returns their processes.
    pub(crate) async fn freeze(&self) -> Vec<i32> {
        let agent = Vec::from_iter(self.agent.as_ref().and_then(Child::id).map(u32::cast_signed));
        signal(&agent, Signal::STOP);
        let services = self.services.processes(None).await;
        signal(&services, Signal::STOP);
        let all = with_descendants([agent, services].concat());
        signal(&all, Signal::STOP);
        all
    }

    pub(crate) async fn power_off(&mut self) -> io::Result<()> {
        let processes = self.freeze().await;
        self.socket.set_plugged(false).await?;
        signal(&processes, Signal::KILL);
        if let Some(mut agent) = self.agent.take() {
            agent.wait().await?;
        }
        let Some(disk) = &self.disk else { return Ok(()) };
        disk.lose_power().await?;
        disk.regain_power().await
    }

    pub(crate) async fn power_on(&mut self) -> io::Result<()> {
        self.socket.set_plugged(true).await?;
        self.start_agent()
    }

    /// Ends all that runs on the host, and deletes its containers, its control groups and its disk.
    pub(crate) async fn remove(mut self, logs: Option<&Path>) -> io::Result<()> {
        signal(&self.freeze().await, Signal::KILL);
        if let Some(mut agent) = self.agent.take() {
            agent.wait().await?;
        }
        run(self.agent().arg("--stop-nodes")).await?;
        let saved = logs.map_or(Ok(()), |logs| self.save_logs(&logs.join(self.name.as_str())));
        let removed = match self.disk {
            Some(disk) => disk.remove().await,
            None => std::fs::remove_dir_all(&self.folder),
        };
        removed.and(saved)
    }

    fn save_logs(&self, target: &Path) -> io::Result<()> {
        let agent = (PathBuf::from("agent.log"), self.folder.with_extension("log"));
        [agent].into_iter().chain(self.services.log_files()).try_for_each(|(name, source)| {
            let copy = target.join(name);
            std::fs::create_dir_all(copy.parent().unwrap_or(target))?;
            std::fs::copy(source, copy).map(drop)
        })
    }
}
