//! The head, through which every write goes, and the election that is held on it.
//!
//! A write is one transaction that also replaces the head, on the condition of its version. The leader writes at least
//! twice a second. A server that has seen one version for the whole of `TAKEOVER` may replace the holder, and that
//! write of its own makes every one of the old leader's fail.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use zookeeper_client::{Client, CreateMode, Error};

use super::session::is_definite;
use super::{SERVERS, ZooKeeperStore, random_id};
use crate::{Election, Extent, FORMAT_VERSION, Observation, Server, StoreError, Term};

pub(super) const HEAD: &str = "/head";

const RENEWAL: Duration = Duration::from_millis(500);

/// How long the lease lasts from the sending of a successful write. The lease is a second shorter than `TAKEOVER`, to
/// allow for clocks that run at different rates.
const LEASE: Duration = Duration::from_secs(4);
const TAKEOVER: Duration = Duration::from_secs(5);

/// When ZooKeeper is back after an outage, the leader gets this long to show that it is back too.
const HEAD_START: Duration = Duration::from_millis(1500);

const BEFORE_RAISING_FORMAT: Duration = Duration::from_secs(60);

/// How long a write whose outcome is unknown is sent again.
const SETTLING: Duration = Duration::from_millis(2500);

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Head {
    format: u32,
    /// A random id from the store's creation, which tells this store from another at the same path.
    store: String,
    pub(super) extent: Extent,
    holder: Option<Holder>,
    /// The random id of the write that produced this head.
    write: String,
}

#[derive(Clone, Serialize, Deserialize)]
struct Holder {
    /// A random id that the server chooses at each start.
    id: String,
    url: String,
}

#[derive(Clone)]
pub(super) enum Operation {
    Create(String, Vec<u8>),
    Delete(String),
    /// Fails the transaction unless the path exists.
    Expect(String),
}

#[derive(Default)]
pub(super) struct ElectionState {
    /// The head as this server last wrote it, while this server leads. The mutex is held for the length of a write.
    held: Mutex<Option<Versioned>>,
    store: OnceLock<String>,
    lease: Mutex<Lease>,
    seen: Mutex<Option<Seen>>,
    all_can_read_since: Mutex<Option<Instant>>,
}

#[derive(Clone)]
struct Versioned {
    head: Head,
    version: i32,
}

#[derive(Default)]
struct Lease {
    term: Term,
    /// When the last write that succeeded was sent.
    from: Option<Instant>,
}

struct Seen {
    state: Versioned,
    since: Instant,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn listing(client: &Client) -> String {
    format!("{SERVERS}/{}", client.session_id())
}

impl Head {
    pub(super) fn new(format: u32) -> Self {
        Self { format, store: random_id(), ..Self::default() }
    }
}

impl Lease {
    fn is_live(&self) -> bool {
        self.from.is_some_and(|from| from.elapsed() < LEASE)
    }
}

impl ZooKeeperStore {
    pub(super) fn read_head(&self, exact: bool) -> Result<(Head, i32), StoreError> {
        let read = self.session.call(move |client| async move {
            // Unlike `sync`, a transaction is answered only by a majority.
            if exact {
                let mut barrier = client.new_multi_writer();
                barrier.add_check_version(HEAD, -1)?;
                barrier.commit().await?;
            }
            client.get_data(HEAD).await
        });
        let (bytes, stat) = read.map_err(|error| self.failure(&error))?;
        let format = serde_json::from_slice::<serde_json::Value>(&bytes).ok().and_then(|it| it.get("format")?.as_u64());
        if let Some(found) = format.filter(|&format| format > FORMAT_VERSION.into()) {
            return Err(StoreError::Newer { place: self.place.clone(), found: found.try_into().unwrap_or(u32::MAX) });
        }
        let head: Head = serde_json::from_slice(&bytes).map_err(|_| self.damaged("its head is not that of a zone"))?;
        match *self.state.store.get_or_init(|| head.store.clone()) == head.store {
            true => Ok((head, stat.version)),
            false => Err(StoreError::Replaced { place: self.place.clone() }),
        }
    }

