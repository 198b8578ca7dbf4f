//! Services as plain processes. They run as the agent's own user, and nothing limits their CPU or memory.

use std::fmt::Display;
use std::fs::{self, File};
use std::io;
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use api::zone_v1::Cpu;
use rustix::param::clock_ticks_per_second;
use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process_group, prlimit};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use types::Ulimit;

use super::{Consumption, Printed, RunningRevision, Runtime, answer};
use crate::huge_pages;
use crate::launch::{self, Environment, Launch};
use crate::store::{self, NodeFolder, Room, unless_absent};

const RECORD: &str = "process.json";
const POLL: Duration = Duration::from_millis(50);

/// The shell becomes the service only once it is told that its record is on disk, so none runs that is not known.
const GATE: &str = r#"read -r _ && exec "$@" </dev/null"#;

pub(super) struct Processes {
    /// The host's operator has allowed them.
    pub(super) are_allowed: bool,
}

/// The process leads a group, in which is all that it starts.
#[derive(Serialize, Deserialize)]
struct Record {
    pid: i32,
    /// Ids are used again, but not at one tick of one boot.
    birth: Option<String>,
    #[serde(rename = "edition")]
    revision: RunningRevision,
}

/// A process that has not ended.
struct Living {
    group: i32,
    birth: String,
    /// Of CPU, with those of the children that it has waited for.
    ticks: u64,
}

fn living(pid: impl Display) -> Option<Living> {
    let status = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = status.rsplit_once(')')?.1.split_whitespace();
    let (state, group) = (fields.next()?, fields.nth(1)?.parse().ok()?);
    let ticks = fields.by_ref().skip(8).take(4).filter_map(|field| field.parse::<u64>().ok()).sum();
    let born_at = fields.nth(4)?;
    (state != "Z").then(|| Living { group, birth: format!("{} {born_at}", boot()), ticks })
}

/// The ids of all the processes on this machine.
pub(super) fn all() -> impl Iterator<Item = u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// With the id of each.
fn members_of(group: i32) -> impl Iterator<Item = (u32, Living)> {
    all().filter_map(move |pid| Some((pid, living(pid).filter(|process| process.group == group)?)))
}

pub(super) fn of_service(folder: &NodeFolder) -> io::Result<Vec<u32>> {
    let record = store::read_json(&folder.file(RECORD))?.filter(Record::has_remains);
    Ok(record.into_iter().flat_map(|record| members_of(record.pid)).map(|(pid, _)| pid).collect())
}

/// A page that several processes share is divided among them.
fn memory_bytes(pid: u32) -> Option<u64> {
    without_mapped_files(&fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).ok()?)
}

/// Linux tells mapped files apart from version 5.3 on.
fn without_mapped_files(summary: &str) -> Option<u64> {
    let kilobytes = |key: &str| {
        summary.lines().find_map(|line| line.strip_prefix(key))?.split_whitespace().next()?.parse::<u64>().ok()
    };
    kilobytes("Pss:")?.saturating_sub(kilobytes("Pss_File:").unwrap_or(0)).checked_mul(1024)
}

pub(super) async fn consumption(folder: &NodeFolder) -> Option<Consumption> {
    let record = store::read_json(&folder.file(RECORD)).ok()?.filter(Record::is_running)?;
    let add_up = move || {
        let (ticks, memory_bytes) = members_of(record.pid)
            .fold((0, 0), |(ticks, bytes), (pid, it)| (ticks + it.ticks, bytes + memory_bytes(pid).unwrap_or(0)));
        let cpu = Duration::from_millis(ticks.saturating_mul(1000) / clock_ticks_per_second().max(1));
        Consumption { cpu, memory_bytes }
    };
    tokio::task::spawn_blocking(add_up).await.ok()
}

fn boot() -> &'static str {
    static BOOT: LazyLock<String> =
        LazyLock::new(|| fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default());
    BOOT.trim()
}

impl Record {
    fn is_running(&self) -> bool {
        living(self.pid).is_some_and(|leader| Some(leader.birth) == self.birth)
    }

