//! Hosts on this machine: each is an agent process, with a folder and loopback addresses of its own.
//!
//! These hosts are for trying things out. An agent stops its nodes and exits when its standard input closes, however
//! the server has ended. So the hosts are off while the server is off, and keep their data.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::process::Stdio;

use futures_util::future::{BoxFuture, join_all};
use serde::{Deserialize, Serialize};
use tokio::process::{Child, Command};
use tokio::sync::Mutex;
use types::provider::{Answer, Call, CloudError, Delivery, Handle, Listed, Order, Reply};
use types::{CloudErrorKind, MachineId, RequestToken, Timestamp};

use crate::Provider;

/// A host has the addresses 127.A.B.1 and up.
const MOST_NODE_ADDRESSES: u32 = 250;

const RECORDS: &str = "machines.json";

pub struct Local {
    setup: LocalSetup,
    machines: Mutex<Machines>,
}

pub struct LocalSetup {
    pub folder: PathBuf,
    /// The `noderepo` binary.
    pub program: PathBuf,
    pub server: SocketAddr,
    pub enrolment_token: String,
}

#[derive(Default)]
struct Machines {
    /// Every machine that has ever been ordered, since a token never buys a second machine.
    records: BTreeMap<RequestToken, Record>,
    agents: BTreeMap<MachineId, Child>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Record {
    tags: Listed,
    /// The A and B of the machine's addresses. Both are random, so that two zones on one machine do not collide.
    network: [u8; 2],
    node_addresses: u8,
    is_gone: bool,
}

impl Record {
    fn address(&self, last: u8) -> IpAddr {
        let [a, b] = self.network;
        [127, a, b, last].into()
    }
}

impl Provider for Local {
    fn call<'a>(&'a self, call: &'a Call, _: Timestamp) -> BoxFuture<'a, Answer> {
        Box::pin(async move {
            let outcome = self.answer(&mut *self.machines.lock().await, call).await;
            let failure =
                |error| CloudError::new(CloudErrorKind::Other, format!("{}: {error}", self.setup.folder.display()));
            outcome.map_err(failure)?
        })
    }
}

impl Local {
    /// Loads the machines from a folder. The machines are off until [`Self::power_on`].
    pub fn open(setup: LocalSetup) -> io::Result<Self> {
        fs::create_dir_all(&setup.folder)?;
        let path = setup.folder.join(RECORDS);
        let records = if path.try_exists()? { serde_json::from_slice(&fs::read(path)?)? } else { BTreeMap::new() };
        Ok(Self { setup, machines: Machines { records, agents: BTreeMap::new() }.into() })
    }

    pub async fn power_on(&self) -> io::Result<()> {
        let Machines { records, agents } = &mut *self.machines.lock().await;
        records.values().filter(|record| !record.is_gone).try_for_each(|record| self.boot(agents, record))
    }

    /// Stops every machine, and returns once nothing runs on any.
    pub async fn power_off(&self) {
        let Machines { records, agents } = &mut *self.machines.lock().await;
        let machines = records.values().filter(|record| !record.is_gone);
        join_all(machines.map(|record| self.halt(agents.remove(&record.tags.id), record))).await;
    }

    async fn answer(&self, machines: &mut Machines, call: &Call) -> io::Result<Answer> {
        let gone = || Ok(Err(CloudError::new(CloudErrorKind::Fatal, "there is no such machine")));
        Ok(Ok(match call {
            Call::Order(order) if order.node_addresses > MOST_NODE_ADDRESSES => {
                let message = format!("a local host has at most {MOST_NODE_ADDRESSES} node addresses");
                return Ok(Err(CloudError::new(CloudErrorKind::Fatal, message)));
            }
            Call::Order(order) => Reply::Ordered(self.order(machines, order)?),
            Call::Provision(machine) | Call::Start(machine) => {
                let Some(record) = machines.find(machine) else { return gone() };
                self.boot(&mut machines.agents, &record)?;
                if matches!(call, Call::Start(_)) { Reply::Done } else { Reply::Delivered(delivery(&record)) }
            }
            // A local machine has no root disk to replace: all that it has is on its data disk.
            Call::ReplaceRootDisk { machine, .. } => {
                let Some(record) = machines.find(machine) else { return gone() };
                self.halt(machines.agents.remove(&record.tags.id), &record).await?;
                Reply::Done
            }
            Call::Destroy(machine) => {
                if let Some(record) = machines.find(machine) {
                    self.halt(machines.agents.remove(&record.tags.id), &record).await?;
                    fs::remove_dir_all(self.folder(&record))?;
                    self.keep(machines, Record { is_gone: true, ..record })?;
                }
                Reply::Done
            }
            // A local machine's disk is a folder, which has no size.
            Call::GrowDisk { .. } => Reply::Done,
            Call::Events { .. } => Reply::Events(Vec::new()),
            Call::NewerFlavors { .. } => Reply::NewerFlavors(BTreeMap::new()),
            Call::OsVersions { .. } => Reply::OsVersions(Vec::new()),
            Call::List { zone, .. } => {
                let ours = machines.records.values().filter(|record| !record.is_gone && record.tags.zone == *zone);
                Reply::Machines(ours.map(|record| record.tags.clone()).collect())
            }
        }))
    }

