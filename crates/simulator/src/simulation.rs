//! The passing of time: what happens next, in the world or in a job.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::convert::Infallible;
use std::ops::RangeInclusive;
use std::time::Duration;

use cloud::{SimulatedBalancers, SimulatedCloud};
use rules::jobs::{Job, Task, TaskStatus};
use rules::upgrades;
use types::{Hostname, NodeType, RetireCause, Span, State, Timestamp, Version};
use zone::{Change, Draft, Node, Note};

use crate::data::ClusterKey;
use crate::events::{Author, Event};
use crate::hosts::{DiskEvents, Start};
use crate::report::Totals;
use crate::rng::SeededRng;
use crate::safety::SafetyCheck;
use crate::server::{Backup, Commit, Server};
use crate::time::{AGENT_DELAY, BEGINNING};
use crate::world::{Grant, World, cluster_key, is_condemned, machine_name};
use crate::{Demand, Report};

/// How long the tracker may take, beyond the silence that it waits for.
const SLACK: Duration = Duration::from_secs(35);

pub(crate) struct Simulation {
    pub(crate) now: Timestamp,
    pub(crate) server: Server,
    pub(crate) world: World,
    pub(crate) cloud: SimulatedCloud,
    pub(crate) balancers: SimulatedBalancers,
    /// The load balancers that a restored zone does not know, by their seeds.
    pub(crate) stray_balancers: BTreeSet<String>,
    pub(crate) backups: VecDeque<Backup>,
    pub(crate) disk_events: DiskEvents,
    /// The agents and watchdogs that are yet to be started.
    pub(crate) starts: Vec<Start>,
    /// The server crashes at one call in this many. The number grows with the workload, so that a large workload has
    /// about as many crashes at a call as a small one.
    pub(crate) calls_per_crash: u64,
    pub(crate) rng: SeededRng,
    /// The figures that are counted as the run goes. `totals` adds the others at the end.
    pub(crate) report: Report,
    pub(crate) totals: Totals,
    pub(crate) faults_end: Timestamp,
    pub(crate) upgrade: Option<(Duration, Version)>,
    pub(crate) workload_end: Timestamp,
    pub(crate) workload: VecDeque<Demand>,
    /// The events to come, by time, and then in the order in which they were scheduled.
    pub(crate) events: BTreeMap<(Timestamp, u64), Event>,
    pub(crate) scheduled: u64,
    /// The hosts whose agents are about to look at the zone, so that many reasons to look cause only one look.
    pub(crate) due_ticks: BTreeSet<Hostname>,
    pub(crate) due_writes: BTreeSet<ClusterKey>,
    pub(crate) last_commit: Timestamp,
    /// The revision at which the invariants are next checked.
    pub(crate) next_check: u64,
}

impl Simulation {
    pub(crate) fn schedule(&mut self, at: Timestamp, event: Event) {
        self.scheduled += 1;
        self.events.insert((at, self.scheduled), event);
    }

    /// Schedules an event for a random number of seconds from now.
    pub(crate) fn schedule_within(&mut self, seconds: RangeInclusive<u64>, event: Event) {
        let at = self.now + self.rng.seconds(seconds);
        self.schedule(at, event);
    }

    /// Has an agent look at the zone at this time, unless it is about to anyway.
    pub(crate) fn schedule_tick(&mut self, at: Timestamp, host: &Hostname) {
        if at > self.now + AGENT_DELAY {
            // Waits end on whole minutes, so that an agent which asks again and again has only one wait under way.
            let at = Timestamp::from_millis(at.millis() / 60_000 * 60_000);
            let is_scheduled = |event: &Event| matches!(event, Event::Tick(other) if other == host);
            if !self.events.range((at, 0)..=(at, u64::MAX)).any(|(_, event)| is_scheduled(event)) {
                self.schedule(at, Event::Tick(host.clone()));
            }
        } else if self.due_ticks.insert(host.clone()) {
            self.schedule(at, Event::Tick(host.clone()));
        }
    }

    /// Has an agent try again at the next multiple of `period`, so that its attempts do not multiply.
    pub(crate) fn schedule_retry(&mut self, period: Duration, host: &Hostname) {
        let period = i64::try_from(period.as_millis()).unwrap_or(i64::MAX).max(1);
        let at = (self.now + 2 * AGENT_DELAY).millis() / period * period + period;
        self.schedule_tick(Timestamp::from_millis(at), host);
    }

