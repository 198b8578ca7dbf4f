//! What goes wrong on a host that has an agent, and with the releases that agents roll out.

use std::sync::Arc;

use rules::filter::Filter;
use rules::{lifecycle, operations};
use types::{Hostname, Timestamp};
use zone::Node;

use crate::Demand;
use crate::clusters::{CAUGHT_UP, DRAIN, FORGET, HEALTH, ROLE};
use crate::events::{Author, Event};
use crate::hosts::{Direction, Installation, Release};
use crate::simulation::Simulation;
use crate::world::{cluster_key, machine_name};

const HOUR: u64 = 3600;

impl Simulation {
    pub(crate) fn inject_agent_fault(&mut self) {
        let Some(victim) = self.victim(|world, node| world.is_supervised(node)) else { return };
        let host = machine_name(&victim).clone();
        let longest = if self.rng.one_in(2) { 300 } else { 2 * HOUR };
        let until = self.now + self.rng.seconds(5..=longest);
        let kind = self.rng.range(1..=22);
        tracing::debug!("at {}, fault {kind} hits {} for {:?}", self.elapsed(), victim.hostname, until.since(self.now));
        self.report.faults += 1;
        match kind {
            1 => self.partition(&host, Direction::ToServer, until),
            2 => self.partition(&host, Direction::ToAgent, until),
            3 => self.partition(&host, Direction::Both, until),
            4 => self.freeze_agent(&host, until),
            5 => self.kill_agent(&host, until),
            6 => self.fill_disk(&host, until),
            7 => {
                let file = self.rng.pick(["assignment.json", "folder.json", "instance"]).unwrap_or_default();
                self.upset(&host, until, |it| it.disk.truncate(file));
                self.kill_agent(&host, self.now);
            }
            8..=10 => self.crash_service(&victim, 1),
            11 => self.crash_service(&victim, 10),
            12 => {
                self.disturb(&victim);
                self.upset(&host, until, |it| {
                    it.processes.get_mut(victim.id.as_str()).into_iter().for_each(|it| it.is_hung = true)
                });
            }
            13..=14 => {
                let hook = self.rng.pick([HEALTH, CAUGHT_UP, DRAIN, FORGET, ROLE]).map(|hook| (hook, until));
                self.upset(&host, until, |it| {
                    it.processes.get_mut(victim.id.as_str()).into_iter().for_each(|it| it.hanging_hook = hook)
                });
            }
            15 => {
                // The servers are in the same room, and take longer to come back.
                let hosts = Vec::from_iter(self.hosts_of_cluster(&victim));
                self.outage(&hosts, 10..=600);
                self.crash();
            }
            _ if !self.server.is_up => self.report.faults -= 1,
            16 => self.clone_machine(&host),
            17..=18 => self.release(&victim, Release::Good(self.report.faults)),
            19 => self.release(&victim, Release::Crashing(self.report.faults)),
            20 => self.release(&victim, Release::Sick(self.report.faults)),
            21 => {
                let filter = Filter { applications: victim.owner().map(|id| [id.clone()].into()), ..Filter::default() };
                self.apply(Author::Operator, |draft| lifecycle::restart(draft, &filter));
            }
            _ => {
                let filter = Filter { hostnames: Some([victim.hostname.clone()].into()), ..Filter::default() };
                self.apply(Author::Operator, |draft| operations::restart_by_force(draft, &filter));
            }
        }
    }

    pub(crate) fn inject_fault_in_relocation(&mut self, host: &Hostname) {
        let longest = if self.rng.one_in(4) { 1200 } else { 30 };
        let until = self.now + self.rng.seconds(0..=longest);
        let kind = self.rng.range(1..=9);
        tracing::debug!(
            "at {}, fault {kind} hits a relocation on {host} for {:?}",
            self.elapsed(),
            until.since(self.now)
        );
        self.report.faults += 1;
        match kind {
            1 => self.partition(host, Direction::ToServer, until),
            2 => self.partition(host, Direction::ToAgent, until),
            3 => self.partition(host, Direction::Both, until),
            4 => self.freeze_agent(host, until),
            5..=6 => self.kill_agent(host, until),
            7 => self.fill_disk(host, until),
            8 => self.outage(std::slice::from_ref(host), 10..=600),
            _ => self.crash(),
        }
    }

