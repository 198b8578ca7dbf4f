//! The target's side of one pass.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use rustix::fs::{fstatvfs, syncfs};

use crate::applying::Writer;
use crate::attributes::Privilege;
use crate::blocks::{Hash, PIECE};
use crate::cache::{Cache, Record};
use crate::messages::{Answer, Entry, Listed, Question, Request};
use crate::walk::{Found, Kind, Walk, measure};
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
    walk: Walk,
    buffer: Vec<u8>,
}

/// Serves one pass, until the connection ends. After a failure, the changes are dropped and every answer names it.
pub(crate) fn serve(
    wire: &mut Wire<impl Read + Write>,
    destination: &Destination,
    cache: &mut Option<Cache>,
    make_cache: impl FnOnce() -> io::Result<Cache>,
) -> io::Result<()> {
    let unwritable = |error| format!("cannot write its copy: {error}");
    let cache = match cache {
        Some(cache) => Ok(&*cache),
        None => make_cache().map(|new| &*cache.insert(new)),
    };
    let mut receiver = cache.and_then(|cache| Receiver::new(destination, cache)).map_err(unwritable);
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
    fn new(destination: &'a Destination, cache: &'a Cache) -> io::Result<Self> {
        // The source may have started its service again after a final pass.
        if destination.arrived.exists() {
            destination.rename(false)?;
        }
        fs::create_dir_all(&destination.incoming)?;
        let top = Arc::new(OwnedFd::from(File::open(&destination.incoming)?));
        let writer = Writer::new(top.clone(), cache);
        Ok(Self { destination, cache, walk: Walk::new(top.clone()), top, writer, buffer: vec![0; PIECE] })
    }

    fn answer(&mut self, question: Question) -> io::Result<Answer> {
        match question {
            Question::Begin => Ok(Answer::Begun(Privilege::own())),
            Question::Room(bytes) => self.check_room(bytes),
            Question::List => self.list().map(Answer::Entries),
            Question::Hashes { first, count } => self.writer.hashes()?.get(first, count).map(Answer::Hashes),
            Question::Check => Ok(Answer::Done),
            Question::Sync => Ok(syncfs(&*self.top).map(|()| Answer::Done)?),
            Question::Finish(digest) => self.finish(digest),
        }
    }

    fn check_room(&self, bytes: u64) -> io::Result<Answer> {
        let disk = fstatvfs(&*self.top)?;
        let room = disk.f_bavail.saturating_mul(disk.f_frsize).saturating_add(measure(self.top.clone())?);
        let needed = bytes.saturating_add(bytes / 20 + SPARE_BYTES);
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

    fn list(&mut self) -> io::Result<Vec<Listed>> {
        const ENTRY_BYTES: usize = 100;
        let mut entries = Vec::new();
        let mut bytes = 0;
        while bytes < PIECE
            && let Some(found) = self.walk.next()?
        {
            let target = match &found.kind {
                Kind::Symlink(target) => target,
                Kind::HardLink(first) => first.bytes(),
                _ => &[],
            };
            bytes += ENTRY_BYTES + found.path.bytes().len() + target.len();
            entries.push(self.describe(&found).map_err(|error| found.path.name_in(error))?);
        }
        Ok(entries)
    }

    fn describe(&mut self, found: &Found) -> io::Result<Listed> {
        let privilege = Privilege::own();
        let hashing = self.cache.hashing;
        let plain = |contents| Record { contents, stamp: None };
        let Record { contents, stamp } = match found.kind {
            Kind::Folder => plain(hashing.add_extended(0, &privilege.extended(&*found.folder)?)),
            Kind::File if let Some(record) = self.cache.get(&found.stat) => record,
            Kind::File => {
                let file = found.open()?.ok_or(io::ErrorKind::NotFound)?;
                let digest = self.cache.read_file(&file, &found.stat, &mut self.buffer)?;
                let record = plain(hashing.add_extended(digest, &privilege.extended(&file)?));
                self.cache.put(&found.stat, record).map(|()| record)?
            }
            _ => plain(0),
        };
        let basic = privilege.basic(&found.stat);
        let entry = Entry { path: found.path.clone(), kind: found.kind.clone(), basic, size: found.size(), contents };
        Ok(Listed { entry, stamp })
    }

    /// The tree is walked afresh while it is synced.
    fn finish(&mut self, expected: Hash) -> io::Result<Answer> {
        let top = self.top.clone();
        let sync = std::thread::Builder::new().spawn(move || syncfs(&*top))?;
        let mut walk = Walk::new(self.top.clone());
        let mut digest = 0;
        while let Some(found) = walk.next()? {
            digest = self.describe(&found)?.entry.add_to(digest, self.cache.hashing);
        }
        sync.join().map_err(|_| io::ErrorKind::Interrupted)??;
        if digest == expected { self.destination.rename(true).map(|()| Answer::Done) } else { Ok(Answer::Differs) }
    }
}
