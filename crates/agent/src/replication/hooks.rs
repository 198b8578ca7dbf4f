//! Running the `primary` hooks, one at a time, until the service does its duty.

use std::convert::Infallible;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::timeout;
use types::{PrimaryHooks, Template};

use super::duty::{Duty, Role};
use super::member::{Member, Work};
use super::state::{State, Stored};
use crate::command::{CommandError, within};
use crate::launch::Launch;
use crate::leases;
use crate::platform::Platform;
use crate::runtime::Runtime;

/// While the zone waits for something, the pause between two tries grows from the first of these to the second.
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// The time between two measurements of a position that only the lag depends on.
const ROUTINE_PAUSE: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
enum StepError {
    #[error("its {0} hook fails: {1}")]
    Hook(&'static str, CommandError),
    #[error("its position hook must print a whole number, and has printed '{}'", types::abridged(.0))]
    NoNumber(String),
    #[error("it is not promoted, since it has lost data: its position is {position}, and has been {floor}")]
    LostData { position: u64, floor: u64 },
    #[error("its caught_up hook says no: {0}")]
    Behind(CommandError),
    #[error("its agent cannot give it its role: {0}")]
    Agent(#[from] io::Error),
}

enum Progress {
    Done,
    Waiting,
}

impl<P: Platform> Member<P> {
    pub(crate) async fn run_hooks(&self) -> Infallible {
        let mut changes = self.work.subscribe();
        let mut pause = SHORTEST_PAUSE;
        loop {
            let turn = self.turn.lock().await;
            let work = changes.borrow_and_update().clone();
            // A demotion is always seen through, even if the lease has come back meanwhile.
            let demotion = if work.duty.role == Role::Lead { Ok(()) } else { self.demote(&work.duty).await };
            let is_outdated = |next: &Work| next.duty != work.duty || next.starts != work.starts;
            let outcome = tokio::select! {
                biased;
                _ = changes.wait_for(is_outdated) => None,
                outcome = async { demotion?; self.step(&work).await } => Some(outcome),
            };
            drop(turn);
            pause = (pause + pause / 2).min(LONGEST_PAUSE);
            let rest = if let Some(Ok(Progress::Done)) = outcome { ROUTINE_PAUSE } else { pause };
            outcome.inspect(|outcome| {
                self.change(|state| state.failure = outcome.as_ref().err().map(ToString::to_string))
            });
            if timeout(rest, changes.wait_for(|next| *next != work)).await.is_ok() || rest == ROUTINE_PAUSE {
                pause = SHORTEST_PAUSE;
            }
        }
    }

    /// The service as it was started, if it runs.
    async fn service(&self) -> io::Result<Option<Rc<Launch>>> {
        // A container in which the `join` hook runs is no service, and looking for one would remove it.
        if !self.folder.has_joined() || self.platform.runtime().find(&self.folder).await?.is_none() {
            self.note_demoted()?;
            self.change(State::forget_service);
            return Ok(None);
        }
        let node = self.change(|state| {
            state.is_running = true;
            state.node.clone()
        });
        let started = self.folder.running().ok().flatten().map(|running| Launch::new(&node, running, &self.folder));
        Ok(started.or_else(|| Launch::wanted(&node, &self.folder)))
    }

    async fn call(
        &self,
        launch: &Launch,
        hook: &[Template],
        duty: &Duty,
        most: Duration,
    ) -> Result<String, CommandError> {
        if hook.is_empty() {
            return Err(io::Error::other("the service was started without a primary table").into());
        }
        within(most, self.platform.runtime().call(launch, launch.fill(hook), duty.variables.clone())).await
    }

    /// Sees to it that the service is no primary. One that cannot be demoted before its lease ends is killed.
    async fn demote(&self, duty: &Duty) -> Result<(), StepError> {
        if !self.state.borrow().may_lead {
            return Ok(());
        }
        self.change(|state| state.done = None);
        let Some(launch) = self.service().await? else { return Ok(()) };
        let left = leases::kill_time(&self.folder).unwrap_or_default().saturating_sub(self.platform.since_boot());
        // A primary that hands over still has its lease renewed.
        let most = if duty.role == Role::HandOver { launch.hook_timeout() } else { left.min(launch.hook_timeout()) };
        let hostname = &launch.node.member.hostname;
        tracing::info!(node = %hostname, "demoting");
        if let Err(error) = self.call(&launch, &hooks_of(&launch).demote, duty, most).await {
            let is_late = matches!(error, CommandError::TimedOut(_));
            tracing::warn!(node = %hostname, is_late, "killing the service, since its demote hook has not succeeded");
            self.platform.runtime().stop(&self.folder, Duration::ZERO).await?;
            self.change(State::forget_service);
        }
        Ok(self.note_demoted()?)
    }

    async fn step(&self, Work { duty, version, .. }: &Work) -> Result<Progress, StepError> {
        let Some(launch) = self.service().await? else { return Ok(Progress::Done) };
        if self.state.borrow().done.as_ref() != Some(duty) {
            self.change(|state| (state.done, state.position) = (None, None));
            self.take_role(&launch, duty).await?;
            self.change(|state| state.done = Some(duty.clone()));
        }
        if duty.role == Role::Lead {
            self.note_in_step()?;
        }
        let known = self.state.borrow().primary_position;
        let position = self.position(&launch, duty).await?;
        let (is_in_step, goal, is_awaited) = self.change(|state| {
            state.position = Some((*version, position));
            state.measured = Some(position);
            state.lag = known.filter(|_| duty.role == Role::Follow).map(|known| known.saturating_sub(position));
            let is_heir = state.term().and_then(|term| term.heir()).is_some_and(|heir| heir.id == state.id());
            let is_short = state.term().is_some_and(|term| Some(position) < term.target);
            (state.is_in_step, state.goal, is_heir || is_short)
        });
        if duty.role != Role::Follow {
            return Ok(Progress::Done);
        }
        if !is_in_step {
            if goal.is_none_or(|goal| position < goal) {
                return Ok(Progress::Waiting);
            }
            // A position says nothing of a node that still has writes which the primary lacks.
            if !launch.run.hooks.caught_up.is_empty() {
                let answer = self.call(&launch, &launch.run.hooks.caught_up, duty, launch.hook_timeout()).await;
                answer.map_err(StepError::Behind)?;
            }
            self.note_in_step()?;
        }
        Ok(if is_awaited { Progress::Waiting } else { Progress::Done })
    }

    async fn position(&self, launch: &Launch, duty: &Duty) -> Result<u64, StepError> {
        let printed = self.call(launch, &hooks_of(launch).position, duty, launch.hook_timeout()).await;
        let printed = printed.map_err(|error| StepError::Hook("position", error))?;
        printed.trim().parse().map_err(|_| StepError::NoNumber(printed))
    }

    /// Replicas would drop their data for a primary that has come back with less than it had.
    async fn check_data(&self, launch: &Launch, duty: &Duty) -> Result<(), StepError> {
        let floor = self.state.borrow().term().filter(|term| term.quorum.synchronous > 0).map_or(0, |term| term.floor);
        let has_checked = self.state.borrow().is_in_step || self.state.borrow().measured >= Some(floor);
        if floor == 0 || has_checked {
            return Ok(());
        }
        let position = self.position(launch, duty).await?;
        if position < floor { Err(StepError::LostData { position, floor }) } else { Ok(()) }
    }

    async fn take_role(&self, launch: &Launch, duty: &Duty) -> Result<(), StepError> {
        let hooks = hooks_of(launch);
        let (name, hook) = match duty.role {
            Role::HandOver => return Ok(()),
            Role::Lead => ("promote", &hooks.promote),
            Role::Follow | Role::Detach => ("follow", &hooks.follow),
        };
        if duty.role == Role::Lead {
            let checked = self.check_data(launch, duty).await;
            checked.inspect_err(|_| self.change(|state| state.has_failed_promotion = true))?;
            self.note_leading()?;
        }
        let outcome = self.call(launch, hook, duty, launch.hook_timeout()).await;
        self.change(|state| {
            state.has_failed_promotion = duty.role == Role::Lead && outcome.is_err();
            state.is_in_step &= outcome.is_ok();
        });
        outcome.map(drop).map_err(|error| StepError::Hook(name, error))
    }

    fn note_in_step(&self) -> io::Result<()> {
        self.change(|state| {
            if let Some(stored) = state.stored.as_mut().filter(|stored| stored.data_term != stored.term.number) {
                let next = Stored { data_term: stored.term.number, ..stored.clone() };
                self.store(&next)?;
                *stored = next;
            }
            state.is_in_step = true;
            Ok(())
        })
    }
}

fn hooks_of(launch: &Launch) -> &PrimaryHooks {
    static NONE: PrimaryHooks =
        PrimaryHooks { position: Vec::new(), promote: Vec::new(), follow: Vec::new(), demote: Vec::new() };
    launch.run.primary.as_ref().map_or(&NONE, |primary| &primary.hooks)
}