    pub(crate) fn elapsed(&self) -> Span {
        self.now.since(BEGINNING).into()
    }

    /// A value that changes whenever something may have become due sooner.
    pub(crate) fn progress(&self) -> impl PartialEq + use<> {
        (self.scheduled, self.server.zone.revision(), self.starts.len(), self.report.violations.len())
    }

    /// How long the zone may take to learn that a machine is dead.
    pub(crate) fn notice(&self) -> Duration {
        self.server.zone.settings().timing.silence.duration().unwrap_or_default() + SLACK
    }

    /// Applies a rule as the writer would, and then lets the world see and judge what it did.
    pub(crate) fn commit<T, E>(
        &mut self,
        author: Author,
        rule: impl FnOnce(&mut Draft) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut draft = self.server.draft(self.now);
        let value = rule(&mut draft)?;
        match self.server.keep(draft) {
            Ok(None) => {}
            Ok(Some(commit)) => self.observe(author, &commit),
            Err(error) => self.violate([error.to_string()]),
        }
        Ok(value)
    }

    pub(crate) fn apply<T>(&mut self, author: Author, rule: impl FnOnce(&mut Draft) -> T) -> T {
        let Ok(value) = self.commit(author, |draft| Ok::<_, Infallible>(rule(draft)));
        value
    }

    /// Makes an operator's request, which the zone is free to refuse.
    pub(crate) fn as_operator<T, E>(&mut self, request: impl FnOnce(&mut Draft) -> Result<T, E>) {
        let _ = self.commit(Author::Operator, request);
    }

    /// Makes an agent's request, which the zone is free to refuse.
    pub(crate) fn as_agent<T, E>(&mut self, request: impl FnOnce(&mut Draft) -> Result<T, E>) {
        let _ = self.commit(Author::Agent, request);
    }

    fn observe(&mut self, author: Author, commit: &Commit) {
        let zone = self.server.zone.clone();
        let now = self.now;
        if tracing::enabled!(tracing::Level::DEBUG) {
            for Note { subject, detail, .. } in commit.changes.notes() {
                tracing::debug!("at {}, {author:?}: {subject} {detail}", self.elapsed());
            }
        }
        let check =
            SafetyCheck { world: &self.world, server: &self.server, commit, author, now, notice: self.notice() };
        self.violate(check.violations());
        if author.is_job("RetiredExpirer") {
            let released = Vec::from_iter(commit.changes.nodes.iter().filter_map(|it| it.before().cloned()));
            self.check_out_of_traffic(&released);
        }
        // Checking the invariants takes a look at every node, so it is done as seldom as the zone is large.
        if zone.revision() >= self.next_check {
            self.next_check = zone.revision() + zone.nodes().len() as u64 * zone.nodes().len().min(2000) as u64 / 2000;
            self.violate(zone::violations(&zone).iter().map(ToString::to_string));
        }
        self.totals.count(&mut self.report, &zone, &commit.changes, now);
        // Hosts that are long gone are forgotten for weeks after all else has settled.
        if !author.is_job("DeprovisionedExpirer") && !author.is_job("SnapshotExpirer") {
            self.last_commit = now;
        }
        commit.changes.nodes.iter().for_each(|change| self.follow(author, change));
        if self.world.has_agents {
            commit.changes.nodes.iter().for_each(|change| self.follow_membership(author, change));
            self.notify_polls(&commit.changes);
        }
        let snapshot_nodes = zone.named(commit.changes.snapshots.iter().map(|it| &it.record().name.hostname));
        for host in snapshot_nodes.filter_map(|node| node.parent.as_ref()) {
            self.schedule_tick(now + AGENT_DELAY, host);
        }
        if commit.before.control().pause.is_some() && zone.control().pause.is_none() {
            self.tick_all();
        }
    }

