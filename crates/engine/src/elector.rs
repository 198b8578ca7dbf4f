//! Following a shared store, and taking over when the store has no leader.
//!
//! A follower reads the log into its own zone, so it is ready to lead within moments. A term begins like a start: what
//! the server remembered is forgotten, since reports have gone elsewhere or nowhere meanwhile.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use journal::{Election, Extent, StoreError, Term};
use tokio::sync::oneshot;
use zone::Zone;

use crate::role::ServerRole;
use crate::shared::Shared;

const POLL: Duration = Duration::from_millis(100);

/// A request that is answered once the zone has every write that was acknowledged before the request was sent.
pub(crate) type Refresh = oneshot::Sender<Result<(), StoreError>>;

type Loop = Box<dyn FnMut(&Shared, &dyn Election) + Send>;

pub(crate) struct Elector {
    stopping: Arc<AtomicBool>,
    threads: [JoinHandle<()>; 2],
}

impl Elector {
    pub(crate) fn start(shared: &Arc<Shared>) -> std::io::Result<(Self, Sender<Refresh>)> {
        let stopping = Arc::new(AtomicBool::new(false));
        let (refreshes, requests) = channel();
        let spawn = |name: &str, mut step: Loop| {
            let shared = shared.clone();
            let stopping = stopping.clone();
            std::thread::Builder::new().name(name.into()).spawn(move || {
                while let Some(election) = shared.journal.election().filter(|_| !stopping.load(Ordering::Relaxed)) {
                    step(&shared, election);
                }
            })
        };
        // The lease is renewed on a thread of its own, so that no work on a large zone lets the lease run out.
        let renew = |_: &Shared, election: &dyn Election| {
            let _ = election.renew();
            std::thread::sleep(POLL);
        };
        let threads = [
            spawn("elector", Box::new(move |shared, election| serve(shared, election, &requests)))?,
            spawn("lease", Box::new(renew))?,
        ];
        Ok((Self { stopping, threads }, refreshes))
    }

    /// Stops both threads, and resigns. The call blocks until the threads have ended.
    pub(crate) fn stop(self, shared: &Shared) {
        self.stopping.store(true, Ordering::Relaxed);
        self.threads.into_iter().for_each(|thread| drop(thread.join()));
        if let Some(election) = shared.journal.election() {
            election.resign();
            election.depart();
        }
    }
}

/// One read of the store serves all the requests that are waiting.
fn serve(shared: &Shared, election: &dyn Election, requests: &Receiver<Refresh>) {
    let first = requests.recv_timeout(POLL);
    if matches!(first, Err(RecvTimeoutError::Disconnected)) {
        std::thread::sleep(POLL);
    }
    let waiting = Vec::from_iter(first.into_iter().chain(requests.try_iter()));
    let outcome = step(shared, election, !waiting.is_empty());
    if let Err(error) = &outcome {
        announce(shared, ServerRole::OutOfTouch(error.clone()));
    }
    waiting.into_iter().for_each(|request| drop(request.send(outcome.clone())));
}

fn step(shared: &Shared, election: &dyn Election, exact: bool) -> Result<(), StoreError> {
    let role = shared.role.borrow().clone();
    if let Some(term) = election.term() {
        let is_begun = role == ServerRole::Leading(term);
        return if is_begun { Ok(()) } else { begin(shared, election, term).inspect_err(|_| election.resign()) };
    }
    if matches!(role, ServerRole::Leading(_)) {
        announce(shared, ServerRole::Leaderless);
    }
    if let ServerRole::OutOfTouch(error @ StoreError::Replaced { .. }) = role {
        return Err(error);
    }
    let observed = election.look(exact)?;
    catch_up(shared, election, observed.extent)?;
    let is_vacant = observed.leader.is_none();
    announce(shared, observed.leader.map_or(ServerRole::Leaderless, ServerRole::Following));
    match is_vacant.then(|| election.take_over()) {
        // Either there is a leader, or another server took over first.
        None | Some(Err(StoreError::Deposed)) => Ok(()),
        Some(outcome) => outcome,
    }
}

fn begin(shared: &Shared, election: &dyn Election, term: Term) -> Result<(), StoreError> {
    announce(shared, ServerRole::Leaderless);
    catch_up(shared, election, election.look(true)?.extent)?;
    let mut writer_state = shared.writer_state.lock();
    let zone = Zone::clone(&shared.zone.load()).started_at(shared.clock.now());
    writer_state.requests.recall(&shared.journal, zone.revision())?;
    shared.zone.store(zone.into());
    announce(shared, ServerRole::Leading(term));
    Ok(())
}

fn catch_up(shared: &Shared, election: &dyn Election, extent: Extent) -> Result<(), StoreError> {
    let mut writer_state = shared.writer_state.lock();
    let zone = shared.zone.load_full();
    // A store that is behind this zone has been replaced, and its log would continue another zone. A read that is not
    // exact may merely lag, so an exact read confirms that.
    if extent.head < zone.revision() && election.look(true)?.extent.head < zone.revision() {
        return Err(StoreError::Replaced { place: shared.journal.place() });
    }
    if extent.head > zone.revision() {
        let (zone, bytes) = shared.journal.follow(&zone, extent)?;
        let revision = zone.revision();
        writer_state.followed_bytes += bytes;
        shared.zone.store(zone.into());
        shared.revision.send_replace(revision);
    }
    Ok(())
}

fn announce(shared: &Shared, role: ServerRole) {
    if *shared.role.borrow() != role {
        match &role {
            ServerRole::Leading(_) => tracing::info!(revision = shared.zone.load().revision(), "leading"),
            ServerRole::Following(leader) => tracing::info!(leader, "following"),
            ServerRole::Leaderless => tracing::info!("the zone has no leader"),
            ServerRole::OutOfTouch(error) => tracing::warn!(%error, "out of touch with the store"),
        }
        shared.role.send_replace(role);
    }
}
