//! The source's side of a relocation.
//!
//! Live passes run in the background while the service is supervised as usual. Once little is left and the gate allows,
//! the service is stopped for the final pass. The folder is marked before the zone hears that the copy is complete, and no
//! service is started on a marked folder. Until the mark is made, any failure just starts the service again.

use std::future::pending;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use api::zone_v1::{AssignedNode, NodeRequest, RelocationOrder};
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use tokio::time::Instant;
use types::Span;

use super::Supervisor;
use crate::calls::Freshness;
use crate::copying::{CopyError, Outgoing, Pass, Progress};
use crate::health::{examine, waiting};
use crate::launch::Launch;
use crate::link::Link;
use crate::runtime::Runtime;
use crate::store::HandOver;

const MOST_PASSES: u32 = 5;

/// After a pass that was this quick, or sent this little, another would not shorten the pause.
const QUICK_PASS: Duration = Duration::from_millis(500);
const SMALL_PASS_BYTES: u64 = 16_000_000;

/// The gate is asked for this long after a pass. The copy is then brought up to date, after a rest that doubles.
const FRESH_FOR: Duration = Duration::from_secs(5);
const SHORTEST_REST: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_secs(30);

/// A target that is out of reach is tried for this long, which is enough for its agent to be restarted.
const PATIENCE: Duration = Duration::from_mins(1);

pub(super) struct Departure {
    order: RelocationOrder,
    outgoing: Box<dyn Outgoing>,
    step: Step,
    /// The number of live passes that have succeeded.
    passes: u32,
    rest: Duration,
    /// Since when the target has been out of reach, and why.
    failing: Option<(Instant, String)>,
}

enum Step {
    Resting {
        until: Instant,
    },
    Copying {
        began: Instant,
        pass: LocalBoxFuture<'static, Result<(), CopyError>>,
    },
    /// The copy is recent enough for the service to stop.
    Ready {
        since: Instant,
    },
    Failed(String),
}

impl Departure {
    /// Waits until the present pass or rest is over.
    pub(super) async fn progressed(&mut self) {
        match &mut self.step {
            // A tick that is busy with something else does not end the rest.
            Step::Resting { until } if *until > Instant::now() => tokio::time::sleep_until(*until).await,
            Step::Copying { began, pass } => {
                let outcome = pass.await;
                let took = began.elapsed();
                self.end_pass(outcome, took);
            }
            Step::Resting { .. } | Step::Ready { .. } | Step::Failed(_) => pending().await,
        }
    }

    fn end_pass(&mut self, outcome: Result<(), CopyError>, took: Duration) {
        let now = Instant::now();
        let Progress { sent, .. } = self.outgoing.progress();
        let failing_since = self.failing.take().filter(|_| sent == 0).map_or(now, |(since, _)| since);
        self.step = match outcome {
            Ok(()) => {
                self.passes += 1;
                let (to, pass, seconds) = (&self.order.host, self.passes, took.as_secs_f64());
                tracing::info!(%to, pass, sent, seconds, "copied");
                let is_enough =
                    self.passes >= MOST_PASSES || took < QUICK_PASS || (self.passes > 1 && sent < SMALL_PASS_BYTES);
                if is_enough { Step::Ready { since: now } } else { Step::Resting { until: now } }
            }
            Err(error @ CopyError::Connection(_)) if now - failing_since < PATIENCE => {
                self.failing = Some((failing_since, self.explain(&error)));
                Step::Resting { until: now + SHORTEST_REST }
            }
            Err(error) => Step::Failed(self.explain(&error)),
        };
    }

    fn explain(&self, error: &CopyError) -> String {
        match error {
            CopyError::Connection(_) => format!("{error}; the hosts must reach each other at {}", self.order.address),
            _ => error.to_string(),
        }
    }

    /// Takes the copy as far as it can go without waiting. A node that the gate has admitted waits on for its load balancer.
    fn advance(&mut self, is_suspended: bool) {
        self.progressed().now_or_never();
        let now = Instant::now();
        match self.step {
            Step::Ready { since } if now - since > FRESH_FOR && !is_suspended => {
                self.step = Step::Resting { until: now + self.rest };
                self.rest = (2 * self.rest).min(LONGEST_REST);
            }
            Step::Resting { until } if now >= until => {
                self.step = Step::Copying { began: now, pass: self.outgoing.pass(Pass::Live) };
            }
            _ => {}
        }
    }

    fn describe(&self) -> String {
        let host = &self.order.host;
        let Progress { total, compared, sent } = self.outgoing.progress();
        match (&self.step, &self.failing) {
            (Step::Failed(reason), _) => format!("its copy to {host} has failed: {reason}"),
            (_, Some((_, error))) if sent == 0 => format!("its copy to {host} is tried again, since {error}"),
            (Step::Copying { began, .. }, _) if compared > 0 => {
                let seconds = began.elapsed().as_secs_f64().max(0.1);
                let share = (compared as f64 / total.max(compared) as f64).max(0.001);
                let left = Span::from_secs((seconds / share - seconds).ceil() as u64);
                format!(
                    "it is being copied to {host}: pass {}, {:.0} % of {:.0} MB, at {:.0} MB/s, about {left:.2} left",
                    self.passes + 1,
                    100.0 * share,
                    total as f64 / 1e6,
                    sent as f64 / 1e6 / seconds
                )
            }
            _ if self.passes == 0 => format!("it is being copied to {host}"),
            _ => format!("it is copied to {host}, but for its latest writes, and moves once the gate lets it stop"),
        }
    }
}

