//! Dropping old entries. Revision 7 is made on day 7.

use journal::{Retention, StoreError};
use zone::Revision;

use crate::harness::*;

const FOR_EVER: Retention = Retention { age: std::time::Duration::MAX, entries: u64::MAX };

fn checkpointed_at(checkpoint: Revision, head: Revision) -> Fixture {
    let mut fixture = Fixture::new();
    fixture.commit_until(checkpoint);
    fixture.checkpoint();
    fixture.commit_until(head);
    fixture
}

/// Prunes, and returns the revisions that are left. The zone must still load.
#[track_caller]
fn kept(fixture: &Fixture, retention: Retention, today: u64) -> Vec<Revision> {
    fixture.journal.prune(retention, day(today)).unwrap();
    fixture.assert_loads();
    let kept = revisions(fixture.journal.events(fixture.extent().pruned_through, 100));
    assert_eq!(fixture.stored("log"), kept.len());
    kept
}

#[test]
fn only_the_latest_entries_are_kept_when_there_are_too_many() {
    let fixture = checkpointed_at(5, 6);
    assert_eq!(kept(&fixture, Retention { entries: 6, ..FOR_EVER }, 6), [1, 2, 3, 4, 5, 6]);
    assert_eq!(kept(&fixture, Retention { entries: 3, ..FOR_EVER }, 6), [4, 5, 6]);
}

#[test]
fn an_entry_goes_once_it_is_older_than_the_age_to_keep() {
    let fixture = checkpointed_at(9, 9);
    for today in 0..=14_u64 {
        let oldest = today.saturating_sub(3).max(1);
        assert_eq!(kept(&fixture, Retention { age: days(3), ..FOR_EVER }, today), Vec::from_iter(oldest..=9));
    }
}

#[test]
fn the_stricter_of_the_two_bounds_decides() {
    assert_eq!(kept(&checkpointed_at(9, 9), Retention { age: days(1), entries: 5 }, 9), [8, 9]);
    assert_eq!(kept(&checkpointed_at(9, 9), Retention { age: days(5), entries: 2 }, 9), [8, 9]);
}

#[test]
fn nothing_goes_that_the_checkpoint_does_not_cover() {
    for retention in [Retention { entries: 0, ..FOR_EVER }, Retention { age: days(0), ..FOR_EVER }] {
        assert_eq!(kept(&checkpointed_at(0, 3), retention, 100), [1, 2, 3]);
        assert_eq!(kept(&checkpointed_at(4, 6), retention, 100), [5, 6]);
    }
}

#[test]
fn a_log_that_is_pruned_to_nothing_goes_on_where_it_was() {
    let fixture = checkpointed_at(1500, 1500);
    assert!(kept(&fixture, Retention { entries: 0, ..FOR_EVER }, 0).is_empty());

    let mut fixture = fixture.reopened();
    fixture.commit_until(1501);
    assert_eq!(kept(&fixture, FOR_EVER, 0), [1501]);
}

#[test]
fn asking_for_pruned_events_tells_where_the_rest_begin() {
    let fixture = checkpointed_at(5, 6);
    kept(&fixture, Retention { entries: 2, ..FOR_EVER }, 6);
    for after in [0, 3] {
        assert_eq!(fixture.journal.events(after, 10), Err(StoreError::Pruned { through: 4 }));
    }
}
