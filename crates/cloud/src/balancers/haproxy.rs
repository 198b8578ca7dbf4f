//! Any number of HAProxies, through their runtime API.
//!
//! The operator declares a proxy `noderepo-PORT` for each port, with a template of servers. A load balancer is the
//! proxy of its port, and a real is one of those servers given an address. So no change needs a reload.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use ipnet::IpNet;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpStream, UnixStream};
use types::balancer::{Answer, Call, Finding, Front, Instance, Real, Spec};
use types::provider::CloudError;
use types::{CloudErrorKind, Span, abridged};

use super::Balancers;

const TIMEOUT: Duration = Duration::from_secs(5);

/// A line of commands must fit HAProxy's buffer, which is 16 kB unless it is tuned.
const COMMANDS_IN_A_LINE: usize = 50;

/// The state of 10,000 servers is about 1 MB.
const LARGEST_ANSWER: u64 = 16 << 20;

/// The bit of `srv_admin_state` for forced maintenance. The next constant is the `srv_op_state` of a running server.
const MAINTENANCE: u32 = 0x01;
const RUNNING: u32 = 2;

/// The port that marks a server as free, since a server's address cannot be removed.
const UNUSED_PORT: u16 = 1;

#[derive(Debug, Clone)]
pub struct Haproxy {
    pub front: Front,
    /// The networks that the HAProxies connect to the nodes from.
    pub networks: BTreeSet<IpNet>,
    pub sockets: Vec<Socket>,
}

