//! What goes wrong, operators included.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::slice::from_ref;
use std::sync::Arc;
use std::time::Duration;

use rules::filter::Filter;
use rules::operations::Overrides;
use rules::{lifecycle, operations};
use types::{Hostname, NodeType, State, Timestamp};
use zone::Node;

use crate::events::{Author, Event};
use crate::simulation::Simulation;
use crate::world::{World, machine_name};

const HOUR: u64 = 3600;
const DAY: u64 = 24 * HOUR;

impl Simulation {
    pub(crate) fn inject_fault(&mut self) {
        let Some(victim) = self.victim(|_, _| true) else { return };
        let host = machine_name(&victim).clone();
        self.report.faults += 1;
        match self.rng.range(1..=if self.server.zone.settings().is_dynamic() { 32 } else { 26 }) {
            27.. => self.inject_cloud_fault(&host),
            21 => self.blank_disk(&host),
            22 => self.lose_rack(&host),
            23 => self.set_clock(),
            24 if self.server.is_up && self.rng.one_in(3) => self.restore_backup(),
            24 => self.crash(),
            1..=4 => self.outage(&[host], 60..=6 * HOUR),
            5..=6 => self.flap(&host),
            7 => self.lose_switch(&host, 300..=2 * HOUR),
            8..=11 => self.crash(),
            _ if !self.server.is_up => self.report.faults -= 1,
            25 => self.recover_any_copy(),
            26 => self.fail_by_force(&victim),
            12 => self.as_operator(|draft| operations::retire(draft, &[host], true)),
            13..=14 => {
                let hosts = Vec::from_iter(self.hosts_of_cluster(&victim));
                self.as_operator(|draft| operations::retire(draft, &hosts, true));
            }
            15..=16 => {
                let filter = Filter { hostnames: Some(self.hosts_of_cluster(&victim)), ..Filter::default() };
                self.apply(Author::Operator, |draft| lifecycle::reboot(draft, &filter));
            }
            17 => self.as_operator(|draft| operations::fail(draft, &[host], &Overrides::default(), "It looked odd")),
            18 => self.as_operator(|draft| operations::park(draft, from_ref(&victim.hostname), false, "To look at")),
            19 => self.as_operator(|draft| operations::retire(draft, &[host], false)),
            _ => {
                self.apply(Author::Operator, |draft| operations::pause(draft, "Just in case"));
                self.schedule_within(60..=HOUR, Event::Resume);
            }
        }
    }

    /// Picks an active child. Half the time the child is from a cluster that has a retired or unavailable node, if
    /// there is such a cluster.
    pub(crate) fn victim(&mut self, is_eligible: fn(&World, &Node) -> bool) -> Option<Arc<Node>> {
        let zone = &self.server.zone;
        let children =
            || zone.named(self.world.services.keys()).filter(|node| node.is_active() && is_eligible(&self.world, node));
        let busy = children().filter(|node| node.is_retired() || !self.world.is_available(node, self.now));
        let at_the_worst_moment = self.rng.pick(busy).filter(|_| self.rng.one_in(2)).and_then(|node| node.cluster());
        match at_the_worst_moment {
            Some(cluster) => self.rng.pick(zone.peers(cluster).filter(|node| node.is_active())).cloned(),
            None => self.rng.pick(children()).cloned(),
        }
    }

    /// The hosts of a small cluster, or some of a large one's.
    pub(crate) fn hosts_of_cluster(&self, member: &Node) -> BTreeSet<Hostname> {
        let peers = member.cluster().into_iter().flat_map(|cluster| self.server.zone.peers(cluster));
        peers.filter(|node| node.is_active()).filter_map(|node| node.parent.clone()).take(5).collect()
    }

    /// An operator takes back a copy, however stale it is.
    fn recover_any_copy(&mut self) {
        let kept = [State::Failed, State::Inactive].map(|state| self.server.zone.nodes_in(state, NodeType::Tenant));
        if let Some(node) = self.rng.pick(kept.into_iter().flatten().filter(|node| node.is_holder())).cloned() {
            self.recover(&node.hostname);
        }
    }

