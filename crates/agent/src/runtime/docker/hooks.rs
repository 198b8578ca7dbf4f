//! Running a hook in a node's container, or in a container of its own.

use std::io;

use bollard::container::LogOutput;
use bollard::errors::Error;
use bollard::exec::StartExecResults;
use bollard::models::{ExecConfig, ExecInspectResponse};
use bollard::query_parameters::LogsOptions;
use futures_util::{Stream, StreamExt};
use rustix::process::{Pid, Signal, kill_process};

use super::{Containers, container, failure, is_in_container, logs, name};
use crate::command::{CommandResult, OutputTail, result};
use crate::launch::{Environment, Launch};

impl Containers {
    pub(super) async fn run_beside(
        &self,
        launch: &Launch<'_>,
        command: Vec<String>,
        extra: Environment,
    ) -> CommandResult {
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
            return Err(io::Error::other("the engine did not attach to it").into());
        };
        let printed = launch.in_time(read(output)).await;
        let state = engine.inspect_exec(&id).await.map_err(failure)?;
        kill(&state);
        printed.and_then(|(stdout, stderr)| result(state.exit_code, &stdout, &stderr))
    }

    /// The hook's container has the service's name and no revision, so the next `find` removes one that a crash has
    /// left.
    pub(super) async fn run_instead(&self, launch: &Launch<'_>, command: Vec<String>) -> CommandResult {
        let engine = self.engine().await?;
        let name = name(launch.folder);
        self.launch(launch.folder, container::hook(launch, self.network.as_deref(), command)).await?;
        let run = async {
            let printed = read(engine.logs(&name, logs("all").map(|it| LogsOptions { follow: true, ..it }))).await;
            (printed, engine.wait_container(&name, None).next().await)
        };
        let outcome = launch.in_time(run).await;
        self.remove(launch.folder).await?;
        let ((stdout, stderr), end) = outcome?;
        let exit_code = match end {
            Some(Ok(end)) => Some(end.status_code),
            Some(Err(Error::DockerContainerWaitError { code, .. })) => Some(code),
            _ => None,
        };
        result(exit_code, &stdout, &stderr)
    }
}

async fn read(mut lines: impl Stream<Item = Result<LogOutput, Error>> + Unpin) -> (OutputTail, OutputTail) {
    let (mut stdout, mut stderr) = <(OutputTail, OutputTail)>::default();
    while let Some(Ok(line)) = lines.next().await {
        if matches!(line, LogOutput::StdErr { .. }) { &mut stderr } else { &mut stdout }.push(line.as_ref());
    }
    (stdout, stderr)
}

/// Kills a hook that still runs, which the API cannot do. The engine may be in another PID namespace, so the process is
/// signalled only if it belongs to that container here too.
fn kill(hook: &ExecInspectResponse) -> Option<()> {
    let process = procfs::process::Process::new(hook.pid?.try_into().ok()?).ok()?;
    let is_hook = hook.running == Some(true) && is_in_container(&process, hook.container_id.as_ref()?);
    kill_process(Pid::from_raw(process.pid).filter(|_| is_hook)?, Signal::KILL).ok()
}
