//! Services as plain processes. Each has a control group of its own, if the agent can make one.

mod record;
mod users;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::{Duration, Instant};

use api::zone_v1::Cpu;
use procfs::process::{Process, SmapsRollup, Stat};
use rustix::process::{Pid, PidfdFlags, Resource, Rlimit, Signal, pidfd_open, prlimit};
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;
use tokio::process::Command;
use tokio::task::JoinHandle;
use types::{State, StopSignal, Ulimit, User};

use self::record::{Record, live_stat, signal_each, signal_group};
use super::cgroups::{Group, MOUNTS};
use super::limits::Limits;
use super::ownership::{self, Owner};
use super::{Consumption, Ending, NotReady, RunningRevision, Runtime, StartError};
use crate::command::{self, CommandResult};
use crate::huge_pages;
use crate::launch::{Environment, Launch, stop_timeout};
use crate::store::{NodeFolder, Subfolder};

const SHORTEST_POLL: Duration = Duration::from_millis(2);
const LONGEST_POLL: Duration = Duration::from_millis(100);

/// The shell enters the control groups that come before `--`, so that nothing ever runs outside them.
const ENTER_GROUPS: &str = r#"while [ "$1" != -- ]; do echo 0 >"$1" || exit 126; shift; done; shift"#;

/// The shell becomes the service only once it is told that its record is written, so no unknown service runs.
const BECOME_SERVICE: &str = r#"read -r _ && exec "$@" </dev/null"#;
const BECOME_HOOK: &str = r#"exec "$@""#;

pub(super) struct Processes {
    /// Whether the host's operator has allowed plain processes.
    are_allowed: bool,
    has_groups: bool,
    users: RefCell<BTreeMap<User, Owner>>,
    /// The exit status of each service that this run of the agent has started, by the name of its folder.
    exits: RefCell<BTreeMap<String, JoinHandle<io::Result<ExitStatus>>>>,
    endings: RefCell<BTreeMap<String, Ending>>,
}

pub(super) fn of_service(folder: &NodeFolder) -> io::Result<Vec<i32>> {
    Ok(Record::read(folder)?.map(|record| record.members(folder)).unwrap_or_default())
}

/// A page that several processes share is divided among them. Linux tells mapped files apart from version 5.3 on.
fn without_mapped_files(summary: SmapsRollup) -> Option<u64> {
    let bytes = summary.memory_map_rollup.0.into_iter().next()?.extension.map;
    Some(bytes.get("Pss")?.saturating_sub(bytes.get("Pss_File").copied().unwrap_or(0)))
}

pub(super) async fn consumption(folder: &NodeFolder) -> Option<Consumption> {
    let record = Record::read(folder).ok()?.filter(Record::is_running)?;
    let folder = folder.clone();
    let add_up = move || {
        let members = Vec::from_iter(record.members(&folder).into_iter().filter_map(live_stat));
        // The CPU time of a process includes that of the children which it has waited for.
        let ticks: u64 =
            members.iter().map(|it| (it.utime + it.stime).saturating_add_signed(it.cutime + it.cstime)).sum();
        let memory = |stat: &Stat| without_mapped_files(Process::new(stat.pid).ok()?.smaps_rollup().ok()?);
        let cpu = Duration::from_millis(ticks.saturating_mul(1000) / procfs::ticks_per_second().max(1));
        Consumption { cpu, memory_bytes: members.iter().filter_map(memory).sum() }
    };
    tokio::task::spawn_blocking(add_up).await.ok()
}

/// Kills a hook and its process group when the hook is done or is given up on.
struct HookGroup(Option<u32>);

impl Drop for HookGroup {
    fn drop(&mut self) {
        self.0.inspect(|leader| signal_group(leader.cast_signed(), Signal::KILL));
    }
}

/// Renames the run table's variables, and returns a script that gives them their names back and runs its arguments.
/// Variables such as `LD_PRELOAD` would otherwise act on the programs that run as root before the user is switched.
fn hold_back(launch: &Launch, environment: &mut Environment) -> String {
    let mut script = String::new();
    for (number, name) in launch.run.env.keys().enumerate() {
        let stand_in = format!("NODEREPO_VARIABLE_{number}");
        // A shell passes on no variable whose name begins with a digit.
        if let Some(value) = environment.remove(name.as_str()).filter(|_| !name.as_str().starts_with(char::is_numeric))
        {
            script.extend(["export ", name.as_str(), "=\"$", &stand_in, "\"; unset ", &stand_in, "; "]);
            environment.insert(stand_in, value);
        }
    }
    script + BECOME_HOOK
}