    /// Carries the change of a node's record over into the world.
    fn follow(&mut self, author: Author, change: &Change<Node>) {
        let node = change.record();
        let now = self.now;
        let host = machine_name(node);
        let [before, after] = [change.before(), change.after()].map(|node| node.map(|node| node.state));
        if after != Some(State::Active) {
            self.world.services.remove(&node.hostname);
        }
        if before == Some(State::Active) && after != before {
            self.world.left_at.insert(node.hostname.clone(), (now, node.state));
        }
        // An order that rests on other copies must be withdrawn if those are lost, until the provider is at work.
        let is_machine_ordered = self.server.zone.node(host).is_some_and(|host| host.site.intent.is_some());
        for it in self.server.zone.children_of(&node.hostname).iter().chain([node]) {
            let is_final = is_condemned(it) && (is_machine_ordered || !it.data().is_released_as_redundant());
            self.world.folder_of(it).inspect(|&folder| self.world.data.condemn(folder, is_final.then_some(now)));
        }
        if let Some(folder) = self.world.folder_of(node) {
            if node.is_serving() && change.before().is_none_or(|before| !before.is_serving()) {
                self.world.data.withdraw_consent(folder);
            }
            let is_surplus = match node.allocation.as_ref().and_then(|allocation| allocation.retired) {
                Some(cause) => cause == RetireCause::Surplus,
                None => {
                    let is_dropped = author == Author::Owner || self.world.is_in_dropped_group(&self.server.zone, node);
                    is_dropped && before == Some(State::Active) && after == Some(State::Inactive)
                }
            };
            if is_surplus && cluster_key(node).is_some_and(|cluster| self.world.shrinking.contains(&cluster)) {
                self.world.data.consent(folder, now);
            }
        }
        if after.is_none() {
            self.world.left_at.remove(&node.hostname);
            // What an agent has not wiped stays on its disk, and is reported as a stray.
            if !self.world.is_supervised(node) {
                let folder = self.world.data.take_folder(host, &node.id);
                self.delete(folder, "its record was deleted");
            }
        }
        let is_alive = |state: Option<State>| state.is_some_and(|state| state != State::Deprovisioned);
        if node.is_host() && is_alive(before) && !is_alive(after) {
            let is_leaked = node.site.purchase.as_ref().is_some_and(|it| self.running(&it.token).is_some());
            self.violate(is_leaked.then(|| format!("{host} is no longer on record, and still paid for")));
            self.world.machines.remove(host);
            let folders = self.world.data.take_disk(host);
            self.delete(folders, "its host was deprovisioned or deleted");
        }
        if let Some(cluster) = node.cluster().filter(|it| it.has_forget_hook() && node.is_lost_voter()) {
            for peer_host in self.server.zone.clone().peers(cluster).filter_map(|peer| peer.parent.as_ref()) {
                self.schedule_tick(now + AGENT_DELAY, peer_host);
            }
        }
        self.expect_writes(node);
        self.schedule_tick(now + AGENT_DELAY, host);
    }

    /// Notes when nodes join, leave, and may stop, for the checks on what their agents then do.
    fn follow_membership(&mut self, author: Author, change: &Change<Node>) {
        let node = change.record();
        let before = change.before().filter(|before| before.is_active());
        if node.is_active() && before.is_none() {
            self.world.joined_at.insert(node.id.clone(), self.now);
            self.world.disturbances.remove(&node.id);
            self.world.may_run_on.remove(&node.id);
            self.world.recovered.extend((author == Author::Operator).then(|| node.id.clone()));
        }
        if before.is_some_and(|it| it.is_retired()) && ![State::Active, State::Failed].contains(&node.state) {
            self.world.may_run_on.insert(node.id.clone());
        }
        match [before.and_then(|it| it.suspension()), node.suspension()].map(|it| it.is_some()) {
            [false, true] => {
                let is_forced = author == Author::Operator;
                let is_exempt = is_forced || !self.world.is_steady(node, self.now, self.notice());
                self.world.grants.insert(node.id.clone(), Grant { at: self.now, is_forced, is_exempt });
            }
            [true, false] if node.is_active() => drop(self.world.grants.remove(&node.id)),
            _ => {}
        }
        // An operator who has a quorum go on without a voter also tells the service so.
        let is_voter = change.after().is_some_and(|it| it.is_active() || it.is_lost_voter());
        if let Some(allocation) = node.allocation.as_ref().filter(|_| author == Author::Operator && !is_voter) {
            cluster_key(node).and_then(|it| self.world.voters.get_mut(&it)).map(|it| it.remove(&allocation.index));
        }
    }

    pub(crate) fn violate(&mut self, violations: impl IntoIterator<Item = String>) {
        let at = self.elapsed();
        self.report.violations.extend(violations.into_iter().map(|violation| format!("at {at}: {violation}")));
    }

