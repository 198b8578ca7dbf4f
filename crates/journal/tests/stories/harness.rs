//! A journal, beside the zone that it should hold. The store is the embedded one, or a path of its own in ZooKeeper if
//! `CONTRACT_ZOOKEEPER` is set to `host:port`.

use std::fmt::Debug;
use std::ops::ControlFlow;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use journal::{
    Cause, Ensemble, Entry, Event, Extent, FORMAT_VERSION, Journal, Server, SqliteStore, StoreError, ZooKeeperStore,
};
use tempfile::TempDir;
use types::{Environment, NodeType, Profile, Timestamp};
use zone::{Draft, Node, Records, Resources, Revision, Settings, Zone};

/// The number of hosts that make a checkpoint of three pieces.
pub(crate) const THREE_PIECES: usize = 2001;

pub(crate) struct Fixture {
    pub(crate) journal: Journal,
    pub(crate) zone: Zone,
    pub(crate) folder: TempDir,
}

/// The ZooKeeper path that goes with a folder.
pub(crate) fn ensemble(folder: &TempDir) -> Option<Ensemble> {
    let path = format!("/contract/of{}", folder.path().file_name().unwrap().display());
    Some(Ensemble { members: std::env::var("CONTRACT_ZOOKEEPER").ok()?, path, ..Ensemble::default() })
}

/// Another server's hold on a ZooKeeper store.
pub(crate) fn join(ensemble: Ensemble, url: &str) -> Journal {
    let own = Server {
        url: url.into(),
        version: the("1"),
        format: FORMAT_VERSION,
        node: None,
        fault: None,
        warnings: Vec::new(),
    };
    Journal::new(ZooKeeperStore::open(ensemble, own).unwrap())
}

/// Makes a journal the leader, as soon as it may take over.
pub(crate) fn lead(journal: &Journal) {
    if let Some(election) = journal.election() {
        while election.look(true).unwrap().leader.is_some() {
            std::thread::sleep(Duration::from_millis(100));
        }
        election.take_over().unwrap();
    }
}

fn open(folder: &TempDir) -> Journal {
    let journal = ensemble(folder)
        .map_or_else(|| Journal::new(SqliteStore::open(folder.path()).unwrap()), |it| join(it, "first"));
    lead(&journal);
    journal
}

impl Fixture {
    pub(crate) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { journal: open(&folder), zone: empty_zone(), folder }
    }

    /// A journal whose first commit adds `count` hosts.
    pub(crate) fn with_hosts(count: usize) -> Self {
        let mut fixture = Self::new();
        fixture.commit(|draft| (0..count).for_each(|number| draft.put(host(&format!("h{number}")))));
        fixture
    }

    pub(crate) fn commit(&mut self, change: impl FnOnce(&mut Draft)) {
        let (zone, entry) = entry_after(&self.zone, change);
        self.journal.append(self.zone.revision(), &[entry]).unwrap();
        self.zone = zone;
    }

    /// Adds a host in each commit, up to a revision.
    pub(crate) fn commit_until(&mut self, revision: Revision) {
        let head = self.zone.revision();
        let mut entries = Vec::new();
        for number in head + 1..=revision {
            let (zone, entry) = entry_after(&self.zone, |draft| draft.put(host(&format!("new{number}"))));
            self.zone = zone;
            entries.push(entry);
        }
        self.journal.append(head, &entries).unwrap();
    }

    pub(crate) fn checkpoint(&self) {
        self.journal.checkpoint(&self.zone, || ControlFlow::Continue(())).unwrap();
    }

    pub(crate) fn extent(&self) -> Extent {
        self.journal.extent().unwrap()
    }

    /// Closes the store, and opens it again.
    pub(crate) fn reopened(self) -> Self {
        let Self { journal, zone, folder } = self;
        journal.election().inspect(|election| election.resign());
        drop(journal);
        Self { journal: open(&folder), zone, folder }
    }

    /// How many entries or pieces there are in `log`, `chunks` or `parts`, behind the journal's back.
    pub(crate) fn stored(&self, table: &str) -> usize {
        let Some(Ensemble { members, path, .. }) = ensemble(&self.folder) else {
            return self
                .database()
                .query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get::<_, u32>(0))
                .unwrap() as usize;
        };
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let client = zookeeper_client::Client::connect(&members).await.unwrap();
            client.list_children(&format!("{path}/{table}")).await.unwrap().len()
        })
    }

    /// The database, behind the journal's back.
    pub(crate) fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.folder.path().join("zone.sqlite")).unwrap()
    }

    /// The store must give back the zone. Records are compared one by one, so that a failure can be read.
    #[track_caller]
    pub(crate) fn assert_loads(&self) {
        let loaded = self.journal.load().unwrap().records;
        let expected = self.zone.records();
        expected.nodes.iter().for_each(|(name, node)| assert_eq!(loaded.nodes.get(name), Some(node)));
        expected.applications.iter().for_each(|(id, it)| assert_eq!(loaded.applications.get(id), Some(it)));
        let rest = |it: Records| {
            (it.revision, it.nodes.len(), it.applications.len(), it.secrets, it.snapshots, it.balancers, it.control)
        };
        assert_eq!(rest(loaded), rest(expected));
    }
}

pub(crate) fn empty_zone() -> Zone {
    Zone::new(Arc::new(Settings::new(Profile::Generic, Environment::Prod)), Records::default())
}

/// The zone after a change, and its entry. Revision 7 is made on day 7.
pub(crate) fn entry_after(zone: &Zone, change: impl FnOnce(&mut Draft)) -> (Zone, Entry) {
    let at = day(zone.revision() + 1);
    let mut draft = Draft::new(zone, at, Default::default());
    change(&mut draft);
    let (zone, changes) = draft.finish();
    let event = Event { revision: zone.revision(), at, cause: Cause::new("admin", "a test"), notes: changes.notes() };
    (zone, Entry::new(&event, &changes))
}

pub(crate) fn host(name: &str) -> Node {
    Node::new(the(name), NodeType::Host, Resources::of_usual_host())
}

pub(crate) fn days(count: u64) -> Duration {
    Duration::from_hours(24 * count)
}

pub(crate) fn day(number: u64) -> Timestamp {
    Timestamp::default() + days(number)
}

/// A name, version or address, from its text.
pub(crate) fn the<T: FromStr<Err: Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

pub(crate) fn revisions(events: Result<Vec<Event>, StoreError>) -> Vec<Revision> {
    events.unwrap().iter().map(|event| event.revision).collect()
}
