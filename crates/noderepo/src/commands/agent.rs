//! `agent`.

use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use agent::{AgentError, Identity, Means, Store};
use api::Client;
use serde_json::json;
use terms::counted;

use super::serve::{start_log, stop_signal};
use crate::arguments::{Agent, Machine};
use crate::connection::connect;
use crate::output::Output;
use crate::problem::Problem;

pub(super) async fn run(arguments: Agent, server: &str, output: &Output) -> Result<(), Problem> {
    let Agent { data, allow_processes, docker_socket, network, stop_nodes, adopt, leash, log_format, machine } =
        arguments;
    let (stop, store) = (stop_signal()?, Rc::new(open(&data, leash).await?));
    let means = Means { allow_processes, docker_socket, network };
    if stop_nodes {
        let stopped = agent::stop_nodes(&store, means).await?;
        output.show(&json!({"stopped": stopped}), |_| format!("Stopped {}.", counted(stopped, "node")));
        return Ok(());
    }
    if let Some((node, folder)) = adopt {
        agent::adopt(&store, Client::new(server)?, &identify(&store, server, machine).await?, &node, &folder).await?;
        output.show(&json!({"node": node, "data": folder}), |_| format!("{} is the data of {node}.", folder.display()));
        return Ok(());
    }
    start_log(log_format, "info");
    let keep = async {
        let identity = identify(&store, server, machine).await?;
        tracing::info!(hostname = %identity.hostname, data = %data.display(), "keeping");
        Ok::<_, Problem>(agent::run(&store, Client::new(server)?, identity, means.clone()).await?)
    };
    tokio::select! {
        outcome = keep => outcome?,
        () = stop => {}
        () = end_of_input(), if leash => {}
    }
    if leash {
        agent::stop_nodes(&store, means).await?;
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

/// It reads on a thread of its own, which the runtime does not wait for when it ends.
async fn end_of_input() {
    let (ended, end) = tokio::sync::oneshot::channel();
    std::thread::spawn(|| ended.send(std::io::copy(&mut std::io::stdin(), &mut std::io::sink()).is_ok()));
    let _ = end.await;
}

async fn identify(store: &Store, server: &str, machine: Machine) -> Result<Identity, Problem> {
    let Machine { hostname, address, vcpu, memory_gb, disk_gb, gpu_count, gpu_type, gpu_memory_gb, failure_domain } =
        machine;
    match (store.identity()?.filter(|identity| identity.is_enrolled), hostname) {
        (Some(own), Some(other)) if own.hostname != other => {
            Err(Problem::new(format!("the data folder belongs to {}; give {other} a folder of its own", own.hostname)))
        }
        (Some(own), _) => Ok(own),
        (None, hostname) => {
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
            Ok(agent::enrol(store, &connect(server)?, machine).await?)
        }
    }
}

impl From<AgentError> for Problem {
    fn from(error: AgentError) -> Self {
        match error {
            AgentError::Server(error) => error.into(),
            error => Self::new(error),
        }
    }
}