    pub(crate) fn tick_all(&mut self) {
        for host in self.world.machines.keys().cloned().collect::<Vec<_>>() {
            self.schedule_tick(self.now + AGENT_DELAY, &host);
        }
    }

    fn next_event_at(&self) -> Timestamp {
        self.events.first_key_value().map_or(Timestamp::NEVER, |(&(at, _), _)| at)
    }

    pub(crate) fn next_due(&self) -> Timestamp {
        self.server.next_pass().map_or(Timestamp::NEVER, |(at, _)| at).min(self.next_event_at())
    }

    pub(crate) fn pass_time(&mut self, until: Timestamp) {
        if until > self.now {
            self.totals.pass_time(&self.server.zone, until.min(self.workload_end).since(self.now));
            self.now = until;
        }
    }

    pub(crate) fn run_until(&mut self, end: Timestamp) {
        while self.report.violations.is_empty() {
            let event_at = self.next_event_at();
            let pass = self.server.next_pass().filter(|&(at, _)| at < event_at);
            let next = pass.map_or(event_at, |(at, _)| at).max(self.now);
            self.pass_time(next.min(end));
            match pass {
                _ if next > end => return,
                Some((_, job)) => self.pass(job),
                None => self.events.pop_first().into_iter().for_each(|(_, event)| self.handle(event)),
            }
        }
    }

    fn pass(&mut self, job: Job) {
        let mut is_throttled = false;
        for Task { subject, .. } in self.server.begin_pass(job, self.now).into_iter().flat_map(|tasks| tasks.due) {
            let status = if is_throttled || !self.server.is_up { None } else { self.run_task(job, &subject) };
            is_throttled |= matches!(status, Some(TaskStatus::Throttled));
            if !matches!(status, Some(TaskStatus::Done)) {
                self.server.revisit(job, subject);
            }
        }
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Deploy | Event::Repair | Event::Resume | Event::Upgrade if !self.server.is_up => {
                self.schedule(self.now + Duration::from_secs(10), event)
            }
            Event::Deploy => {
                while let Some(demand) = self.workload.pop_front_if(|demand| BEGINNING + demand.at <= self.now) {
                    self.deploy(demand);
                }
                if let Some(next) = self.workload.front() {
                    self.schedule(BEGINNING + next.at, Event::Deploy);
                }
            }
            Event::Fault | Event::AgentFault | Event::Backup if self.now >= self.faults_end => {}
            Event::AgentFault => {
                self.inject_agent_fault();
                self.schedule_within(1..=2400, Event::AgentFault);
            }
            Event::FaultInRelocation(host) => self.inject_fault_in_relocation(&host),
            Event::EndProcess(host, folder, started_at) => self.end_process(&host, &folder, started_at),
            Event::EndClone(host) => self.world.machines.get_mut(&host).into_iter().for_each(|it| it.clone = None),
            Event::Reboot(host) => self.reboot_by_agent(&host),
            Event::Backup => self.back_up(),
            Event::Write(cluster) => self.write(cluster),
            Event::Fault => {
                self.inject_fault();
                self.schedule_within(1..=3600, Event::Fault);
            }
            Event::Repair => {
                self.repair();
                let is_done = |_: &_| self.straggler().is_none();
                let taken = self.upgrade.as_ref().filter(is_done).map(|(after, _)| self.now.since(BEGINNING + *after));
                self.report.upgrade = taken.map(|taken| self.report.upgrade.unwrap_or(taken));
                self.schedule(self.now + Duration::from_mins(20), Event::Repair);
            }
            Event::Tick(host) => {
                self.due_ticks.remove(&host);
                self.tick(&host);
            }
            Event::CutOff(host, until) => self.cut_off(&host, until),
            Event::Return(host) => self.come_back(&host),
            Event::Resume => self.resume(),
            Event::Upgrade => {
                let version = self.upgrade.clone().map(|(_, version)| version);
                self.as_operator(|draft| upgrades::set_os(draft, NodeType::Host, version, false));
            }
            Event::Measure(traffic) => self.measure(traffic),
            Event::ResetCloud => self.reset_cloud(),
            Event::Start => {
                self.report.restarts += 1;
                match self.server.start(self.now) {
                    Ok(true) => self.tick_all(),
                    Ok(false) => self.violate(["the journal gave back another zone than was committed".into()]),
                    Err(error) => self.violate([error.to_string()]),
                }
            }
        }
    }
}
