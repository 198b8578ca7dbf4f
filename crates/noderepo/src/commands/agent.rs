//! The `agent` command.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use agent::{AgentError, Identity, RuntimeOptions, Store, huge_pages};
use serde_json::json;
use types::counted;

use super::process::{start_log, stop_signal};
use crate::arguments::{Agent, HostOperations, Machine, Target};
use crate::connection::connect;
use crate::output::Output;
use crate::problem::Problem;

pub(super) async fn run(arguments: Agent, target: &Target, output: &Output) -> Result<(), Problem> {
    let Agent {
        data,
        allow_processes,
        docker_socket,
        network,
        firewall,
        allow_metadata,
        watchdog,
        stop_nodes,
        adopt,
        discard,
        re_enrol,
        leash,
        log_format,
        host_operations,
        machine,
    } = arguments;
    let options = RuntimeOptions { allow_processes, docker_socket, network, allow_metadata };
    if let Some(name) = watchdog {
        agent::run_watchdog(&data, options, &name).await;
        return Ok(());
    }
    let store = Rc::new(open(&data, leash).await?);
    if stop_nodes {
        let stopped = agent::stop_nodes(&store, options).await?;
        output.show(&json!({"stopped": stopped}), |_| format!("Stopped {}.", counted(stopped, "node")));
        return Ok(());
    }
    if let Some((node, folder)) = adopt {
        agent::adopt(&store, target.without_token()?, &identify(&store, target, machine).await?, &node, &folder)
            .await?;
        output.show(&json!({"node": node, "data": folder}), |_| format!("{} is the data of {node}.", folder.display()));
        return Ok(());
    }
    if let Some(id) = discard {
        agent::discard(&store, target.without_token()?, &identify(&store, target, machine).await?, options, &id)
            .await?;
        output.show(&json!({"discarded": id}), |_| format!("{id} is stopped and wiped."));
        return Ok(());
    }
    if re_enrol {
        let hostname = store.identity()?.map(|identity| identity.hostname).or(machine.hostname.clone());
        let hostname = enrol(&store, target, Machine { hostname, ..machine }).await?.hostname;
        output.show(&json!({"enrolled": hostname}), |_| format!("{hostname} has a new token. Start its agent."));
        return Ok(());
    }
    let stop = stop_signal(false)?;
    start_log(log_format, "info");
    let HostOperations {
        reboot_command,
        os_upgrade_command,
        os_version_command,
        firmware_command,
        agent_upgrade_command,
        boot_id_file,
    } = host_operations;
    let commands = agent::Commands {
        reboot: reboot_command,
        upgrade_os: os_upgrade_command,
        os_version: os_version_command,
        check_firmware: firmware_command,
        upgrade_agent: agent_upgrade_command,
        boot_id_file,
    };
    // The path is looked up now, since the system no longer knows a program by its path once it has been replaced.
    let program = super::process::own_program()?;
    let manage = async {
        let identity = identify(&store, target, machine).await?;
        tracing::info!(hostname = %identity.hostname, data = %data.display(), "managing the host");
        agent::run(&store, target.without_token()?, identity, options.clone(), commands, firewall).await?;
        let error =
            huge_pages::passed_on(|| std::process::Command::new(&program).args(std::env::args_os().skip(1)).exec());
        Err::<(), _>(Problem::new(format!("cannot start the new {}: {error}", program.display())))
    };
    tokio::select! {
        outcome = manage => outcome?,
        () = stop => {}
        () = end_of_input(), if leash => {}
    }
    if leash {
        agent::stop_nodes(&store, options).await?;
    }
    Ok(())
}

/// The last agent on a leash may still be stopping its nodes.
async fn open(data: &Path, is_patient: bool) -> Result<Store, AgentError> {
    for _ in 0..if is_patient { 600 } else { 0 } {
        match Store::open(data) {
            Err(AgentError::InUse(_)) => tokio::time::sleep(Duration::from_millis(100)).await,
            outcome => return outcome,
        }
    }
    Store::open(data)
}

/// Waits for the end of standard input. The reading has a thread of its own, which the runtime does not wait for when
/// it ends.
async fn end_of_input() {
    let (ended, end) = tokio::sync::oneshot::channel();
    std::thread::spawn(|| ended.send(std::io::copy(&mut std::io::stdin(), &mut std::io::sink()).is_ok()));
    let _ = end.await;
}

async fn identify(store: &Store, target: &Target, machine: Machine) -> Result<Identity, Problem> {
    match (store.identity()?, machine.hostname.clone()) {
        (Some(own), Some(other)) if own.is_enrolled && own.hostname != other => {
            Err(Problem::new(format!("the data folder belongs to {}; give {other} a folder of its own", own.hostname)))
        }
        (Some(own), _) if own.is_enrolled => Ok(own),
        (own, given) => {
            enrol(store, target, Machine { hostname: given.or(own.map(|it| it.hostname)), ..machine }).await
        }
    }
}

async fn enrol(store: &Store, target: &Target, machine: Machine) -> Result<Identity, Problem> {
    let Machine { hostname, address, vcpu, memory_gb, disk_gb, gpu_count, gpu_type, gpu_memory_gb, failure_domain } =
        machine;
    let machine = agent::Machine {
        hostname,
        address,
        vcpu,
        memory_gb,
        disk_gb,
        gpu_count,
        gpu_type,
        gpu_memory_gb,
        failure_domain,
    };
    Ok(agent::enrol(store, &connect(target)?, machine).await?)
}

impl From<AgentError> for Problem {
    fn from(error: AgentError) -> Self {
        match error {
            AgentError::Server(error) => error.into(),
            error => Self::new(error),
        }
    }
}
