//! Running the real agents beside the rest of a simulation, on a clock that jumps to whatever is due next.
//!
//! All agents share one thread with the simulation, and nothing waits for a real device, so a seed gives one order of
//! events.

use std::cell::{RefCell, RefMut};
use std::io;
use std::rc::Rc;

use tokio::runtime::{Builder, Runtime};
use tokio::sync::Notify;
use tokio::task::{LocalSet, spawn_local};
use tokio::time::{Instant, timeout_at};
use types::Timestamp;

use crate::platform::{SharedSimulation, SimulatedPlatform};
use crate::simulation::Simulation;

pub(crate) struct Driver {
    // The tasks are dropped before the runtime whose timers they have.
    tasks: LocalSet,
    runtime: Runtime,
    shared: Rc<SharedSimulation>,
}

impl Driver {
    pub(crate) fn new(simulation: Simulation, seed: u64) -> io::Result<Self> {
        // The agents take their jitter and the ids of their folders from this thread's generator.
        fastrand::seed(seed);
        let runtime = Builder::new_current_thread().enable_time().start_paused(true).build()?;
        let origin = (runtime.block_on(async { Instant::now() }), simulation.now);
        let shared = SharedSimulation { simulation: RefCell::new(simulation), origin, changed: Notify::new() };
        Ok(Self { tasks: LocalSet::new(), runtime, shared: shared.into() })
    }

    pub(crate) fn simulation(&self) -> RefMut<'_, Simulation> {
        self.shared.simulation.borrow_mut()
    }

    pub(crate) fn run_until(&self, end: Timestamp) {
        if !self.simulation().world.has_agents {
            return self.simulation().run_until(end);
        }
        self.tasks.block_on(&self.runtime, async {
            while let Some(next) = self.step(end) {
                let (instant, began) = self.shared.origin;
                let _ = timeout_at(instant + next.since(began), self.shared.changed.notified()).await;
            }
        });
    }

    /// Does all that is due, and returns the time at which more is, unless this part of the run is over.
    fn step(&self, end: Timestamp) -> Option<Timestamp> {
        let mut simulation = self.simulation();
        simulation.follow_disks();
        simulation.run_until(self.shared.now());
        for start in simulation.starts.drain(..) {
            spawn_local(SimulatedPlatform::run(self.shared.clone(), start));
        }
        (simulation.now < end && simulation.report.violations.is_empty()).then(|| simulation.next_due().min(end))
    }
}
