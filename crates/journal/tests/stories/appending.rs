//! Adding to the log, which only one writer at a time can do.

use journal::{Extent, Retention, StoreError};

use crate::harness::*;

#[test]
fn a_new_store_holds_an_empty_zone() {
    let fixture = Fixture::new().reopened();
    assert_eq!(fixture.extent(), Extent::default());
    fixture.assert_loads();
}

#[test]
fn an_append_is_refused_unless_it_names_the_last_revision() {
    let mut fixture = Fixture::with_hosts(1);
    let (_, stale) = entry_after(&fixture.zone, |draft| draft.put(host("stale")));
    fixture.commit_until(2);

    for head in [0, 1, 3] {
        let refusal = fixture.journal.append(head, std::slice::from_ref(&stale));
        assert!(matches!(refusal, Err(StoreError::Overtaken { expected, .. }) if expected == head), "{refusal:?}");
    }

    fixture.assert_loads();
    fixture.commit_until(3);
    fixture.assert_loads();
}

#[test]
fn of_writers_that_race_from_one_revision_exactly_one_wins() {
    let mut fixture = Fixture::with_hosts(1);
    let try_to_add = |name| {
        let (zone, entry) = entry_after(&fixture.zone, |draft| draft.put(host(name)));
        fixture.journal.append(1, &[entry]).ok().map(|()| zone)
    };
    let outcomes = std::thread::scope(|scope| {
        ["a", "b", "c", "d"].map(|name| scope.spawn(move || try_to_add(name))).map(|writer| writer.join().unwrap())
    });

    let mut winners = Vec::from_iter(outcomes.into_iter().flatten());
    assert_eq!(winners.len(), 1);
    fixture.zone = winners.remove(0);
    fixture.assert_loads();
}

#[test]
fn an_append_that_fails_halfway_stores_none_of_its_entries() {
    let mut fixture = Fixture::with_hosts(1);
    let (_, entry) = entry_after(&fixture.zone, |draft| draft.put(host("twice")));

    fixture.journal.append(1, &[entry.clone(), entry]).unwrap_err();

    fixture.assert_loads();
    fixture.commit_until(2);
}

#[test]
fn a_log_that_is_longer_than_one_read_is_loaded_whole_and_its_events_come_in_pages() {
    let mut fixture = Fixture::new();
    fixture.commit_until(1005);
    fixture.assert_loads();

    assert_eq!(revisions(fixture.journal.events(0, 3)), [1, 2, 3]);
    assert_eq!(revisions(fixture.journal.events(1003, 10)), [1004, 1005]);
    assert_eq!(fixture.journal.events(1005, 10), Ok(Vec::new()));
}

/// Hosts whose records hardly compress.
fn put_heavy_hosts(draft: &mut zone::Draft, count: usize, bytes_each: usize) {
    for number in 0..count {
        let mut heavy = host(&format!("heavy{number}"));
        heavy.site.model = Some((0..bytes_each / 36).map(|_| draft.new_node_id().to_string()).collect());
        draft.put(heavy);
    }
}

#[test]
fn an_entry_or_a_piece_of_a_checkpoint_may_have_several_megabytes() {
    let mut fixture = Fixture::with_hosts(1);
    fixture.commit(|draft| put_heavy_hosts(draft, 5000, 3000));
    fixture.commit_until(3);
    fixture.assert_loads();
    assert_eq!(fixture.journal.events(1, 1).unwrap()[0].notes.len(), 5000);

    fixture.checkpoint();
    fixture.reopened().assert_loads();
}

#[test]
fn many_entries_that_are_large_together_are_stored_as_one_append() {
    let mut fixture = Fixture::new();
    let mut entries = Vec::new();
    for round in 0..200 {
        let (zone, entry) = entry_after(&fixture.zone, |draft| put_heavy_hosts(draft, 1, 7000 + 36 * (round % 2)));
        fixture.zone = zone;
        entries.push(entry);
    }
    assert!(entries.iter().map(|entry| entry.changes.len()).sum::<usize>() > 1 << 20);
    fixture.journal.append(0, &entries).unwrap();
    fixture.assert_loads();
}

#[test]
fn a_zone_that_follows_the_log_comes_to_be_the_same_even_if_the_log_is_pruned_past_it() {
    let mut fixture = Fixture::with_hosts(3);
    let early = fixture.zone.clone();
    fixture.commit(|draft| draft.delete(&the("h1"), crate::specimens::permit(0)));
    fixture.commit_until(5);
    let followed = |fixture: &Fixture| fixture.journal.follow(&early, fixture.extent()).unwrap().0;
    assert_eq!(followed(&fixture).records(), fixture.zone.records());
    assert_eq!(zone::violations(&followed(&fixture)), zone::violations(&fixture.zone));

    fixture.checkpoint();
    fixture.journal.prune(Retention { entries: 1, ..Retention::default() }, day(5)).unwrap();
    assert_eq!(followed(&fixture).records(), fixture.zone.records());
}

#[test]
fn there_are_no_events_after_the_largest_revision() {
    assert_eq!(Fixture::with_hosts(1).journal.events(u64::MAX, 10), Ok(Vec::new()));
}