/// What a relocation leaves for the rest of a tick.
pub(super) enum Leaving {
    /// The service is supervised as usual, and the message says how far the copy has come.
    Serving(Option<String>),
    Busy,
}

impl<R: Runtime, L: Link> Supervisor<'_, R, L> {
    pub(super) async fn leave(&mut self, launch: &Rc<Launch>) -> io::Result<Leaving> {
        let node = &launch.node;
        if self.folder.is_handed_over() && !self.resolve_hand_over(node).await? {
            return Ok(Leaving::Busy);
        }
        self.departure.take_if(|departure| Some(&departure.order) != node.relocation.as_ref());
        let Some(order) = &node.relocation else { return Ok(Leaving::Serving(None)) };
        let mut departure = match self.departure.take() {
            Some(departure) => departure,
            None => Departure {
                order: order.clone(),
                outgoing: self.link.send_folder(&self.folder, order)?,
                step: Step::Resting { until: Instant::now() },
                passes: 0,
                rest: SHORTEST_REST,
                failing: None,
            },
        };
        departure.advance(node.suspended);
        if matches!(departure.step, Step::Ready { .. }) && self.stop_for_final_pass(launch, order).await? {
            match self.finish(node, &departure).await {
                Ok(()) => return self.resolve_hand_over(node).await.map(|_| Leaving::Busy),
                Err(error) => departure.step = Step::Failed(departure.explain(&error)),
            }
        }
        if let Step::Failed(reason) = &departure.step {
            tracing::warn!(node = %node.member.hostname, reason, "cannot be relocated");
            let reason = format!("it could not be copied to {}: {reason}", order.host);
            let request = self.link.ask(node, NodeRequest::AbortRelocation { target: order.target.clone(), reason });
            // A service that is down does not wait for a server that may be away.
            let _ = tokio::time::timeout(SHORTEST_REST, request).await;
        }
        // A service that waits for the gate has been examined already, and one that is down is started meanwhile.
        let is_waiting = matches!(departure.step, Step::Ready { .. });
        let message = self.departure.insert(departure).describe();
        Ok(if is_waiting && self.runtime.find(&self.folder).await?.is_some() {
            Leaving::Busy
        } else {
            Leaving::Serving(Some(message))
        })
    }

    /// Stops the service if the gate allows, and says whether it is stopped.
    async fn stop_for_final_pass(&mut self, launch: &Rc<Launch>, order: &RelocationOrder) -> io::Result<bool> {
        let node = &launch.node;
        if self.runtime.find(&self.folder).await?.is_some() {
            let present = self.started(node)?.unwrap_or_else(|| launch.clone());
            let mut condition = examine(&mut self.calls, &present, Freshness::New).await;
            self.judge(&present, present.release(), &mut condition);
            return self.stop_when_suspended(launch, condition, Ok(()), &format!("relocated to {}", order.host)).await;
        }
        let is_admitted = self.link.ask(node, NodeRequest::Suspend).await.is_ok();
        if is_admitted {
            self.halt(node, &format!("it is being relocated to {}", order.host)).await?;
        }
        Ok(is_admitted)
    }

    async fn finish(&self, node: &AssignedNode, departure: &Departure) -> Result<(), CopyError> {
        let began = Instant::now();
        departure.outgoing.pass(Pass::Final).await?;
        let epoch = node.data.map_or(0, |data| data.epoch);
        self.folder.mark_handed_over(&HandOver { epoch, target: departure.order.target.clone() })?;
        let sent = departure.outgoing.progress().sent;
        tracing::info!(node = %node.member.hostname, sent, seconds = began.elapsed().as_secs_f64(), "handed over");
        Ok(())
    }

    /// Tells the zone of a mark for as long as it orders that relocation. Orders without it mean that the zone has
    /// aborted it or has taken the node back, so the mark is cleared. Says whether the service may run.
    async fn resolve_hand_over(&mut self, node: &AssignedNode) -> io::Result<bool> {
        let mark = self.folder.hand_over().filter(|mark| node.data.is_none_or(|data| data.epoch == mark.epoch));
        let Some(HandOver { target, .. }) = mark else { return Ok(false) };
        let Some(order) = node.relocation.as_ref().filter(|order| order.target == target) else {
            return self.folder.clear_hand_over().map(|()| true);
        };
        self.report(node, waiting(format!("it is being relocated to {}", order.host))).await;
        let _ = self.link.ask(node, NodeRequest::HandedOver { target }).await;
        Ok(false)
    }
}
