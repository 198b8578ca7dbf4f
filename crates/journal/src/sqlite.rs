//! The embedded store: one SQLite database in a data folder.
//!
//! SQLite runs in write-ahead mode with `synchronous = FULL`, so a transaction is on the disk before it is reported
//! done, and a transaction that is cut short leaves nothing. Readers have a connection of their own and never hold up a
//! commit.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::Read;
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rusqlite::{Connection, ErrorCode, OptionalExtension, Transaction, TransactionBehavior, params};
use zone::Revision;

use crate::{Checkpoint, Entry, Extent, FORMAT_VERSION, Part, Store, StoreError};

const DATABASE: &str = "zone.sqlite";

/// The process that has this file locked owns the folder. Once it has any text, the folder has held a zone, so a
/// database that is missing or empty is a loss and not a fresh start.
///
/// The text names a revision that was durable. SQLite takes a damaged or missing write-ahead log for one that a crash
/// cut short, and silently goes back to an earlier commit; this is how that is noticed. As a lower bound it needs no
/// sync.
const LOCK: &str = "zone.lock";

/// "node" in ASCII, which tells our database from any other.
const APPLICATION_ID: u32 = 0x6e6f_6465;

/// The number of bytes after which a read stops.
const PAGE_BYTES: usize = 8 << 20;

const SCHEMA: &str = "
    CREATE TABLE extent (
        head INTEGER NOT NULL,
        pruned_through INTEGER NOT NULL,
        checkpoint_revision INTEGER NOT NULL,
        checkpoint_chunks INTEGER NOT NULL
    ) STRICT;
    INSERT INTO extent VALUES (0, 0, 0, 0);
    CREATE TABLE log (revision INTEGER PRIMARY KEY, event BLOB NOT NULL, changes BLOB NOT NULL) STRICT;
    CREATE TABLE chunks (
        revision INTEGER NOT NULL,
        number INTEGER NOT NULL,
        content BLOB NOT NULL,
        PRIMARY KEY (revision, number)
    ) STRICT;";

pub struct SqliteStore {
    folder: PathBuf,
    reader: Mutex<Connection>,
    writer: Mutex<Connection>,
    /// The lock is the last field, so that it is released after the connections are closed. The system releases it if
    /// the process dies.
    lock: File,
}

impl SqliteStore {
    pub fn is_in(folder: &Path) -> bool {
        folder.join(DATABASE).exists()
    }

    /// Opens the store in a folder, creating both if need be, and keeps every other process out until it is dropped.
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        let place = || folder.display().to_string();
        let unusable = |error: std::io::Error| match error.kind() {
            std::io::ErrorKind::StorageFull => StoreError::Full { place: place() },
            _ => StoreError::Unusable { place: place(), detail: error.to_string() },
        };
        DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(unusable)?;
        let mut lock = File::options()
            .create(true)
            .truncate(false)
            .read(true)
            .write(true)
            .open(folder.join(LOCK))
            .map_err(unusable)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Err(StoreError::Locked { place: place() }),
            Err(TryLockError::Error(error)) => return Err(unusable(error)),
        }
        let mut note = Vec::new();
        lock.read_to_end(&mut note).map_err(unusable)?;
        let has_held_a_zone = !note.is_empty();
        let database = folder.join(DATABASE);
        // This check comes before SQLite opens the database, since opening would discard the write-ahead log of an
        // empty one.
        if has_held_a_zone && database.metadata().map_or(true, |file| file.len() == 0) {
            return Err(StoreError::Damaged { place: place(), detail: format!("{DATABASE} is missing or empty") });
        }

        let connect = || Connection::open(&database).map_err(|error| classify(folder, &error));
        let mut writer = connect()?;
        check_identity(folder, &writer, has_held_a_zone)?;
        prepare(&mut writer).map_err(|error| classify(folder, &error))?;
        let store = Self { folder: folder.into(), reader: connect()?.into(), writer: writer.into(), lock };
        if !has_held_a_zone {
            store.note_revision(0).and_then(|()| store.lock.sync_all()).map_err(unusable)?;
            File::open(folder).and_then(|folder| folder.sync_all()).map_err(unusable)?;
        }
        let reached = String::from_utf8_lossy(&note).split_whitespace().find_map(|word| word.parse::<Revision>().ok());
        match (store.extent()?.head, reached) {
            (head, Some(reached)) if head < reached => {
                let detail =
                    format!("it had reached revision {reached}, and {DATABASE} with its -wal file has only {head}");
                Err(StoreError::Damaged { place: place(), detail })
            }
            _ => Ok(store),
        }
    }

    fn note_revision(&self, revision: Revision) -> std::io::Result<()> {
        self.lock.write_all_at(
            format!("This folder holds a noderepo zone of revision {revision:20} or later.\n").as_bytes(),
            0,
        )
    }

    fn query<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, StoreError> {
        query(&self.reader.lock().unwrap_or_else(PoisonError::into_inner))
            .map_err(|error| classify(&self.folder, &error))
    }

    fn transact<T>(&self, work: impl FnOnce(&Transaction) -> rusqlite::Result<T>) -> Result<T, StoreError> {
        let mut connection = self.writer.lock().unwrap_or_else(PoisonError::into_inner);
        let outcome = connection.transaction_with_behavior(TransactionBehavior::Immediate).and_then(|transaction| {
            let value = work(&transaction)?;
            transaction.commit().map(|()| value)
        });
        outcome.map_err(|error| classify(&self.folder, &error))
    }
}

