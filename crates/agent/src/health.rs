//! Finding out how a running service is.

use std::net::SocketAddr;
use std::sync::LazyLock;
use std::time::Duration;

use api::zone_v1::Condition;
use tokio::net::TcpStream;
use types::{Blame, CommandLine, HealthCheck, Slug};

use crate::launch::Launch;
use crate::runtime::Runtime;

const CHECK_TIMEOUT: Duration = Duration::from_secs(2);

/// Runs the check, and if that passes, the hooks that say more. Where there is no hook, the answer is yes, except that
/// a node has never drained without one.
pub(crate) async fn examine(runtime: &impl Runtime, launch: &Launch<'_>) -> Condition {
    if let Err(fault) = check(runtime, launch).await {
        return unhealthy(format!("its health check fails: {fault}"));
    }
    let (hooks, mut status_message) = (&launch.run.hooks, None);
    let mut ask = async |name: &str, hook: &CommandLine| {
        let answer = runtime.hook(launch, hook).await;
        answer
            .inspect_err(|why| _ = status_message.get_or_insert_with(|| format!("its {name} hook says no: {why}")))
            .ok()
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
pub(crate) fn held_up(why: String) -> Condition {
    Condition { blame: Blame::Nobody, ..unhealthy(why) }
}

/// A node that is not well vetoes nothing.
pub(crate) fn unhealthy(fault: String) -> Condition {
    Condition { fault: Some(fault), safe_to_stop: true, ..Condition::default() }
}

async fn check(runtime: &impl Runtime, launch: &Launch<'_>) -> Result<(), String> {
    let endpoint = |name: &Slug| {
        let endpoint = launch.node.member.address.zip(launch.run.ports.get(name).map(|port| port.number));
        endpoint.map(SocketAddr::from).ok_or("the node has no address")
    };
    match &launch.run.health {
        None => Ok(()),
        Some(HealthCheck::Command(line)) => runtime.hook(launch, line).await.map(drop),
        Some(HealthCheck::Tcp(port)) => {
            let endpoint = endpoint(port)?;
            let connection = tokio::time::timeout(CHECK_TIMEOUT, TcpStream::connect(endpoint)).await;
            connection.ok().and_then(Result::ok).map(drop).ok_or_else(|| format!("nothing answers at {endpoint}"))
        }
        Some(HealthCheck::Http { port, path }) => {
            get(&format!("http://{}/{}", endpoint(port)?, path.trim_start_matches('/')), CHECK_TIMEOUT).await.map(drop)
        }
    }
}

/// Asks a service on this host for a page. Anything but success is an error.
pub(crate) async fn get(url: &str, timeout: Duration) -> Result<reqwest::Response, String> {
    static CLIENT: LazyLock<reqwest::Result<reqwest::Client>> = LazyLock::new(|| {
        let builder = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        builder.tls_certs_only([]).pool_max_idle_per_host(0).build()
    });
    match CLIENT.as_ref().map_err(ToString::to_string)?.get(url).timeout(timeout).send().await {
        Ok(answer) if answer.status().is_success() => Ok(answer),
        Ok(answer) => Err(format!("{url} answers {}", answer.status())),
        Err(_) => Err(format!("nothing answers at {url}")),
    }
}