    /// Changes a machine that runs, and looks at it again when the fault is over.
    fn upset(&mut self, host: &Hostname, until: Timestamp, change: impl FnOnce(&mut Installation)) {
        let installation = self.world.machines.get_mut(host).and_then(|machine| machine.installation.as_mut());
        if let Some(installation) = installation.filter(|it| it.booted_at.is_some()) {
            installation.upsets += 1;
            change(installation);
            self.schedule(until, Event::Tick(host.clone()));
        }
    }

    fn partition(&mut self, host: &Hostname, direction: Direction, until: Timestamp) {
        self.upset(host, until, |installation| {
            installation.partition = Some((direction, until));
            installation.wake_poll();
        });
    }

    fn freeze_agent(&mut self, host: &Hostname, until: Timestamp) {
        self.upset(host, until, |installation| {
            installation.agent.iter().for_each(|agent| agent.set_frozen(true));
            installation.agent_back_at = installation.agent_back_at.max(Some(until));
        });
    }

    fn fill_disk(&mut self, host: &Hostname, until: Timestamp) {
        self.upset(host, until, |installation| {
            installation.full_until = installation.full_until.max(until);
            installation.disk.set_full(true);
        });
    }

    fn kill_agent(&mut self, host: &Hostname, until: Timestamp) {
        self.upset(host, until, |installation| {
            installation.agent = None;
            installation.agent_back_at = Some(until);
        });
    }

    /// Has a service crash now, and again every few minutes until it has crashed this many times.
    fn crash_service(&mut self, node: &Node, times: u32) {
        let host = machine_name(node);
        let mut at = self.now;
        for _ in 0..times {
            self.upset(host, at, |_| ());
            self.schedule(at, Event::EndProcess(host.clone(), node.id.to_string(), None));
            at = at + self.rng.seconds(5..=600);
        }
    }

    /// The owner of a node's cluster deploys a release.
    fn release(&mut self, node: &Node, release: Release) {
        let Some((application, cluster)) = cluster_key(node) else { return };
        let document = self.server.zone.application(&application).and_then(|it| it.accepted_document());
        let mut request = document.and_then(|it| it.clusters.get(&cluster)).map(|request| (**request).clone());
        let Some(run) = request.as_mut().and_then(|request| request.run.as_mut()) else { return };
        release.put_in(run);
        let zone = self.server.zone.clone();
        let members = Vec::from_iter(zone.nodes_of_cluster(&application, &cluster).filter(|it| it.is_active()));
        if !release.is_good() && members.into_iter().all(|member| self.world.is_steady(member, self.now, self.notice()))
        {
            self.world.bad_releases.push(release);
        }
        self.deploy(Demand { at: Default::default(), application, cluster, request });
    }

    /// The owners of bad releases roll them back, or deploy a fix, when they get round to it.
    pub(crate) fn mend_releases(&mut self) {
        let is_bad = |node: &&Arc<Node>| {
            let document = node.owner().and_then(|id| self.server.zone.application(id)?.accepted_document());
            let request = document.zip(node.cluster()).and_then(|(document, it)| document.clusters.get(&it.id));
            request.and_then(|it| it.run.as_ref()).is_some_and(|run| !Release::of(run).is_good())
        };
        let bad = self.server.zone.nodes().filter(|node| node.is_active()).filter(is_bad);
        if let Some(node) = self.rng.pick(bad).cloned().filter(|_| self.rng.one_in(3)) {
            let present = self.world.process_of(&node).map(|process| process.release).filter(|it| it.is_good());
            self.release(&node, present.unwrap_or(Release::Good(self.report.faults)));
        }
    }
}
