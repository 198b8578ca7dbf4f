//! A machine of the simulated world, behind the interfaces through which the real agent reaches it.

use std::cell::RefMut;
use std::future::pending;
use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use agent::{
    CALL_TIMEOUT, CommandError, CommandResult, Datagrams, Environment, Incoming, Launch, LinkError, NodeFolder,
    NotReady, Outgoing, Platform, Protection, RunningRevision, Runtime, Server, StartError,
};
use api::zone_v1::{AssignedNode, Assignment, Cpu, Heartbeat, HeartbeatResponse, Poll, RelocationOrder};
use blobstore::DataKey;
use futures_util::future::LocalBoxFuture;
use serde_json::Value;
use tokio::sync::{Mutex, mpsc};
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use types::{Hostname, SnapshotId, Version};

use super::database::HEALTH;
use super::world::{Service, Shared, Side, World, host_at};
use crate::hosts::{REPLICA_FILE, Task};

#[derive(Clone)]
pub(super) struct Machine {
    pub(super) shared: Shared,
    pub(super) host: usize,
    pub(super) booted_at: Instant,
    pub(super) clock_rate: f64,
}

impl Machine {
    fn world(&self) -> RefMut<'_, World> {
        self.shared.borrow_mut()
    }

    fn with_service<T>(&self, folder: &NodeFolder, look: impl FnOnce(&mut Service) -> T) -> Option<T> {
        self.world().service_mut(self.host).filter(|service| service.folder == *folder).map(look)
    }

    /// Takes a message one way, and fails after a while if it is lost.
    async fn carry(&self, from: Side, to: Side) -> Result<(), LinkError> {
        let delay = self.world().delay(20);
        sleep(delay).await;
        if !self.world().reaches(from, to) {
            sleep(CALL_TIMEOUT).await;
            return Err(LinkError::Timeout);
        }
        Ok(())
    }
}

struct Port {
    machine: Machine,
    address: SocketAddr,
    inbox: Mutex<mpsc::UnboundedReceiver<(Vec<u8>, SocketAddr)>>,
}

impl Datagrams for Port {
    /// A datagram may be lost, be late, or come again long after.
    fn send(&self, to: SocketAddr, datagram: &[u8]) {
        let mut world = self.machine.world();
        let is_reached = |&target: &usize| world.reaches(Side::Agent(self.machine.host), Side::Agent(target));
        let Some(target) = host_at(to.ip()).filter(is_reached) else { return };
        let copies = if world.has_faults && world.rng.one_in(20) { 2 * world.rng.range(0..=1) } else { 1 };
        let Some(port) = world.hosts.get(target).and_then(|machine| machine.port.clone()) else { return };
        for copy in 0..copies {
            let delay = if copy == 0 { world.delay(5) } else { world.millis(0..=20_000) };
            let (port, received) = (port.clone(), (datagram.to_vec(), self.address));
            world.spawn(async move {
                sleep(delay).await;
                let _ = port.send(received);
            });
        }
    }

    fn receive(&self) -> LocalBoxFuture<'_, io::Result<(Vec<u8>, SocketAddr)>> {
        Box::pin(async { self.inbox.lock().await.recv().await.ok_or(io::ErrorKind::BrokenPipe.into()) })
    }
}

impl Platform for Machine {
    type Runtime = Self;
    type Server = Self;

    fn runtime(&self) -> &Self {
        self
    }

    fn server(&self) -> &Self {
        self
    }

    fn since_boot(&self) -> Duration {
        self.booted_at.elapsed().mul_f64(self.clock_rate)
    }

    fn start_watchdog(&self, folder: &NodeFolder) -> io::Result<()> {
        let mut world = self.world();
        let watchdogs = &mut world.hosts.get_mut(self.host).ok_or(io::ErrorKind::NotFound)?.watchdogs;
        if watchdogs.get(folder.name()).is_none_or(Task::is_over) {
            let (machine, folder, task) = (self.clone(), folder.clone(), Task::default());
            let life = task.0.clone();
            watchdogs.insert(folder.name().into(), task);
            world.spawn(async move { life.live(agent::guard_lease(&machine, &folder, || machine.since_boot())).await });
        }
        Ok(())
    }

    fn open_datagrams(&self, address: SocketAddr) -> io::Result<Rc<dyn Datagrams>> {
        let (sender, inbox) = mpsc::unbounded_channel();
        self.world().hosts.get_mut(self.host).ok_or(io::ErrorKind::NotFound)?.port = Some(sender);
        Ok(Rc::new(Port { machine: self.clone(), address, inbox: inbox.into() }))
    }

    /// A replica is replaced, and never relocated.
    fn send_folder(&self, _: &NodeFolder, _: &RelocationOrder) -> io::Result<Box<dyn Outgoing>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn receive_folder(&self, _: &NodeFolder, _: &RelocationOrder) -> io::Result<Box<dyn Incoming>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn wants_acls(&self) -> bool {
        false
    }

    fn firewall_gap(&self, _: &AssignedNode) -> Option<String> {
        None
    }

    async fn protect(&self, _: &[AssignedNode]) {}

    fn note_started(&self) {}

