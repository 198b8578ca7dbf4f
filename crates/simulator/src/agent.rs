//! A host's agent, with the services on it.
//!
//! It acts when its part of the zone changes, and when something on the host does. While it is connected, its reports
//! stand without being repeated, which is all that heartbeats would achieve.

use std::sync::Arc;
use std::time::Duration;

use rules::health::{self, Report};
use rules::lifecycle::{self, Patch};
use rules::{orchestrator, upgrades};
use terms::{Agent, Hostname, NodeType, State, Timestamp};
use zone::Node;

use crate::simulation::{Author, Event, Simulation};
use crate::world::Service;

const REBOOT: Duration = Duration::from_mins(3);
const ASK_AGAIN: Duration = Duration::from_mins(1);

/// A service that was away has only the meantime to catch up with.
const RECOVERY: Duration = Duration::from_mins(1);

/// How long a node takes to get its data, or to hand it over.
fn transfer_time(node: &Node) -> Duration {
    Duration::from_mins(if node.cluster().is_some_and(|cluster| cluster.stateful) { 10 } else { 2 })
}

impl Simulation {
    pub(crate) fn tick(&mut self, host: &Hostname) {
        let is_running = self.world.machines.get(host).is_some_and(|it| it.outage.is_none() && it.back_at.is_none());
        if !is_running || !self.plane.is_up {
            return;
        }
        self.report_os(host);
        self.family(host).iter().filter(|node| node.is_active()).for_each(|child| self.move_data(host, child));
        self.report(host);
        let family = self.family(host);
        if self.plane.zone.control().pause.is_none() {
            self.wipe(&family);
        }
        if family.last().is_some_and(|host| {
            let is_due = host.reboot.is_pending() || upgrades::os_to_install(&self.plane.zone, host).is_some();
            host.is_active() && host.site.intent.is_none() && is_due
        }) {
            return self.reboot(host, &family);
        }
        for node in family.iter().filter(|node| node.suspension().is_some()) {
            if node.is_host() || !self.world.is_unavailable(node, self.now, Duration::ZERO) {
                let _ =
                    self.commit(Author::Agent, |draft| orchestrator::resume(draft, &node.hostname, Agent::NodeAdmin));
            }
        }
    }

    /// A host's children, and then the host.
    pub(crate) fn family(&self, host: &Hostname) -> Vec<Arc<Node>> {
        self.plane.zone.children_of(host).iter().chain(self.plane.zone.node(host)).cloned().collect()
    }

    fn report(&mut self, host: &Hostname) {
        let mut reports = vec![(host.clone(), Report::WELL)];
        for child in self.family(host).iter().filter(|node| node.is_active() && !node.is_host()) {
            reports.push((child.hostname.clone(), self.run_service(host, child)));
        }
        let _ = self.commit(Author::Agent, |draft| {
            reports
                .into_iter()
                .try_for_each(|(hostname, report)| health::report(draft, &hostname, report, Timestamp::NEVER))
        });
    }

    /// Starts a child's service, or its draining, if that is due, and says how it is.
    fn run_service(&mut self, host: &Hostname, child: &Node) -> Report {
        let now = self.now;
        let mut service =
            self.world.services.remove(&child.hostname).filter(|it| it.id == child.id).unwrap_or_else(|| {
                let caught_up_at = now + transfer_time(child) + self.delay();
                self.schedule(caught_up_at, Event::Tick(host.clone()));
                Service {
                    id: child.id.clone(),
                    caught_up_at,
                    drained_at: None,
                    transfer: None,
                    saved_as: None,
                    is_blank: false,
                }
            });
        match (child.is_retired(), service.drained_at) {
            (true, None) => {
                let drained_at = now + transfer_time(child) + self.delay();
                self.schedule(drained_at, Event::Tick(host.clone()));
                service.drained_at = Some(drained_at);
            }
            (false, Some(_)) => service.drained_at = None,
            _ => {}
        }
        let (caught_up, drained) = (service.caught_up_at <= now, service.drained_at.is_some_and(|at| at <= now));
        let up = !service.is_stopped();
        self.world.services.insert(child.hostname.clone(), service);
        Report { up, caught_up, drained, ..Report::WELL }
    }

    fn wipe(&mut self, family: &[Arc<Node>]) {
        let is_new = |node: &Node| node.state == State::Provisioned && node.node_type != NodeType::Tenant;
        for node in family.iter().filter(|node| node.state == State::Dirty || is_new(node)) {
            let _ =
                self.commit(Author::Agent, |draft| lifecycle::ready(draft, &node.hostname, Agent::NodeAdmin, "Wiped"));
        }
    }

    fn reboot(&mut self, host: &Hostname, family: &[Arc<Node>]) {
        let active: Vec<_> = family.iter().filter(|node| node.is_active()).map(|node| node.hostname.clone()).collect();
        if self.commit(Author::Agent, |draft| orchestrator::suspend(draft, &active, Agent::NodeAdmin)).is_err()
            || orchestrator::may_stop_now(&self.plane.zone, self.plane.zone.named(active.iter())).is_err()
        {
            return self.schedule_tick(self.now + ASK_AGAIN, host);
        }
        self.check_out_of_traffic(family);
        let done = Patch { reboot_generation: family.last().map(|host| host.reboot.wanted), ..Patch::default() };
        let _ = self.commit(Author::Agent, |draft| lifecycle::patch(draft, host, &done));
        let back_at = self.now + REBOOT;
        let (machine, zone) = (self.world.machines.entry(host.clone()).or_default(), &self.plane.zone);
        let os = family.last().and_then(|host| upgrades::os_to_install(zone, host));
        (machine.back_at, machine.os) = (Some(back_at), os.cloned().or(machine.os.take()));
        self.fall_silent(host);
        self.schedule(back_at, Event::Return(host.clone()));
    }

    /// The agent's reports stop, and the zone will notice when the last has run out.
    pub(crate) fn fall_silent(&mut self, host: &Hostname) {
        let (family, until) = (self.family(host), self.now + self.plane.zone.settings().timing.silence);
        let _ = self.commit(Author::Agent, |draft| {
            for node in family.iter().filter(|node| node.health.is_some()) {
                if !draft.memory().is_unheard(node) {
                    draft.memory_mut().hear(node, until);
                }
            }
            Ok::<_, ()>(())
        });
    }

    /// A machine comes back from whatever is over.
    pub(crate) fn come_back(&mut self, host: &Hostname) {
        let (now, Some(machine)) = (self.now, self.world.machines.get_mut(host)) else { return };
        let was_away = machine.outage.is_some() || machine.back_at.is_some();
        machine.outage.take_if(|(_, until)| *until <= now);
        machine.back_at.take_if(|back_at| *back_at <= now);
        if !was_away || machine.outage.is_some() || machine.back_at.is_some() {
            return;
        }
        for child in self.plane.zone.children_of(host) {
            if let Some(service) = self.world.services.get_mut(&child.hostname) {
                service.caught_up_at = service.caught_up_at.max(now + RECOVERY);
            }
        }
        self.schedule(now + RECOVERY, Event::Tick(host.clone()));
        self.tick(host);
    }
}
