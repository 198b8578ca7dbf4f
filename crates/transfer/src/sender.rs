//! The source of a transfer.

use std::fs::File;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::blocks::Hashing;
use crate::messages::{Answer, Question};
use crate::pacing::{Connection, unexpected};
use crate::pass::{Counters, Digests, Pass};
use crate::stamps::{Barrier, state_of};
use crate::{Error, Key, tls, walk, writers};

/// The service is down during the final pass, which is therefore given up on if the target's disk hangs.
const PATIENCE_IN_FINAL_PASS: Duration = Duration::from_mins(2);

/// The way to the target of one transfer.
pub struct Route {
    /// The name under which the target expects the transfer.
    pub name: String,
    pub address: SocketAddr,
    pub key: Key,
    /// The limit on live passes. The final pass has none, since the service waits for it.
    pub bytes_per_second: Option<u64>,
}

/// How far the present or the last pass has come. The figures are bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Progress {
    /// The size of the folder when it was last measured.
    pub total: u64,
    pub compared: u64,
    /// The size of the blocks that have differed.
    pub sent: u64,
}

pub struct Sender {
    folder: PathBuf,
    route: Route,
    counters: Counters,
}

impl Sender {
    pub fn new(folder: PathBuf, route: Route) -> Self {
        Self { folder, route, counters: Counters::default() }
    }

    pub fn progress(&self) -> Progress {
        let [total, compared, sent] = self.counters.read();
        Progress { total, compared, sent }
    }

    /// Makes this and any later pass fail soon.
    pub fn cancel(&self) {
        self.counters.cancel();
    }

    /// Copies what differs while the folder is in use. The pass succeeds only if the target has room for what has been
    /// written meanwhile.
    pub fn live_pass(&self) -> Result<(), Error> {
        let (top, mut connection) = self.connect(self.route.bytes_per_second, Duration::MAX)?;
        let check_room = |connection: &mut Connection| {
            let total = walk::measure(top.clone())?;
            connection.ask(Question::Room(total)).map(|_| self.counters.set_total(total))
        };
        if self.progress().total == 0 {
            check_room(&mut connection)?;
        }
        self.pass(&top, &mut connection, Barrier::raise(&top)?)?;
        connection.ask(Question::Sync)?;
        check_room(&mut connection)
    }

    /// Copies the rest of a folder, and has the target sync and verify its copy. The pass fails if any program has a
    /// file of the folder open for writing, or changes one meanwhile.
    pub fn final_pass(&self) -> Result<(), Error> {
        let (top, mut connection) = self.connect(None, PATIENCE_IN_FINAL_PASS)?;
        let Digests { contents, state } = self.pass(&top, &mut connection, None)?.ok_or(Error::Differs)?;
        let check_source = || {
            writers::find(&self.folder)?.map_or(Ok(()), Err)?;
            if state_of(top)? == state { Ok(()) } else { Err(Error::Differs) }
        };
        std::thread::scope(|scope| {
            let check = std::thread::Builder::new().spawn_scoped(scope, check_source)?;
            let finished = connection.ask(Question::Finish(contents)).map(drop);
            check.join().unwrap_or(Err(Error::Cancelled)).and(finished)
        })
    }

    fn connect(&self, bytes_per_second: Option<u64>, patience: Duration) -> Result<(Arc<OwnedFd>, Connection), Error> {
        let Route { name, address, key, .. } = &self.route;
        self.counters.begin()?;
        let top = Arc::new(File::open(&self.folder)?.into());
        let connection =
            Connection::open(*address, tls::server_name(name), tls::client(name, key)?, bytes_per_second, patience);
        Ok((top, connection.map_err(Error::Connection)?))
    }

    fn pass(
        &self,
        top: &Arc<OwnedFd>,
        connection: &mut Connection,
        barrier: Option<Barrier>,
    ) -> Result<Option<Digests>, Error> {
        let Answer::Begun(privilege) = connection.ask(Question::Begin)? else { return Err(unexpected()) };
        Pass::new(connection, &self.counters, Hashing::new(&self.route.key), privilege, barrier)
            .run(top.clone(), &self.folder)
    }
}
