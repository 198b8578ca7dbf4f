//! `agent`.

use agent::{AgentError, Machine, Store};
use api::Client;
use serde_json::json;
use terms::counted;

use super::serve::{start_log, stop_signal};
use crate::arguments::Agent;
use crate::connection::connect;
use crate::output::Output;
use crate::problem::Problem;

pub(super) async fn run(arguments: Agent, server: &str, output: &Output) -> Result<(), Problem> {
    let Agent {
        data,
        allow_processes,
        stop_nodes,
        log_format,
        hostname,
        address,
        vcpu,
        memory_gb,
        disk_gb,
        failure_domain,
    } = arguments;
    let (stop, store) = (stop_signal()?, Store::open(&data)?);
    if stop_nodes {
        let stopped = agent::stop_nodes(&store).await?;
        output.show(&json!({"stopped": stopped}), |_| format!("Stopped {}.", counted(stopped, "node")));
        return Ok(());
    }
    start_log(log_format, "info");
    let identity = match store.identity()?.filter(|identity| identity.is_enrolled) {
        Some(identity) => identity,
        None => {
            let machine = Machine { hostname: hostname.clone(), address, vcpu, memory_gb, disk_gb, failure_domain };
            agent::enrol(&store, &connect(server)?, machine).await?
        }
    };
    if let Some(other) = hostname.filter(|hostname| *hostname != identity.hostname) {
        let (folder, own) = (data.display(), identity.hostname);
        return Err(Problem::new(format!("{folder} belongs to {own}; give {other} a folder of its own")));
    }
    tracing::info!(hostname = %identity.hostname, data = %data.display(), "keeping");
    tokio::select! {
        outcome = agent::run(store, Client::new(server)?, identity, allow_processes) => Ok(outcome?),
        () = stop => Ok(()),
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
