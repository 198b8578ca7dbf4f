//! Running a hook in a node's container, or in a container of its own.

use std::io;

use bollard::Docker;
use bollard::container::LogOutput;
use bollard::errors::Error;
use bollard::exec::StartExecResults;
use bollard::models::{ExecConfig, ExecInspectResponse};
use bollard::query_parameters::LogsOptions;
use futures_util::{Stream, StreamExt};
use procfs::process::all_processes;
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

use super::{Containers, container, failure, is_in_container, logs, name};
use crate::command::{CommandResult, OutputTail, result};
use crate::launch::{Environment, Launch};

impl Containers {
    pub(super) async fn run_beside(&self, launch: &Launch, command: Vec<String>, extra: Environment) -> CommandResult {
        let engine = self.client().await?;
        let config = ExecConfig {
            cmd: Some(command),
            env: Some(container::variables(launch.environment().into_iter().chain(extra))),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            ..ExecConfig::default()
        };
        let id = engine.create_exec(&name(&launch.folder), config).await.map_err(failure)?.id;
        let mut abandoned = Abandoned(Some((engine.clone(), id.clone())));
        let StartExecResults::Attached { output, .. } = engine.start_exec(&id, None).await.map_err(failure)? else {
            return Err(io::Error::other("the engine did not attach to it").into());
        };
        let (stdout, stderr) = read(output).await;
        let state = engine.inspect_exec(&id).await.map_err(failure)?;
        abandoned.0 = None;
        kill(&state);
        result(state.exit_code, &stdout, &stderr)
    }

    /// The hook's container has the service's name and no revision, so the next `find` removes one that was given up
    /// on, or that a crash has left.
    pub(super) async fn run_instead(&self, launch: &Launch, command: Vec<String>) -> CommandResult {
        let engine = self.client().await?;
        let name = name(&launch.folder);
        self.launch(&launch.folder, container::hook(launch, self.network.as_deref(), command)).await?;
        let (stdout, stderr) = read(engine.logs(&name, logs("all").map(|it| LogsOptions { follow: true, ..it }))).await;
        let end = engine.wait_container(&name, None).next().await;
        self.remove(&launch.folder).await?;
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

/// Kills a hook that is given up on before it has ended.
struct Abandoned(Option<(Docker, String)>);

impl Drop for Abandoned {
    fn drop(&mut self) {
        if let Some(((engine, id), runtime)) = self.0.take().zip(tokio::runtime::Handle::try_current().ok()) {
            runtime.spawn(async move { kill(&engine.inspect_exec(&id).await.ok()?) });
        }
    }
}

/// Kills what is left of a hook, which the API cannot do. A hook leads a process group. The engine may be in another PID
/// namespace, so the group is signalled only if it belongs to that container here too.
fn kill(hook: &ExecInspectResponse) -> Option<()> {
    let leader = i32::try_from(hook.pid?).ok().filter(|&pid| pid > 1)?;
    test_kill_process_group(Pid::from_raw(leader)?).ok()?;
    let member = all_processes().ok()?.flatten().find(|it| it.stat().is_ok_and(|stat| stat.pgrp == leader))?;
    let is_hook = is_in_container(&member, hook.container_id.as_ref()?);
    kill_process_group(Pid::from_raw(leader).filter(|_| is_hook)?, Signal::KILL).ok()
}
