//! A child process, which never outlives its test.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Instant;

use super::{PATIENCE, Ran};

pub(crate) struct Process {
    child: Child,
    pub(crate) stdout: Lines,
    pub(crate) stderr: Lines,
}

/// What a process prints. A thread takes it as it comes, so that the process never waits for the test.
pub(crate) struct Lines {
    unread: Receiver<String>,
    read: String,
}

/// Only for a process that the test has started.
pub(crate) fn signal(name: &str, pid: impl std::fmt::Display) {
    assert!(Command::new("sh").args(["-c", &format!("kill -s {name} {pid}")]).status().unwrap().success());
}

/// Says whether a process exists and has not ended.
pub(crate) fn is_running(pid: u64) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|status| !status.contains(") Z "))
}

impl Process {
    pub(crate) fn start(command: Command) -> Self {
        Self::start_printing_to(command, Stdio::piped())
    }

    pub(crate) fn start_printing_to(mut command: Command, stdout: impl Into<Stdio>) -> Self {
        let mut child = command.stdin(Stdio::null()).stdout(stdout).stderr(Stdio::piped()).spawn().unwrap();
        Self { stdout: Lines::of(child.stdout.take()), stderr: Lines::of(child.stderr.take()), child }
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    /// Sends a signal, such as `TERM`, and waits for the end.
    pub(crate) fn signal(self, name: &str) -> Ran {
        signal(name, self.child.id());
        self.finish()
    }

    /// Sends SIGKILL, and waits for the end.
    pub(crate) fn kill(mut self) -> Ran {
        self.child.kill().unwrap();
        self.finish()
    }

    pub(crate) fn end(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    pub(crate) fn finish(mut self) -> Ran {
        let stderr = self.stderr.all();
        let stdout = self.stdout.all();
        Ran { code: self.child.wait().unwrap().code(), stdout, stderr }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}

impl Lines {
    fn of(pipe: Option<impl Read + Send + 'static>) -> Self {
        let (give, unread) = channel();
        if let Some(pipe) = pipe {
            let mut lines = BufReader::new(pipe).lines().map_while(Result::ok);
            std::thread::spawn(move || lines.try_for_each(|line| give.send(line)));
        }
        Self { unread, read: String::new() }
    }

    /// The next line that has these words.
    pub(crate) fn wait_for(&mut self, words: &str) -> String {
        let deadline = Instant::now() + PATIENCE;
        let found = std::iter::from_fn(|| self.next(deadline)).find(|line| line.contains(words));
        found.unwrap_or_else(|| panic!("it ended without saying \"{words}\":\n{}", self.read))
    }

    fn all(&mut self) -> String {
        let deadline = Instant::now() + PATIENCE;
        while self.next(deadline).is_some() {}
        std::mem::take(&mut self.read)
    }

    fn next(&mut self, deadline: Instant) -> Option<String> {
        match deadline.checked_duration_since(Instant::now()).map(|left| self.unread.recv_timeout(left)) {
            Some(Ok(line)) => {
                self.read.extend([&line, "\n"]);
                Some(line)
            }
            Some(Err(RecvTimeoutError::Disconnected)) => None,
            Some(Err(RecvTimeoutError::Timeout)) | None => panic!("gave up waiting, after:\n{}", self.read),
        }
    }
}
