//! The cloud, and the machines that come and go with the calls to it.

use std::sync::Arc;
use std::time::Duration;

use cloud::{Conditions, Instance};
use rules::lifecycle::{self, HostOrder};
use types::provider::{Answer, Call, MaintenanceEvent};
use types::{Agent, Hostname, RequestToken, StorageType, Timestamp};
use zone::Node;

use crate::events::Event;
use crate::simulation::Simulation;
use crate::world::Machine;

const BOOT: Duration = Duration::from_mins(3);

/// How a cloud behaves for as long as there are faults.
pub(crate) fn unreliable() -> Conditions {
    let lag = Duration::from_mins(1);
    Conditions { failures: 5, lost_replies: 5, ignored_terminations: 10, duds: 1, lag, ..Conditions::default() }
}

impl Simulation {
    pub(crate) fn call(&mut self, call: &Call) -> Answer {
        let token = match call {
            Call::Order(order) => Some(order.token.clone()),
            Call::Destroy(machine) | Call::Start(machine) | Call::ReplaceRootDisk { machine, .. } => {
                let by_id = || self.cloud.running().find(|it| Some(&it.id) == machine.id.as_ref());
                machine.token.clone().or_else(|| Some(by_id()?.order.token.clone()))
            }
            _ => None,
        };
        let state = |this: &Self| token.as_ref().and_then(|it| this.running(it)).map(|it| it.is_stopped);
        let before = state(self);
        let answer = self.cloud.answer(call, self.now);
        if let Some(instance) = token.as_ref().and_then(|token| self.cloud.instance(token)).cloned() {
            match (before, state(self)) {
                (None, Some(_)) => self.bought(&instance),
                (Some(_), None) => self.destroyed(&instance),
                (Some(false), Some(true)) => self.stopped(&instance),
                (Some(true), Some(false)) => self.boot(&instance.order.hostname, BOOT),
                _ => {}
            }
        }
        answer
    }

    pub(crate) fn running(&self, token: &RequestToken) -> Option<&Instance> {
        self.cloud.instance(token).filter(|instance| instance.until.is_none())
    }

    fn bought(&mut self, instance: &Instance) {
        let hostname = &instance.order.hostname;
        let machine =
            Machine { back_at: Some(Timestamp::NEVER), os: instance.order.os_version.clone(), ..Machine::default() };
        if self.world.machines.insert(hostname.clone(), machine).is_some() {
            self.violate([format!("{hostname} was bought twice")]);
        }
        if !instance.is_dud {
            self.boot(hostname, BOOT);
        }
    }

    /// Keeps a machine down for as long as it takes to boot.
    pub(crate) fn boot(&mut self, host: &Hostname, time: Duration) {
        let back_at = self.now + time;
        self.world.machine_mut(host).back_at = Some(back_at);
        self.schedule(back_at, Event::Return(host.clone()));
    }

    fn stopped(&mut self, instance: &Instance) {
        let host = &instance.order.hostname;
        self.lose_root_disk(host, instance.order.os_version.clone());
        let unsuspended = self.family(host).into_iter().find(|node| node.is_active() && node.suspension().is_none());
        self.check_out_of_traffic(&self.family(host));
        self.violate(unsuspended.map(|node| format!("{host} was stopped, and {node} was not suspended")));
        self.disturb_host(host);
        self.world.machine_mut(host).back_at = Some(Timestamp::NEVER);
        self.fall_silent(host);
    }

    fn destroyed(&mut self, instance: &Instance) {
        let hostname = &instance.order.hostname;
        if let Some(folders) = self.world.strays.remove(&instance.order.token) {
            return self.delete(folders, "its machine was destroyed as a stray");
        }
        self.world.machines.remove(hostname);
        let is_kept =
            |node: &Arc<Node>| self.world.is_kept(node, self.now, self.server.zone.settings().timing.keep_data);
        let victim = self.family(hostname).into_iter().find(|node| node.state.needs_allocation() || is_kept(node));
        let folders = self.world.data.take_disk(hostname);
        self.delete(folders, "its machine was destroyed");
        self.violate(victim.map(|node| format!("{hostname} was destroyed under {node}")));
    }

    /// Something goes wrong with the cloud, or is asked of it, that concerns this host.
    pub(crate) fn inject_cloud_fault(&mut self, host: &Hostname) {
        let Some(host) = self.server.zone.node(host).filter(|_| self.server.is_up).cloned() else { return };
        match self.rng.range(1..=6) {
            1..=2 => self.cloud.conditions.sold_out.extend(host.flavor.clone()),
            3 => self.cloud.conditions.calls_per_second = Some(2),
            4 => {
                let event = |machine| MaintenanceEvent { machine, description: "It is to be moved".into() };
                self.cloud.conditions.events.extend(host.machine_id().map(event));
            }
            5 if host.resources.hardware.storage_type == StorageType::Remote && !host.retirement.retire => {
                self.as_operator(|draft| {
                    lifecycle::order(draft, &host.hostname, HostOrder::SoftRebuild, Agent::Operator)
                });
            }
            _ => self.as_operator(|draft| rules::operations::deprovision(draft, std::slice::from_ref(&host.hostname))),
        }
        self.schedule_within(60..=3600, Event::ResetCloud);
    }

    pub(crate) fn reset_cloud(&mut self) {
        self.cloud.conditions = if self.now < self.faults_end { unreliable() } else { Conditions::default() };
        self.balancers.failures = self.cloud.conditions.failures;
        self.balancers.lost_replies = self.cloud.conditions.lost_replies;
        self.balancers.lag = self.cloud.conditions.lag;
    }
}
