//! A user's home folder, with a zone file in it. Nothing that runs there can see the real one.

use std::cell::RefCell;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::{Process, Server};

const BINARY: &str = env!("CARGO_BIN_EXE_noderepo");

const SERVE: [&str; 7] = ["serve", "--listen", "127.0.0.1:0", "--config", "zone.toml", "--data", "data"];

pub(crate) struct Home {
    folder: TempDir,
    /// What `NODEREPO_TOKEN` is set to. No two homes have the same.
    pub(crate) token: Option<String>,
    /// The `noderepo` that runs there. It is the one under test, unless a test names an earlier release.
    binary: RefCell<String>,
    /// The variables for all that runs in this home.
    pub(crate) environment: Vec<(&'static str, String)>,
}

/// What a command printed, and how it ended.
#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Home {
    pub(crate) fn new() -> Self {
        Self::configured("")
    }

    /// A home whose zone does not soon take agents for silent, as a busy machine needs.
    pub(crate) fn patient() -> Self {
        Self::configured("[zone]\nspare_hosts = 0\n[timing]\nsilence = '8s'\n")
    }

    pub(crate) fn configured(zone_file: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = Self {
            token: Some(format!("secret{}", folder.path().file_name().unwrap().display())),
            folder,
            binary: RefCell::new(BINARY.into()),
            environment: Vec::new(),
        };
        std::fs::create_dir(home.path("tmp")).unwrap();
        home.write("zone.toml", zone_file);
        home
    }

    pub(crate) fn without_token() -> Self {
        Self { token: None, ..Self::new() }
    }

    /// Makes later commands run the earlier release that `NODEREPO_OLD_BINARY` names.
    pub(crate) fn install_old_release(&self) {
        self.binary.replace(std::env::var("NODEREPO_OLD_BINARY").expect("set NODEREPO_OLD_BINARY"));
    }

    /// Makes later commands run the program at this path.
    pub(crate) fn install(&self, program: &std::path::Path) {
        self.binary.replace(program.display().to_string());
    }

    /// Makes later commands run the binary under test. What runs already is left as it is.
    pub(crate) fn install_this_release(&self) {
        self.binary.replace(BINARY.into());
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    /// The names in one of its folders, sorted.
    pub(crate) fn list(&self, folder: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.path(folder)).unwrap();
        let mut names = Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
        names.sort();
        names
    }

    /// The binary, with arguments. Those that call a server come from `Server::command`, which names it.
    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(&self.binary.borrow());
        command.args(arguments);
        command
    }

    pub(crate) fn run(&self, arguments: &[&str]) -> Ran {
        Process::start(self.command(arguments)).finish()
    }

    /// The command that serves the folder `data`.
    pub(crate) fn serve_command(&self) -> Command {
        self.command(&SERVE)
    }

    pub(crate) fn serve(&self) -> Server<'_> {
        Server::start(self, self.serve_command())
    }

    pub(crate) fn rehearse(&self) -> Server<'_> {
        Server::start(self, self.command(&[&SERVE[..], &["--rehearsal"]].concat()))
    }

    /// A server whose writes fail once a file has this many blocks of 512 bytes.
    pub(crate) fn serve_with_file_limit(&self, blocks: u32) -> Server<'_> {
        let mut shell = self.program("sh");
        shell.arg("-c").arg(format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" \"$@\"")).arg(BINARY).args(SERVE);
        Server::start(self, shell)
    }

    /// A server that may have so many files open.
    pub(crate) fn serve_with_open_files(&self, files: u32) -> Server<'_> {
        let mut shell = self.program("sh");
        shell.arg("-c").arg(format!("ulimit -n {files}; exec \"$0\" \"$@\"")).arg(BINARY).args(SERVE);
        Server::start(self, shell)
    }

    /// What a server says as it refuses to start.
    #[track_caller]
    pub(crate) fn refusal_to_serve(&self) -> String {
        Process::start(self.serve_command()).finish().failed()
    }

    pub(crate) fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path());
        command.env("HOME", self.folder.path()).env("XDG_DATA_HOME", self.path("share"));
        command.env("TMPDIR", self.path("tmp"));
        command.env_remove("NODEREPO_SERVER").env_remove("NODEREPO_LOG").env_remove("NODEREPO_TOKEN");
        command.env_remove("NODEREPO_CA_FILE");
        command.env("AWS_EC2_METADATA_DISABLED", "true").envs(self.environment.clone());
        command.envs(self.token.iter().map(|token| ("NODEREPO_TOKEN", token)));
        command
    }
}

impl Ran {
    /// The standard output of a command that must have succeeded.
    #[track_caller]
    pub(crate) fn succeeded(self) -> String {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self.stdout
    }

    /// The standard error of a command that must have been refused or have failed.
    #[track_caller]
    pub(crate) fn failed(self) -> String {
        assert_eq!(self.code, Some(1), "{self:#?}");
        self.stderr
    }

    /// The command's whole output, which must be one JSON document.
    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}