    /// Whether it, or anything that it has started, is left. An id is not given out again while a group has it.
    fn has_remains(&self) -> bool {
        if living(self.pid).is_some() {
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

/// Ends a hook, and all that it has started, when it is done or given up on.
struct Group(i32);

impl Drop for Group {
    fn drop(&mut self) {
        signal(self.0, Signal::KILL);
    }
}

/// It has none of the agent's environment but `PATH`, since a token may be in that.
fn command(program: &str, launch: &Launch) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).envs(launch.environment());
    command.current_dir(launch.folder.room(Room::Config)).process_group(0);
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
    async fn prepare(&self, _: &Launch<'_>) -> Result<(), super::NotReady> {
        let refusal = "its agent may not run plain processes; name an image, or start the agent with --allow-processes";
        if self.are_allowed { Ok(()) } else { Err(super::NotReady::Host(refusal.into())) }
    }

    async fn find(&self, folder: &NodeFolder) -> io::Result<Option<RunningRevision>> {
        match store::read_json::<Record>(&folder.file(RECORD))? {
            Some(record) if record.is_running() => Ok(Some(record.revision)),
            // What a service leaves behind when it ends would hold on to its ports and its data.
            Some(_) => self.stop(folder, launch::timeout(None)).await.map(|()| None),
            None => Ok(None),
        }
    }

    async fn start(&self, launch: &Launch<'_>, revision: &RunningRevision, _: Cpu) -> io::Result<()> {
        let gpus = launch.folder.claim_gpus(launch.node.gpus)?.join(",");
        let output = File::options().create(true).append(true).open(launch.folder.output())?;
        let mut service = command("/bin/sh", launch);
        service
            .args(["-c", GATE, "noderepo"])
            .args(launch.fill(&launch.run.command))
            .env("CUDA_VISIBLE_DEVICES", gpus)
            .stdin(Stdio::piped())
            .stderr(output.try_clone()?)
            .stdout(output);
        let mut child = huge_pages::passed_on(|| service.spawn())?;
        let (pid, mut gate) =
            child.id().map(u32::cast_signed).zip(child.stdin.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        launch.run.ulimits.iter().try_for_each(|(&name, &value)| set_ulimit(pid, name, value))?;
        store::write_json(
            &launch.folder.file(RECORD),
            &Record { pid, birth: living(pid).map(|it| it.birth), revision: revision.clone() },
        )?;
        gate.write_all(b"\n").await?;
        tokio::spawn(async move { child.wait().await });
        Ok(())
    }

    async fn limit(&self, _: &NodeFolder, _: Cpu) -> io::Result<()> {
        Ok(())
    }

    async fn stop(&self, folder: &NodeFolder, patience: Duration) -> io::Result<()> {
        if let Some(record) = store::read_json(&folder.file(RECORD))?.filter(Record::has_remains) {
            let asked = Instant::now();
            signal(record.pid, Signal::TERM);
            while record.has_remains() {
                if asked.elapsed() > patience {
                    signal(record.pid, Signal::KILL);
                }
                tokio::time::sleep(POLL).await;
            }
        }
        unless_absent(fs::remove_file(folder.file(RECORD))).map(drop)
    }

    async fn call(&self, launch: &Launch<'_>, line: Vec<String>, extra: Environment) -> Result<String, String> {
        self.prepare(launch).await.map_err(|obstacle| obstacle.to_string())?;
        let (program, arguments) = line.split_first().ok_or("it has no program")?;
        let mut hook = command(program, launch);
        hook.args(arguments).envs(extra).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = hook.spawn().map_err(|error| format!("cannot run {program}: {error}"))?;
        let _group = child.id().map(|pid| Group(pid.cast_signed()));
        let run = async {
            tokio::join!(Printed::read(child.stdout.take()), Printed::read(child.stderr.take()), child.wait())
        };
        let (output, complaint, status) = launch.in_time(run).await?;
        answer(status.map_err(|error| error.to_string())?.code().map(i64::from), &output, &complaint)
    }

    async fn last_output(&self, folder: &NodeFolder) -> String {
        folder.last_output().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mapped_files_are_no_memory_load() {
        let summary = "Rss: 9000 kB\nPss: 8000 kB\nPss_Anon: 900 kB\nPss_File: 7000 kB\nPss_Shmem: 100 kB\n";
        assert_eq!(without_mapped_files(summary), Some(1000 * 1024));
    }
}