/// The program of a node that is to be relocated here, if this host lacks it. One in the node's folders is yet to come.
fn missing_program(launch: &Launch) -> Option<String> {
    let is_arriving = launch.node.state == State::Reserved && launch.node.relocation.is_some();
    let program = launch.fill(launch.run.command.first().filter(|_| is_arriving)).pop()?;
    let path = launch.environment().remove("PATH").map(Into::into).or(std::env::var_os("PATH")).unwrap_or_default();
    let is_own = |path: &Path| path.is_relative() || path.starts_with(launch.folder.path());
    let is_there = |path: PathBuf| is_own(&path) || path.is_file();
    let is_found = match program.contains('/') {
        true => is_there(program.clone().into()),
        false => std::env::split_paths(&path).any(|folder| is_there(folder.join(&program))),
    };
    (!is_found).then_some(program)
}

fn set_ulimit(pid: i32, name: Ulimit, value: i64) -> io::Result<()> {
    let resource = match name {
        Ulimit::Core => Resource::Core,
        Ulimit::Memlock => Resource::Memlock,
        Ulimit::Nofile => Resource::Nofile,
        Ulimit::Nproc => Resource::Nproc,
        Ulimit::Stack => Resource::Stack,
    };
    let limit = u64::try_from(value).ok();
    let outcome = prlimit(Pid::from_raw(pid), resource, Rlimit { current: limit, maximum: limit });
    outcome.map(drop).map_err(|error| io::Error::other(format!("cannot set the ulimit {name} to {value}: {error}")))
}

fn signal_for(stop_signal: Option<StopSignal>) -> Signal {
    match stop_signal {
        Some(StopSignal::Hangup) => Signal::HUP,
        Some(StopSignal::Interrupt) => Signal::INT,
        Some(StopSignal::Quit) => Signal::QUIT,
        Some(StopSignal::Terminate) | None => Signal::TERM,
        Some(StopSignal::User1) => Signal::USR1,
        Some(StopSignal::User2) => Signal::USR2,
        Some(StopSignal::WindowChange) => Signal::WINCH,
    }
}

fn kill_all(record: &Record, folder: &NodeFolder) {
    if let Some(group) = Group::of(folder) {
        group.forbid_forks();
        signal_each(group.members(), Signal::KILL);
    }
    if !record.in_process_group().is_empty() {
        signal_group(record.pid, Signal::KILL);
    }
}

impl Processes {
    pub(super) fn new(are_allowed: bool) -> Self {
        let has_groups = are_allowed && MOUNTS.parent().is_some_and(|parent| parent.make_parent().is_ok());
        Self {
            are_allowed,
            has_groups,
            users: RefCell::default(),
            exits: RefCell::default(),
            endings: RefCell::default(),
        }
    }

    /// How a service has ended of which nothing is left.
    async fn ending(&self, folder: &NodeFolder) -> Option<Ending> {
        let exit = self.exits.borrow_mut().remove(folder.name());
        // The group would go on counting this kill.
        if let Some(group) = Group::of(folder).filter(Group::has_run_out_of_memory) {
            group.remove();
            return Some(Ending::OutOfMemory);
        }
        let status = tokio::time::timeout(LONGEST_POLL, exit?).await.ok()?.ok()?.ok()?;
        status.code().map(|code| Ending::Exited(code.into())).or(status.signal().map(Ending::Killed))
    }

    pub(super) fn lack_limits(&self) -> bool {
        self.are_allowed && !self.has_groups
    }

    /// The user to switch to, unless the service runs as the agent's.
    async fn other_user(&self, launch: &Launch) -> Result<Option<Owner>, NotReady> {
        let instead_of_root = launch.run.user_if_root.as_ref().filter(|_| Owner::of_agent().is_root());
        let Some(user) = launch.run.user.as_ref().or(instead_of_root) else { return Ok(None) };
        let known = self.users.borrow().get(user).copied();
        let owner = match known {
            Some(owner) => owner,
            None => users::look_up(user).await.ok_or_else(|| NotReady::UnknownUser(user.clone()))?,
        };
        self.users.borrow_mut().insert(user.clone(), owner);
        match Owner::of_agent() {
            own if own == owner => Ok(None),
            own if own.is_root() => Ok(Some(owner)),
            _ => Err(NotReady::OtherUser(user.clone())),
        }
    }

