//! The record by which any run of the agent finds a service's processes.

use std::io;
use std::sync::LazyLock;

use procfs::process::{FDTarget, Process, Stat, all_processes};
use rustix::process::{Pid, Signal, kill_process, kill_process_group, test_kill_process_group};
use serde::{Deserialize, Serialize};
use types::StopSignal;

use crate::runtime::RunningRevision;
use crate::runtime::cgroups::Group;
use crate::store::{NodeFolder, Subfolder, is_damage};

const RECORD: &str = "process.json";

/// The service's first process. That process leads a process group. The node's control group, if there is one, also has
/// the processes that have left the process group.
#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    pub(super) pid: i32,
    /// The boot and the clock tick at which the process started. Ids are used again, but not at one tick of one boot.
    birth: Option<String>,
    #[serde(rename = "edition")]
    pub(super) revision: RunningRevision,
    pub(super) stop_signal: Option<StopSignal>,
}

fn boot() -> &'static str {
    static BOOT: LazyLock<String> = LazyLock::new(|| std::fs::read_to_string(crate::BOOT_ID_FILE).unwrap_or_default());
    BOOT.trim()
}

/// The status of a process, unless the process has ended.
pub(super) fn live_stat(pid: i32) -> Option<Stat> {
    Process::new(pid).ok()?.stat().ok().filter(|stat| stat.state != 'Z' || stat.num_threads > 1)
}

fn birth(pid: i32) -> Option<String> {
    live_stat(pid).map(|stat| format!("{} {}", boot(), stat.starttime))
}

fn all_pids() -> impl Iterator<Item = i32> {
    all_processes().into_iter().flatten().flatten().map(|process| process.pid)
}

fn group_members(folder: &NodeFolder) -> Vec<i32> {
    Group::of(folder).map(|group| group.members()).unwrap_or_default()
}

fn prints_to_output(pid: i32, folder: &NodeFolder) -> bool {
    let target = |fd| Process::new(pid).and_then(|process| process.fd_from_fd(fd)).map(|it| it.target);
    [1, 2].into_iter().any(|fd| matches!(target(fd), Ok(FDTarget::Path(path)) if path == folder.output()))
}

pub(super) fn signal_group(leader: i32, signal: Signal) {
    if let Some(leader) = Pid::from_raw(leader) {
        let _ = kill_process_group(leader, signal);
    }
}

pub(super) fn signal_each(pids: impl IntoIterator<Item = i32>, signal: Signal) {
    pids.into_iter().filter_map(Pid::from_raw).for_each(|pid| _ = kill_process(pid, signal));
}

impl Record {
    pub(super) fn new(pid: i32, revision: RunningRevision, stop_signal: Option<StopSignal>) -> Self {
        Self { pid, birth: birth(pid), revision, stop_signal }
    }

    /// Reads a node's record. In place of one that is damaged or has been deleted, the service is looked for.
    pub(super) fn read(folder: &NodeFolder) -> io::Result<Option<Self>> {
        match folder.disk.read_json(&folder.file(RECORD)) {
            Err(error) if is_damage(&error) => Ok(Self::make_again(folder, &error)),
            // A hook may be in the control group of a service that does not run, but prints to the agent.
            Ok(None) if group_members(folder).into_iter().any(|pid| prints_to_output(pid, folder)) => {
                Ok(Self::make_again(folder, &io::ErrorKind::NotFound.into()))
            }
            outcome => outcome,
        }
    }

    fn make_again(folder: &NodeFolder, error: &io::Error) -> Option<Self> {
        let found = Self::search(folder);
        if found.as_ref().map_or_else(|| Self::delete(folder), |record| record.store(folder)).is_ok() {
            tracing::warn!(%error, is_running = found.is_some(), "the record of a process is made again");
        }
        found
    }

    /// A service is known by its control group, by the file that it prints to, or by its variables.
    fn search(folder: &NodeFolder) -> Option<Self> {
        let members = group_members(folder);
        let config = folder.subfolder(Subfolder::Config).into_os_string();
        let is_of_node = |process: Process| {
            let has_variable =
                || process.environ().is_ok_and(|it| it.get(std::ffi::OsStr::new("NODE_CONFIG")) == Some(&config));
            members.contains(&process.pid) || prints_to_output(process.pid, folder) || has_variable()
        };
        let found = all_pids().filter(|&pid| Process::new(pid).is_ok_and(is_of_node)).filter_map(live_stat);
        let leader = found.min_by_key(|stat| (stat.starttime, stat.pid))?.pgrp;
        let stop_signal = folder.running().ok().flatten().and_then(|running| running.run.stop_signal);
        let record = Self::new(leader, RunningRevision::default(), stop_signal);
        Some(Self { birth: record.birth.or_else(|| Some(boot().into())), ..record })
    }

    fn store(&self, folder: &NodeFolder) -> io::Result<()> {
        folder.disk.cache_json(&folder.file(RECORD), self)
    }

    /// On a full disk an empty record is left, by which the service is searched for.
    pub(super) fn write(&self, folder: &NodeFolder) -> io::Result<()> {
        self.store(folder).or_else(|_| Self::delete(folder).and_then(|()| folder.mark(RECORD)))
    }

    pub(super) fn delete(folder: &NodeFolder) -> io::Result<()> {
        folder.delete(RECORD)
    }

    pub(super) fn is_running(&self) -> bool {
        self.birth.is_some() && birth(self.pid) == self.birth
    }

    /// The processes that are left in the service's process group. An id is not given out again while a group has it.
    pub(super) fn in_process_group(&self) -> Vec<i32> {
        let is_own = match birth(self.pid) {
            Some(_) => self.is_running(),
            None => self.birth.as_ref().is_some_and(|birth| birth.starts_with(boot())),
        };
        let exists =
            || Pid::from_raw(self.pid).is_some_and(|it| test_kill_process_group(it) != Err(rustix::io::Errno::SRCH));
        if !is_own || !exists() {
            return Vec::new();
        }
        all_pids().filter(|&pid| live_stat(pid).is_some_and(|stat| stat.pgrp == self.pid)).collect()
    }

    /// All the processes of the service, and of its hooks if the node has a control group.
    pub(super) fn members(&self, folder: &NodeFolder) -> Vec<i32> {
        let members = Some(group_members(folder)).filter(|members| !members.is_empty());
        members.unwrap_or_else(|| self.in_process_group())
    }
}