/// Refuses a database that is not ours to read, before anything is written to it.
fn check_identity(folder: &Path, connection: &Connection, has_held_a_zone: bool) -> Result<(), StoreError> {
    let place = folder.display().to_string();
    let number = |pragma| connection.pragma_query_value(None, pragma, |row| row.get::<_, u32>(0));
    let numbers = number("application_id").and_then(|id| Ok((id, number("user_version")?, number("schema_version")?)));
    match numbers.map_err(|error| classify(folder, &error))? {
        (0, 0, 0) if !has_held_a_zone => Ok(()),
        (APPLICATION_ID, 1..=FORMAT_VERSION, _) => Ok(()),
        (APPLICATION_ID, found, _) if found > FORMAT_VERSION => Err(StoreError::Newer { place, found }),
        _ => Err(StoreError::Damaged { place, detail: format!("{DATABASE} holds no zone") }),
    }
}

fn prepare(connection: &mut Connection) -> rusqlite::Result<()> {
    connection
        .execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 16777216")?;
    // Records of an earlier format are read as they are. The new version keeps an older server from rewriting newer
    // ones.
    let version = connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))?;
    if version < FORMAT_VERSION {
        let transaction = connection.transaction()?;
        if version == 0 {
            transaction.execute_batch(SCHEMA)?;
            transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        }
        transaction.pragma_update(None, "user_version", FORMAT_VERSION)?;
        transaction.commit()?;
    }
    Ok(())
}

fn classify(folder: &Path, error: &rusqlite::Error) -> StoreError {
    let place = folder.display().to_string();
    let detail = error.to_string();
    match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => StoreError::Full { place },
        // An error of no particular kind means a missing table, and one without a code a missing or mistyped value.
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) | None => {
            StoreError::Damaged { place, detail }
        }
        Some(_) => StoreError::Unusable { place, detail },
    }
}

/// Appends entries, and returns whether the head was as expected. If it was not, nothing is written.
fn append(transaction: &Transaction, head: Revision, entries: &[Entry]) -> rusqlite::Result<bool> {
    let new_head = entries.last().map_or(head, |entry| entry.revision);
    let mut advance = transaction.prepare_cached("UPDATE extent SET head = ?2 WHERE head = ?1")?;
    if advance.execute([head.cast_signed(), new_head.cast_signed()])? != 1 {
        return Ok(false);
    }
    let mut insert = transaction.prepare_cached("INSERT INTO log VALUES (?1, ?2, ?3)")?;
    for entry in entries {
        insert.execute(params![entry.revision.cast_signed(), entry.event, entry.changes])?;
    }
    Ok(true)
}

impl Store for SqliteStore {
    fn place(&self) -> String {
        self.folder.display().to_string()
    }

    fn extent(&self) -> Result<Extent, StoreError> {
        self.query(|connection| {
            let sql = "SELECT head, pruned_through, checkpoint_revision, checkpoint_chunks FROM extent";
            connection.prepare_cached(sql)?.query_row([], |row| {
                let revision = |column| row.get(column).map(i64::cast_unsigned);
                let checkpoint = Checkpoint { revision: revision(2)?, chunks: row.get(3)? };
                Ok(Extent { head: revision(0)?, pruned_through: revision(1)?, checkpoint })
            })
        })
    }

    fn append(&self, head: Revision, entries: &[Entry]) -> Result<(), StoreError> {
        match self.transact(|transaction| append(transaction, head, entries))? {
            true => {
                // The entries are durable even if the lock file cannot be updated.
                let _ = self.note_revision(entries.last().map_or(head, |entry| entry.revision));
                Ok(())
            }
            false => Err(StoreError::Overtaken { place: self.place(), expected: head }),
        }
    }

