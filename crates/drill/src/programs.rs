//! Running the system's tools, and signalling processes.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use procfs::process::{Process, all_processes};
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::Command;

pub(crate) const POLL: Duration = Duration::from_millis(200);

/// A command in a process group of its own, so that Ctrl-C reaches only the drill, which then tidies up.
pub(crate) fn command(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command.stdin(Stdio::null()).stdout(Stdio::null()).process_group(0);
    command
}

/// Runs a program to its end. An error has what it printed.
pub(crate) async fn run(command: &mut Command) -> io::Result<()> {
    let program = command.as_std().get_program().display().to_string();
    let output = command.output().await.map_err(|error| io::Error::other(format!("cannot run {program}: {error}")))?;
    let printed = String::from_utf8_lossy(&output.stderr);
    let complaint = printed.trim().trim_start_matches("error: ");
    if output.status.success() { Ok(()) } else { Err(io::Error::other(complaint.to_owned())) }
}

pub(crate) fn signal(pids: &[i32], signal: Signal) {
    pids.iter().filter_map(|&pid| Pid::from_raw(pid)).for_each(|pid| _ = kill_process(pid, signal));
}

/// The time at which a process began, if it runs. That tells it from a later process with the same id.
pub(crate) fn start_time(pid: i32) -> Option<u64> {
    Process::new(pid)
        .and_then(|process| process.stat())
        .ok()
        .filter(|stat| stat.state != 'Z')
        .map(|stat| stat.starttime)
}

/// These processes with all their descendants.
pub(crate) fn with_descendants(mut pids: Vec<i32>) -> Vec<i32> {
    let all = Vec::from_iter(all_processes().into_iter().flatten().filter_map(|process| process.ok()?.stat().ok()));
    while let Some(child) = all.iter().find(|it| pids.contains(&it.ppid) && !pids.contains(&it.pid)) {
        pids.push(child.pid);
    }
    pids
}
