//! Any cloud or bare-metal system, behind one program.
//!
//! The program is run once for each call, with a JSON request on its standard input, and prints a JSON answer. Whatever
//! is not a well-formed answer, a timeout included, leaves the outcome unknown, and so is never taken for a refusal.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use rustix::process::{Pid, Signal, kill_process_group};
use serde::de::Error;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use types::provider::{Answer, Call, CloudError, Listed, MaintenanceEvent, Reply};
use types::{CloudErrorKind, FlavorName, MachineId, Span, Timestamp, Version, abridged};

use crate::Provider;

const PROTOCOL: u32 = 1;

/// A listing of 100,000 machines is about 25 MB. Only one listing of each kind is asked for at a time.
const LARGEST_LISTING_MB: u64 = 64;

/// Many other calls can be under way at once, and the largest answer to one has 2,000 addresses.
const LARGEST_ANSWER_MB: u64 = 1;

/// The number of bytes that are kept from the end of the standard error, or quoted from the start of an invalid answer.
const EXCERPT: usize = 4096;

/// The limit on a program's error message, which is shown in `status` and can be stored.
const LONGEST_MESSAGE: usize = 500;

#[derive(Debug, Clone)]
pub struct Exec {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    /// Where the program runs.
    pub folder: PathBuf,
    pub timeout: Duration,
}

#[derive(Serialize)]
struct Request<'a> {
    version: u32,
    #[serde(flatten)]
    call: &'a Call,
}

/// Every answer but a delivery is an object with one of these keys.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Response {
    Error(CloudError),
    Id(MachineId),
    Done(bool),
    Events(Vec<MaintenanceEvent>),
    NewerFlavors(BTreeMap<FlavorName, FlavorName>),
    OsVersions(Vec<Version>),
    Machines(Vec<Listed>),
}

impl Provider for Exec {
    fn call<'a>(&'a self, call: &'a Call, _: Timestamp) -> BoxFuture<'a, Answer> {
        Box::pin(async move {
            let output = tokio::time::timeout(self.timeout, self.run(call)).await;
            let answer = output.unwrap_or(Err(Failure::TimedOut(self.timeout.into()))).and_then(|output| {
                let start = || abridged(String::from_utf8_lossy(output.get(..EXCERPT).unwrap_or(&output)).trim());
                read(call, &output).map_err(|cause| Failure::Answer(start(), cause))
            });
            let unknown = |cause| CloudError::new(CloudErrorKind::Other, format!("{} {cause}", self.program.display()));
            let mut answer = answer.map_err(unknown).flatten();
            if let Err(error) = &mut answer {
                error.message = error.message.chars().take(LONGEST_MESSAGE).collect();
            }
            answer
        })
    }
}

/// Why a call has no answer. Each message follows the program's name.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("could not be run: {0}")]
    Run(#[from] std::io::Error),
    #[error("could not be listened to")]
    NoPipes,
    #[error("could not be read from: {0}")]
    Read(std::io::Error),
    #[error("did not answer within {0}")]
    TimedOut(Span),
    #[error("ended with {0}: {1}")]
    Exited(ExitStatus, String),
    #[error("printed over {megabytes} MB in answer to {call}, and was killed; have it log to its standard error")]
    Flooded { megabytes: u64, call: &'static str },
    #[error("gave the answer '{0}', which is not valid: {1}")]
    Answer(String, serde_json::Error),
}

impl Exec {
    async fn run(&self, call: &Call) -> Result<Vec<u8>, Failure> {
        let request = serde_json::to_vec(&Request { version: PROTOCOL, call }).map_err(std::io::Error::from)?;
        let mut child = Command::new(&self.program)
            .args(&self.arguments)
            .current_dir(&self.folder)
            .env_remove("NODEREPO_TOKEN")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let mut group = Group(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
        let input = child.stdin.take();
        // A program that ends without reading its request is judged by what it prints.
        let ask = async move { Some(input?.write_all(&request).await) };
        let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).ok_or(Failure::NoPipes)?;
        let (_, output, complaint) = tokio::try_join!(ask.map(Ok), read_answer(stdout, call), tail(stderr).map(Ok))?;
        let status = child.wait().await?;
        group.0 = None;
        if status.success() {
            return Ok(output);
        }
        Err(Failure::Exited(status, String::from_utf8_lossy(&complaint).trim().lines().last().unwrap_or("").into()))
    }
}

/// Kills an abandoned program and all that it has started, so that no process can act on an old request.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

async fn read_answer(pipe: impl AsyncRead + Unpin, call: &Call) -> Result<Vec<u8>, Failure> {
    let is_listing = matches!(call, Call::List { .. } | Call::Events { .. });
    let megabytes = if is_listing { LARGEST_LISTING_MB } else { LARGEST_ANSWER_MB };
    let mut pipe = pipe.take((megabytes << 20) + 1);
    let mut bytes = Vec::new();
    pipe.read_to_end(&mut bytes).await.map_err(Failure::Read)?;
    if pipe.limit() == 0 {
        return Err(Failure::Flooded { megabytes, call: call.name() });
    }
    Ok(bytes)
}

/// Reads a pipe to its end, so that the program is never blocked, and keeps only the last bytes.
async fn tail(mut pipe: impl AsyncRead + Unpin) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(16 * EXCERPT);
    while pipe.read_buf(&mut bytes).await.is_ok_and(|count| count > 0) {
        bytes.drain(..bytes.len().saturating_sub(EXCERPT));
    }
    bytes
}

