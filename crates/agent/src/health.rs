//! Checking the health of a running service.

use std::net::SocketAddr;
use std::sync::LazyLock;
use std::time::Duration;

use api::zone_v1::Condition;
use tokio::net::TcpStream;
use types::{Blame, CommandLine, HealthCheck, Slug};

use crate::command::CommandError;
use crate::launch::Launch;
use crate::runtime::Runtime;

const CHECK_TIMEOUT: Duration = Duration::from_secs(2);

/// Why a health check has failed, or a service's page cannot be read.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ProbeError {
    #[error("the node has no address")]
    NoAddress,
    #[error("nothing answers at {0}")]
    NoAnswer(String),
    #[error("{url} answers {status}")]
    Status { url: String, status: reqwest::StatusCode },
    #[error("{0} broke off its answer")]
    BrokeOff(String),
    #[error("{url} has over {megabytes} MB")]
    TooLarge { url: String, megabytes: usize },
    #[error(transparent)]
    NoClient(#[from] &'static reqwest::Error),
    #[error(transparent)]
    Command(#[from] CommandError),
}

/// Runs the check, and if that passes, the hooks that say more. Where there is no hook, the answer is yes, except that
/// a node has never drained without one.
pub(crate) async fn examine(runtime: &impl Runtime, launch: &Launch<'_>) -> Condition {
    if let Err(fault) = check(runtime, launch).await {
        return unhealthy(format!("its health check fails: {fault}"));
    }
    let hooks = &launch.run.hooks;
    let mut status_message = None;
    let mut ask = async |name: &str, hook: &CommandLine| {
        let note = |why| _ = status_message.get_or_insert(format!("its {name} hook says no: {why}"));
        runtime.hook(launch, hook).await.map_err(note).ok()
    };
    Condition {
        fault: None,
        caught_up: ask("caught_up", &hooks.caught_up).await.is_some(),
        drained: is_draining(launch) && ask("drain", &hooks.drain).await.is_some(),
        safe_to_stop: ask("safe_to_stop", &hooks.safe_to_stop).await.is_some(),
        role: ask("role", &hooks.role).await.and_then(|role| role.to_lowercase().parse().ok()),
        status_message,
        ..Condition::default()
    }
}

pub(crate) fn is_draining(launch: &Launch<'_>) -> bool {
    launch.node.may_drain && !launch.node.is_frozen && !launch.run.hooks.drain.is_empty()
}

/// The condition of a node that does not run, through no fault of its own or of its host.
pub(crate) fn waiting(why: String) -> Condition {
    Condition { blame: Blame::Nobody, ..unhealthy(why) }
}

/// An unhealthy node is always safe to stop.
pub(crate) fn unhealthy(fault: String) -> Condition {
    Condition { fault: Some(fault), safe_to_stop: true, ..Condition::default() }
}

async fn check(runtime: &impl Runtime, launch: &Launch<'_>) -> Result<(), ProbeError> {
    let endpoint = |name: &Slug| {
        let endpoint = launch.node.member.address.zip(launch.run.ports.get(name).map(|port| port.number));
        endpoint.map(SocketAddr::from).ok_or(ProbeError::NoAddress)
    };
    match &launch.run.health {
        None => Ok(()),
        Some(HealthCheck::Command(line)) => Ok(runtime.hook(launch, line).await.map(drop)?),
        Some(HealthCheck::Tcp(port)) => {
            let endpoint = endpoint(port)?;
            let connection = tokio::time::timeout(CHECK_TIMEOUT, TcpStream::connect(endpoint)).await;
            connection.ok().and_then(Result::ok).map(drop).ok_or_else(|| ProbeError::NoAnswer(endpoint.to_string()))
        }
        Some(HealthCheck::Http { port, path }) => {
            get(&format!("http://{}/{}", endpoint(port)?, path.trim_start_matches('/')), CHECK_TIMEOUT).await.map(drop)
        }
    }
}

/// Asks a service on this host for a page. Anything but success is an error.
pub(crate) async fn get(url: &str, timeout: Duration) -> Result<reqwest::Response, ProbeError> {
    static CLIENT: LazyLock<reqwest::Result<reqwest::Client>> = LazyLock::new(|| {
        let builder = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        builder.tls_certs_only([]).pool_max_idle_per_host(0).build()
    });
    match CLIENT.as_ref()?.get(url).timeout(timeout).send().await {
        Ok(answer) if answer.status().is_success() => Ok(answer),
        Ok(answer) => Err(ProbeError::Status { url: url.into(), status: answer.status() }),
        Err(_) => Err(ProbeError::NoAnswer(url.into())),
    }
}
