//! Running programs, and reading what they print.

use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::pin::pin;
use std::process::Stdio;
use std::time::Duration;

use futures_util::future::{Either, join, select};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use types::Span;

use crate::files::{LocalFiles, run_blocking};

/// The time for which output is still read once the program that printed it has ended.
const LAST_OUTPUT_TIMEOUT: Duration = Duration::from_millis(200);

/// Why a hook or one of the host's programs has failed.
#[derive(Debug, thiserror::Error)]
pub enum CommandError {
    #[error("{last_line} (exit status {code})")]
    Exited { last_line: String, code: i64 },
    #[error("{last_line} (killed)")]
    Killed { last_line: String },
    #[error("it took over {0}")]
    TimedOut(Span),
    #[error("it is still running")]
    Unfinished,
    #[error("cannot run {program}: {cause}")]
    CannotRun { program: String, cause: io::Error },
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// What a program has printed, or why it has failed.
pub type CommandResult = Result<String, CommandError>;

/// Gives up on a program that takes too long.
pub(crate) async fn within(most: Duration, program: impl Future<Output = CommandResult>) -> CommandResult {
    tokio::time::timeout(most, program).await.unwrap_or(Err(CommandError::TimedOut(most.into())))
}

/// The end of what a program has printed.
#[derive(Default)]
pub(crate) struct OutputTail(Vec<u8>);

impl OutputTail {
    const KEPT: usize = 4096;

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.0.extend(bytes);
        self.0.drain(..self.0.len().saturating_sub(Self::KEPT));
    }

    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(&self.0).trim().into()
    }

    async fn read(&mut self, pipe: Option<impl AsyncRead + Unpin>) {
        let mut buffer = Vec::with_capacity(Self::KEPT);
        let Some(mut pipe) = pipe else { return };
        while pipe.read_buf(&mut buffer).await.is_ok_and(|length| length > 0) {
            self.push(&buffer);
            buffer.clear();
        }
    }
}

/// Starts a program in a process group of its own, so that a Ctrl-C for the agent does not cut it short.
pub(crate) fn spawn(command: &mut Command) -> Result<Child, CommandError> {
    let program = command.as_std().get_program().display().to_string();
    command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.spawn().map_err(|cause| CommandError::CannotRun { program, cause })
}

/// Waits for a program, and calls `after_exit` before it reads the last of the output. A child of the program may keep
/// the pipes open, so the reading ends soon after the program does.
pub(crate) async fn finish(mut child: Child, after_exit: impl FnOnce()) -> CommandResult {
    let (mut stdout, mut stderr) = <(OutputTail, OutputTail)>::default();
    let reading = join(stdout.read(child.stdout.take()), stderr.read(child.stderr.take()));
    let status = match select(pin!(reading), pin!(child.wait())).await {
        Either::Left((_, exit)) => exit.await.inspect(|_| after_exit()),
        Either::Right((status, reading)) => {
            after_exit();
            let _ = tokio::time::timeout(LAST_OUTPUT_TIMEOUT, reading).await;
            status
        }
    };
    result(status?.code().map(i64::from), &stdout, &stderr)
}

/// Runs one of the host's own programs to its end.
pub(crate) async fn run_on_host(mut command: Command, input: &str) -> CommandResult {
    let mut child = spawn(command.env_remove("NODEREPO_TOKEN").stdin(Stdio::piped()))?;
    let stdin = child.stdin.take();
    let feed = async move { stdin?.write_all(input.as_bytes()).await.ok() };
    tokio::join!(feed, finish(child, || ())).1
}

/// Runs a program that must be able to outlive the agent, and so prints to a file and not to a pipe. The program holds
/// that file's lock for as long as it runs, by which [`await_detached`] can wait for it.
pub(crate) async fn run_detached(mut command: Command, log: &Path) -> CommandResult {
    let run = async {
        let file = std::fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(log)?;
        file.try_lock().map_err(io::Error::from)?;
        command.env_remove("NODEREPO_TOKEN").process_group(0).stdin(Stdio::null());
        let status = command.stdout(file.try_clone()?).stderr(file).status().await?;
        let mut printed = OutputTail::default();
        printed.read(tokio::fs::File::open(log).await.ok()).await;
        result(status.code().map(i64::from), &printed, &OutputTail::default())
    };
    let outcome = run.await;
    // A daemon that the program has started may still hold the lock.
    let _ = std::fs::remove_file(log);
    outcome
}

/// Waits for the program that an earlier agent has left running, if there is one.
pub(crate) async fn await_detached(log: &Path) {
    if let Ok(file) = std::fs::File::open(log) {
        let _ = run_blocking(&LocalFiles, move || file.lock()).await;
    }
    let _ = std::fs::remove_file(log);
}

/// The result of a program that has ended. A failure has the last line of the error output, or else of the output.
pub(crate) fn result(exit_code: Option<i64>, stdout: &OutputTail, stderr: &OutputTail) -> CommandResult {
    let stdout = stdout.text();
    let last_line = stderr.text().lines().last().or(stdout.lines().last()).unwrap_or("it printed nothing").into();
    match exit_code {
        Some(0) => Ok(stdout),
        Some(code) => Err(CommandError::Exited { last_line, code }),
        None => Err(CommandError::Killed { last_line }),
    }
}
