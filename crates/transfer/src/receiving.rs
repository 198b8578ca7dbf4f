//! The target's side of one pass.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, channel, sync_channel};
use std::thread::Scope;
use std::time::Duration;

use rustix::fs::{fstatvfs, syncfs};

use crate::applying::Writer;
use crate::attributes::Privilege;
use crate::blocks::Hash;
use crate::cache::Cache;
use crate::listing::Lister;
use crate::messages::{Answer, Listed, Question, Request};
use crate::walk::measure;
use crate::wire::Wire;

const BUSY_INTERVAL: Duration = Duration::from_secs(1);

/// The disk must keep a twentieth of the tree's size free, and this much besides, for what the service writes until it
/// has stopped.
const SPARE_BYTES: u64 = 32 << 20;

/// Where a transfer goes. The three paths must be in one folder.
pub struct Destination {
    /// The tree while it is being copied.
    pub incoming: PathBuf,
    /// The tree has this name only while it is verified and synced.
    pub arrived: PathBuf,
    /// A folder for the hashes of the tree's blocks.
    pub cache: PathBuf,
    /// The largest tree that is taken.
    pub most_bytes: Option<u64>,
}

struct Receiver<'a> {
    destination: &'a Destination,
    cache: &'a Cache,
    top: Arc<OwnedFd>,
    writer: Writer<'a>,
    /// The listing is made a page ahead, while the source compares the last one. The source changes only what comes before
    /// the entries that it has been sent.
    pages: mpsc::Receiver<io::Result<Vec<Listed>>>,
}

/// Serves one pass, until the connection ends. After a failure, the changes are dropped and every answer names it.
pub(crate) fn serve(
    wire: &mut Wire<impl Read + Write>,
    destination: &Destination,
    cache: &mut Option<Cache>,
    make_cache: impl FnOnce() -> io::Result<Cache>,
) -> io::Result<()> {
    let cache = match cache {
        Some(cache) => Ok(&*cache),
        None => make_cache().map(|new| &*cache.insert(new)),
    };
    std::thread::scope(|scope| {
        answer_all(wire, cache.and_then(|cache| Receiver::new(destination, cache, scope)).map_err(unwritable))
    })
}

fn unwritable(error: io::Error) -> String {
    format!("cannot write its copy: {error}")
}

fn answer_all(wire: &mut Wire<impl Read + Write>, mut receiver: Result<Receiver, String>) -> io::Result<()> {
    loop {
        let failure = match (wire.receive()?, &mut receiver) {
            (Request::Change(change), Ok(receiver)) => receiver.writer.apply(change).err(),
            (Request::Change(_), Err(_)) => None,
            (Request::Ask(question), Ok(receiver)) => {
                let answer = while_busy(wire, || receiver.answer(question))?;
                wire.send(&answer.unwrap_or_else(|error| Answer::Failed(unwritable(error)))).map(|()| None)?
            }
            (Request::Ask(_), Err(failure)) => wire.send(&Answer::Failed(failure.clone())).map(|()| None)?,
        };
        if let Some(error) = failure {
            receiver = Err(unwritable(error));
        }
    }
}

/// Does some work, and tells the source meanwhile that the target is still there.
fn while_busy<T: Send>(wire: &mut Wire<impl Read + Write>, work: impl FnOnce() -> T + Send) -> io::Result<T> {
    std::thread::scope(|scope| {
        let (give, outcome) = channel();
        std::thread::Builder::new().spawn_scoped(scope, move || drop(give.send(work())))?;
        loop {
            match outcome.recv_timeout(BUSY_INTERVAL) {
                Err(RecvTimeoutError::Timeout) => wire.send(&Answer::Busy)?,
                outcome => return outcome.map_err(io::Error::other),
            }
        }
    })
}

impl Destination {
    fn rename(&self, has_arrived: bool) -> io::Result<()> {
        let Self { incoming, arrived, .. } = self;
        if has_arrived { fs::rename(incoming, arrived) } else { fs::rename(arrived, incoming) }?;
        File::open(incoming.parent().unwrap_or(incoming))?.sync_all()
    }
}

impl<'a> Receiver<'a> {
    fn new(destination: &'a Destination, cache: &'a Cache, scope: &'a Scope<'a, '_>) -> io::Result<Self> {
        // The source may have started its service again after a final pass.
        if destination.arrived.exists() {
            destination.rename(false)?;
        }
        fs::create_dir_all(&destination.incoming)?;
        let top = Arc::new(OwnedFd::from(File::open(&destination.incoming)?));
        let writer = Writer::new(top.clone(), cache);
        let (give, pages) = sync_channel(0);
        let mut lister = Lister::new(top.clone(), cache);
        std::thread::Builder::new().spawn_scoped(scope, move || while give.send(lister.next_page()).is_ok() {})?;
        Ok(Self { destination, cache, top, writer, pages })
    }

    fn answer(&mut self, question: Question) -> io::Result<Answer> {
        match question {
            Question::Begin => Ok(Answer::Begun(Privilege::own())),
            Question::Room(bytes) => self.check_room(bytes),
            Question::List => self.pages.recv().map_err(io::Error::other)?.map(Answer::Entries),
            Question::Hashes { first, count } => self.writer.hashes()?.get(first, count).map(Answer::Hashes),
            Question::Check => Ok(Answer::Done),
            Question::Sync => Ok(syncfs(&*self.top).map(|()| Answer::Done)?),
            Question::Finish(digest) => self.finish(digest),
        }
    }

    fn check_room(&self, bytes: u64) -> io::Result<Answer> {
        let disk = fstatvfs(&*self.top)?;
        let free = disk.f_bavail.saturating_mul(disk.f_frsize);
        let needed = bytes.saturating_add(bytes / 20 + SPARE_BYTES);
        // What has arrived counts as room, and is measured only if that can matter.
        let room = if free < needed { free.saturating_add(measure(self.top.clone())?) } else { free };
        let in_mb = |bytes: u64| bytes.div_ceil(1_000_000);
        Ok(match self.destination.most_bytes.filter(|&most| bytes > most) {
            Some(most) => Answer::Failed(format!(
                "has a disk_gb of {} MB, and the data takes {} MB; deploy a larger disk_gb, or delete some data",
                in_mb(most),
                in_mb(bytes)
            )),
            None if room < needed => Answer::Failed(format!(
                "has room for {} MB, and the copy needs {} MB; free some room on that host",
                in_mb(room),
                in_mb(needed)
            )),
            None => Answer::Done,
        })
    }

    /// The tree is walked afresh while it is synced.
    fn finish(&mut self, expected: Hash) -> io::Result<Answer> {
        let top = self.top.clone();
        let sync = std::thread::Builder::new().spawn(move || syncfs(&*top))?;
        let digest = Lister::new(self.top.clone(), self.cache).digest()?;
        sync.join().map_err(|_| io::ErrorKind::Interrupted)??;
        if digest == expected { self.destination.rename(true).map(|()| Answer::Done) } else { Ok(Answer::Differs) }
    }
}