    fn read(&self, part: Part, after: Revision, most: usize) -> Result<Vec<(Revision, Vec<u8>)>, StoreError> {
        self.query(|connection| {
            let mut select = connection.prepare_cached(match part {
                Part::Event => "SELECT revision, event FROM log WHERE revision > ?1 ORDER BY revision",
                Part::Changes => "SELECT revision, changes FROM log WHERE revision > ?1 ORDER BY revision",
            })?;
            let mut rows = select.query([i64::try_from(after).unwrap_or(i64::MAX)])?;
            let mut page = Vec::new();
            let mut bytes = 0;
            while page.len() < most
                && bytes < PAGE_BYTES
                && let Some(row) = rows.next()?
            {
                let content: Vec<u8> = row.get(1)?;
                bytes += content.len();
                page.push((row.get::<_, i64>(0)?.cast_unsigned(), content));
            }
            Ok(page)
        })
    }

    fn write_chunk(&self, revision: Revision, number: u32, chunk: &[u8]) -> Result<(), StoreError> {
        self.transact(|transaction| {
            if number == 0 {
                transaction
                    .execute("DELETE FROM chunks WHERE revision != (SELECT checkpoint_revision FROM extent)", [])?;
            }
            transaction
                .execute("INSERT INTO chunks VALUES (?1, ?2, ?3)", params![revision.cast_signed(), number, chunk])
        })?;
        Ok(())
    }

    fn finish_checkpoint(&self, checkpoint: Checkpoint, founding: Option<&Entry>) -> Result<(), StoreError> {
        let finished = self.transact(|transaction| {
            if let Some(entry) = founding
                && !append(transaction, 0, std::slice::from_ref(entry))?
            {
                return Ok(false);
            }
            let revision = checkpoint.revision.cast_signed();
            let chunks = checkpoint.chunks;
            let sql = "UPDATE extent SET checkpoint_revision = ?1, checkpoint_chunks = ?2";
            transaction.execute(sql, params![revision, chunks])?;
            transaction.execute("DELETE FROM chunks WHERE revision != ?1", [revision]).map(|_| true)
        })?;
        if !finished {
            return Err(StoreError::NotEmpty { place: self.place() });
        }
        if let Some(entry) = founding {
            let _ = self.note_revision(entry.revision);
        }
        Ok(())
    }

    fn read_chunk(&self, revision: Revision, number: u32) -> Result<Option<Vec<u8>>, StoreError> {
        self.query(|connection| {
            let mut select =
                connection.prepare_cached("SELECT content FROM chunks WHERE revision = ?1 AND number = ?2")?;
            select.query_row(params![revision.cast_signed(), number], |row| row.get(0)).optional()
        })
    }

    fn prune(&self, through: Revision) -> Result<(), StoreError> {
        self.transact(|transaction| {
            let sql = "UPDATE extent SET pruned_through = max(pruned_through, min(?1, checkpoint_revision))";
            transaction.execute(sql, [through.cast_signed()])?;
            transaction.execute("DELETE FROM log WHERE revision <= (SELECT pruned_through FROM extent)", [])
        })?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_write_ahead_log_is_not_taken_for_an_earlier_zone() {
        let folder = tempfile::tempdir().unwrap();
        let copy = tempfile::tempdir().unwrap();
        let store = SqliteStore::open(folder.path()).unwrap();
        for revision in 1..=20 {
            store.append(revision - 1, &[Entry { revision, event: vec![1], changes: vec![2] }]).unwrap();
        }
        for name in [DATABASE, LOCK, "zone.sqlite-wal"] {
            let mut bytes = std::fs::read(folder.path().join(name)).unwrap();
            let middle = bytes.len() / 2;
            bytes[middle] ^= u8::from(name.ends_with("-wal"));
            std::fs::write(copy.path().join(name), bytes).unwrap();
        }
        let refusal = SqliteStore::open(copy.path()).err().unwrap().to_string();
        assert!(refusal.contains("is damaged: it had reached revision 20"), "{refusal}");
    }

    #[test]
    fn a_full_disk_refuses_a_whole_append_and_takes_the_next_once_there_is_room() {
        let folder = tempfile::tempdir().unwrap();
        let store = SqliteStore::open(folder.path()).unwrap();
        let entry = |revision, bytes| Entry { revision, event: vec![1], changes: vec![2; bytes] };
        let allow_pages =
            |pages: u32| store.writer.lock().unwrap().pragma_update(None, "max_page_count", pages).unwrap();
        store.append(0, &[entry(1, 10)]).unwrap();

        allow_pages(20);
        let refused = store.append(1, &[entry(2, 10), entry(3, 1 << 20)]);
        assert!(matches!(refused, Err(StoreError::Full { .. })), "{refused:?}");
        assert_eq!(store.extent().unwrap().head, 1);
        assert_eq!(store.read(Part::Changes, 0, 10).unwrap(), [(1, vec![2; 10])]);

        allow_pages(10_000);
        store.append(1, &[entry(2, 1 << 20)]).unwrap();
        assert_eq!(store.extent().unwrap().head, 2);
    }
}
