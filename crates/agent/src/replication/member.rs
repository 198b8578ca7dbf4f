//! One member's state, and what the rest of the agent does with it.

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;
use std::time::Duration;

use api::zone_v1::{AssignedElection, AssignedNode, Condition};
use tokio::sync::{Mutex, Notify, OwnedMutexGuard, watch};
use types::{Blame, ReplicaReport, Span, TermVersion};

use super::datagrams::Port;
use super::duty::{Duty, Role};
use super::state::{Gap, State, Stored};
use crate::launch::{Environment, term_variables};
use crate::leases;
use crate::platform::Platform;
use crate::store::NodeFolder;

const TERM: &str = "term.json";

pub(crate) struct Member<P> {
    pub(super) platform: Rc<P>,
    pub(super) folder: NodeFolder,
    pub(super) port: Rc<Port>,
    /// Tells the stamps of this member from those of an earlier run of the agent.
    pub(super) run: u64,
    pub(super) state: RefCell<State>,
    pub(super) work: watch::Sender<Work>,
    /// Whoever starts the service or runs one of its `primary` hooks holds this lock.
    pub(super) turn: std::sync::Arc<Mutex<()>>,
    /// The last report that the agent was told of, and the last time at which the watchdog was to act.
    published: RefCell<(Option<ReplicaReport>, Option<Duration>)>,
    /// The last orders, if their term could not be stored.
    unstored: Cell<Option<Rc<AssignedNode>>>,
    news: Rc<Notify>,
}

#[derive(Clone, PartialEq)]
pub(super) struct Work {
    pub(super) duty: Duty,
    pub(super) version: TermVersion,
    /// The number of times that the service has been started.
    pub(super) starts: u64,
    /// Whether the primary has told this replica its position.
    pub(super) has_goal: bool,
}

/// No `primary` hook runs while this value exists.
pub(crate) struct StartPermit {
    pub(crate) variables: Environment,
    _turn: OwnedMutexGuard<()>,
}

impl<P: Platform> Member<P> {
    pub(crate) fn new(
        platform: Rc<P>,
        folder: NodeFolder,
        node: Rc<AssignedNode>,
        port: Rc<Port>,
        news: Rc<Notify>,
    ) -> Self {
        let now = platform.since_boot();
        let stored = folder.disk.read_json(&folder.file(TERM)).unwrap_or_default();
        let state = State::new(node, stored, leases::kill_time(&folder), now);
        let work = Work { duty: state.duty(now), version: state.offered, starts: 0, has_goal: false };
        Self {
            platform,
            folder,
            port,
            run: fastrand::u64(..),
            state: state.into(),
            work: watch::Sender::new(work),
            turn: Default::default(),
            published: RefCell::default(),
            unstored: Cell::default(),
            news,
        }
    }

    /// Takes the zone's orders. A term counts only once it is stored, and an earlier one never does.
    pub(crate) fn accept(&self, node: &Rc<AssignedNode>) {
        let now = self.platform.since_boot();
        self.unstored.take();
        self.change(|state| {
            state.node = node.clone();
            let Some(election) = &node.election else {
                return state.has_left |= !node.is_frozen && node.state != types::State::Active;
            };
            state.offered = election.term.version;
            let is_earlier = state.term().is_some_and(|term| term.version > election.term.version);
            if !is_earlier && !node.is_frozen {
                state.has_left = node.state != types::State::Active;
            }
            let is_later = state.term().is_none_or(|term| term.version < election.term.version);
            let Some(key) = election.key.clone().filter(|_| is_later && node.state == types::State::Active) else {
                return;
            };
            let still_granted = Span::from_secs(state.promised_until.saturating_sub(now).as_secs() + 1);
            let next = Stored {
                longest_grant: election.term.failover_after.max(still_granted.min(types::Primary::LATEST_FAILOVER)),
                data_term: state.stored.as_ref().map_or(0, |stored| stored.data_term),
                term: election.term.clone(),
                key,
            };
            match self.store(&next) {
                Ok(()) => state.adopt(next, now),
                Err(error) => {
                    state.failure = Some(format!("its agent cannot store its term: {error}"));
                    self.unstored.set(Some(node.clone()));
                }
            }
        });
    }

