//! What a job has to look at, and when.
//!
//! A commit leads a job to the few subjects that it concerns, and a subject that waits is looked at again when its time
//! is up. All of them are looked at only once in the job's interval, so a pass costs what there is to do. The server
//! and the simulator both keep a docket for each job, and differ only in how they wait.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use types::{MachineId, NodeType, Timestamp};
use zone::{Change, ChangeSet, Control, Node, Settings, Subject, Zone};

use super::{DueTasks, Job};
use crate::infrastructure::application_of;

/// The writer notes its commits in every docket, so none may be busy for long.
const MOST_DEADLINES: usize = 5000;

/// The changes to nodes that concern a job.
pub(super) enum Waking {
    /// None. What steers all jobs still wakes it, as do the cases in [`WorkQueue::note`].
    Never,
    /// What it does is stated for a run, so nothing but its interval starts one.
    ByClock,
    /// It looks at all its subjects after a change that passes this test.
    Wholly(fn(&Zone, &Change<Node>) -> bool),
    /// It looks at a node that has changed, and at that node's host, if they pass this test.
    Nodes(fn(&Node) -> bool),
    /// It looks at the applications of the nodes that have changed, and of the nodes on them.
    Owners,
    /// It looks at the retired nodes of those applications, and at the hosts concerned if they are retired.
    Retired,
    /// It looks at the load balancers that have changed, and at those of the applications whose nodes have.
    Balancers,
}

pub struct WorkQueue {
    job: Job,
    interval: Duration,
    /// When all its subjects are next looked at.
    resync_at: Timestamp,
    dirty_keys: BTreeSet<Subject>,
    deadlines: BTreeMap<Subject, Timestamp>,
    by_time: BTreeSet<(Timestamp, Subject)>,
}

/// What one pass looks at.
pub enum Scope {
    Everything,
    Only(BTreeSet<Subject>),
}

impl WorkQueue {
    /// A job starts by looking at everything.
    pub fn new(job: Job, settings: &Settings) -> Self {
        let (resync_at, dirty_keys, deadlines, by_time) = Default::default();
        Self { job, interval: job.interval(settings), resync_at, dirty_keys, deadlines, by_time }
    }

    /// When there is next something to look at, which can be in the past.
    pub fn next(&self) -> Timestamp {
        let deadline = self.by_time.first().map_or(Timestamp::NEVER, |(at, _)| *at);
        if self.dirty_keys.is_empty() { deadline.min(self.resync_at) } else { Timestamp::default() }
    }

    /// Takes note of a commit, and says whether it concerns the job.
    pub fn note(&mut self, zone: &Zone, changes: &ChangeSet) -> bool {
        let waking = &self.job.definition().woken_by;
        if matches!(waking, Waking::ByClock) {
            return false;
        }
        let concerns_all =
            |test: &fn(&Zone, &Change<Node>) -> bool| changes.nodes.iter().any(|change| test(zone, change));
        if changes.control.as_ref().is_some_and(steers_jobs)
            || matches!(waking, Waking::Wholly(test) if concerns_all(test))
        {
            self.look_at_everything();
            return true;
        }
        if let Some(change) = changes.control.as_ref().filter(|_| self.job == Job::MachineSweeper) {
            let is_new = |id: &&MachineId| change.before().is_none_or(|before| !before.condemned.contains_key(id));
            self.dirty_keys.extend(change.record().condemned.keys().filter(is_new).cloned().map(Subject::Machine));
        }
        let snapshots = changes.snapshots.iter().filter_map(Change::after).map(|snapshot| &snapshot.name);
        match self.job {
            Job::SnapshotExpirer => self.dirty_keys.extend(snapshots.cloned().map(Subject::Snapshot)),
            Job::DiskReplacer => {
                let hosts = snapshots.filter_map(|name| zone.node(&name.hostname)?.parent.clone());
                self.dirty_keys.extend(hosts.map(Subject::Node));
            }
            _ => {}
        }
        let nodes = changes.nodes.iter().map(Change::record);
        match waking {
            Waking::Never | Waking::ByClock | Waking::Wholly(_) => {}
            Waking::Nodes(test) => self.follow_nodes(zone, changes, *test),
            Waking::Balancers => {
                let applications = changes.applications.iter().map(|change| &change.record().id);
                let has_firewall = |node: Option<&std::sync::Arc<Node>>| node.is_some_and(|it| it.site.has_firewall);
                let hosts = changes.nodes.iter().filter(|it| has_firewall(it.before()) != has_firewall(it.after()));
                let guarded = hosts.flat_map(|it| zone.children_of(&it.record().hostname)).filter_map(|it| it.owner());
                let owners = BTreeSet::from_iter(nodes.filter_map(|it| it.owner()).chain(guarded).chain(applications));
                let of_owners = owners.into_iter().flat_map(|owner| zone.balancers_of(owner));
                let all = changes.balancers.iter().filter_map(Change::after).chain(of_owners);
                self.dirty_keys.extend(all.map(|balancer| Subject::Balancer(balancer.id.clone())));
            }
            Waking::Retired if zone.marked_nodes().next().is_none() => {}
            Waking::Owners | Waking::Retired => {
                let families = nodes.flat_map(|node| {
                    if node.is_host() { zone.children_of(&node.hostname) } else { std::slice::from_ref(node) }
                });
                let balanced = changes.balancers.iter().map(|change| &change.record().id.application);
                let applications = changes.applications.iter().map(|change| &change.record().id).chain(balanced);
                // A proxy has no owner until it is taken in.
                let has_proxy = changes.nodes.iter().any(|change| change.record().node_type == NodeType::Proxy);
                let routing = has_proxy.then(|| application_of(zone.settings(), NodeType::Proxy)).flatten();
                let owners = families.filter_map(|node| node.owner()).chain(applications).chain(&routing);
                self.dirty_keys.extend(owners.cloned().map(Subject::Application));
                if matches!(waking, Waking::Retired) {
                    self.follow_nodes(zone, changes, Node::is_retired);
                }
            }
        }
        !self.dirty_keys.is_empty()
    }

