//! The copies by which agents relocate nodes. A pass takes time, needs both machines, and moves the pieces that the source
//! has at its end. A fault is aimed at one step or another of many relocations.

use std::cell::Cell;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use agent::{CopyError, Files, Incoming, NodeFolder, Pass};
use api::zone_v1::RelocationOrder;
use zone::NodeId;

use crate::events::Event;
use crate::hosts::{Direction, REPLICA_FILE, Seat, Task};
use crate::simulation::Simulation;

/// Whether an agent takes passes for a node. The flag is gone with the agent.
pub(crate) struct Listening(Rc<Cell<bool>>);

impl Incoming for Listening {
    fn close(&self) -> bool {
        self.0.set(false);
        true
    }
}

impl Simulation {
    pub(crate) fn listen(&mut self, seat: &Seat, folder: &NodeFolder, order: &RelocationOrder) -> Listening {
        let is_open = Rc::new(Cell::new(true));
        if let Some(installation) = self.world.installation_mut(seat) {
            installation.listeners.insert(order.target.clone(), (folder.clone(), Rc::downgrade(&is_open)));
        }
        self.aim_fault(seat, order);
        Listening(is_open)
    }

    /// The target's folder, if the two agents can reach each other and the target has room.
    fn connect(&self, seat: &Seat, order: &RelocationOrder) -> Result<NodeFolder, CopyError> {
        let unreachable = || CopyError::Connection(io::ErrorKind::TimedOut.into());
        let ends =
            [seat, &Seat { host: order.host.clone(), is_clone: false }].map(|seat| self.world.installation(seat));
        let [Some(source), Some(target)] = ends else { return Err(unreachable()) };
        let is_cut_off = [source, target].iter().any(|it| it.partition.is_some_and(|(way, _)| way == Direction::Both));
        let is_running =
            target.agent.as_ref().is_some_and(|agent| !Task::is_over(agent)) && target.agent_back_at.is_none();
        let listener = target.listeners.get(&order.target).filter(|(_, it)| it.upgrade().is_some_and(|it| it.get()));
        let (folder, _) = listener.filter(|_| is_running && !is_cut_off).ok_or_else(unreachable)?;
        if self.now < target.full_until { Err(CopyError::Target("has no room".into())) } else { Ok(folder.clone()) }
    }

    pub(crate) fn begin_pass(
        &mut self,
        seat: &Seat,
        order: &RelocationOrder,
        pass: Pass,
    ) -> Result<Duration, CopyError> {
        let folder = self.connect(seat, order)?;
        if let Some(target) = self.world.installation(&Seat { host: order.host.clone(), is_clone: false }) {
            let _ = target.disk.rename(&folder.arrived(), &folder.incoming());
            target.disk.make_folder(&folder.incoming(), 0o700)?;
        }
        self.aim_fault(seat, order);
        Ok(self.rng.seconds(if pass == Pass::Final { 1..=10 } else { 1..=300 }))
    }

    pub(crate) fn end_pass(
        &mut self,
        seat: &Seat,
        source: &NodeFolder,
        order: &RelocationOrder,
        pass: Pass,
    ) -> Result<(), CopyError> {
        let folder = self.connect(seat, order)?;
        let target = Seat { host: order.host.clone(), is_clone: false };
        let id = NodeId::from(order.target.as_str());
        let original = self.world.data.folder(&seat.host, &source.name().into());
        if pass == Pass::Final && self.world.process(seat, source.name()).is_some() {
            self.violate([format!("a final pass to {} was made beside the service", order.host)]);
        }
        let Some(disk) = self.world.installation(&target).map(|it| it.disk.clone()) else { return Ok(()) };
        disk.metadata(&folder.incoming()).map_err(CopyError::Connection)?;
        // A live pass leaves nothing that a service could be trusted to start on.
        let _ = disk.remove(&folder.incoming().join(REPLICA_FILE));
        self.follow_disks();
        if pass == Pass::Final {
            disk.rename(&folder.incoming(), &folder.arrived())?;
            if let Some(original) = original {
                self.world.data.mirror(original, &target.host, &id);
                disk.put_data(&folder.arrived().join(REPLICA_FILE));
                self.world.has_run.insert(id.clone());
            }
            let origin = *self.world.origins.entry(source.name().into()).or_insert(self.scheduled);
            self.world.origins.insert(id, origin);
        }
        self.aim_fault(seat, order);
        Ok(())
    }

    /// Has a fault hit the source, the target or the server within a moment, at one step in five.
    fn aim_fault(&mut self, seat: &Seat, order: &RelocationOrder) {
        if self.now < self.faults_end && self.rng.one_in(5) {
            let host = if self.rng.one_in(2) { seat.host.clone() } else { order.host.clone() };
            let at = self.now + Duration::from_millis(self.rng.pick([0, 0, 30, 100, 2000]).unwrap_or_default());
            self.schedule(at, Event::FaultInRelocation(host));
        }
    }
}
