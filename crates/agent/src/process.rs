//! Services as plain processes. They run as the agent's own user, and nothing limits what they use.

use std::fs::{self, File};
use std::io;
use std::process::Stdio;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use serde::{Deserialize, Serialize};
use terms::Span;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::launch::{Environment, Launch};
use crate::runtime::{Edition, Runtime};
use crate::store::{self, NodeFolder, unless_absent};

const RECORD: &str = "process.json";
const POLL: Duration = Duration::from_millis(50);

/// The shell becomes the service only once it is told that its record is on disk, so none runs that is not known.
const GATE: &str = r#"read -r _ && exec "$@" </dev/null"#;

pub(crate) struct Processes {
    /// The host's operator has allowed them.
    pub(crate) are_allowed: bool,
}

/// The process leads a group, in which is all that it starts.
#[derive(Serialize, Deserialize)]
struct Record {
    pid: i32,
    /// Ids are used again, but not at one tick of one boot.
    birth: Option<String>,
    edition: Edition,
}

/// None, for a process that has ended.
fn birth(pid: i32) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = status.rsplit_once(')')?.1.split_whitespace();
    let (state, tick) = (fields.next()?, fields.nth(18)?);
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    (state != "Z").then(|| format!("{} {tick}", boot.trim()))
}

impl Record {
    fn is_running(&self) -> bool {
        self.birth.is_some() && birth(self.pid) == self.birth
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
    command.current_dir(launch.folder.config()).process_group(0);
    command
}

impl Runtime for Processes {
    fn objection(&self, launch: &Launch) -> Option<&'static str> {
        if launch.run.image.is_some() {
            Some("this agent runs no images; give its cluster only a command")
        } else {
            (!self.are_allowed).then_some("its agent may not run plain processes; start that with --allow-processes")
        }
    }

    async fn find(&self, folder: &NodeFolder) -> io::Result<Option<Edition>> {
        Ok(store::read_json(&folder.file(RECORD))?.filter(Record::is_running).map(|record| record.edition))
    }

    async fn start(&self, launch: &Launch<'_>, edition: &Edition) -> io::Result<()> {
        let output = File::options().create(true).append(true).open(launch.folder.output())?;
        let mut child = command("/bin/sh", launch)
            .args(["-c", GATE, "noderepo"])
            .args(launch.fill(&launch.run.command))
            .stdin(Stdio::piped())
            .stderr(output.try_clone()?)
            .stdout(output)
            .spawn()?;
        let (pid, mut gate) =
            child.id().map(u32::cast_signed).zip(child.stdin.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        store::write_json(&launch.folder.file(RECORD), &Record { pid, birth: birth(pid), edition: edition.clone() })?;
        gate.write_all(b"\n").await?;
        // What a service leaves behind when it ends would hold on to its ports and its data.
        tokio::spawn(async move {
            let _ = child.wait().await;
            signal(pid, Signal::KILL);
        });
        Ok(())
    }

    async fn stop(&self, folder: &NodeFolder, patience: Duration) -> io::Result<()> {
        if let Some(record) = store::read_json(&folder.file(RECORD))?.filter(Record::is_running) {
            let asked = Instant::now();
            signal(record.pid, Signal::TERM);
            while record.is_running() {
                if asked.elapsed() > patience {
                    signal(record.pid, Signal::KILL);
                }
                tokio::time::sleep(POLL).await;
            }
            signal(record.pid, Signal::KILL);
        }
        unless_absent(fs::remove_file(folder.file(RECORD))).map(drop)
    }

    async fn call(&self, launch: &Launch<'_>, line: Vec<String>, extra: Environment) -> Result<String, String> {
        let Some((program, arguments)) = line.split_first() else { return Ok(String::new()) };
        let mut hook = command(program, launch);
        hook.args(arguments).envs(extra).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let child = hook.spawn().map_err(|error| format!("cannot run {program}: {error}"))?;
        let (_group, timeout) = (child.id().map(|pid| Group(pid.cast_signed())), launch.hook_timeout());
        let output = tokio::time::timeout(timeout, child.wait_with_output()).await;
        let output =
            output.map_err(|_| format!("it took over {}", Span::from(timeout)))?.map_err(|it| it.to_string())?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
        match output.status.success() {
            true => Ok(text(&output.stdout)),
            false => Err(format!("{}. {}", output.status, text(&output.stderr).lines().last().unwrap_or(""))),
        }
    }
}