/// A `stats socket` of level `admin`.
#[derive(Debug, Clone)]
pub enum Socket {
    Unix(PathBuf),
    Tcp(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Server {
    name: String,
    address: Option<SocketAddr>,
    is_enabled: bool,
    is_up: bool,
}

enum Failure {
    /// The HAProxy is not running, so it routes nothing. The zone configures it again when it is back.
    NotRunning(io::Error),
    NoProxy,
    Other(String),
}

impl Balancers for Haproxy {
    fn call<'a>(&'a self, call: &'a Call) -> BoxFuture<'a, Answer> {
        Box::pin(async move {
            let port = call.spec().port;
            let none = BTreeSet::new();
            let (reals, leaving) =
                if let Call::Apply(spec) = call { (&spec.reals, &spec.leaving) } else { (&none, &none) };
            let outcomes = join_all(self.sockets.iter().map(|socket| socket.route(port, reals, leaving))).await;
            if let Call::Remove(_) = call {
                let emptied = outcomes.into_iter().map(|it| if let Err(Failure::NoProxy) = it { Ok(()) } else { it });
                return self.gather(port, emptied).map(|_| None);
            }
            self.gather(port, outcomes)?;
            Ok(Some(Instance { networks: self.networks.clone(), ..Instance::at(self.front.clone()) }))
        })
    }

    fn examine<'a>(&'a self, spec: &'a Spec) -> BoxFuture<'a, Result<Finding, CloudError>> {
        Box::pin(async move {
            let states = self.gather(spec.port, join_all(self.sockets.iter().map(|it| it.servers(spec.port))).await)?;
            let healthy = |servers: &Vec<Server>| servers.iter().filter(|it| it.is_enabled && it.is_up).count();
            Ok(Finding::of(spec, states.iter().map(healthy).min().unwrap_or(0)))
        })
    }
}

impl Haproxy {
    /// Collects the results of the HAProxies that are running. At least one must be running.
    fn gather<T>(
        &self,
        port: u16,
        outcomes: impl IntoIterator<Item = Result<T, Failure>>,
    ) -> Result<Vec<T>, CloudError> {
        let mut values = Vec::new();
        let mut absence = None;
        for (socket, outcome) in self.sockets.iter().zip(outcomes) {
            let error = |kind, what: String| CloudError::new(kind, format!("the HAProxy at {socket} {what}"));
            match outcome {
                Ok(value) => values.push(value),
                Err(Failure::NotRunning(cause)) => {
                    absence = Some(error(CloudErrorKind::Other, format!("does not run: {cause}")))
                }
                Err(Failure::NoProxy) => {
                    let what = format!("has no proxy {}; add what `noderepo endpoints haproxy` prints", proxy(port));
                    return Err(error(CloudErrorKind::Fatal, what));
                }
                Err(Failure::Other(what)) => return Err(error(CloudErrorKind::Other, what)),
            }
        }
        absence.filter(|_| values.is_empty()).map_or(Ok(values), Err)
    }

    /// The section that HAProxy's configuration needs once.
    ///
    /// After a reload the old process keeps its connections, and the admin socket no longer leads to it. Without a
    /// bound, clients would stay connected to a node that has failed or has lost its role.
    pub fn global_section(drain: Span) -> String {
        format!("global\n    hard-stop-after {}s\n", drain.secs().max(1))
    }

    /// The section that HAProxy's configuration needs for one port, with room for `servers` reals.
    pub fn section(port: u16, servers: u32) -> String {
        // A server that starts without an address cannot be given one.
        let template = format!("server-template s {servers} 0.0.0.0:{UNUSED_PORT} check disabled");
        format!("listen {}\n    bind :{port}\n    {template}\n", proxy(port))
    }
}

fn proxy(port: u16) -> String {
    format!("noderepo-{port}")
}

impl Socket {
    async fn route(&self, port: u16, reals: &BTreeSet<Real>, leaving: &BTreeSet<Real>) -> Result<(), Failure> {
        let addresses = |reals: &BTreeSet<Real>| BTreeSet::from_iter(reals.iter().map(|real| real.address));
        let wanted = addresses(reals);
        let mut servers = self.servers(port).await?;
        let mut said = String::new();
        let commands = commands(&proxy(port), &servers, &wanted, &addresses(leaving));
        for line in commands.chunks(COMMANDS_IN_A_LINE) {
            said += &self.ask(&line.join("; ")).await?;
        }
        // A command that works usually prints nothing, but not always. So the resulting state is judged, not the
        // output.
        if !commands.is_empty() {
            servers = self.servers(port).await?;
        }
        let enabled = BTreeSet::from_iter(servers.iter().filter(|it| it.is_enabled).filter_map(|it| it.address));
        if enabled == wanted {
            Ok(())
        } else if enabled.is_subset(&wanted) && servers.len() < wanted.len() + leaving.len() {
            let has = servers.len();
            let needs = wanted.len() + leaving.len();
            Err(Failure::Other(format!(
                "has {has} servers in {}, and needs {needs}; raise its server-template",
                proxy(port)
            )))
        } else {
            Err(Failure::Other(format!("did not do as it was told, and said '{}'", abridged(said.trim()))))
        }
    }

    async fn servers(&self, port: u16) -> Result<Vec<Server>, Failure> {
        let answer = self.ask(&format!("show servers state {}", proxy(port))).await?;
        let unclear = || Failure::Other(format!("gave the answer '{}'", abridged(answer.trim())));
        if answer.starts_with("Can't find backend") {
            Err(Failure::NoProxy)
        } else {
            read_servers(&answer).ok_or_else(unclear)
        }
    }

    async fn ask(&self, line: &str) -> Result<String, Failure> {
        async fn exchange(mut stream: impl AsyncRead + AsyncWrite + Unpin, line: &str) -> io::Result<String> {
            let mut answer = String::new();
            stream.write_all(format!("{line}\n").as_bytes()).await?;
            stream.take(LARGEST_ANSWER).read_to_string(&mut answer).await.map(|_| answer)
        }
        let answer = tokio::time::timeout(TIMEOUT, async {
            match self {
                Self::Unix(path) => exchange(UnixStream::connect(path).await?, line).await,
                Self::Tcp(address) => exchange(TcpStream::connect(address).await?, line).await,
            }
        });
        answer.await.unwrap_or_else(|_| Err(ErrorKind::TimedOut.into())).map_err(|error| match error.kind() {
            ErrorKind::ConnectionRefused | ErrorKind::NotFound => Failure::NotRunning(error),
            _ => Failure::Other(format!("does not answer: {error}")),
        })
    }
}

/// Parses the servers' state: the format's version, a line that names the columns, and then a line for each server.
fn read_servers(answer: &str) -> Option<Vec<Server>> {
    let mut lines = answer.strip_prefix("1\n# ")?.lines();
    let columns = lines.next()?.split(' ');
    let server = |line: &str| {
        let cells = BTreeMap::from_iter(columns.clone().zip(line.split(' ')));
        let number = |column| cells.get(column)?.parse::<u32>().ok();
        let address = cells.get("srv_addr")?.parse().ok().zip(cells.get("srv_port")?.parse().ok());
        Some(Server {
            name: String::from(*cells.get("srv_name")?),
            address: address
                .filter(|&(_, port)| port != UNUSED_PORT)
                .map(|(address, port)| SocketAddr::new(address, port)),
            is_enabled: number("srv_admin_state")? & MAINTENANCE == 0,
            is_up: number("srv_op_state")? == RUNNING,
        })
    };
    lines.filter(|line| !line.is_empty()).map(server).collect()
}

/// The commands that bring the servers to the wanted state. New servers are enabled before old ones are disabled.
fn commands(
    proxy: &str,
    servers: &[Server],
    wanted: &BTreeSet<SocketAddr>,
    leaving: &BTreeSet<SocketAddr>,
) -> Vec<String> {
    let mut missing = wanted.clone();
    let mut adding = Vec::new();
    let mut removing = Vec::new();
    let mut free = Vec::new();
    for Server { name, address, is_enabled, .. } in servers {
        let server = format!("{proxy}/{name}");
        match address {
            Some(address) if missing.remove(address) => {
                adding.extend((!is_enabled).then(|| format!("set server {server} state ready")));
            }
            Some(address) => {
                removing.extend(is_enabled.then(|| format!("set server {server} state maint")));
                if !leaving.contains(address) {
                    removing.push(format!("shutdown sessions server {server}"));
                    removing.push(format!("set server {server} addr {} port {UNUSED_PORT}", address.ip()));
                    free.push((true, server));
                }
            }
            None => free.push((false, server)),
        }
    }
    free.sort_by_key(|&(is_freed_now, _)| is_freed_now);
    for (address, (is_freed_now, server)) in missing.into_iter().zip(free) {
        let commands = if is_freed_now { &mut removing } else { &mut adding };
        commands.push(format!("set server {server} addr {} port {}", address.ip(), address.port()));
        commands.push(format!("set server {server} state ready"));
    }
    [adding, removing].concat()
}

impl fmt::Display for Socket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unix(path) => path.display().fmt(f),
            Self::Tcp(address) => f.write_str(address),
        }
    }
}
