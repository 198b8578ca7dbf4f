//! Backups of the zone, and the loss of its store, after which an operator restores one of them.

use std::collections::BTreeSet;
use std::time::Duration;

use cloud::Instance;
use types::State;

use crate::events::{Author, Event};
use crate::server::Backup;
use crate::simulation::Simulation;
use crate::world::Grant;

/// Each backup is a copy of the whole zone, so only a few are kept.
const KEPT: usize = 4;

const INTERVAL: Duration = Duration::from_hours(3);

impl Simulation {
    pub(crate) fn back_up(&mut self) {
        // A real zone gets its id when it is founded, so every backup has that.
        self.apply(Author::Operator, zone::Draft::tag);
        self.backups.push_front(Backup { records: self.server.zone.records(), has_run: self.world.has_run.clone() });
        self.backups.truncate(KEPT);
        self.schedule(self.now + INTERVAL, Event::Backup);
    }

    /// Ends a pause. The agents of a restored zone have not followed their services' health over time, and start afresh.
    pub(crate) fn resume(&mut self) {
        let installations = self.world.machines.values_mut().filter_map(|machine| machine.installation.as_mut());
        for process in installations.flat_map(|it| it.processes.values_mut()).filter(|_| self.server.zone.is_restored())
        {
            process.doubted_at = process.doubted_at.max(self.now);
        }
        self.apply(Author::Operator, rules::operations::resume);
    }

    /// The zone goes back to a backup of any age. The world stays as it is.
    pub(crate) fn restore_backup(&mut self) {
        // Any backups that are newer than the chosen one are unreadable, or the operator would have taken them.
        let unreadable = self.rng.pick(0..self.backups.len()).unwrap_or_default();
        self.backups.drain(..unreadable);
        let Some(Backup { records, has_run }) = self.backups.front().cloned() else { return };
        if let Err(error) = self.server.restore(records, self.now) {
            return self.violate([error.to_string()]);
        }
        tracing::debug!("the zone is restored to revision {}", self.server.zone.revision());
        let zone = self.server.zone.clone();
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
        self.world.bad_releases.clear();
        self.world.has_served.clear();
        self.world.machines.values_mut().for_each(|machine| machine.clone = None);
        // The operator makes each quorum's own list of members agree with the restored zone's.
        for ((application, cluster), voters) in &mut self.world.voters {
            let members = zone.nodes_of_cluster(application, cluster).filter(|it| it.is_active() || it.is_lost_voter());
            *voters = members.filter_map(|member| Some(member.allocation.as_ref()?.index)).collect();
        }
        for node in zone.nodes().filter(|node| node.suspension().is_some()) {
            self.world.grants.insert(node.id.clone(), Grant { at: self.now, is_forced: true, is_exempt: true });
        }
        self.break_connections();
        let known = BTreeSet::from_iter(zone.balancers().map(|balancer| &balancer.seed));
        self.stray_balancers =
            self.balancers.all().map(|it| it.seed.clone()).filter(|it| !known.contains(it)).collect();
        self.world.has_run = has_run;
        self.next_check = 0;
        self.tick_all();
        self.schedule_within(600..=3600, Event::Resume);
    }
}
