//! A running server, on a port that the system chose.

use std::ops::Deref;
use std::process::Command;

use serde_json::Value;

use super::{Api, Home, Process, Ran, example, hosts, text};

/// A running server, which is called over HTTP as its `Api`, and from the command line with `cli`.
pub(crate) struct Server<'a> {
    home: &'a Home,
    process: Process,
    api: Api,
}

impl<'a> Server<'a> {
    pub(crate) fn start(home: &'a Home, command: Command) -> Self {
        let mut process = Process::start(command);
        let serving = logged(&mut process, "serving");
        Self { home, process, api: Api::new(text(&serving["address"]), home.token.clone()) }
    }

    /// The server has TLS, with a certificate that the authority in `ca.pem` has signed.
    #[cfg(feature = "aws")]
    pub(crate) fn over_tls(mut self) -> Self {
        self.api = self.api.over_tls(&std::fs::read(self.home.path("ca.pem")).unwrap());
        self
    }

    pub(crate) fn token(&self, name: &str, role: &[&str]) -> String {
        self.cli(&[&["tokens", "create", name, "--role"], role].concat()).succeeded().trim().into()
    }

    /// Puts the hosts `h1` and on in service.
    pub(crate) fn with_hosts(self, count: usize) -> Self {
        self.post("/zone/v1/hosts", &hosts(1..=count, true)).ok();
        self
    }

    pub(crate) fn with_example_hosts(self) -> Self {
        self.cli(&["hosts", "add", &example("hosts.csv"), "--ready"]).succeeded();
        self
    }

    /// Adds the example hosts, and deploys `shop.search.default` on them.
    pub(crate) fn with_example_application(self) -> Self {
        let server = self.with_example_hosts();
        server.cli(&["deploy", &example("search.toml")]).succeeded();
        server
    }

    pub(crate) fn pid(&self) -> u32 {
        self.process.id()
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        self.home.command(&[&["--server", &self.address], arguments].concat())
    }

    pub(crate) fn cli(&self, arguments: &[&str]) -> Ran {
        Process::start(self.command(arguments)).finish()
    }

    pub(crate) fn set_secret(&self, application: &str, name: &str, value: &str) -> Ran {
        self.home.write("tmp/value", value);
        let mut command = self.command(&["secrets", "set", application, name]);
        let output = command.stdin(std::fs::File::open(self.home.path("tmp/value")).unwrap()).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// The next entry of its log that has this message.
    pub(crate) fn wait_for_log(&mut self, message: &str) -> Value {
        logged(&mut self.process, message)
    }

    /// Stops the server with SIGTERM, which must succeed, and returns its log.
    #[track_caller]
    pub(crate) fn stop(self) -> Vec<Value> {
        let ran = self.process.signal("TERM");
        assert_eq!(ran.code, Some(0), "{ran:#?}");
        ran.stderr.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub(crate) fn end(&mut self) {
        self.process.end();
    }

    /// Kills it with SIGKILL, and gives its log.
    #[track_caller]
    pub(crate) fn kill(self) -> Vec<Value> {
        let ran = self.process.kill();
        assert_eq!(ran.code, None, "it had ended by itself: {ran:#?}");
        ran.stderr.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }
}

impl Deref for Server<'_> {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

fn logged(process: &mut Process, message: &str) -> Value {
    serde_json::from_str(&process.stderr.wait_for(&format!("\"message\":\"{message}\""))).unwrap()
}
