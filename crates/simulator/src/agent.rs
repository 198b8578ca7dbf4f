//! A host's agent, with the services on it.
//!
//! The agent acts when its part of the zone changes, and when something on the host does. While the agent is connected,
//! its reports stay valid without being repeated, which is all that heartbeats would achieve.

use std::sync::Arc;
use std::time::Duration;

use rules::agents::Heartbeat;
use rules::inventory::StatedHost;
use rules::lifecycle::Patch;
use rules::{agents, health_reports, lifecycle, orchestrator, upgrades};
use sha2::{Digest, Sha256};
use types::{Agent, Hostname, NodeType, State, Timestamp};
use zone::{AgentInstance, Intent, Node};

use crate::events::{Author, Event};
use crate::simulation::Simulation;
use crate::world::{Machine, hooks};

const REBOOT: Duration = Duration::from_mins(3);
const ASK_AGAIN: Duration = Duration::from_mins(1);

/// A service that was away has to catch up only on what it missed.
const RECOVERY: Duration = Duration::from_mins(1);

impl Simulation {
    pub(crate) fn tick(&mut self, host: &Hostname) {
        let is_running = self.world.machines.get(host).is_some_and(Machine::is_running);
        if !is_running || !self.server.is_up {
            return;
        }
        self.enrol(host);
        self.report_os(host);
        self.family(host).iter().for_each(|node| self.report_folder(node));
        self.family(host).iter().filter(|node| node.is_active()).for_each(|child| self.move_data(host, child));
        self.report_health(host);
        let family = self.family(host);
        if self.server.zone.is_restored() {
            return;
        }
        family.iter().for_each(|node| self.forget_voters(host, node));
        self.wipe(host, &family);
        if family.last().is_some_and(|host| matches!(host.site.intent, Some(Intent::StopNodes(_)))) {
            self.apply(Author::Agent, |draft| family.iter().for_each(|it| agents::stopping::note_stopped(draft, it)));
        }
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

    /// Hosts have the product's own agent only in a run in which some cluster needs one.
    fn enrol(&mut self, host: &Hostname) {
        let instance = AgentInstance::from("simulated");
        if self.has_agents && self.server.zone.node(host).is_some_and(|host| host.site.agent_instance.is_none()) {
            self.as_agent(|draft| {
                agents::enrol(draft, host, StatedHost::default(), Sha256::digest(host.as_str()).into(), true)
                    .map_err(drop)?;
                agents::claim(draft, host, &instance).map_err(drop)
            });
        }
    }

    /// The agent reports for the host and for the nodes that it runs. Other services report through the API.
    fn report_health(&mut self, host: &Hostname) {
        let mut nodes = Vec::new();
        let mut others = Vec::new();
        for child in self.family(host).iter().filter(|node| node.is_active() && !node.is_host()) {
            let report = self.run_service(host, child);
            self.expect_writes(child);
            if hooks(child).is_some() {
                nodes.push((child.id.clone(), report, None));
            } else if child.is_managed() || child.node_type != NodeType::Tenant {
                others.push((child.hostname.clone(), report));
            }
        }
        let strays = self.has_agents.then(|| self.stray_folders(host));
        let heartbeat = Heartbeat { host: host.clone(), status_message: None, nodes, strays };
        self.as_agent(|draft| {
            heartbeat.take(draft, Timestamp::NEVER)?;
            others
                .into_iter()
                .try_for_each(|(hostname, report)| health_reports::report(draft, &hostname, report, Timestamp::NEVER))
        });
    }

    /// A healthy member runs its forget hook when the zone says so.
    fn forget_voters(&mut self, host: &Hostname, node: &Node) {
        let zone = self.server.zone.clone();
        let Some(cluster) = node.cluster().filter(|it| it.has_forget_hook() && node.is_active()) else { return };
        let is_healthy = self.world.is_available(node, self.now);
        if let Some(gone) = agents::to_forget(&zone, node, self.server.clock(self.now)).filter(|_| is_healthy) {
            self.apply(Author::Agent, |draft| agents::forgotten(draft, node, &gone.id));
        }
        if zone.peers(cluster).any(|peer| peer.is_lost_voter()) {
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
                self.wipe_folder(host, node);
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

    /// The agent's reports stop, and the zone will notice when the last has run out.
    pub(crate) fn fall_silent(&mut self, host: &Hostname) {
        let family = self.family(host);
        let until = self.server.clock(self.now) + self.server.zone.settings().timing.silence;
        family.iter().for_each(|node| self.expect_writes(node));
        self.apply(Author::Agent, |draft| {
            for node in family.iter().filter(|node| node.health.is_some()) {
                if !draft.memory().is_unheard(node) {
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