/// A listing is parsed straight into its types, since a tree of JSON values can be 30 times as large as its text.
fn read(call: &Call, output: &[u8]) -> serde_json::Result<Answer> {
    if matches!(call, Call::Provision(_)) {
        let value: serde_json::Value = serde_json::from_slice(output)?;
        if value.get("error").is_none() {
            return serde_json::from_value(value).map(|it| Ok(Reply::Delivered(it)));
        }
    }
    let response = serde_json::from_slice(output).map_err(|error| match error.is_data() {
        true => error,
        false => Error::custom(format!("it must be a JSON object with just one key ({error})")),
    })?;
    let is_host_operation =
        matches!(call, Call::Destroy(_) | Call::ReplaceRootDisk { .. } | Call::GrowDisk { .. } | Call::Start(_));
    Ok(match (call, response) {
        (_, Response::Error(error)) => Err(error),
        (_, Response::Done(true)) if is_host_operation => Ok(Reply::Done),
        (_, Response::Done(false)) if is_host_operation => {
            Err(CloudError::new(CloudErrorKind::NotReady, "it is under way"))
        }
        (Call::Order(_), Response::Id(id)) => Ok(Reply::Ordered(id)),
        (Call::Events { .. }, Response::Events(events)) => Ok(Reply::Events(events)),
        (Call::NewerFlavors { .. }, Response::NewerFlavors(newer)) => Ok(Reply::NewerFlavors(newer)),
        (Call::OsVersions { .. }, Response::OsVersions(versions)) => Ok(Reply::OsVersions(versions)),
        (Call::List { .. }, Response::Machines(machines)) => Ok(Reply::Machines(machines)),
        _ => return Err(Error::custom("it is the answer to another call")),
    })
}

#[cfg(test)]
mod tests {
    use types::provider::Handle;

    use super::*;

    async fn destroy_with(script: &str, timeout: Duration) -> Answer {
        let exec =
            Exec { program: "sh".into(), arguments: vec!["-c".into(), script.into()], folder: ".".into(), timeout };
        let machine = Handle { token: None, id: Some(MachineId::fixed("m-1")), account: None };
        exec.call(&Call::Destroy(machine), Timestamp::default()).await
    }

    #[tokio::test]
    async fn only_a_well_formed_answer_settles_anything() {
        let unclear = [
            ("true", "not valid"),
            ("echo {}", "not valid"),
            (r#"echo '{"done": true, "id": "m-1"}'"#, "just one key"),
            (r#"echo '{"id": "m-1"}'"#, "another call"),
            (r#"echo '{"error": {"kind": "gone", "message": ""}}'"#, "not a valid kind of error"),
            (r#"echo '{"done": true}'; echo no credentials >&2; exit 3"#, "status: 3: no credentials"),
        ];
        for (script, words) in unclear {
            let error = destroy_with(script, Duration::from_mins(1)).await.unwrap_err();
            assert!(error.kind == CloudErrorKind::Other && error.message.contains(words), "{script}: {error:?}");
        }
    }

    #[tokio::test]
    async fn the_request_has_a_version_and_a_refusal_keeps_its_kind() {
        let script = r#"grep -q '{"version":1,"call":"destroy","token":null,"id":"m-1"' &&
            echo '{"error": {"kind": "throttled", "message": "later"}}'"#;
        assert_eq!(
            destroy_with(script, Duration::from_mins(1)).await,
            Err(CloudError::new(CloudErrorKind::Throttled, "later"))
        );
    }

    #[tokio::test]
    async fn a_program_that_floods_its_output_is_killed_at_the_limit() {
        let error = destroy_with("yes; sleep 600", Duration::from_secs(30)).await.unwrap_err();
        assert!(
            error.kind == CloudErrorKind::Other && error.message.contains("over 1 MB in answer to destroy"),
            "{error:?}"
        );
    }

    #[tokio::test]
    async fn only_the_end_of_a_long_standard_error_is_kept() {
        let kept = tail(tokio::io::repeat(b'x').take(8 << 20).chain(&b"the cause"[..])).await;
        assert!(kept.len() == EXCERPT && kept.ends_with(b"the cause"));
    }

    #[tokio::test]
    async fn a_program_that_hangs_is_given_up_on() {
        let error = destroy_with("sleep 600 & wait", Duration::from_secs(1)).await.unwrap_err();
        assert_eq!(error, CloudError::new(CloudErrorKind::Other, "sh did not answer within 1s"));
    }
}
