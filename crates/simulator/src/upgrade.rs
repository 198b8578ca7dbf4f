//! New operating systems, and the snapshots that carry data over a new root disk.

use std::sync::Arc;
use std::time::Duration;

use rules::lifecycle::Patch;
use rules::{data, lifecycle, snapshots, upgrades};
use types::{Agent, Hostname, NodeType, SnapshotState, State, StorageType, Version};
use zone::{Node, Site};

use crate::events::{Author, Event};
use crate::simulation::Simulation;
use crate::time::BEGINNING;

const FIRST_OS: &str = "8.0";
const TRANSFER: Duration = Duration::from_mins(4);
const REINSTALLATION: Duration = Duration::from_mins(15);

impl Simulation {
    /// An agent says which OS its machine has, in a run that upgrades the OS.
    pub(crate) fn report_os(&mut self, host: &Hostname) {
        let installed = self.world.machines.get(host).and_then(|machine| machine.os.clone());
        let version = installed.or_else(|| self.upgrade.as_ref().and_then(|_| FIRST_OS.parse().ok()));
        if version.is_some() && self.server.zone.node(host).is_some_and(|host| host.status.os_version != version) {
            let patch = Patch { os_version: Some(version), ..Patch::default() };
            self.as_agent(|draft| lifecycle::patch(draft, host, &patch));
        }
    }

    /// Takes a node's snapshot as far as it can go now.
    pub(crate) fn move_data(&mut self, host: &Hostname, child: &Node) {
        let zone = self.server.zone.clone();
        let now = self.now;
        let Some(service) = self.world.services.get_mut(&child.hostname).filter(|it| it.id == child.id) else { return };
        let Some(snapshot) = zone.current_snapshot(child).filter(|snapshot| snapshot.state.is_busy()) else {
            service.transfer = None;
            service.saved_as.take_if(|_| !data::is_held(&zone, child) && !service.is_blank);
            return;
        };
        let id = &snapshot.name.id;
        match service.transfer {
            Some(done_at) if now < done_at => {}
            Some(_) => {
                let is_saving = snapshot.state == SnapshotState::Creating;
                let state = if is_saving { SnapshotState::Created } else { SnapshotState::Restored };
                let is_stale = !is_saving && !snapshot.fills_only && service.saved_as.as_ref() != Some(id);
                service.saved_as = is_saving.then(|| id.clone());
                service.transfer = None;
                service.is_blank = false;
                match (state, self.world.folder_of(child)) {
                    (SnapshotState::Created, Some(folder)) => self.world.data.save(folder, id),
                    (SnapshotState::Restored, None) => {
                        self.make_folder(host, child);
                        self.world.folder_of(child).inspect(|&folder| self.world.data.restore(id, folder));
                    }
                    _ => {}
                }
                self.violate(is_stale.then(|| format!("{child} had an old snapshot put over its data")));
                self.as_agent(|draft| snapshots::report(draft, &snapshot.name, state));
                self.schedule(now + Duration::from_secs(1), Event::Tick(host.clone()));
            }
            None if child.suspension().is_some() => {
                service.transfer = Some(now + TRANSFER);
                service.fall_behind(now);
                self.schedule(now + TRANSFER, Event::Tick(host.clone()));
            }
            None => {}
        }
    }

    /// A machine has a new root disk, and has lost what was on the old one.
    pub(crate) fn lose_root_disk(&mut self, host: &Hostname, os: Option<Version>) {
        self.world.machine_mut(host).os = os;
        let is_local = |host: &Arc<Node>| host.resources.hardware.storage_type != StorageType::Remote;
        if self.server.zone.node(host).is_some_and(is_local) {
            for child in self.family(host).iter().filter(|child| child.is_active()) {
                let is_saved = self.world.service_of(child).is_some_and(|service| service.saved_as.is_some());
                let is_lost = !is_saved && self.world.folder_of(child).is_some();
                self.violate(is_lost.then(|| format!("{child} lost its data with the root disk of {host}")));
            }
            let folders = self.world.data.take_disk(host);
            self.delete(folders, "its root disk was replaced");
        }
    }

    /// The operator reinstalls the hosts that are emptied for that, and lets an upgrade go on that faults have halted.
    pub(crate) fn handle_upgrade(&mut self) {
        let Some(target) = self.server.zone.control().os_targets.get(&NodeType::Host).cloned() else {
            // A zone that is restored from an earlier backup has forgotten its target.
            if let Some((_, version)) = self.upgrade.clone().filter(|(after, _)| self.now > BEGINNING + *after) {
                self.as_operator(|draft| upgrades::set_os(draft, NodeType::Host, Some(version), false));
            }
            return;
        };
        if target.is_halted {
            self.as_operator(|draft| upgrades::resume_os(draft, NodeType::Host));
        }
        let parked = self.server.zone.nodes_in(State::Parked, NodeType::Host);
        let emptied = parked.filter(|host| host.retirement.rebuild && host.retirement.retire);
        for host in Vec::from_iter(emptied.cloned()) {
            let kept = self.server.zone.children_of(&host.hostname).iter().any(|it| it.state != State::Parked);
            if kept || self.commit(Author::Operator, |draft| lifecycle::remove(draft, &host.hostname)).is_err() {
                continue;
            }
            let site = Site { switch: host.site.switch.clone(), ..Site::default() }.into();
            let anew = Node { site, ..Node::new(host.hostname.clone(), NodeType::Host, host.resources.clone()) };
            self.as_operator(|draft| lifecycle::add(draft, vec![anew], Agent::Operator));
            self.world.machine_mut(&host.hostname).os = Some(target.version.clone());
            self.boot(&host.hostname, REINSTALLATION);
        }
    }

    /// A host that does not have the new OS yet.
    pub(crate) fn straggler(&self) -> Option<&Hostname> {
        let (_, target) = self.upgrade.as_ref()?;
        let is_tenant_host = |host| self.server.zone.node(host).is_some_and(|it| it.node_type == NodeType::Host);
        let mut hosts = self.world.machines.iter().filter(|&(host, _)| is_tenant_host(host));
        hosts.find(|(_, machine)| machine.os.as_ref() != Some(target)).map(|(host, _)| host)
    }
}
