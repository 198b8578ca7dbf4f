//! The store that several servers share.
//!
//! ```text
//! head                          the extent, and who leads
//! log/REVISION                  an entry, or for a large one the names of its parts
//! parts/REVISION-NAME-N         they count only once their entry is in the log
//! chunks/REVISION-NUMBER-N      the pieces of a checkpoint, which count only once the head names it
//! servers/SESSION               the servers that are there
//! ```
//!
//! ZooKeeper takes no request of over 1 MB. So what is large is written ahead, in as many transactions as it takes, and
//! a last small one makes it count.

mod head;
mod session;

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::join_all;
use prost::Message;
use zone::Revision;
use zookeeper_client::{CreateMode, Error};

use self::head::{ElectionState, HEAD, Head, Operation};
pub use self::session::Ensemble;
use self::session::Session;
use crate::{Checkpoint, Election, Entry, Extent, FORMAT_VERSION, Part, Server, Store, StoreError};

const LOG: &str = "/log";
const PARTS: &str = "/parts";
const CHUNKS: &str = "/chunks";
const SERVERS: &str = "/servers";

/// The most data in one transaction, which leaves room for its paths.
const SLICE: usize = 512 << 10;

/// An entry's records or event are stored in parts if they are larger than this, so that a page of the log stays small.
const LARGEST_INLINE: usize = 32 << 10;

/// The number of entries that are read at once, and of ZooKeeper nodes that are deleted at once.
const AT_ONCE: usize = 200;

pub struct ZooKeeperStore {
    ensemble: Arc<Ensemble>,
    place: String,
    id: String,
    own: Server,
    session: Session,
    state: ElectionState,
}

#[derive(Message)]
struct LogNode {
    #[prost(message, required, tag = "1")]
    event: Half,
    #[prost(message, required, tag = "2")]
    changes: Half,
}

#[derive(Message)]
struct Half {
    #[prost(bytes, tag = "1")]
    inline: Vec<u8>,
    /// The prefix of the paths of this half's parts, if it has any.
    #[prost(string, optional, tag = "2")]
    parts: Option<String>,
}

fn random_id() -> String {
    // Hashing is keyed by the system's randomness.
    use std::hash::{BuildHasher, RandomState};
    format!("{:016x}", RandomState::new().hash_one(std::time::SystemTime::now()))
}

/// The revision that the name of a part or a chunk begins with.
fn revision_of(name: &str) -> Option<Revision> {
    name.split('-').next()?.parse().ok()
}

impl ZooKeeperStore {
    /// Opens the store at a path, and creates it if there is none. The store takes no write until its server has taken
    /// over.
    pub fn open(ensemble: Ensemble, own: Server) -> Result<Self, StoreError> {
        let place = format!("ZooKeeper at {}{}", ensemble.members, ensemble.path);
        let ensemble = Arc::new(ensemble);
        let session = Session::new(ensemble.clone())
            .map_err(|error| StoreError::Unusable { place: place.clone(), detail: error.to_string() })?;
        let store = Self { ensemble, place, id: random_id(), own, session, state: ElectionState::default() };
        store.lay_out().map_err(|error| store.failure(&error))?;
        store.read_head(false).map(|_| store)
    }

    /// Creates the store's paths in one transaction, so that a log without a head is a loss and never a fresh start.
    fn lay_out(&self) -> Result<(), Error> {
        let path = self.ensemble.path.clone();
        let options = CreateMode::Persistent.with_acls(self.ensemble.acls());
        let head = serde_json::to_vec(&Head::new(FORMAT_VERSION)).unwrap_or_default();
        self.session.call(move |client| async move {
            if client.check_stat(LOG).await?.is_some() {
                return Ok(());
            }
            client.clone().chroot("/").map_err(|_| Error::NoNode)?.mkdir(&path, &options).await?;
            let mut transaction = client.new_multi_writer();
            transaction.add_create(HEAD, &head, &options)?;
            [LOG, PARTS, CHUNKS, SERVERS].into_iter().try_for_each(|it| transaction.add_create(it, b"", &options))?;
            match transaction.commit().await.map_err(Error::from) {
                Err(Error::NodeExists) => Ok(()),
                outcome => outcome.map(drop),
            }
        })
    }

