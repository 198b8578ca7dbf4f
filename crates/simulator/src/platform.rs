//! The simulated world, behind the interfaces through which the real agent reaches a machine and its zone.

use std::cell::RefCell;
use std::future::pending;
use std::io;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use agent::{
    CALL_TIMEOUT, CommandError, CommandResult, Commands, CopyError, Environment, Incoming, Launch, LinkError,
    NodeFolder, NotReady, Outgoing, Pass, Platform, Progress, Protection, RunningRevision, Runtime, Server, StartError,
    Store,
};
use api::zone_v1::{AssignedNode, Assignment, Cpu, Heartbeat, HeartbeatResponse, Poll, RelocationOrder};
use blobstore::DataKey;
use futures_util::future::LocalBoxFuture;
use serde_json::Value;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use types::{Hostname, SnapshotId, Timestamp, Version};

use crate::events::Event;
use crate::hosts::{AGENT_FOLDER, Direction, Program, Seat, Start};
use crate::network::PollAnswer;
use crate::processes::HookAnswer;
use crate::simulation::Simulation;

/// The time that a service takes to stop when it is asked to.
const STOPPING: Duration = Duration::from_secs(3);

pub(crate) struct SharedSimulation {
    pub(crate) simulation: RefCell<Simulation>,
    /// One moment on the agents' clock and on the world's.
    pub(crate) origin: (Instant, Timestamp),
    /// This is notified when an agent has made something due sooner.
    pub(crate) changed: Notify,
}

impl SharedSimulation {
    pub(crate) fn now(&self) -> Timestamp {
        self.origin.1 + self.origin.0.elapsed()
    }
}

#[derive(Clone)]
pub(crate) struct SimulatedPlatform {
    shared: Rc<SharedSimulation>,
    seat: Seat,
    booted_at: Timestamp,
}

impl SimulatedPlatform {
    /// Runs an agent or a watchdog until its task is killed.
    pub(crate) async fn run(shared: Rc<SharedSimulation>, Start { seat, booted_at, life, program }: Start) {
        let platform = Rc::new(Self { shared, seat, booted_at });
        match program {
            Program::Agent(disk) => {
                let commands = Commands {
                    reboot: Some("reboot".into()),
                    upgrade_os: None,
                    os_version: None,
                    check_firmware: None,
                    upgrade_agent: None,
                    boot_id_file: agent::BOOT_ID_FILE.into(),
                };
                life.live(agent::manage(platform, Store::on(disk, AGENT_FOLDER.into()).into(), commands)).await;
            }
            Program::Watchdog(folder) => {
                life.live(agent::guard_lease(&*platform, &folder, || platform.since_boot())).await
            }
        }
    }

    fn with<T>(&self, work: impl FnOnce(&mut Simulation, &Seat) -> T) -> T {
        let mut simulation = self.shared.simulation.borrow_mut();
        let before = simulation.progress();
        simulation.pass_time(self.shared.now());
        simulation.follow_disks();
        let value = work(&mut simulation, &self.seat);
        if simulation.progress() != before {
            self.shared.changed.notify_one();
        }
        value
    }

    /// Takes a message one way, and fails after `patience` if it is lost.
    async fn carry(&self, direction: Direction, has_delay: bool, patience: Duration) -> Result<(), LinkError> {
        if has_delay {
            sleep(self.with(|simulation, _| simulation.latency())).await;
        }
        if self.with(|simulation, seat| simulation.world.installation(seat).is_none_or(|it| it.loses(direction))) {
            sleep(patience).await;
            return Err(LinkError::Timeout);
        }
        Ok(())
    }
}

impl Platform for SimulatedPlatform {
    type Runtime = Self;
    type Server = Self;

    fn runtime(&self) -> &Self {
        self
    }

    fn server(&self) -> &Self {
        self
    }

    fn since_boot(&self) -> Duration {
        self.shared.now().since(self.booted_at)
    }

    fn start_watchdog(&self, folder: &NodeFolder) -> io::Result<()> {
        self.with(|simulation, seat| simulation.start_watchdog(seat, folder));
        Ok(())
    }

    fn send_folder(&self, folder: &NodeFolder, order: &RelocationOrder) -> io::Result<Box<dyn Outgoing>> {
        Ok(Box::new(Sending { platform: self.clone(), folder: folder.clone(), order: order.clone() }))
    }

    fn receive_folder(&self, folder: &NodeFolder, order: &RelocationOrder) -> io::Result<Box<dyn Incoming>> {
        Ok(Box::new(self.with(|simulation, seat| simulation.listen(seat, folder, order))))
    }

    /// Elections are simulated in runs of their own.
    fn open_datagrams(&self, _: std::net::SocketAddr) -> io::Result<Rc<dyn agent::Datagrams>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn firewall_gap(&self, _: &AssignedNode) -> Option<String> {
        None
    }

