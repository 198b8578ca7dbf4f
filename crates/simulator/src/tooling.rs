//! Nodes and hosts that have no agent, and that their owners' own tools manage through the API.
//!
//! A run in which no cluster has a `run` table has only such hosts. That is the light mode, in which a month of a large
//! fleet takes minutes: the tools act when their part of the zone changes, and their reports stay valid without being
//! repeated.

use std::sync::Arc;
use std::time::Duration;

use rules::health::Report;
use rules::lifecycle::Patch;
use rules::{agents, health_reports, lifecycle, orchestrator, upgrades};
use types::{Agent, Hostname, NodeType, State, Timestamp};
use zone::Node;

use crate::events::{Author, Event};
use crate::simulation::Simulation;
use crate::time::{REBOOT, RECOVERY};
use crate::world::Machine;

const ASK_AGAIN: Duration = Duration::from_mins(1);

impl Simulation {
    /// Takes all that is on a machine as far as it can go now.
    pub(crate) fn tick(&mut self, host: &Hostname) {
        if !self.world.machines.get(host).is_some_and(Machine::is_running) {
            return;
        }
        let has_agent =
            self.world.has_agents && self.server.zone.node(host).is_some_and(|it| it.node_type == NodeType::Host);
        if has_agent {
            self.ensure_agent(host);
        } else if self.server.is_up {
            self.report_os(host);
            self.family(host).iter().filter(|node| node.is_active()).for_each(|child| self.move_data(host, child));
        }
        let mut reports = Vec::from_iter((!has_agent).then(|| (host.clone(), Report::HEALTHY)));
        for child in self.family(host).iter().filter(|node| node.is_active() && !node.is_host()) {
            let report = self.run_service(host, child);
            self.expect_writes(child);
            if !self.world.is_supervised(child) && (child.is_managed() || child.node_type != NodeType::Tenant) {
                reports.push((child.hostname.clone(), report));
            }
        }
        if !self.server.is_up {
            return;
        }
        if !reports.is_empty() {
            self.as_agent(|draft| {
                reports
                    .into_iter()
                    .try_for_each(|(name, report)| health_reports::report(draft, &name, report, Timestamp::NEVER))
            });
        }
        if !has_agent && !self.server.zone.is_restored() {
            self.manage_host(host);
        }
    }

    fn manage_host(&mut self, host: &Hostname) {
        let family = self.family(host);
        family.iter().for_each(|node| self.forget_voter(host, node));
        self.wipe(host, &family);
        let must_reboot = |host: &Arc<Node>| {
            let is_due = host.reboot.is_pending() || upgrades::os_to_install(&self.server.zone, host).is_some();
            host.is_active() && host.site.intent.is_none() && is_due
        };
        if family.last().is_some_and(must_reboot) {
            return self.reboot(host, &family);
        }
        for node in family.iter().filter(|node| node.suspension().is_some()) {
            if node.is_host() || self.world.is_available(node, self.now) {
                self.as_agent(|draft| orchestrator::resume(draft, &node.hostname, Agent::NodeAdmin));
            }
        }
    }

    /// A host's children, and then the host.
    pub(crate) fn family(&self, host: &Hostname) -> Vec<Arc<Node>> {
        self.server.zone.children_of(host).iter().chain(self.server.zone.node(host)).cloned().collect()
    }

    /// A quorum that is driven by recorded traffic has no agents to run its `forget` hook.
    fn forget_voter(&mut self, host: &Hostname, node: &Node) {
        let zone = self.server.zone.clone();
        if let Some(gone) = agents::to_forget(&zone, node, self.server.clock(self.now)) {
            self.apply(Author::Agent, |draft| agents::forgotten(draft, node, &gone.id));
        } else if node
            .cluster()
            .is_some_and(|it| it.has_forget_hook() && zone.peers(it).any(|peer| peer.is_lost_voter()))
        {
            self.schedule_retry(ASK_AGAIN, host);
        }
    }

    fn wipe(&mut self, host: &Hostname, family: &[Arc<Node>]) {
        for node in family {
            let zone = &self.server.zone;
            let is_due = match node.is_host() {
                true => agents::awaits_ready(zone, node),
                false => agents::may_wipe(zone, node) || (node.state == State::Provisioned && node.is_server()),
            };
            if is_due {
                let folder = self.world.data.take_folder(host, &node.id);
                self.delete(folder, "it was wiped");
                self.as_agent(|draft| lifecycle::ready(draft, &node.hostname, Agent::NodeAdmin, "Wiped"));
            }
        }
    }

    fn reboot(&mut self, host: &Hostname, family: &[Arc<Node>]) {
        let active: Vec<_> = family.iter().filter(|node| node.is_active()).map(|node| node.hostname.clone()).collect();
        if self.commit(Author::Agent, |draft| orchestrator::suspend(draft, &active, Agent::NodeAdmin)).is_err()
            || orchestrator::may_stop_now(&self.server.zone, self.server.zone.named(active.iter())).is_err()
        {
            return self.schedule_tick(self.now + ASK_AGAIN, host);
        }
        self.check_out_of_traffic(family);
        let done = Patch { reboot_generation: family.last().map(|host| host.reboot.wanted), ..Patch::default() };
        self.as_agent(|draft| lifecycle::patch(draft, host, &done));
        if let Some(os) = family.last().and_then(|host| upgrades::os_to_install(&self.server.zone, host)) {
            self.world.machine_mut(host).os = Some(os.clone());
        }
        self.boot(host, REBOOT);
        self.fall_silent(host);
    }

    /// A machine has gone down. The reports of its tools stop, and the zone will notice when the last has run out.
    pub(crate) fn fall_silent(&mut self, host: &Hostname) {
        self.power_off(host);
        let mut family = self.family(host);
        let until = self.server.clock(self.now) + self.server.zone.settings().timing.silence;
        family.iter().for_each(|node| self.expect_writes(node));
        let has_agent = self.world.has_agents && family.last().is_some_and(|host| host.node_type == NodeType::Host);
        family
            .retain(|node| node.health.is_some() && !self.world.is_supervised(node) && !(node.is_host() && has_agent));
        self.apply(Author::Agent, |draft| {
            for node in &family {
                if !draft.memory().is_unheard(node) && draft.memory().contacts.counts_until(node).is_none() {
                    draft.memory_mut().record_report(node, until);
                }
            }
        });
    }

    /// Brings a machine back, if its outage and its boot are both over.
    pub(crate) fn come_back(&mut self, host: &Hostname) {
        let now = self.now;
        let Some(machine) = self.world.machines.get_mut(host).filter(|it| !it.is_running()) else { return };
        machine.outage.take_if(|(_, until)| *until <= now);
        machine.back_at.take_if(|back_at| *back_at <= now);
        if !machine.is_running() {
            return;
        }
        for child in self.server.zone.children_of(host) {
            self.world.change_service(child, |service| service.fall_behind(now + RECOVERY));
        }
        self.schedule(now + RECOVERY, Event::Tick(host.clone()));
        self.tick(host);
    }
}
