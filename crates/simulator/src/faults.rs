//! What goes wrong, operators included.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use rules::filter::Filter;
use rules::operations::Overrides;
use rules::{lifecycle, operations};
use types::{Hostname, NodeType, State, Timestamp};
use zone::Node;

use crate::events::{Author, Event};
use crate::simulation::Simulation;

const HOUR: u64 = 3600;
const DAY: u64 = 24 * HOUR;

impl Simulation {
    pub(crate) fn strike(&mut self) {
        let Some(victim) = self.victim() else { return };
        let host = victim.parent.clone().unwrap_or_else(|| victim.hostname.clone());
        self.ledger.faults += 1;
        match self.dice.roll(1..=if self.plane.zone.settings().is_dynamic() { 32 } else { 26 }) {
            27.. => self.trouble_cloud(&host),
            21 => self.blank_disk(&host),
            22 => self.lose_rack(&host),
            23 => self.set_clock(),
            24 if self.plane.is_up && self.dice.one_in(3) => self.restore_backup(),
            24 => self.crash(),
            1..=4 => self.outage(host, 60..=6 * HOUR),
            5..=6 => self.flap(&host),
            7 => self.lose_switch(&host, 300..=2 * HOUR),
            8..=11 => self.crash(),
            _ if !self.plane.is_up => self.ledger.faults -= 1,
            25 => self.recover_on_a_whim(),
            26 => self.fail_by_force(&victim),
            12 => self.operate(|draft| operations::retire(draft, &[host], true)),
            13..=14 => {
                let hosts = Vec::from_iter(self.hosts_of_cluster(&victim));
                self.operate(|draft| operations::retire(draft, &hosts, true));
            }
            15..=16 => {
                let filter = Filter { hostnames: Some(self.hosts_of_cluster(&victim)), ..Filter::default() };
                self.operate(|draft| Ok::<_, ()>(lifecycle::reboot(draft, &filter)));
            }
            17 => self.operate(|draft| operations::fail(draft, &[host], &Overrides::default(), "It looked odd")),
            18 => self
                .operate(|draft| operations::park(draft, std::slice::from_ref(&victim.hostname), false, "To look at")),
            19 => self.operate(|draft| operations::retire(draft, &[host], false)),
            _ => {
                self.operate(|draft| {
                    operations::pause(draft, "A whim");
                    Ok::<_, ()>(())
                });
                let pause = self.dice.seconds(60..=HOUR);
                self.schedule(self.now + pause, Event::Resume);
            }
        }
    }

    /// An active child. Half the time it is one whose cluster is in the middle of something, if any is.
    fn victim(&mut self) -> Option<Arc<Node>> {
        let zone = &self.plane.zone;
        let children = || zone.named(self.world.services.keys()).filter(|node| node.is_active());
        let busy =
            children().filter(|node| node.is_retired() || self.world.is_unavailable(node, self.now, Duration::ZERO));
        let at_the_worst_moment = self.dice.pick(busy).filter(|_| self.dice.one_in(2)).and_then(|node| node.cluster());
        match at_the_worst_moment {
            Some(cluster) => self.dice.pick(zone.peers(cluster).filter(|node| node.is_active())).cloned(),
            None => self.dice.pick(children()).cloned(),
        }
    }

    /// The hosts of a small cluster, or some of a large one's.
    fn hosts_of_cluster(&self, member: &Node) -> BTreeSet<Hostname> {
        let peers = member.cluster().into_iter().flat_map(|cluster| self.plane.zone.peers(cluster));
        peers.filter(|node| node.is_active()).filter_map(|node| node.parent.clone()).take(5).collect()
    }

    /// An operator's request, which the zone is free to refuse.
    pub(crate) fn operate<T, E>(&mut self, request: impl FnOnce(&mut zone::Draft) -> Result<T, E>) {
        let _ = self.commit(Author::Operator, request);
    }

    /// An operator takes back a copy, however stale it is.
    fn recover_on_a_whim(&mut self) {
        let kept = [State::Failed, State::Inactive].map(|state| self.plane.zone.nodes_in(state, NodeType::Tenant));
        if let Some(node) = self.dice.pick(kept.into_iter().flatten().filter(|node| node.is_holder())).cloned() {
            self.recover(&node.hostname);
        }
    }

    /// An operator has a node replaced whatever it holds, and does not give up its data.
    fn fail_by_force(&mut self, node: &Node) {
        let hostnames = [node.hostname.clone()];
        self.operate(|draft| operations::fail(draft, &hostnames, &Overrides::force(true), "It looked dead"));
    }

    fn outage(&mut self, host: Hostname, seconds: RangeInclusive<u64>) {
        let until = self.now + self.dice.seconds(seconds);
        self.cut_off(&host, until);
    }

    pub(crate) fn cut_off(&mut self, host: &Hostname, until: Timestamp) {
        let Some(machine) = self.world.machines.get_mut(host) else { return };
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
        for _ in 0..self.dice.roll(3..=8) {
            let until = at + self.dice.seconds(10..=900);
            self.schedule(at, Event::CutOff(host.clone(), until));
            at = until + self.dice.seconds(10..=300);
        }
    }

    fn lose_switch(&mut self, host: &Hostname, seconds: RangeInclusive<u64>) {
        let zone = &self.plane.zone;
        let switch = zone.node(host).and_then(|host| host.site.switch.as_ref());
        let on_it =
            zone.named(self.world.machines.keys()).filter(|it| switch.is_some() && it.site.switch.as_ref() == switch);
        let hosts: Vec<_> = on_it.map(|host| host.hostname.clone()).collect();
        let until = self.now + self.dice.seconds(seconds);
        hosts.iter().for_each(|host| self.cut_off(host, until));
    }

    /// A host and up to three of its neighbours lose their power, for minutes or for days.
    fn lose_rack(&mut self, host: &Hostname) {
        let rack = Vec::from_iter(self.world.machines.range(host.clone()..).take(4).map(|(host, _)| host.clone()));
        let seconds = if self.dice.one_in(4) { DAY..=3 * DAY } else { 120..=HOUR };
        let until = self.now + self.dice.seconds(seconds);
        rack.iter().for_each(|host| self.cut_off(host, until));
    }

    /// A machine dies, and comes back with a blank data disk.
    fn blank_disk(&mut self, host: &Hostname) {
        self.outage(host.clone(), 30..=HOUR);
        tracing::debug!("the disk of {host} is blank");
        for folder in self.world.data.take_disk(host) {
            self.world.data.lose(folder, self.now);
        }
    }

    /// The server restarts with its clock days ahead or behind, or with the right time if its clock was wrong.
    fn set_clock(&mut self) {
        let error = 1000 * self.dice.roll(DAY..=5 * DAY).cast_signed();
        let error = if self.dice.one_in(2) { error } else { -error };
        self.plane.next_clock_error = if self.plane.next_clock_error == 0 { error } else { 0 };
        tracing::debug!("the server's clock will be off by {} ms", self.plane.next_clock_error);
        self.crash();
    }

    pub(crate) fn crash(&mut self) {
        if std::mem::replace(&mut self.plane.is_up, false) {
            let away = if self.dice.one_in(5) { self.dice.seconds(60..=HOUR) } else { self.dice.seconds(1..=10) };
            self.schedule(self.now + away, Event::Start);
        }
    }

    /// How much longer than usual a transfer of data takes.
    pub(crate) fn delay(&mut self) -> Duration {
        let is_slow = self.now < self.faults_end && self.dice.one_in(10);
        if is_slow { self.dice.seconds(60..=3 * HOUR) } else { Duration::ZERO }
    }
}
