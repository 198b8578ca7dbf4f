//! Running a hook in a node's container, or in one of its own.

use std::io;

use bollard::container::LogOutput;
use bollard::errors::Error;
use bollard::exec::StartExecResults;
use bollard::models::{ExecConfig, ExecInspectResponse};
use bollard::query_parameters::LogsOptions;
use futures_util::{Stream, StreamExt};
use rustix::process::{Pid, Signal, kill_process};

use super::{Containers, container, failure, logs, name};
use crate::launch::{Environment, Launch};
use crate::runtime::{Printed, answer};

/// The engine's failure, or else the hook's answer.
type HookResult = io::Result<Result<String, String>>;

impl Containers {
    pub(super) async fn run_beside(&self, launch: &Launch<'_>, command: Vec<String>, extra: Environment) -> HookResult {
        let engine = self.engine().await?;
        let config = ExecConfig {
            cmd: Some(command),
            env: Some(container::variables(launch.environment().into_iter().chain(extra))),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            ..ExecConfig::default()
        };
        let id = engine.create_exec(&name(launch.folder), config).await.map_err(failure)?.id;
        let StartExecResults::Attached { output, .. } = engine.start_exec(&id, None).await.map_err(failure)? else {
            return Ok(Err("the engine did not attach to it".into()));
        };
        let printed = launch.in_time(read(output)).await;
        let state = engine.inspect_exec(&id).await.map_err(failure)?;
        end(&state);
        Ok(printed.and_then(|(output, complaint)| answer(state.exit_code, &output, &complaint)))
    }

    /// The container has the service's name and no edition, so the next look clears away one that a crash has left.
    pub(super) async fn run_instead(&self, launch: &Launch<'_>, command: Vec<String>) -> HookResult {
        let (engine, name) = (self.engine().await?, name(launch.folder));
        self.launch(launch.folder, container::hook(launch, self.network.as_deref(), command)).await?;
        let run = async {
            let printed = read(engine.logs(&name, logs("all").map(|it| LogsOptions { follow: true, ..it }))).await;
            (printed, engine.wait_container(&name, None).next().await)
        };
        let outcome = launch.in_time(run).await.and_then(|((output, complaint), end)| match end {
            Some(Ok(end)) => answer(Some(end.status_code), &output, &complaint),
            Some(Err(Error::DockerContainerWaitError { code, .. })) => answer(Some(code), &output, &complaint),
            _ => answer(None, &output, &complaint),
        });
        self.remove(launch.folder).await.map(|()| outcome)
    }
}

async fn read(mut lines: impl Stream<Item = Result<LogOutput, Error>> + Unpin) -> (Printed, Printed) {
    let (mut output, mut complaint) = <(Printed, Printed)>::default();
    while let Some(Ok(line)) = lines.next().await {
        if matches!(line, LogOutput::StdErr { .. }) { &mut complaint } else { &mut output }.push(line.as_ref());
    }
    (output, complaint)
}

/// The API cannot end a hook. Its process id is the engine's, so it is signalled only if it is that container's here too.
fn end(hook: &ExecInspectResponse) -> Option<()> {
    let pid = hook.pid.filter(|_| hook.running == Some(true))?;
    let groups = std::fs::read_to_string(format!("/proc/{pid}/cgroup")).ok()?;
    let pid = Pid::from_raw(pid.try_into().ok()?)
        .filter(|_| hook.container_id.as_ref().is_some_and(|id| groups.contains(id)))?;
    kill_process(pid, Signal::KILL).ok()
}
