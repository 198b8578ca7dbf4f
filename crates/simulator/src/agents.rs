//! Starting and ending the agents on simulated machines, and following what they do to their disks.

use std::path::Path;
use std::time::Duration;

use agent::{Files, Identity, NodeFolder, Store};
use types::Hostname;
use zone::NodeId;

use crate::events::Event;
use crate::hosts::{AGENT_FOLDER, Cloned, DiskEvent, Installation, MemoryDisk, Program, Seat, Start, Task};
use crate::simulation::Simulation;
use crate::time::REBOOT;

/// The node that a path on a disk belongs to.
fn node_of(path: &str) -> NodeId {
    let folder = Path::new(path).ancestors().nth(2).and_then(Path::file_name);
    folder.and_then(|name| name.to_str()).unwrap_or_default().into()
}

impl Simulation {
    /// Installs, boots and starts whatever a running machine lacks to have an agent.
    pub(crate) fn ensure_agent(&mut self, host: &Hostname) {
        let Some(machine) = self.world.machines.get_mut(host) else { return };
        machine.installation.get_or_insert_with(|| {
            let disk = MemoryDisk::new(host.clone(), self.disk_events.clone());
            let installation = Installation::new(disk, self.now);
            let identity = Identity { hostname: host.clone(), secret: String::new(), is_enrolled: true };
            // A new disk in memory has room for both.
            let _ = installation.disk.make_folder(Path::new(AGENT_FOLDER), 0o700);
            let _ = Store::on(installation.disk.clone(), AGENT_FOLDER.into()).save_identity(&identity);
            installation
        });
        self.start_agent(Seat { host: host.clone(), is_clone: false });
    }

    fn start_agent(&mut self, seat: Seat) {
        let now = self.now;
        let Some(installation) = self.world.installation_mut(&seat) else { return };
        let booted_at = *installation.booted_at.get_or_insert_with(|| {
            installation.disk.set(agent::BOOT_ID_FILE, &format!("{:x}", self.rng.range(0..=u64::MAX - 1)));
            now
        });
        installation.agent_back_at.take_if(|back_at| *back_at <= now);
        installation.partition.take_if(|(_, until)| *until <= now);
        installation.disk.set_full(now < installation.full_until);
        match &installation.agent {
            _ if installation.agent_back_at.is_some() => {}
            Some(task) => task.set_frozen(false),
            None => {
                let life = installation.agent.insert(Task::default()).0.clone();
                self.starts.push(Start { seat, booted_at, life, program: Program::Agent(installation.disk.clone()) });
            }
        }
    }

    pub(crate) fn start_watchdog(&mut self, seat: &Seat, folder: &NodeFolder) {
        let Some(installation) = self.world.installation_mut(seat) else { return };
        if installation.watchdogs.get(folder.name()).is_none_or(Task::is_over) {
            let task = Task::default();
            let booted_at = installation.booted_at.unwrap_or_default();
            let program = Program::Watchdog(folder.clone());
            self.starts.push(Start { seat: seat.clone(), booted_at, life: task.0.clone(), program });
            installation.watchdogs.insert(folder.name().into(), task);
        }
    }

    /// Ends every process of a machine that has an agent. Some of what was not synced is lost.
    pub(crate) fn power_off(&mut self, host: &Hostname) {
        let Some(installation) = self.world.machines.get_mut(host).and_then(|it| it.installation.as_mut()) else {
            return;
        };
        installation.booted_at = None;
        installation.agent = None;
        installation.agent_back_at = None;
        installation.watchdogs.clear();
        installation.processes.clear();
        installation.disk.lose_power(|| self.rng.one_in(2));
    }

    /// Reboots a machine on its agent's command.
    pub(crate) fn reboot_by_agent(&mut self, host: &Hostname) {
        if self.world.machines.get(host).is_some_and(|machine| machine.is_running()) {
            self.disturb_host(host);
            self.boot(host, REBOOT);
            self.fall_silent(host);
        }
    }

    /// Starts a copy of a machine beside the original.
    pub(crate) fn clone_machine(&mut self, host: &Hostname) {
        let Some(machine) = self.world.machines.get_mut(host).filter(|it| it.is_running() && it.clone.is_none()) else {
            return;
        };
        let Some(original) = machine.installation.as_ref().filter(|it| !it.is_new && it.partition.is_none()) else {
            return;
        };
        let installation = Installation { is_new: false, ..Installation::new(original.disk.copy(), self.now) };
        machine.clone = Some(Cloned { installation, first_refused_at: None, is_exposed: false });
        self.start_agent(Seat { host: host.clone(), is_clone: true });
        self.schedule_within(600..=3600, Event::EndClone(host.clone()));
    }

    /// Switches a copy off if nobody could tell it from the original after a reboot, and says whether it is off.
    pub(crate) fn end_ambiguous_clone(&mut self, host: &Hostname) -> bool {
        const LATE: Duration = Duration::from_secs(90);
        let is_expected_to_reboot =
            self.server.zone.node(host).is_none_or(|it| it.suspension().is_some() || it.is_down());
        let Some(machine) = self.world.machines.get_mut(host) else { return true };
        let heard_at = machine.installation.as_ref().map(|it| it.heard_at).unwrap_or_default();
        machine.clone.take_if(|clone| {
            let first_at = *clone.first_refused_at.get_or_insert(self.now);
            let is_clear = !is_expected_to_reboot
                && self.now.since(heard_at) < LATE
                && self.server.started_at < heard_at.min(first_at);
            let was_exposed = clone.is_exposed;
            clone.is_exposed |= is_clear && heard_at > first_at + Duration::from_secs(5);
            !was_exposed && !is_clear
        });
        machine.clone.is_none()
    }

    /// Carries over into the world what agents have done to services' data.
    pub(crate) fn follow_disks(&mut self) {
        let events = std::mem::take(&mut *self.disk_events.lock());
        for event in events {
            match event {
                DiskEvent::Deleted { host, path } => {
                    let folder = self.world.data.take_folder(&host, &node_of(&path));
                    self.delete(folder, "it was wiped");
                }
                DiskEvent::Moved { host, from, to } => {
                    if let Some(folder) = self.world.data.take_folder(&host, &node_of(&from)) {
                        self.world.data.put_folder(&host, &node_of(&to), folder);
                    }
                }
            }
        }
    }
}