    /// The extent as this server has left it, which a member that lags may not show.
    pub(super) fn own_extent(&self) -> Result<Extent, StoreError> {
        lock(&self.state.held).as_ref().map(|held| held.head.extent).ok_or(StoreError::Deposed)
    }

    /// Makes one transaction of the steps that `plan` gives and of what it does to the extent.
    pub(super) fn write(
        &self,
        plan: impl FnOnce(&mut Extent) -> Result<Vec<Operation>, StoreError>,
    ) -> Result<(), StoreError> {
        let mut held = lock(&self.state.held);
        let mut next = held.clone().ok_or(StoreError::Deposed)?;
        let steps = plan(&mut next.head.extent)?;
        self.transact(&mut held, next, steps)
    }

    /// Commits one write. After any failure but a plain refusal, this server stops leading. Taking over again bumps the
    /// head, so a write that is still on its way is then either in the log or never will be.
    fn transact(
        &self,
        held: &mut Option<Versioned>,
        mut next: Versioned,
        steps: Vec<Operation>,
    ) -> Result<(), StoreError> {
        next.head.write = random_id();
        let sent = Instant::now();
        let outcome = self.settle(&next, &steps);
        let mut lease = lock(&self.state.lease);
        match &outcome {
            Ok(()) => {
                lease.term += Term::from(!lease.is_live());
                *held = Some(Versioned { version: next.version.wrapping_add(1), ..next });
                lease.from = Some(sent);
            }
            Err(StoreError::Damaged { .. } | StoreError::Full { .. }) => {}
            Err(_) => (*held, lease.from) = (None, None),
        }
        outcome
    }

    /// Finds out whether a write in doubt took effect, by sending it again. The second write either bumps the head,
    /// which the lost write then cannot, or finds that another write has. The head then says whose write that was.
    fn settle(&self, next: &Versioned, steps: &[Operation]) -> Result<(), StoreError> {
        let began = Instant::now();
        let mut is_in_doubt = false;
        let unsettled = || StoreError::Unsettled { place: self.place.clone() };
        loop {
            let error = match self.send(next, steps.into()) {
                Ok(()) => return Ok(()),
                Err(Error::BadVersion) if !is_in_doubt => return Err(StoreError::Deposed),
                Err(Error::BadVersion) => {
                    return self
                        .read_head(true)
                        .ok()
                        .filter(|(it, _)| it.write == next.head.write)
                        .map(drop)
                        .ok_or_else(unsettled);
                }
                Err(error) => error,
            };
            is_in_doubt |= !is_definite(&error) && error != Error::NoHosts;
            if is_definite(&error) || began.elapsed() > SETTLING {
                return Err(if is_in_doubt { unsettled() } else { self.failure(&error) });
            }
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    fn send(&self, Versioned { head, version }: &Versioned, steps: Vec<Operation>) -> Result<(), Error> {
        let head = serde_json::to_vec(head).unwrap_or_default();
        let version = *version;
        let options = CreateMode::Persistent.with_acls(self.ensemble.acls());
        self.session.call(move |client| async move {
            let mut transaction = client.new_multi_writer();
            transaction.add_set_data(HEAD, &head, Some(version))?;
            for step in &steps {
                match step {
                    Operation::Create(path, data) => transaction.add_create(path, data, &options)?,
                    Operation::Delete(path) => transaction.add_delete(path, None)?,
                    Operation::Expect(path) => transaction.add_check_version(path, -1)?,
                }
            }
            Ok(transaction.commit().await.map(drop)?)
        })
    }

    /// Shuts older servers out once none is left. The leader's next write carries that.
    fn raise_format(&self, servers: &[Server]) {
        let is_readable = servers.iter().all(|server| server.format >= FORMAT_VERSION);
        // A server that has just lost its session is not listed, and gets some time to come back.
        let mut since = lock(&self.state.all_can_read_since);
        *since = is_readable.then(|| since.unwrap_or_else(Instant::now));
        if since.is_some_and(|since| since.elapsed() > BEFORE_RAISING_FORMAT) {
            lock(&self.state.held).iter_mut().for_each(|held| held.head.format = FORMAT_VERSION);
        }
    }

    fn rival<'a>(&self, seen: &'a Seen) -> Option<&'a Holder> {
        seen.state.head.holder.as_ref().filter(|holder| holder.id != self.id && seen.since.elapsed() < TAKEOVER)
    }
}

impl Election for ZooKeeperStore {
    fn look(&self, exact: bool) -> Result<Observation, StoreError> {
        let outcome = self.read_head(exact);
        let mut seen = lock(&self.state.seen);
        let now = Instant::now();
        let (head, version) = outcome.inspect_err(|_| {
            let earliest = now.checked_sub(TAKEOVER.saturating_sub(HEAD_START)).unwrap_or(now);
            seen.iter_mut().for_each(|seen| seen.since = seen.since.max(earliest));
        })?;
        let since = seen.as_ref().filter(|seen| seen.state.version == version).map_or(now, |seen| seen.since);
        let seen = seen.insert(Seen { state: Versioned { head, version }, since });
        Ok(Observation { extent: seen.state.head.extent, leader: self.rival(seen).map(|holder| holder.url.clone()) })
    }