    /// Takes orders whose term may be older than one that the member has stored and has lost since.
    pub(crate) fn accept_without_term(&self, node: &AssignedNode) {
        let election = node.election.clone().map(|election| AssignedElection { key: None, ..election });
        self.accept(&AssignedNode { election, ..node.clone() }.into());
    }

    /// Tries again to store a term that the zone has sent.
    pub(super) fn accept_again(&self) {
        self.unstored.take().inspect(|node| self.accept(node));
    }

    pub(super) fn store(&self, stored: &Stored) -> io::Result<()> {
        self.folder.disk.save_json(&self.folder.file(TERM), stored)
    }

    /// Changes the state, and lets the hooks, the watchdog and the zone know what follows from that.
    pub(super) fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.borrow_mut();
        let value = change(&mut state);
        let now = self.platform.since_boot();
        let duty = state.duty(now);
        state.is_in_step &= matches!(duty.role, Role::Lead | Role::Follow);
        let (version, has_goal) = (state.term().map(|term| term.version).unwrap_or_default(), state.goal.is_some());
        self.work.send_if_modified(|work| {
            let next = Work { duty, version, starts: work.starts, has_goal };
            std::mem::replace(work, next.clone()) != next
        });
        let report = state.report(now);
        if std::mem::replace(&mut self.published.borrow_mut().0, report.clone()) != report {
            self.news.notify_one();
        }
        // A deposed primary keeps the last time that its watchdog was given.
        if state.may_lead && state.holds_term() && now < state.kill_at() {
            let _ = self.arm_watchdog(state.kill_at());
        }
        value
    }

    pub(super) fn arm_watchdog(&self, kill_at: Duration) -> io::Result<()> {
        if self.published.borrow().1 != Some(kill_at) {
            leases::set_kill_time(&self.folder, kill_at)?;
            if kill_at < Duration::MAX / 2 {
                self.platform.start_watchdog(&self.folder)?;
            }
            self.published.borrow_mut().1 = Some(kill_at);
        }
        Ok(())
    }

    /// Notes that the service is about to become a primary, which it must not before its watchdog is there.
    pub(super) fn note_leading(&self) -> io::Result<()> {
        self.arm_watchdog(self.state.borrow().kill_at())?;
        self.change(|state| state.may_lead = true);
        Ok(())
    }

    pub(super) fn note_demoted(&self) -> io::Result<()> {
        if self.state.borrow().may_lead {
            leases::dismiss_watchdog(&self.folder)?;
            self.published.borrow_mut().1 = None;
            self.change(|state| state.may_lead = false);
        }
        Ok(())
    }

    /// Gives the variables with which the service is to be started now.
    pub(crate) async fn permit_start(&self) -> io::Result<StartPermit> {
        self.accept_again();
        self.change(State::forget_service);
        self.work.send_modify(|work| work.starts += 1);
        let turn = self.turn.clone().lock_owned().await;
        let Duty { role, variables } = self.change(|state| state.duty(self.platform.since_boot()));
        if role == Role::Lead {
            self.note_leading()?
        } else {
            self.note_demoted()?
        }
        let variables =
            if role == Role::HandOver { term_variables(self.state.borrow().term(), None) } else { variables };
        self.work.send_modify(|work| work.starts += 1);
        Ok(StartPermit { variables, _turn: turn })
    }

    /// Takes the supervisor's word on the service's health. A fault of the agent's says nothing against the service.
    pub(crate) fn note_condition(&self, condition: Option<&Condition>) {
        self.change(|state| {
            state.is_healthy = condition.is_none_or(|it| it.fault.is_none() || it.blame == Blame::Agent)
        });
    }

    pub(crate) fn report(&self) -> Option<ReplicaReport> {
        self.state.borrow().report(self.platform.since_boot())
    }

    pub(crate) fn gap(&self) -> Option<Gap> {
        self.state.borrow().gap()
    }
}