    fn order(&self, machines: &mut Machines, order: &Order) -> io::Result<MachineId> {
        if let Some(record) = machines.records.get(&order.token) {
            return Ok(record.tags.id.clone());
        }
        let is_free = |network: &[u8; 2]| {
            (1..255).contains(&network[0]) && machines.records.values().all(|it| it.is_gone || it.network != *network)
        };
        let first = RandomState::new().hash_one(&order.token) as u16;
        let network = (0..=u16::MAX).map(|step| first.wrapping_add(step).to_be_bytes()).find(is_free);
        let id: MachineId = format!("local-{}", machines.records.len() + 1).parse().map_err(io::Error::other)?;
        let record = Record {
            tags: order.listed_as(id.clone()),
            network: network.ok_or(io::ErrorKind::AddrNotAvailable)?,
            node_addresses: order.node_addresses as u8,
            is_gone: false,
        };
        self.keep(machines, record).map(|()| id)
    }

    fn keep(&self, machines: &mut Machines, record: Record) -> io::Result<()> {
        let mut records = machines.records.clone();
        records.insert(record.tags.token.clone(), record);
        let mut file = tempfile::NamedTempFile::new_in(&self.setup.folder)?;
        serde_json::to_writer(&mut file, &records)?;
        file.as_file().sync_all()?;
        file.persist(self.setup.folder.join(RECORDS))?;
        machines.records = records;
        Ok(())
    }

    fn folder(&self, record: &Record) -> PathBuf {
        self.setup.folder.join(record.tags.id.as_str())
    }

    /// Starts a machine's agent. The agent's nodes find the binary on their path, whether or not it is installed.
    fn agent(&self, record: &Record) -> io::Result<Command> {
        let folder = self.folder(record);
        let LocalSetup { program, server, enrolment_token, .. } = &self.setup;
        fs::create_dir_all(&folder)?;
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let folders = program.parent().map(PathBuf::from).into_iter().chain(std::env::split_paths(&inherited));
        let path: OsString = std::env::join_paths(folders).map_err(io::Error::other)?;
        let mut command = Command::new(program);
        command.args(["agent", "--server", &server.to_string(), "--data"]).arg(&folder);
        command.env("NODEREPO_TOKEN", enrolment_token).env("PATH", path).process_group(0).stdout(Stdio::null());
        command.stderr(File::options().create(true).append(true).open(folder.join("agent.log"))?);
        Ok(command)
    }

    /// An agent that has been killed stays dead, as a broken machine would.
    fn boot(&self, agents: &mut BTreeMap<MachineId, Child>, record: &Record) -> io::Result<()> {
        if !agents.contains_key(&record.tags.id) {
            let mut agent = self.agent(record)?;
            agent.args(["--hostname", record.tags.hostname.as_str(), "--address", &record.address(1).to_string()]);
            agents.insert(
                record.tags.id.clone(),
                agent.args(["--allow-processes", "--leash"]).stdin(Stdio::piped()).spawn()?,
            );
        }
        Ok(())
    }

    async fn halt(&self, agent: Option<Child>, record: &Record) -> io::Result<()> {
        // Waiting closes the agent's input. An agent that did not end by itself has left its nodes running.
        if let Some(mut agent) = agent
            && agent.wait().await?.success()
        {
            return Ok(());
        }
        let status = self.agent(record)?.arg("--stop-nodes").stdin(Stdio::null()).status().await?;
        if status.success() { Ok(()) } else { Err(io::Error::other("its nodes could not be stopped; see agent.log")) }
    }
}

impl Machines {
    fn find(&self, machine: &Handle) -> Option<Record> {
        let by_id = || self.records.values().find(|record| Some(&record.tags.id) == machine.id.as_ref());
        machine.token.as_ref().map_or_else(by_id, |token| self.records.get(token)).filter(|it| !it.is_gone).cloned()
    }
}

fn delivery(record: &Record) -> Delivery {
    let node_addresses = (0..record.node_addresses).map(|number| record.address(number.saturating_add(2))).collect();
    Delivery { addresses: vec![record.address(1)], node_addresses, failure_domain: None, extra_id: None }
}