    fn follow_nodes(&mut self, zone: &Zone, changes: &ChangeSet, test: fn(&Node) -> bool) {
        // A host cares only that a node on it has come, gone or changed its state or its fate.
        let moved = changes.nodes.iter().filter(|change| {
            let [before, after] = [change.before(), change.after()].map(|it| it.map(|it| (it.state, it.retirement)));
            before != after
        });
        let hosts = moved.filter_map(|change| zone.host_of(change.record()));
        let concerned = changes.nodes.iter().filter_map(Change::after).chain(hosts).filter(|node| test(node));
        self.dirty_keys.extend(concerned.map(|node| Subject::Node(node.hostname.clone())));
    }

    /// Has the next pass look at a subject again.
    pub fn revisit(&mut self, subject: Subject) {
        if !matches!(self.job.definition().woken_by, Waking::ByClock) {
            self.dirty_keys.insert(subject);
        }
    }

    pub fn look_at_everything(&mut self) {
        self.resync_at = Timestamp::default();
    }

    /// Begins a pass.
    pub fn take(&mut self, now: Timestamp) -> Scope {
        if now >= self.resync_at {
            (self.dirty_keys, self.deadlines, self.by_time) = Default::default();
            self.resync_at = now + self.interval;
            return Scope::Everything;
        }
        while self.by_time.first().is_some_and(|(at, _)| *at <= now)
            && let Some((_, subject)) = self.by_time.pop_first()
        {
            self.deadlines.remove(&subject);
            self.dirty_keys.insert(subject);
        }
        Scope::Only(std::mem::take(&mut self.dirty_keys))
    }

    /// Keeps the deadlines that a pass has found, if they come before the next round. If they are too many, that
    /// is brought forward.
    pub fn remember(&mut self, due_tasks: &DueTasks) {
        if due_tasks.deadlines.len() > MOST_DEADLINES {
            let mut times = Vec::from_iter(due_tasks.deadlines.iter().map(|(_, until)| *until));
            self.resync_at = self.resync_at.min(*times.select_nth_unstable(MOST_DEADLINES).1);
        }
        for (subject, until) in due_tasks.deadlines.iter().filter(|(_, until)| *until < self.resync_at) {
            if let Some(earlier) = self.deadlines.insert(subject.clone(), *until) {
                self.by_time.remove(&(earlier, subject.clone()));
            }
            self.by_time.insert((*until, subject.clone()));
        }
    }
}

impl Scope {
    pub(super) fn subjects(self, job: Job, zone: &Zone) -> Vec<Subject> {
        match (self, &job.definition().woken_by) {
            (Self::Everything, _) => job.subjects(zone),
            (Self::Only(dirty_keys), Waking::Retired) => {
                let mut subjects = BTreeSet::new();
                for key in dirty_keys {
                    match key {
                        Subject::Application(id) => subjects
                            .extend(super::nodes_as_subjects(zone.nodes_of(&id).filter(|node| node.is_retired()))),
                        node => drop(subjects.insert(node)),
                    }
                }
                Vec::from_iter(subjects)
            }
            (Self::Only(dirty_keys), _) => Vec::from_iter(dirty_keys),
        }
    }
}

fn steers_jobs(change: &Change<Control>) -> bool {
    fn steering(control: &Control) -> impl PartialEq {
        (&control.pause, &control.suspended, &control.flags, &control.target_versions, &control.os_targets)
    }
    change.before().is_none_or(|before| steering(before) != steering(change.record()))
}
