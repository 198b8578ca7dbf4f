//! The services that agents start, stop and ask through their hooks.

use std::time::Duration;

use agent::{Environment, Files, Launch, RunningRevision};
use types::{Hostname, Span, Timestamp};
use zone::{Node, NodeId};

use crate::clusters::{CAUGHT_UP, DRAIN, FORGET, HEALTH, JOIN, ROLE};
use crate::events::Event;
use crate::hosts::{Process, REPLICA_FILE, Release, Seat};
use crate::simulation::Simulation;
use crate::time::RECOVERY;
use crate::world::{Transfer, cluster_key};

/// A crashing release ends this long after its start.
const CRASH_AFTER: Duration = Duration::from_secs(2);

/// A service has surely been healthy to its agent once it has given no cause for doubt for this long.
const SERVED_AFTER: Duration = Duration::from_mins(5);

pub(crate) enum HookAnswer {
    Yes(&'static str),
    No,
    /// The hook succeeds after this long.
    Takes(Duration),
    Hangs,
}

fn yes_if(is_so: bool) -> HookAnswer {
    if is_so { HookAnswer::Yes("") } else { HookAnswer::No }
}

impl Simulation {
    /// The zone's record of the node that has a folder on a host.
    fn record_of(&self, host: &Hostname, folder: &str) -> Option<std::sync::Arc<Node>> {
        self.server.zone.children_of(host).iter().find(|child| child.id.as_str() == folder).cloned()
    }

    pub(crate) fn start_process(&mut self, seat: &Seat, launch: &Launch, revision: &RunningRevision) {
        let Launch { node, folder, run, .. } = launch;
        let Seat { host, is_clone } = seat;
        let now = self.now;
        let id = NodeId::from(folder.name());
        let name = &node.member.hostname;
        let cluster = (node.application.clone(), node.member.cluster.clone());
        let release = Release::of(run);
        tracing::debug!("at {}, {name} starts with {release:?}", self.elapsed());
        if *is_clone || self.world.process(seat, folder.name()).is_some() {
            return self.violate([format!("{name} was started a second time")]);
        }
        self.check_start(host, node, release);
        let Some(installation) = self.world.installation_mut(seat) else { return };
        let disk = installation.disk.clone();
        let process = Process {
            node: node.clone(),
            revision: revision.clone(),
            release,
            started_at: now,
            is_hung: false,
            is_stopping: false,
            hanging_hook: None,
            doubted_at: now,
            ended: Default::default(),
        };
        installation.processes.insert(folder.name().into(), process);
        if self.world.data.datasets.contains_key(&cluster) {
            let path = folder.path().join("data").join(REPLICA_FILE);
            if disk.metadata(&path).is_err() {
                let has_run = self.world.has_run.contains(&id);
                self.violate(
                    has_run.then(|| format!("{name} was started on a blank folder as the member that it was")),
                );
                let replica = self.world.data.make_replica(cluster.clone(), name.to_string());
                self.world.data.put_folder(host, &id, replica);
                disk.put_data(&path);
                self.world.origins.remove(&id);
            }
            self.check_only_copy(name, &id);
            self.world.has_run.insert(id);
        }
        let record = self.record_of(host, folder.name()).filter(|it| it.is_active());
        if !run.hooks.forget.is_empty() && record.is_some() {
            self.world.voters.entry(cluster).or_default().insert(node.member.index);
        }
        record.inspect(|record| self.world.change_service(record, |service| service.fall_behind(now + RECOVERY)));
        if let Release::Crashing(_) = release {
            self.schedule(now + CRASH_AFTER, Event::EndProcess(host.clone(), folder.name().into(), Some(now)));
        }
        self.schedule(now, Event::Tick(host.clone()));
        self.schedule(now + RECOVERY, Event::Tick(host.clone()));
    }

    /// Asks a service to stop, which takes it `time`. Says whether the service ignores the request.
    pub(crate) fn ask_to_stop(&mut self, seat: &Seat, folder: &str, time: Duration) -> bool {
        if let Some(node) = self
            .record_of(&seat.host, folder)
            .filter(|node| node.is_active() && self.world.process(seat, folder).is_some())
        {
            self.check_stop(&node);
            self.expect_writes(&node);
        }
        let elapsed = self.elapsed();
        let Some(process) = self.world.installation_mut(seat).and_then(|it| it.processes.get_mut(folder)) else {
            return false;
        };
        tracing::debug!("at {elapsed}, {} is asked to stop", process.node.member.hostname);
        process.is_stopping = true;
        let end = Event::EndProcess(seat.host.clone(), folder.into(), Some(process.started_at));
        let is_hung = process.is_hung;
        if !is_hung {
            self.schedule(self.now + time, end);
        }
        is_hung
    }