    fn protection(&self) -> Protection {
        Protection { has_firewall: Some(false), ..Protection::default() }
    }

    async fn protection_changed(&self) {
        pending().await
    }

    async fn query(&self, _: &str) -> CommandResult {
        Ok(String::new())
    }

    async fn run_detached(&self, _: &str, _: Option<&Version>, _: &Path) -> CommandResult {
        Ok(String::new())
    }

    async fn await_detached(&self, _: &Path) {}
}

impl Server for Machine {
    async fn poll(&self, poll: &Poll) -> Result<Option<Assignment<Value>>, LinkError> {
        self.carry(Side::Agent(self.host), Side::Server).await?;
        let deadline = Instant::now() + api::LONGEST_POLL;
        let changes = self.world().changes.clone();
        let answer = loop {
            let answer = self.world().answer_poll(self.host, poll)?;
            if answer.is_some() || timeout_at(deadline, changes.notified()).await.is_err() {
                break answer;
            }
        };
        self.carry(Side::Server, Side::Agent(self.host)).await.map(|()| answer)
    }

    async fn tell(&self, heartbeat: Heartbeat) -> Result<HeartbeatResponse, LinkError> {
        self.carry(Side::Agent(self.host), Side::Server).await?;
        let response = self.world().receive_heartbeat(self.host, heartbeat);
        self.carry(Side::Server, Side::Agent(self.host)).await.and(response)
    }

    async fn snapshot_key(&self, _: &Hostname, _: &SnapshotId) -> Result<DataKey, LinkError> {
        Err(LinkError::UnusableKey)
    }
}

impl Runtime for Machine {
    async fn prepare(&self, _: &Launch) -> Result<(), NotReady> {
        Ok(())
    }

    async fn find(&self, folder: &NodeFolder) -> io::Result<Option<RunningRevision>> {
        Ok(self.with_service(folder, |service| service.revision.clone()))
    }

    async fn start(&self, launch: &Launch, revision: &RunningRevision, _: Cpu) -> Result<(), StartError> {
        let delay = self.world().delay(300);
        sleep(delay).await;
        let mut world = self.world();
        let mut service = Service {
            folder: launch.folder.clone(),
            revision: revision.clone(),
            ready_at: Instant::now() + world.delay(1000),
            frozen_until: Instant::now(),
            source: None,
            has_caught_up: false,
            confirmers: Vec::new(),
            synchronous: 0,
            confirmed: Default::default(),
            pending: Vec::new(),
            ended: Rc::default(),
        };
        service.configure(&launch.environment());
        world.note(format_args!("h{} starts its service, which copies {:?}", self.host, service.source));
        let machine = world.hosts.get_mut(self.host).filter(|machine| machine.service.is_none());
        let machine = machine.ok_or_else(|| StartError::Refused(io::ErrorKind::AddrInUse.into()))?;
        machine.logs.entry(launch.folder.name().into()).or_default();
        machine.disk.put_data(&launch.folder.path().join("data").join(REPLICA_FILE));
        machine.service = Some(service);
        Ok(())
    }

    async fn limit(&self, _: &Launch, _: Cpu) -> io::Result<()> {
        Ok(())
    }

    async fn exit(&self, folder: &NodeFolder) {
        if let Some(ended) = self.with_service(folder, |service| service.ended.clone()) {
            ended.notified().await;
        }
    }

    async fn stop(&self, folder: &NodeFolder, most: Duration) -> io::Result<()> {
        let delay = self.world().delay(500);
        match timeout(delay.min(most), self.exit(folder)).await {
            Ok(()) => Ok(()),
            Err(_) => self.kill(folder).await,
        }
    }

    async fn kill(&self, folder: &NodeFolder) -> io::Result<()> {
        let mut world = self.world();
        if world.hosts.get_mut(self.host).and_then(|it| it.service.take_if(|it| it.folder == *folder)).is_some() {
            world.note(format_args!("the service of h{} is ended", self.host));
        }
        Ok(())
    }

    /// A hook that fails may have taken effect all the same.
    async fn call(&self, launch: &Launch, command: Vec<String>, extra: Environment) -> CommandResult {
        let hook = command.first().map_or("", String::as_str);
        let delay = self.world().delay(if hook == HEALTH { 5 } else { 100 });
        sleep(delay).await;
        let frozen_until = || self.with_service(&launch.folder, |service| service.frozen_until);
        while let Some(until) = frozen_until().filter(|&until| until > Instant::now()) {
            sleep_until(until.min(Instant::now() + Duration::from_millis(500))).await;
        }
        let is_there = frozen_until().is_some();
        let mut world = self.world();
        let mut is_unlucky = || hook != HEALTH && world.has_faults && world.rng.one_in(60);
        let (fails_before, fails_after) = (is_unlucky(), is_unlucky());
        let printed = (is_there && !fails_before).then(|| world.run_hook(self.host, hook, &extra)).flatten();
        printed.filter(|_| !fails_after).ok_or(CommandError::Exited { last_line: "no".into(), code: 1 })
    }

    async fn last_output(&self, _: &NodeFolder) -> String {
        String::new()
    }
}