    fn wants_acls(&self) -> bool {
        false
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

    /// The only command that a simulated host has is the one that reboots it.
    async fn run_detached(&self, _: &str, _: Option<&Version>, _: &Path) -> CommandResult {
        self.with(|simulation, seat| simulation.schedule_within(1..=5, Event::Reboot(seat.host.clone())));
        Ok(String::new())
    }

    async fn await_detached(&self, _: &Path) {}
}

#[derive(Clone)]
struct Sending {
    platform: SimulatedPlatform,
    folder: NodeFolder,
    order: RelocationOrder,
}

impl Outgoing for Sending {
    fn pass(&self, pass: Pass) -> LocalBoxFuture<'static, Result<(), CopyError>> {
        let Self { platform, folder, order } = self.clone();
        Box::pin(async move {
            sleep(platform.with(|simulation, seat| simulation.begin_pass(seat, &order, pass))?).await;
            platform.with(|simulation, seat| simulation.end_pass(seat, &folder, &order, pass))
        })
    }

    fn progress(&self) -> Progress {
        Progress::default()
    }
}

impl Server for SimulatedPlatform {
    async fn poll(&self, poll: &Poll) -> Result<Option<Assignment<Value>>, LinkError> {
        let patience = api::LONGEST_POLL + CALL_TIMEOUT;
        self.carry(Direction::ToServer, true, patience).await?;
        self.with(|simulation, seat| simulation.receive_poll(seat, poll))?;
        let answer = loop {
            match self.with(|simulation, seat| simulation.answer_poll(seat, poll))? {
                PollAnswer::New(assignment) => break Some(*assignment),
                PollAnswer::Held { woken, most } if timeout(most, woken.notified()).await.is_err() => break None,
                PollAnswer::Held { .. } => {}
            }
        };
        self.carry(Direction::ToAgent, true, patience).await.map(|()| answer)
    }

    /// A plain heartbeat takes no time, which halves the cost of a run.
    async fn tell(&self, heartbeat: Heartbeat) -> Result<HeartbeatResponse, LinkError> {
        let has_delay = heartbeat.request.is_some();
        self.carry(Direction::ToServer, has_delay, CALL_TIMEOUT).await?;
        let response = self.with(|simulation, seat| simulation.receive_heartbeat(seat, heartbeat));
        self.carry(Direction::ToAgent, has_delay, CALL_TIMEOUT).await.and(response)
    }

    /// Snapshots are simulated only on hosts without agents.
    async fn snapshot_key(&self, _: &Hostname, _: &SnapshotId) -> Result<DataKey, LinkError> {
        Err(LinkError::UnusableKey)
    }
}

impl Runtime for SimulatedPlatform {
    async fn prepare(&self, _: &Launch) -> Result<(), NotReady> {
        Ok(())
    }

    async fn find(&self, folder: &NodeFolder) -> io::Result<Option<RunningRevision>> {
        Ok(self.with(|simulation, seat| Some(simulation.world.process(seat, folder.name())?.revision.clone())))
    }

    async fn start(&self, launch: &Launch, revision: &RunningRevision, _: Cpu) -> Result<(), StartError> {
        self.with(|simulation, seat| simulation.start_process(seat, launch, revision));
        Ok(())
    }

    async fn limit(&self, _: &Launch, _: Cpu) -> io::Result<()> {
        Ok(())
    }

    async fn exit(&self, folder: &NodeFolder) {
        if let Some(ended) =
            self.with(|simulation, seat| Some(simulation.world.process(seat, folder.name())?.ended.clone()))
        {
            ended.notified().await;
        }
    }

    async fn stop(&self, folder: &NodeFolder, most: Duration) -> io::Result<()> {
        let is_hung = self.with(|simulation, seat| simulation.ask_to_stop(seat, folder.name(), STOPPING.min(most)));
        if timeout(most, self.exit(folder)).await.is_err() && is_hung {
            self.kill(folder).await?;
        }
        Ok(())
    }

    async fn kill(&self, folder: &NodeFolder) -> io::Result<()> {
        self.with(|simulation, seat| simulation.end_process(&seat.host, folder.name(), None));
        Ok(())
    }

    async fn call(&self, launch: &Launch, command: Vec<String>, extra: Environment) -> CommandResult {
        let hook = command.first().map_or("", String::as_str);
        match self.with(|simulation, seat| simulation.run_hook(seat, launch, hook, &extra)) {
            HookAnswer::Yes(printed) => Ok(printed.into()),
            HookAnswer::No => Err(CommandError::Exited { last_line: "no".into(), code: 1 }),
            HookAnswer::Takes(time) => {
                sleep(time).await;
                Ok(String::new())
            }
            HookAnswer::Hangs => pending().await,
        }
    }

    async fn last_output(&self, _: &NodeFolder) -> String {
        String::new()
    }
}