    /// An operator has a node replaced whatever it holds, and does not give up its data.
    fn fail_by_force(&mut self, node: &Node) {
        let hostnames = [node.hostname.clone()];
        self.world.may_run_on.insert(node.id.clone());
        self.as_operator(|draft| operations::fail(draft, &hostnames, &Overrides::force(true), "It looked dead"));
    }

    /// Cuts the power of hosts, all for the same random number of seconds.
    pub(crate) fn outage(&mut self, hosts: &[Hostname], seconds: RangeInclusive<u64>) {
        let until = self.now + self.rng.seconds(seconds);
        hosts.iter().for_each(|host| self.cut_off(host, until));
    }

    pub(crate) fn cut_off(&mut self, host: &Hostname, until: Timestamp) {
        tracing::debug!("at {}, {host} is off for {:?}", self.elapsed(), until.since(self.now));
        self.disturb_host(host);
        let Some(machine) = self.world.machines.get_mut(host) else { return };
        machine.installation.iter_mut().for_each(|installation| installation.upsets += 1);
        let was_running = machine.is_running();
        let (since, earlier_until) = machine.outage.unwrap_or((self.now, until));
        machine.outage = Some((since, until.max(earlier_until)));
        if was_running {
            self.fall_silent(host);
        }
        self.schedule(until, Event::Return(host.clone()));
    }

    fn flap(&mut self, host: &Hostname) {
        let mut at = self.now;
        for _ in 0..self.rng.range(3..=8) {
            let until = at + self.rng.seconds(10..=900);
            self.schedule(at, Event::CutOff(host.clone(), until));
            at = until + self.rng.seconds(10..=300);
        }
    }

    fn lose_switch(&mut self, host: &Hostname, seconds: RangeInclusive<u64>) {
        let zone = &self.server.zone;
        let switch = zone.node(host).and_then(|host| host.site.switch.as_ref());
        let on_it =
            zone.named(self.world.machines.keys()).filter(|it| switch.is_some() && it.site.switch.as_ref() == switch);
        let hosts: Vec<_> = on_it.map(|host| host.hostname.clone()).collect();
        self.outage(&hosts, seconds);
    }

    /// A host and up to three of its neighbours lose their power, for minutes or for much longer.
    fn lose_rack(&mut self, host: &Hostname) {
        let rack = Vec::from_iter(self.world.machines.range(host.clone()..).take(4).map(|(host, _)| host.clone()));
        // Any time beyond the one for which data is kept tests the same, and agents are costly to run.
        let long = if self.world.has_agents { 3 * HOUR..=8 * HOUR } else { DAY..=3 * DAY };
        let seconds = if self.rng.one_in(4) { long } else { 120..=HOUR };
        self.outage(&rack, seconds);
    }

    /// A machine dies, and comes back with a blank data disk.
    fn blank_disk(&mut self, host: &Hostname) {
        self.outage(from_ref(host), 30..=HOUR);
        tracing::debug!("the disk of {host} is blank");
        self.family(host).iter().for_each(|node| _ = self.world.has_served.remove(&node.id));
        if let Some(machine) = self.world.machines.get_mut(host) {
            machine.installation = None;
            machine.clone = None;
        }
        for folder in self.world.data.take_disk(host) {
            self.world.data.lose(folder, self.now);
        }
    }

    /// The server restarts with its clock days ahead or behind, or with the right time if its clock was wrong.
    fn set_clock(&mut self) {
        let error = 1000 * self.rng.range(DAY..=5 * DAY).cast_signed();
        let error = if self.rng.one_in(2) { error } else { -error };
        self.server.next_clock_error = if self.server.next_clock_error == 0 { error } else { 0 };
        tracing::debug!("the server's clock will be off by {} ms", self.server.next_clock_error);
        self.crash();
    }

    pub(crate) fn crash(&mut self) {
        if std::mem::replace(&mut self.server.is_up, false) {
            tracing::debug!("at {}, the server is away", self.elapsed());
            self.break_connections();
            let seconds = if self.rng.one_in(5) { 60..=HOUR } else { 1..=10 };
            self.schedule_within(seconds, Event::Start);
        }
    }

    /// How much longer than usual a transfer of data takes.
    pub(crate) fn delay(&mut self) -> Duration {
        let is_slow = self.now < self.faults_end && self.rng.one_in(10);
        if is_slow { self.rng.seconds(60..=3 * HOUR) } else { Duration::ZERO }
    }
}
