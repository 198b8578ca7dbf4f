//! What the commands that keep running have in common: a port, a log, and a way to be stopped.

use std::io::IsTerminal;
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;

use tokio::net::TcpSocket;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use crate::arguments::LogFormat;
use crate::problem::Problem;

/// After a restart every agent connects at once. The system may allow fewer.
const BACKLOG: u32 = 65_535;

pub(super) fn own_program() -> Result<PathBuf, Problem> {
    std::env::current_exe().map_err(|error| Problem::new(format!("cannot find this program: {error}")))
}

pub(super) fn bind(address: SocketAddr) -> Result<(TcpListener, SocketAddr), Problem> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() };
    let bound = socket.and_then(|socket| {
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        let listener = socket.listen(BACKLOG)?;
        Ok((listener.local_addr()?, listener.into_std()?))
    });
    bound.map(|(address, listener)| (listener, address)).map_err(|error| {
        Problem::new(format!("cannot listen on {address}: {error}; choose another address with --listen"))
    })
}

/// Resolves at the first SIGTERM or SIGINT from now on, and with `of_terminal` at SIGHUP too.
///
/// Otherwise SIGHUP ends nothing, since tools that renew certificates or rotate logs send it to daemons.
pub(super) fn stop_signal(of_terminal: bool) -> Result<impl Future<Output = ()>, Problem> {
    let listen = |kind| signal(kind).map_err(|error| Problem::new(format!("cannot listen for signals: {error}")));
    let mut terminate = listen(SignalKind::terminate())?;
    let mut interrupt = listen(SignalKind::interrupt())?;
    let mut hangup = listen(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            _ = hangup.recv(), if of_terminal => {}
        }
        tracing::info!("stopping");
    })
}

pub(super) fn start_log(format: Option<LogFormat>, level: &str) {
    let is_terminal = std::io::stderr().is_terminal();
    let filter = EnvFilter::try_from_env("NODEREPO_LOG")
        .unwrap_or_else(|_| EnvFilter::new(format!("{level},zookeeper_client=off")));
    // A log that cannot be written, on a full disk say, must not take the server with it.
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).log_internal_errors(false);
    match format.unwrap_or(if is_terminal { LogFormat::Text } else { LogFormat::Json }) {
        LogFormat::Text => log.with_ansi(is_terminal).with_target(false).init(),
        LogFormat::Json => log.json().flatten_event(true).init(),
    }
}