    /// Ends a service, unless it is another than the one that was started at `started_at`.
    pub(crate) fn end_process(&mut self, host: &Hostname, folder: &str, started_at: Option<Timestamp>) {
        let seat = Seat { host: host.clone(), is_clone: false };
        if self.world.process(&seat, folder).is_some_and(|it| started_at.is_none_or(|at| at == it.started_at)) {
            self.record_of(host, folder).inspect(|node| self.disturb(node));
            self.world.installation_mut(&seat).and_then(|it| it.processes.remove(folder));
        }
    }

    pub(crate) fn run_hook(&mut self, seat: &Seat, launch: &Launch, hook: &str, extra: &Environment) -> HookAnswer {
        let now = self.now;
        let folder = launch.folder.name();
        let record = self.record_of(&seat.host, folder);
        let answer = match (self.world.process(seat, folder), &record) {
            _ if hook == JOIN => return self.join(),
            (Some(it), _) if it.is_hung || it.hanging_hook.is_some_and(|(name, until)| name == hook && now < until) => {
                HookAnswer::Hangs
            }
            (Some(process), Some(node)) if process.is_serving() => self.answer(node, hook, extra),
            // A service that the zone has no record of knows nothing of that.
            (Some(process), None) => yes_if(process.is_serving() && hook == HEALTH),
            _ => HookAnswer::No,
        };
        if let Some(process) = self.world.installation_mut(seat).and_then(|it| it.processes.get_mut(folder)) {
            match answer {
                HookAnswer::No if [HEALTH, CAUGHT_UP].contains(&hook) => process.doubted_at = now,
                HookAnswer::Hangs if [HEALTH, CAUGHT_UP].contains(&hook) => {
                    process.doubted_at =
                        now + launch.run.hooks.timeout.filter(|_| hook != HEALTH).unwrap_or(Span::from_secs(30));
                }
                HookAnswer::Yes(_)
                    if now.since(process.doubted_at) > SERVED_AFTER && process.hanging_hook.is_none() =>
                {
                    self.world.has_served.insert(folder.into());
                }
                _ => {}
            }
        }
        answer
    }

    /// A `join` hook that copies data can take longer than a grace period.
    fn join(&mut self) -> HookAnswer {
        let is_slow = self.now < self.faults_end && self.rng.one_in(4);
        HookAnswer::Takes(self.rng.seconds(if is_slow { 60..=2400 } else { 1..=5 }))
    }

    fn answer(&mut self, node: &Node, hook: &str, extra: &Environment) -> HookAnswer {
        match hook {
            // As with etcd, a member of a quorum is healthy only while there is a majority.
            HEALTH => yes_if(self.has_majority_of_voters(node)),
            CAUGHT_UP => yes_if(self.world.service_of(node).is_some_and(|it| it.catch_up == Transfer::Done)),
            DRAIN => {
                self.begin_draining(node);
                yes_if(self.world.is_drained(node))
            }
            FORGET if self.has_majority_of_voters(node) => {
                let gone = extra.get("GONE_INDEX").and_then(|index| index.parse().ok());
                let voters = cluster_key(node).and_then(|cluster| self.world.voters.get_mut(&cluster));
                voters.zip(gone).map(|(voters, gone)| voters.remove(&gone));
                HookAnswer::Yes("")
            }
            ROLE => {
                let index = |node: &Node| node.allocation.as_ref().map(|allocation| allocation.index);
                let mut peers = node.cluster().into_iter().flat_map(|cluster| self.server.zone.peers(cluster));
                let has_elder =
                    peers.any(|peer| peer.is_active() && index(peer) < index(node) && self.world.is_running(peer));
                HookAnswer::Yes(if has_elder { "replica" } else { "primary" })
            }
            _ => HookAnswer::No,
        }
    }

    /// Whether most of the members that a node's service counts as voters are running. A service without voters needs
    /// none.
    pub(crate) fn has_majority_of_voters(&self, node: &Node) -> bool {
        let Some(cluster) = node.cluster().filter(|cluster| cluster.has_forget_hook()) else { return true };
        let Some(voters) = cluster_key(node).and_then(|cluster| self.world.voters.get(&cluster)) else { return true };
        let votes = |peer: &&std::sync::Arc<Node>| {
            peer.allocation.as_ref().is_some_and(|it| voters.contains(&it.index))
                && self.world.process_of(peer).is_some_and(Process::is_serving)
        };
        2 * self.server.zone.peers(cluster).filter(votes).count() > voters.len()
    }
}