    /// The shell that becomes a service or a hook. It inherits only `PATH` from the agent's environment, which may have
    /// a token.
    async fn command(&self, launch: &Launch, ending: &str, line: Vec<String>) -> io::Result<Command> {
        let group = Group::of(&launch.folder).filter(|group| self.has_groups && group.exists());
        let mut command = Command::new("/bin/sh");
        command.arg("-c").arg(format!("{ENTER_GROUPS}; {ending}")).arg("noderepo");
        command.args(group.iter().flat_map(Group::entrances)).arg("--");
        let mut environment = launch.environment();
        if let Some(Owner { uid, gid }) = self.other_user(launch).await.map_err(io::Error::other)? {
            command.args(["/usr/bin/setpriv", "--no-new-privs", "--clear-groups"]);
            command.args([format!("--reuid={uid}"), format!("--regid={gid}"), "--".into()]);
            command.args(["/bin/sh", "-c", &hold_back(launch, &mut environment), "noderepo"]);
        }
        command.args(line).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).envs(environment);
        command.current_dir(launch.folder.subfolder(Subfolder::Config)).process_group(0);
        Ok(command)
    }
}

impl Runtime for Processes {
    async fn prepare(&self, launch: &Launch) -> Result<(), NotReady> {
        match missing_program(launch) {
            _ if !self.are_allowed => Err(NotReady::ProcessesForbidden),
            Some(program) => Err(NotReady::NoProgram(program)),
            None => self.other_user(launch).await.map(drop),
        }
    }

    async fn stage(&self, launch: &Launch) -> io::Result<()> {
        let other_user = self.other_user(launch).await.map_err(io::Error::other)?;
        ownership::open_config(launch, other_user.or(Some(Owner::of_agent())))?;
        match other_user {
            Some(owner) => ownership::hand_over(launch, owner).await?,
            None => ownership::close_folder(launch)?,
        }
        let Some(group) = Group::of(&launch.folder).filter(|_| self.has_groups) else { return Ok(()) };
        let limits = Limits::of(launch, launch.node.cpu);
        group.make()?;
        group.limit_memory(limits.memory_bytes).and_then(|()| group.limit(limits))
    }

    async fn open_staged_files(&self, launch: &Launch) -> io::Result<()> {
        let other_user = self.other_user(launch).await.map_err(io::Error::other)?;
        ownership::open_staged(launch, other_user.or(Some(Owner::of_agent())))
    }

    async fn release(&self, folder: &NodeFolder) {
        self.exits.borrow_mut().remove(folder.name());
        if let Some(group) = Group::of(folder).filter(Group::exists) {
            // A hook of a service that never started may have left a daemon behind.
            signal_each(group.members(), Signal::KILL);
            group.remove();
        }
    }

    async fn find(&self, folder: &NodeFolder) -> io::Result<Option<RunningRevision>> {
        match Record::read(folder)? {
            Some(record) if record.is_running() => Ok(Some(record.revision)),
            Some(_) => {
                // What a service leaves behind when it ends would hold on to its ports and its data.
                self.stop(folder, stop_timeout(None)).await?;
                let ending = self.ending(folder).await;
                self.endings.borrow_mut().extend(ending.map(|ending| (folder.name().into(), ending)));
                Ok(None)
            }
            None => Ok(None),
        }
    }

    fn take_ending(&self, folder: &NodeFolder) -> Option<Ending> {
        self.endings.borrow_mut().remove(folder.name())
    }

    async fn start(&self, launch: &Launch, revision: &RunningRevision, cpu: Cpu) -> Result<(), StartError> {
        self.limit(launch, cpu).await.map_err(StartError::Agent)?;
        let gpus = launch.folder.claim_gpus(launch.node.gpus)?.join(",");
        let output = launch.folder.open_output()?;
        let mut service = self.command(launch, BECOME_SERVICE, launch.fill(&launch.run.command)).await?;
        service.env("CUDA_VISIBLE_DEVICES", gpus).stdin(Stdio::piped()).stderr(output.try_clone()?).stdout(output);
        let mut child = huge_pages::passed_on(|| service.spawn())?;
        let (pid, mut stdin) = child
            .id()
            .map(u32::cast_signed)
            .zip(child.stdin.take())
            .ok_or(io::Error::from(io::ErrorKind::BrokenPipe))?;
        launch.run.ulimits.iter().try_for_each(|(&name, &value)| set_ulimit(pid, name, value))?;
        Record::new(pid, revision.clone(), launch.run.stop_signal).write(&launch.folder)?;
        stdin.write_all(b"\n").await?;
        self.exits.borrow_mut().insert(launch.folder.name().into(), tokio::spawn(async move { child.wait().await }));
        Ok(())
    }

