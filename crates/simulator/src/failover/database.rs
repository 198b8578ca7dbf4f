//! The model of a replicated log, and its clients.
//!
//! A primary acknowledges a write once enough of its confirmers have it. A replica copies whichever node it was told to,
//! and drops, one at a time, the writes that a primary lacks.

use std::time::Duration;

use agent::Environment;
use tokio::time::{Instant, sleep};

use super::world::{HOSTS, Service, Shared, Side, World, host_at};

pub(super) const POSITION: &str = "position";
pub(super) const PROMOTE: &str = "promote";
pub(super) const FOLLOW: &str = "follow";
pub(super) const DEMOTE: &str = "demote";
pub(super) const CAUGHT_UP: &str = "caught_up";
pub(super) const HEALTH: &str = "health";

const TICK: Duration = Duration::from_millis(100);

pub(super) async fn run(shared: &Shared) {
    loop {
        sleep(TICK).await;
        let mut world = shared.borrow_mut();
        for host in 0..HOSTS {
            world.replicate(host);
            world.serve_clients(host);
        }
        world.check_one_primary();
    }
}

impl Service {
    /// Takes in the variables of a start or of a hook.
    pub(super) fn configure(&mut self, variables: &Environment) {
        let text = |name: &str| variables.get(name).map_or("", String::as_str);
        let host = |address: &str| host_at(address.parse().ok()?);
        self.confirmers = text("NODE_CONFIRMERS").split([' ', '=']).filter_map(host).collect();
        self.synchronous = text("NODE_SYNCHRONOUS").parse().unwrap_or_default();
        self.set_source(host(text("NODE_PRIMARY")));
    }

    fn set_source(&mut self, source: Option<usize>) {
        if std::mem::replace(&mut self.source, source) != source {
            (self.confirmed, self.pending, self.has_caught_up) = Default::default();
        }
    }
}

impl World {
    /// Runs a hook on a service that is awake, and gives what it prints if it succeeds.
    pub(super) fn run_hook(&mut self, host: usize, hook: &str, variables: &Environment) -> Option<String> {
        let (service, log) = self.awake(host)?;
        match hook {
            POSITION => return Some(log.len().to_string()),
            CAUGHT_UP => return (service.has_caught_up || service.source == Some(host)).then(String::new),
            HEALTH => return Some(String::new()),
            DEMOTE => self.service_mut(host)?.set_source(None),
            _ => self.service_mut(host)?.configure(variables),
        }
        let told = ["NODE_PRIMARY", "NODE_CONFIRMERS"].map(|name| variables.get(name).cloned().unwrap_or_default());
        self.note(format_args!("h{host} runs {hook} with {told:?} at {:?}", self.awake(host).map(|it| it.1.len())));
        if hook == PROMOTE {
            self.check_promotion(host);
        }
        Some(String::new())
    }

    fn replicate(&mut self, host: usize) -> Option<()> {
        if self.hosts.get(host)?.slow_until > Some(Instant::now()) && !self.rng.one_in(12) {
            return None;
        }
        let most = if self.has_faults && self.rng.one_in(4) { 0 } else { self.rng.range(1..=20) as usize };
        let (service, log) = self.awake(host)?;
        let source = service.source.filter(|&source| source != host)?;
        let (near, far) = (Side::Service(host), Side::Service(source));
        let (upstream, theirs) = self.awake(source).filter(|_| self.reaches(near, far) && self.reaches(far, near))?;
        let (length, is_primary) = (log.len(), upstream.source == Some(source));
        if length.checked_sub(1).is_some_and(|last| log.get(last) != theirs.get(last)) {
            return self.log_mut(host).filter(|_| is_primary)?.pop().map(drop);
        }
        let fetched = Vec::from_iter(theirs.iter().skip(length).take(most).copied());
        let is_close = theirs.len() <= length + fetched.len() + 5;
        self.service_mut(source)?.confirmed.insert(host, length);
        self.service_mut(host)?.has_caught_up |= is_close;
        self.log_mut(host)?.extend(fetched);
        Some(())
    }

    fn serve_clients(&mut self, host: usize) -> Option<()> {
        let (service, log) = self.awake(host).filter(|(service, _)| service.source == Some(host))?;
        let is_confirmed = |&&at: &&usize| {
            service.confirmers.iter().filter(|it| service.confirmed.get(it) > Some(&at)).count() >= service.synchronous
        };
        let last = service.pending.iter().filter(is_confirmed).max().copied();
        let (length, waiting) = (log.len(), service.pending.len());
        if let Some(at) = last {
            self.acknowledge(host, at + 1);
            self.service_mut(host)?.pending.retain(|&pending| pending > at);
            self.report.acknowledged_writes += (waiting - self.service_mut(host)?.pending.len()) as u64;
        }
        // A client waits for its answer, so only so many writes are ever unconfirmed.
        if waiting < 30 && !self.rng.one_in(3) {
            self.history.writes += 1;
            let write = self.history.writes;
            self.log_mut(host)?.push(write);
            self.service_mut(host)?.pending.push(length);
        }
        Some(())
    }
}
