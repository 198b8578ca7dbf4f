//! A few minutes in the life of one cluster with a `primary` table, under faults that overlap.
//!
//! The agents, the protocol and the rules are the real ones. The service is a model of a replicated log that obeys its
//! hooks and knows nothing of terms, so only the zone keeps it safe. Probes come twice a second, which is why these runs
//! are apart from those that last for days.

mod checks;
mod control;
mod database;
mod faults;
mod machines;
mod operator;
mod platform;
mod world;

use std::cell::RefCell;
use std::panic::resume_unwind;
use std::rc::Rc;
use std::thread;
use std::time::Duration;

use futures_util::future::{join, select};
use sha2::{Digest, Sha256};
use tokio::runtime::Builder;
use tokio::sync::mpsc;
use tokio::task::{LocalSet, spawn_local};
use tokio::time::sleep;

use self::world::{Shared, World};
use crate::{Report, SetupError};

/// The faults of a run begin within this time.
const FAULTS_FOR: Duration = Duration::from_mins(3);

/// Plays the run that a seed gives, and stops at the first violation.
pub fn run(seed: u64) -> Result<Report, SetupError> {
    // A run has a runtime and a random generator of its own, and both belong to a thread.
    thread::scope(|scope| scope.spawn(move || play(seed)).join()).unwrap_or_else(|panic| resume_unwind(panic))
}

fn play(seed: u64) -> Result<Report, SetupError> {
    fastrand::seed(seed);
    let runtime = Builder::new_current_thread().enable_time().start_paused(true).build()?;
    let tasks = LocalSet::new();
    let outcome = tasks.block_on(&runtime, async {
        let (sender, mut started) = mpsc::unbounded_channel();
        let shared: Shared = Rc::new(RefCell::new(World::new(seed, sender)));
        spawn_local(async move {
            while let Some(task) = started.recv().await {
                spawn_local(task);
            }
        });
        shared.borrow_mut().set_up()?;
        (0..world::HOSTS).for_each(|host| machines::boot(&shared, host));
        let background = join(control::run_jobs(&shared), database::run(&shared));
        select(Box::pin(select(Box::pin(story(&shared)), Box::pin(await_violation(&shared)))), Box::pin(background))
            .await;
        let mut world = shared.borrow_mut();
        let history = format!("{:?} {:?}", world.history, world.server.zone.revision());
        world.report.digest = hex::encode(Sha256::digest(history).get(..8).unwrap_or_default());
        Ok(std::mem::take(&mut world.report))
    });
    // The tasks are dropped before the runtime whose timers they have.
    drop(tasks);
    outcome
}

async fn await_violation(shared: &Shared) {
    while shared.borrow().report.violations.is_empty() {
        sleep(Duration::from_secs(1)).await;
    }
}

async fn story(shared: &Shared) {
    operator::await_good_order(shared, "after its deployment").await;
    faults::inject_one_alone(shared).await;
    faults::inject_many(shared, FAULTS_FOR).await;
    operator::await_good_order(shared, "after the faults").await;
}
