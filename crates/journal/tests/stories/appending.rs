//! Adding to the log, which only one writer at a time can do.

use journal::{Extent, SqliteStore, StoreError};

use crate::harness::*;

#[test]
fn a_new_store_holds_an_empty_zone() {
    let desk = Desk::new().reopened();
    assert_eq!(desk.extent(), Extent::default());
    desk.assert_loads();
}

#[test]
fn an_append_is_refused_unless_it_names_the_last_revision() {
    let mut desk = Desk::with_hosts(1);
    let (_, stale) = entry_after(&desk.zone, |draft| draft.put(host("stale")));
    desk.commit_until(2);

    for head in [0, 1, 3] {
        let refusal = desk.journal.append(head, std::slice::from_ref(&stale));
        assert!(matches!(refusal, Err(StoreError::Overtaken { expected, .. }) if expected == head), "{refusal:?}");
    }

    desk.assert_loads();
    desk.commit_until(3);
    desk.assert_loads();
}

#[test]
fn of_writers_that_race_from_one_revision_exactly_one_wins() {
    let mut desk = Desk::with_hosts(1);
    let try_to_add = |name| {
        let (zone, entry) = entry_after(&desk.zone, |draft| draft.put(host(name)));
        desk.journal.append(1, &[entry]).ok().map(|()| zone)
    };
    let outcomes = std::thread::scope(|scope| {
        ["a", "b", "c", "d"].map(|name| scope.spawn(move || try_to_add(name))).map(|writer| writer.join().unwrap())
    });

    let mut winners = Vec::from_iter(outcomes.into_iter().flatten());
    assert_eq!(winners.len(), 1);
    desk.zone = winners.remove(0);
    desk.assert_loads();
}

#[test]
fn an_append_that_fails_halfway_stores_none_of_its_entries() {
    let mut desk = Desk::with_hosts(1);
    let (_, entry) = entry_after(&desk.zone, |draft| draft.put(host("twice")));

    desk.journal.append(1, &[entry.clone(), entry]).unwrap_err();

    desk.assert_loads();
    desk.commit_until(2);
}

#[test]
fn a_log_that_is_longer_than_one_read_is_loaded_whole_and_its_events_come_in_pages() {
    let mut desk = Desk::new();
    desk.commit_until(1005);
    desk.assert_loads();

    assert_eq!(revisions(desk.journal.events(0, 3)), [1, 2, 3]);
    assert_eq!(revisions(desk.journal.events(1003, 10)), [1004, 1005]);
    assert_eq!(desk.journal.events(1005, 10), Ok(Vec::new()));
}

#[test]
fn a_folder_cannot_be_opened_twice() {
    let desk = Desk::with_hosts(1);
    assert!(matches!(SqliteStore::open(desk.folder.path()), Err(StoreError::Locked { .. })));
    desk.reopened().assert_loads();
}

#[test]
fn there_are_no_events_after_the_largest_revision() {
    assert_eq!(Desk::with_hosts(1).journal.events(u64::MAX, 10), Ok(Vec::new()));
}
