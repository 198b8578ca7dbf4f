//! Backups of the zone, and the loss of its store, after which an operator restores one of them.

use std::collections::BTreeSet;
use std::time::Duration;

use cloud::Instance;
use types::State;

use crate::events::{Author, Event};
use crate::plane::Backup;
use crate::simulation::Simulation;

/// Each backup is a copy of the whole zone, so only a few are kept.
const KEPT: usize = 4;

const INTERVAL: Duration = Duration::from_hours(3);

impl Simulation {
    pub(crate) fn back_up(&mut self) {
        // A real zone gets its id when it is founded, so every backup has that.
        self.step(Author::Operator, zone::Draft::tag);
        self.backups.push_front(Backup { records: self.plane.zone.records(), has_run: self.world.has_run.clone() });
        self.backups.truncate(KEPT);
        self.schedule(self.now + INTERVAL, Event::Backup);
    }

    /// The zone goes back to a backup of any age. The world stays as it is.
    pub(crate) fn restore_backup(&mut self) {
        // The backups that are newer are unreadable, or the operator would have taken one of those.
        let unreadable = self.dice.pick(0..self.backups.len()).unwrap_or_default();
        self.backups.drain(..unreadable);
        let Some(Backup { records, has_run }) = self.backups.front().cloned() else { return };
        if let Err(error) = self.plane.restore(records, self.now) {
            return self.violate([error.to_string()]);
        }
        tracing::debug!("the zone is restored to revision {}", self.plane.zone.revision());
        let zone = self.plane.zone.clone();
        let is_unknown = |it: &&Instance| {
            let host = zone.node(&it.order.hostname).filter(|host| host.state != State::Deprovisioned);
            host.and_then(|host| host.site.purchase.as_ref()).is_none_or(|purchase| purchase.token != it.order.token)
        };
        for Instance { order, .. } in self.cloud.running().filter(is_unknown) {
            if !self.world.strays.contains_key(&order.token) {
                self.world.machines.remove(&order.hostname);
                self.world.strays.insert(order.token.clone(), self.world.data.take_disk(&order.hostname));
            }
        }
        self.world.services.retain(|name, it| zone.node(name).is_some_and(|node| node.id == it.id && node.is_active()));
        self.world.left_at.clear();
        let known = BTreeSet::from_iter(zone.balancers().map(|balancer| &balancer.seed));
        self.stray_balancers =
            self.balancers.all().map(|it| it.seed.clone()).filter(|it| !known.contains(it)).collect();
        (self.world.has_run, self.next_check) = (has_run, 0);
        self.tick_all();
        let pause = self.dice.seconds(600..=3600);
        self.schedule(self.now + pause, Event::Resume);
    }
}