    fn take_over(&self) -> Result<(), StoreError> {
        let vacant =
            lock(&self.state.seen).as_ref().filter(|seen| self.rival(seen).is_none()).map(|it| it.state.clone());
        let mut next = vacant.ok_or(StoreError::Deposed)?;
        next.head.holder = Some(Holder { id: self.id.clone(), url: self.own.url.clone() });
        self.transact(&mut lock(&self.state.held), next, Vec::new())
    }

    fn renew(&self) -> Result<(), StoreError> {
        let is_due = lock(&self.state.lease).from.is_none_or(|from| from.elapsed() >= RENEWAL);
        if is_due { self.write(|_| Ok(Vec::new())) } else { Ok(()) }
    }

    fn term(&self) -> Option<Term> {
        let lease = lock(&self.state.lease);
        lease.is_live().then_some(lease.term)
    }

    fn resign(&self) {
        let mut held = lock(&self.state.held);
        lock(&self.state.lease).from = None;
        if let Some(mut last) = held.take() {
            last.head.holder = None;
            last.head.write = random_id();
            let _ = self.send(&last, Vec::new());
        }
    }

    fn depart(&self) {
        let _ = self.session.call(|client| async move { client.delete(&listing(&client), None).await });
    }

    fn register(&self, warnings: &[String]) -> Result<Vec<Server>, StoreError> {
        let probe = |member: &String| {
            self.session.probe(member.clone()).err().map(|_| format!("ZooKeeper does not serve at {member}"))
        };
        let fault = self.ensemble.local_member.as_ref().and_then(probe);
        let own = Server { fault, warnings: warnings.into(), ..self.own.clone() };
        let own = serde_json::to_vec(&own).unwrap_or_default();
        let options = CreateMode::Ephemeral.with_acls(self.ensemble.acls());
        let all = self.session.call(move |client| async move {
            let path = listing(&client);
            // Every write goes into ZooKeeper's log, and the session alone keeps the listing alive.
            match client.get_data(&path).await {
                Ok((listed, _)) if listed == own => {}
                Ok(_) => drop(client.set_data(&path, &own, None).await?),
                Err(Error::NoNode) => drop(client.create(&path, &own, &options).await?),
                Err(error) => return Err(error),
            }
            let mut all = Vec::new();
            for name in client.list_children(SERVERS).await? {
                all.extend(client.get_data(&format!("{SERVERS}/{name}")).await.ok());
            }
            Ok(all)
        });
        // A server is listed once for each session that it has lately had, and its last word counts.
        let mut all = all.map_err(|error| self.failure(&error))?;
        all.sort_by_key(|(_, stat)| stat.mzxid);
        let servers = all.iter().filter_map(|(bytes, _)| serde_json::from_slice::<Server>(bytes).ok());
        let by_url = std::collections::BTreeMap::from_iter(servers.map(|server| (server.url.clone(), server)));
        let servers = Vec::from_iter(by_url.into_values());
        self.raise_format(&servers);
        Ok(servers)
    }
}
