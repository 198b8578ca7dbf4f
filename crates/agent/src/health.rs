//! Checking the health of a running service.

use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::LazyLock;
use std::time::Duration;

use api::zone_v1::Condition;
use tokio::net::TcpStream;
use types::{Blame, CommandLine, HttpProbe, Probe, Slug};

use crate::calls::{Calls, Freshness};
use crate::command::CommandError;
use crate::launch::Launch;
use crate::runtime::Runtime;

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
    Command(#[from] Rc<CommandError>),
}

impl ProbeError {
    /// A check that could not be run, or has yet to end, says nothing against the node.
    fn blame(&self) -> Blame {
        match self {
            Self::Command(error) if matches!(**error, CommandError::Unfinished) => Blame::Nobody,
            Self::Command(error) if matches!(**error, CommandError::Io(_) | CommandError::CannotRun { .. }) => {
                Blame::Agent
            }
            _ => Blame::Node,
        }
    }
}

/// Runs the check, and if that passes, the hooks that say more. Where there is no hook, the answer is yes, except that
/// a node has never drained without one. `veto` says how fresh the answer of the `safe_to_stop` hook must be.
pub(crate) async fn examine(calls: &mut Calls<'_, impl Runtime>, launch: &Rc<Launch>, veto: Freshness) -> Condition {
    if let Err(fault) = check(calls, launch).await {
        return Condition { blame: fault.blame(), ..unhealthy(format!("its health check fails: {fault}")) };
    }
    let hooks = &launch.run.hooks;
    let mut status_message = None;
    let mut ask = async |name: &str, hook: &CommandLine, freshness| {
        let note = |why| _ = status_message.get_or_insert(format!("its {name} hook says no: {why}"));
        calls.ask(launch, hook, freshness).await.map_err(note).ok()
    };
    Condition {
        fault: None,
        caught_up: ask("caught_up", &hooks.caught_up, Freshness::Latest).await.is_some(),
        drained: is_draining(launch) && ask("drain", &hooks.drain, Freshness::Latest).await.is_some(),
        safe_to_stop: ask("safe_to_stop", &hooks.safe_to_stop, veto).await.is_some(),
        role: ask("role", &hooks.role, Freshness::Latest).await.and_then(|role| role.to_lowercase().parse().ok()),
        status_message,
        ..Condition::default()
    }
}

pub(crate) fn is_draining(launch: &Launch) -> bool {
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

async fn check(calls: &mut Calls<'_, impl Runtime>, launch: &Rc<Launch>) -> Result<(), ProbeError> {
    let endpoint = |name: &Slug| {
        let endpoint = launch.node.member.address.zip(launch.run.ports.get(name).map(|port| port.number));
        endpoint.map(SocketAddr::from).ok_or(ProbeError::NoAddress)
    };
    let timeout = launch.health_timeout();
    match launch.run.probe() {
        None => Ok(()),
        Some(Probe::Command(line)) => {
            Ok(calls.ask_with(launch, line, Default::default(), timeout, Freshness::Latest).await.map(drop)?)
        }
        Some(Probe::Tcp(port)) => {
            let endpoint = endpoint(port)?;
            let connection = tokio::time::timeout(timeout, TcpStream::connect(endpoint)).await;
            connection.ok().and_then(Result::ok).map(drop).ok_or_else(|| ProbeError::NoAnswer(endpoint.to_string()))
        }
        Some(Probe::Http(HttpProbe { port, path })) => {
            get(&format!("http://{}/{}", endpoint(port)?, path.trim_start_matches('/')), timeout).await.map(drop)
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