    fn failure(&self, error: &Error) -> StoreError {
        let place = self.place.clone();
        let detail = error.to_string();
        match error {
            Error::QuotaExceeded => StoreError::Full { place },
            Error::NoNode | Error::NodeExists | Error::NotEmpty => self.damaged(&format!("ZooKeeper says '{detail}'")),
            Error::NoAuth
            | Error::AuthFailed
            | Error::InvalidAcl
            | Error::BadArguments(_)
            | Error::UnexpectedError(_) => StoreError::Refused { place, detail },
            _ => StoreError::Away { place, detail },
        }
    }

    fn damaged(&self, detail: &str) -> StoreError {
        StoreError::Damaged { place: self.place.clone(), detail: detail.into() }
    }

    /// Reads the data at these paths, up to the first path that does not exist.
    fn fetch(&self, paths: Vec<String>) -> Result<Vec<Vec<u8>>, StoreError> {
        let fetched = self.session.call(move |client| async move {
            let answers = join_all(paths.iter().map(|path| client.get_data(path))).await.into_iter();
            answers.take_while(|answer| !matches!(answer, Err(Error::NoNode))).map(|answer| Ok(answer?.0)).collect()
        });
        fetched.map_err(|error| self.failure(&error))
    }

    /// Each slice begins with a byte that says whether another follows.
    fn write_slices(&self, stem: &str, bytes: &[u8]) -> Result<(), StoreError> {
        let last = bytes.len().saturating_sub(1) / SLICE;
        (0..=last).try_for_each(|number| {
            let slice = [&[u8::from(number < last)], bytes.chunks(SLICE).nth(number).unwrap_or_default()].concat();
            self.write(|_| Ok(vec![Operation::Create(format!("{stem}-{number}"), slice)]))
        })
    }

    fn read_slices(&self, stem: &str) -> Result<Option<Vec<u8>>, StoreError> {
        let mut bytes = Vec::new();
        let mut number = 0;
        while let Some(slice) = self.fetch(vec![format!("{stem}-{number}")])?.pop() {
            bytes.extend(slice.iter().skip(1));
            if slice.first() != Some(&1) {
                return Ok(Some(bytes));
            }
            number += 1;
        }
        Ok(None)
    }

    /// Writes the parts of these entries, and gives the steps that put them in the log.
    fn stage(&self, entries: &[Entry]) -> Result<Vec<Operation>, StoreError> {
        let mut room = SLICE;
        let mut half = |revision: Revision, bytes: &[u8]| {
            if bytes.len() <= room.min(LARGEST_INLINE) {
                room -= bytes.len();
                return Ok(Half { inline: bytes.into(), parts: None });
            }
            // An earlier attempt at this revision may have left parts.
            let stem = format!("{PARTS}/{revision}-{}", random_id());
            self.write_slices(&stem, bytes).map(|()| Half { inline: Vec::new(), parts: Some(stem) })
        };
        let step = |Entry { revision, event, changes }: &Entry| {
            let node = LogNode { event: half(*revision, event)?, changes: half(*revision, changes)? };
            Ok(Operation::Create(format!("{LOG}/{revision}"), node.encode_to_vec()))
        };
        entries.iter().map(step).collect()
    }

    fn delete_where(&self, folder: &'static str, is_spent: impl Fn(Revision) -> bool) -> Result<(), StoreError> {
        let names = self.session.call(move |client| async move { client.list_children(folder).await });
        let spent = names
            .map_err(|error| self.failure(&error))?
            .into_iter()
            .filter(|it| revision_of(it).is_some_and(&is_spent));
        // The steps are in order, so that a chunk's first slice goes before its others.
        let steps =
            Vec::from_iter(BTreeSet::from_iter(spent).iter().map(|name| Operation::Delete(format!("{folder}/{name}"))));
        steps.chunks(AT_ONCE).try_for_each(|steps| self.write(|_| Ok(steps.into())))
    }
}

