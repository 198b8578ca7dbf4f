//! Services as plain processes. They run as the agent's own user, and nothing limits their CPU or memory.

use std::fs::File;
use std::io;
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use api::zone_v1::Cpu;
use procfs::process::{Process, SmapsRollup, Stat, all_processes};
use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process_group, prlimit};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use types::Ulimit;

use super::{Consumption, NotReady, RunningRevision, Runtime};
use crate::command::{self, CommandResult};
use crate::huge_pages;
use crate::launch::{Environment, Launch, stop_timeout};
use crate::store::{self, NodeFolder, Subfolder};

const RECORD: &str = "process.json";
const POLL: Duration = Duration::from_millis(50);

/// The shell becomes the service only once it is told that its record is on disk, so no unknown service runs.
const LAUNCHER: &str = r#"read -r _ && exec "$@" </dev/null"#;

pub(super) struct Processes {
    /// Whether the host's operator has allowed plain processes.
    pub(super) are_allowed: bool,
}

/// The service's first process. That process leads a group, which has every process that the service starts.
#[derive(Serialize, Deserialize)]
struct Record {
    pid: i32,
    /// The boot and the clock tick at which the process started. Ids are used again, but not at one tick of one boot.
    birth: Option<String>,
    #[serde(rename = "edition")]
    revision: RunningRevision,
}

/// The status of a process, unless the process has ended.
fn live_stat(process: procfs::ProcResult<Process>) -> Option<Stat> {
    process.ok()?.stat().ok().filter(|stat| stat.state != 'Z')
}

fn birth(pid: i32) -> Option<String> {
    live_stat(Process::new(pid)).map(|stat| format!("{} {}", boot(), stat.starttime))
}

fn members_of(group: i32) -> impl Iterator<Item = Stat> {
    all_processes().into_iter().flatten().filter_map(live_stat).filter(move |stat| stat.pgrp == group)
}

pub(super) fn of_service(folder: &NodeFolder) -> io::Result<Vec<i32>> {
    let record = store::read_json(&folder.file(RECORD))?.filter(Record::has_remains);
    Ok(record.into_iter().flat_map(|record| members_of(record.pid)).map(|stat| stat.pid).collect())
}

/// A page that several processes share is divided among them. Linux tells mapped files apart from version 5.3 on.
fn without_mapped_files(summary: SmapsRollup) -> Option<u64> {
    let bytes = summary.memory_map_rollup.0.into_iter().next()?.extension.map;
    Some(bytes.get("Pss")?.saturating_sub(bytes.get("Pss_File").copied().unwrap_or(0)))
}

pub(super) async fn consumption(folder: &NodeFolder) -> Option<Consumption> {
    let record = store::read_json(&folder.file(RECORD)).ok()?.filter(Record::is_running)?;
    let add_up = move || {
        let members = Vec::from_iter(members_of(record.pid));
        // The CPU time of a process includes that of the children which it has waited for.
        let ticks: u64 =
            members.iter().map(|it| (it.utime + it.stime).saturating_add_signed(it.cutime + it.cstime)).sum();
        let memory = |stat: &Stat| without_mapped_files(Process::new(stat.pid).ok()?.smaps_rollup().ok()?);
        let cpu = Duration::from_millis(ticks.saturating_mul(1000) / procfs::ticks_per_second().max(1));
        Consumption { cpu, memory_bytes: members.iter().filter_map(memory).sum() }
    };
    tokio::task::spawn_blocking(add_up).await.ok()
}

fn boot() -> &'static str {
    static BOOT: LazyLock<String> = LazyLock::new(|| store::boot_id().unwrap_or_default());
    &BOOT
}

impl Record {
    fn is_running(&self) -> bool {
        self.birth.is_some() && birth(self.pid) == self.birth
    }

    /// Whether the process, or anything that it has started, is left. An id is not given out again while a group has
    /// it.
    fn has_remains(&self) -> bool {
        if birth(self.pid).is_some() {
            return self.is_running();
        }
        let is_of_this_boot = self.birth.as_ref().is_some_and(|birth| birth.starts_with(boot()));
        is_of_this_boot && members_of(self.pid).next().is_some()
    }
}

