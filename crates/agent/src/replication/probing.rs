//! Probing the primary, and granting it its lease.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::time::timeout;

use super::datagrams::{Envelope, Message, Stamp};
use super::member::Member;
use super::state::State;
use crate::platform::Platform;

const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// A new primary has no lease until it is probed, and may hear of its term a little later than its replicas do.
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);

impl<P: Platform> Member<P> {
    /// Sends the probes, and notices each deadline as it passes.
    pub(crate) async fn keep_time(&self) -> Infallible {
        let mut work = self.work.subscribe();
        loop {
            self.accept_again();
            let now = self.platform.since_boot();
            let pause = self.change(|state| {
                self.probe(state, now);
                let interval = state.sixteenths(1).min(LONGEST_PAUSE);
                let is_new = state.primary_position.is_none() && state.term().is_some_and(|it| it.primary().is_some());
                let pause = if is_new { (now.saturating_sub(state.began_at) / 4).min(interval) } else { interval };
                state.next_deadline(now).map_or(pause, |at| pause.min(at - now)).max(SHORTEST_PAUSE)
            });
            let version = work.borrow_and_update().version;
            let _ = timeout(pause, work.wait_for(|work| work.version != version)).await.is_ok();
        }
    }

    fn probe(&self, state: &State, now: Duration) {
        if let Some(primary) = state.term().and_then(|term| term.primary()).filter(|_| !state.holds_term()) {
            self.send(state, &primary.id, primary.agent, Message::Probe { sent: self.stamp(now) });
        }
    }

    fn stamp(&self, since_boot: Duration) -> Stamp {
        Stamp { run: self.run, since_boot }
    }

    fn send(&self, state: &State, to: &str, address: SocketAddr, message: Message) {
        let Some(stored) = state.stored.as_ref().filter(|_| !state.has_left) else { return };
        let envelope = Envelope { to: to.into(), from: state.id().into(), term: stored.term.number, message };
        envelope.seal(&stored.key).inspect(|datagram| self.port.send(address, datagram));
    }

    pub(super) fn receive(&self, datagram: &[u8], source: SocketAddr) {
        let opened = self.state.borrow().stored.as_ref().and_then(|stored| {
            Envelope::open(datagram, &stored.key).filter(|envelope| envelope.term == stored.term.number)
        });
        if let Some(Envelope { from, message, .. }) = opened {
            self.change(|state| self.handle(state, &from, message, source));
        }
    }

    fn handle(&self, state: &mut State, from: &str, message: Message, source: SocketAddr) {
        let now = self.platform.since_boot();
        let Some(term) = state.term().filter(|_| !state.has_left) else { return };
        let (is_from_primary, own_length) = (term.is_primary(from), term.failover_after);
        // A stamp from before this member learnt of the primary is of an earlier term with the same number.
        let is_recent = |stamp: Stamp| {
            let oldest = state.began_at.max(now.saturating_sub(state.sixteenths(16)));
            stamp.run == self.run && (oldest..=now).contains(&stamp.since_boot)
        };
        match message {
            Message::Probe { sent } if state.holds_term() => {
                let position = state.position.filter(|_| state.is_in_step).map(|(_, position)| position);
                let answer =
                    Message::Answer { probe: sent, sent: self.stamp(now), is_serving: state.is_serving(), position };
                self.send(state, from, source, answer);
            }
            Message::Answer { probe, sent, is_serving, position } if is_from_primary && is_recent(probe) => {
                state.promised_until = state.promised_until.max(now + state.sixteenths(16));
                state.last_good_probe = state.last_good_probe.max(is_serving.then_some(probe.since_boot));
                state.primary_position = position.or(state.primary_position);
                state.goal = state.goal.or(position);
                self.send(state, from, source, Message::Grant { answer: sent, length: own_length });
            }
            Message::Grant { answer, length } if state.holds_term() && is_recent(answer) => {
                let ends_at = answer.since_boot + state.sixteenths(16).min(length.duration().unwrap_or_default());
                state.grants.retain(|_, end| *end > now);
                state.grants.entry(from.into()).and_modify(|end| *end = ends_at.max(*end)).or_insert(ends_at);
            }
            Message::Probe { .. } | Message::Answer { .. } | Message::Grant { .. } => {}
        }
    }
}