    async fn limit(&self, launch: &Launch, cpu: Cpu) -> io::Result<()> {
        let group = Group::of(&launch.folder).filter(|group| self.has_groups && group.exists());
        group.map_or(Ok(()), |group| group.limit(Limits::of(launch, cpu)))
    }

    async fn exit(&self, folder: &NodeFolder) {
        let watch = async {
            let Some(record) = Record::read(folder).ok()? else { return Some(()) };
            let handle = pidfd_open(Pid::from_raw(record.pid)?, PidfdFlags::empty());
            // The handle is of the service only if the id was still the service's after the handle was made.
            if record.is_running() {
                // The handle becomes readable when the process ends. A pipe is tokio's safe wrapper for such a handle.
                pipe::Receiver::from_owned_fd_unchecked(handle.ok()?).ok()?.readable().await.ok()?;
            }
            // The runtime reaps its own child, which spares a search of all processes for the rest of the group.
            tokio::task::yield_now().await;
            Some(())
        };
        if watch.await.is_none() {
            std::future::pending::<()>().await;
        }
    }

    async fn stop(&self, folder: &NodeFolder, timeout: Duration) -> io::Result<()> {
        let Some(record) = Record::read(folder)? else { return Ok(()) };
        let asked = Instant::now();
        let signal = signal_for(record.stop_signal);
        if record.is_running() || !record.in_process_group().is_empty() {
            signal_group(record.pid, signal);
        }
        let mut has_told_the_rest = false;
        while record.is_running() || !record.members(folder).is_empty() {
            if asked.elapsed() >= timeout {
                kill_all(&record, folder);
            } else if !has_told_the_rest && !record.is_running() {
                // A service ends its own children in its own order, so those in other groups are told only after it.
                has_told_the_rest = true;
                let is_apart = |&pid: &i32| live_stat(pid).is_some_and(|stat| stat.pgrp != record.pid);
                signal_each(record.members(folder).into_iter().filter(is_apart), signal);
            }
            tokio::time::sleep((asked.elapsed() / 4).clamp(SHORTEST_POLL, LONGEST_POLL)).await;
            // Another task may have finished this stop, and the node may have been started again since.
            if Record::read(folder)?.is_none_or(|now| now.pid != record.pid) {
                return Ok(());
            }
        }
        Record::delete(folder)
    }

    async fn kill(&self, folder: &NodeFolder) -> io::Result<()> {
        Record::read(folder)?.inspect(|record| kill_all(record, folder));
        Ok(())
    }

    async fn call(&self, launch: &Launch, line: Vec<String>, extra: Environment) -> CommandResult {
        self.prepare(launch).await.map_err(io::Error::other)?;
        let child = command::spawn(self.command(launch, BECOME_HOOK, line).await?.envs(extra).stdin(Stdio::null()))?;
        let group = HookGroup(child.id());
        command::finish(child, || drop(group)).await
    }

    async fn last_output(&self, folder: &NodeFolder) -> String {
        let is_limited = Group::of(folder).is_some_and(|group| group.has_run_out_of_processes());
        let note = if is_limited { "\n[it has reached its limit on processes; raise run.process_limit]" } else { "" };
        folder.last_output().unwrap_or_default() + note
    }
}

#[test]
fn mapped_files_are_no_memory_load() {
    let summary = "00400000-7ffc00000000 ---p 00000000 00:00 0 [rollup]\n\
        Rss: 9000 kB\nPss: 8000 kB\nPss_Anon: 900 kB\nPss_File: 7000 kB\nPss_Shmem: 100 kB\n";
    assert_eq!(without_mapped_files(procfs::FromRead::from_read(summary.as_bytes()).unwrap()), Some(1000 * 1024));
}