fn signal(pid: i32, signal: Signal) {
    if let Some(leader) = Pid::from_raw(pid) {
        let _ = kill_process_group(leader, signal);
    }
}

/// Kills a hook, and all that the hook has started, when the hook is done or is given up on.
struct Group(i32);

impl Drop for Group {
    fn drop(&mut self) {
        signal(self.0, Signal::KILL);
    }
}

/// The command inherits only `PATH` from the agent's environment, which may have a token.
fn command(program: &str, launch: &Launch) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).envs(launch.environment());
    command.current_dir(launch.folder.subfolder(Subfolder::Config)).process_group(0);
    command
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

impl Runtime for Processes {
    async fn prepare(&self, _: &Launch<'_>) -> Result<(), NotReady> {
        if self.are_allowed { Ok(()) } else { Err(NotReady::ProcessesForbidden) }
    }

    async fn find(&self, folder: &NodeFolder) -> io::Result<Option<RunningRevision>> {
        match store::read_json::<Record>(&folder.file(RECORD))? {
            Some(record) if record.is_running() => Ok(Some(record.revision)),
            // What a service leaves behind when it ends would hold on to its ports and its data.
            Some(_) => self.stop(folder, stop_timeout(None)).await.map(|()| None),
            None => Ok(None),
        }
    }

    async fn start(&self, launch: &Launch<'_>, revision: &RunningRevision, _: Cpu) -> io::Result<()> {
        let gpus = launch.folder.claim_gpus(launch.node.gpus)?.join(",");
        let output = File::options().create(true).append(true).open(launch.folder.output())?;
        let mut service = command("/bin/sh", launch);
        service
            .args(["-c", LAUNCHER, "noderepo"])
            .args(launch.fill(&launch.run.command))
            .env("CUDA_VISIBLE_DEVICES", gpus)
            .stdin(Stdio::piped())
            .stderr(output.try_clone()?)
            .stdout(output);
        let mut child = huge_pages::passed_on(|| service.spawn())?;
        let pid = child.id().ok_or(io::ErrorKind::BrokenPipe)?.cast_signed();
        let mut stdin = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        launch.run.ulimits.iter().try_for_each(|(&name, &value)| set_ulimit(pid, name, value))?;
        store::write_json(&launch.folder.file(RECORD), &Record { pid, birth: birth(pid), revision: revision.clone() })?;
        stdin.write_all(b"\n").await?;
        tokio::spawn(async move { child.wait().await });
        Ok(())
    }

    async fn limit(&self, _: &NodeFolder, _: Cpu) -> io::Result<()> {
        Ok(())
    }

    async fn stop(&self, folder: &NodeFolder, timeout: Duration) -> io::Result<()> {
        if let Some(record) = store::read_json(&folder.file(RECORD))?.filter(Record::has_remains) {
            let asked = Instant::now();
            signal(record.pid, Signal::TERM);
            while record.has_remains() {
                if asked.elapsed() > timeout {
                    signal(record.pid, Signal::KILL);
                }
                tokio::time::sleep(POLL).await;
            }
        }
        folder.delete(RECORD)
    }

    async fn call(&self, launch: &Launch<'_>, line: Vec<String>, extra: Environment) -> CommandResult {
        self.prepare(launch).await.map_err(io::Error::other)?;
        let (program, arguments) = line.split_first().ok_or_else(|| io::Error::other("it has no program"))?;
        let child = command::spawn(command(program, launch).args(arguments).envs(extra).stdin(Stdio::null()))?;
        let _group = child.id().map(|pid| Group(pid.cast_signed()));
        launch.in_time(command::finish(child)).await?
    }

    async fn last_output(&self, folder: &NodeFolder) -> String {
        folder.last_output().unwrap_or_default()
    }
}

#[test]
fn mapped_files_are_no_memory_load() {
    let summary = "00400000-7ffc00000000 ---p 00000000 00:00 0 [rollup]\n\
        Rss: 9000 kB\nPss: 8000 kB\nPss_Anon: 900 kB\nPss_File: 7000 kB\nPss_Shmem: 100 kB\n";
    assert_eq!(without_mapped_files(procfs::FromRead::from_read(summary.as_bytes()).unwrap()), Some(1000 * 1024));
}