impl Store for ZooKeeperStore {
    fn place(&self) -> String {
        self.place.clone()
    }

    fn election(&self) -> Option<&dyn Election> {
        Some(self)
    }

    fn extent(&self) -> Result<Extent, StoreError> {
        self.read_head(false).map(|(head, _)| head.extent)
    }

    fn append(&self, head: Revision, entries: &[Entry]) -> Result<(), StoreError> {
        let steps = self.stage(entries)?;
        self.write(|extent| {
            if extent.head != head {
                return Err(StoreError::Overtaken { place: self.place(), expected: head });
            }
            extent.head = entries.last().map_or(head, |entry| entry.revision);
            Ok(steps)
        })
    }

    fn read(&self, part: Part, after: Revision, most: usize) -> Result<Vec<(Revision, Vec<u8>)>, StoreError> {
        let revisions = (after..=Revision::MAX).skip(1).take(most.min(AT_ONCE));
        let nodes = self.fetch(revisions.clone().map(|revision| format!("{LOG}/{revision}")).collect())?;
        let mut page = Vec::new();
        for (revision, node) in revisions.zip(nodes) {
            let node = LogNode::decode(node.as_slice())
                .map_err(|_| self.damaged(&format!("revision {revision} is no entry")))?;
            match if part == Part::Event { node.event } else { node.changes } {
                Half { inline, parts: None } => page.push((revision, inline)),
                // An entry in parts ends the page, which bounds the page's size.
                Half { parts: Some(stem), .. } => {
                    page.extend(self.read_slices(&stem)?.map(|bytes| (revision, bytes)));
                    break;
                }
            }
        }
        Ok(page)
    }

    fn write_chunk(&self, revision: Revision, number: u32, chunk: &[u8]) -> Result<(), StoreError> {
        let current = self.own_extent()?.checkpoint.revision;
        if revision <= current {
            return Err(StoreError::Overtaken { place: self.place(), expected: revision });
        }
        if number == 0 {
            self.delete_where(CHUNKS, |other| other != current)?;
        }
        self.write_slices(&format!("{CHUNKS}/{revision}-{number}"), chunk)
    }

    fn finish_checkpoint(&self, checkpoint: Checkpoint, founding: Option<&Entry>) -> Result<(), StoreError> {
        let mut steps = self.stage(founding.map(std::slice::from_ref).unwrap_or_default())?;
        // If another server had led since the checkpoint was begun, that server would have cleared its pieces away.
        steps.extend(
            (0..checkpoint.chunks)
                .map(|number| Operation::Expect(format!("{CHUNKS}/{}-{number}-0", checkpoint.revision))),
        );
        self.write(|extent| {
            match founding {
                _ if checkpoint.revision <= extent.checkpoint.revision => return Err(StoreError::Deposed),
                Some(_) if extent.head != 0 => return Err(StoreError::NotEmpty { place: self.place() }),
                Some(entry) => extent.head = entry.revision,
                None => {}
            }
            extent.checkpoint = checkpoint;
            Ok(steps)
        })?;
        self.delete_where(CHUNKS, |other| other < checkpoint.revision)
    }

    fn read_chunk(&self, revision: Revision, number: u32) -> Result<Option<Vec<u8>>, StoreError> {
        self.read_slices(&format!("{CHUNKS}/{revision}-{number}"))
    }

    fn prune(&self, through: Revision) -> Result<(), StoreError> {
        let through = through.min(self.own_extent()?.checkpoint.revision);
        while self.own_extent()?.pruned_through < through {
            self.write(|extent| {
                let first = extent.pruned_through + 1;
                extent.pruned_through = through.min(extent.pruned_through + AT_ONCE as u64).max(extent.pruned_through);
                Ok((first..=extent.pruned_through)
                    .map(|revision| Operation::Delete(format!("{LOG}/{revision}")))
                    .collect())
            })?;
        }
        self.delete_where(PARTS, |revision| revision <= through)
    }
}
