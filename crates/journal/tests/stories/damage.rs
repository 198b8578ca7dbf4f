//! A store that is not as it was written is refused, and never half loaded.

use journal::{FORMAT_VERSION, SqliteStore, StoreError};

use crate::harness::*;

/// A checkpoint of revision 1 in three pieces, and a log up to revision 4.
fn used() -> Fixture {
    let mut fixture = Fixture::with_hosts(THREE_PIECES);
    fixture.checkpoint();
    fixture.commit_until(4);
    fixture
}

fn after(sql: &str) -> Fixture {
    let fixture = used();
    fixture.database().execute_batch(sql).unwrap();
    fixture.reopened()
}

#[track_caller]
fn assert_damaged<T>(outcome: Result<T, StoreError>, words: &str) {
    match outcome.err() {
        Some(StoreError::Damaged { detail, .. }) if detail.contains(words) => {}
        other => panic!("expected damage with \"{words}\", and got {other:?}"),
    }
}

/// Flips a bit in each byte of the only value in a column, one at a time.
fn with_each_byte_flipped(fixture: &Fixture, table: &str, column: &str, check: impl Fn()) {
    let database = fixture.database();
    database.pragma_update(None, "synchronous", "OFF").unwrap();
    let whole: Vec<u8> = database.query_one(&format!("SELECT {column} FROM {table}"), [], |row| row.get(0)).unwrap();
    for position in 0..whole.len() {
        let mut bytes = whole.clone();
        bytes[position] ^= 1 << (position % 8);
        database.execute(&format!("UPDATE {table} SET {column} = ?1"), [bytes]).unwrap();
        check();
    }
}

#[test]
fn a_flipped_bit_anywhere_in_an_entry_is_noticed() {
    let fixture = Fixture::with_hosts(2);
    with_each_byte_flipped(&fixture, "log", "changes", || {
        assert_damaged(fixture.journal.load(), "revision 1 cannot be read")
    });
}

#[test]
fn a_flipped_bit_anywhere_in_a_checkpoint_is_noticed() {
    let fixture = Fixture::with_hosts(2);
    fixture.checkpoint();
    with_each_byte_flipped(&fixture, "chunks", "content", || assert_damaged(fixture.journal.load(), "piece 0"));
}

#[test]
fn a_flipped_bit_anywhere_in_an_event_is_noticed_and_does_not_cost_the_zone() {
    let fixture = Fixture::with_hosts(2);
    with_each_byte_flipped(&fixture, "log", "event", || assert_damaged(fixture.journal.events(0, 10), "event 1"));
    fixture.assert_loads();
}

#[test]
fn an_entry_that_is_cut_short_or_emptied_is_noticed() {
    for rest in ["substr(changes, 1, length(changes) - 1)", "x''"] {
        let fixture = after(&format!("UPDATE log SET changes = {rest} WHERE revision = 3"));
        assert_damaged(fixture.journal.load(), "revision 3 cannot be read");
    }
}

#[test]
fn a_missing_entry_is_noticed() {
    for revision in [2, 3] {
        let fixture = after(&format!("DELETE FROM log WHERE revision = {revision}"));
        assert_damaged(fixture.journal.load(), &format!("revision {revision} is missing"));
        assert_damaged(fixture.journal.events(0, 10), &format!("revision {revision} is missing"));
    }
}

#[test]
fn a_missing_tail_is_noticed() {
    assert_damaged(after("DELETE FROM log WHERE revision = 4").journal.load(), "ends at revision 3");
    assert_damaged(after("DELETE FROM log").journal.load(), "should end at 4");
}

#[test]
fn a_whole_entry_in_the_wrong_place_is_noticed() {
    for misplaced in ["(SELECT changes FROM log WHERE revision = 2)", "event"] {
        let fixture = after(&format!("UPDATE log SET changes = {misplaced} WHERE revision = 3"));
        assert_damaged(fixture.journal.load(), "revision 3 cannot be read");
    }
}

#[test]
fn a_missing_piece_is_noticed() {
    for number in 0..3 {
        let fixture = after(&format!("DELETE FROM chunks WHERE number = {number}"));
        assert_damaged(fixture.journal.load(), &format!("piece {number} of the checkpoint is missing"));
    }
}

#[test]
fn swapped_pieces_are_noticed() {
    let fixture = after(
        "UPDATE chunks SET number = number + 10 WHERE number < 2;
         UPDATE chunks SET number = 11 - number WHERE number >= 10",
    );
    assert_damaged(fixture.journal.load(), "piece 0 of the checkpoint cannot be read");
}

#[test]
fn a_checkpoint_cannot_pass_for_a_shorter_or_a_later_one() {
    assert_damaged(after("UPDATE extent SET checkpoint_chunks = 2").journal.load(), "piece 1");
    assert_damaged(after("UPDATE extent SET checkpoint_chunks = 0").journal.load(), "does not belong");
    let later = "UPDATE extent SET checkpoint_revision = 3; UPDATE chunks SET revision = 3";
    assert_damaged(after(later).journal.load(), "piece 0");
}

#[test]
fn a_store_that_has_lost_track_of_its_extent_is_refused() {
    for sql in ["UPDATE extent SET head = 3", "UPDATE extent SET head = 0", "DELETE FROM extent", "DROP TABLE log"] {
        let fixture = used();
        fixture.database().execute_batch(sql).unwrap();
        drop(fixture.journal);
        assert_damaged(
            SqliteStore::open(fixture.folder.path()).and_then(|store| journal::Journal::new(store).load()),
            "",
        );
    }
}

#[test]
fn another_programs_database_is_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("zone.sqlite");
    rusqlite::Connection::open(&file).unwrap().execute_batch("CREATE TABLE recipes (name TEXT)").unwrap();
    let before = std::fs::read(&file).unwrap();

    assert_damaged(SqliteStore::open(folder.path()), "holds no zone");
    assert!(std::fs::read(&file).unwrap() == before);
}

#[test]
fn a_newer_store_is_told_from_a_damaged_one() {
    let fixture = Fixture::with_hosts(1);
    fixture.database().pragma_update(None, "user_version", FORMAT_VERSION + 1).unwrap();
    drop(fixture.journal);
    let refusal = SqliteStore::open(fixture.folder.path()).err();
    assert!(matches!(refusal, Some(StoreError::Newer { found, .. }) if found == FORMAT_VERSION + 1), "{refusal:?}");
}

#[test]
fn a_folder_cannot_be_opened_twice() {
    let fixture = Fixture::with_hosts(1);
    assert!(matches!(SqliteStore::open(fixture.folder.path()), Err(StoreError::Locked { .. })));
    fixture.reopened().assert_loads();
}
