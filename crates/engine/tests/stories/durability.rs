//! Batches: what shares a write to the store, and what is known before and after it.

use engine::{EngineError, Failure};
use journal::{Cause, StoreError};

use crate::harness::*;

#[test]
fn writes_that_wait_together_share_one_append_and_keep_their_order() {
    let harness = Harness::new();
    let held = harness.hold_the_writer();
    let writes = ["a", "b", "c"].map(|name| harness.queue(add(name)));
    held.succeed();

    let append = harness.next_append();
    assert_eq!(append.revisions, [2, 3, 4]);
    append.succeed();

    let applied = writes.map(|write| harness.finish(write).unwrap());
    assert_eq!(applied.each_ref().map(|it| it.revision), [2, 3, 4]);
    assert_eq!(hostnames(&applied[1].zone), ["a", "b", "first"]);
    harness.assert_settled(4, &["a", "b", "c", "first"]);
}

#[test]
fn a_write_sees_those_ahead_of_it_in_its_batch() {
    let harness = Harness::new();
    let held = harness.hold_the_writer();
    let [winner, loser] = ["a", "a"].map(|name| harness.queue(add(name)));
    held.succeed();
    harness.next_append().succeed();

    harness.finish(winner).unwrap();
    assert!(matches!(harness.finish(loser), Err(Failure::Refused("the name is taken"))));
    harness.assert_settled(2, &["a", "first"]);
}

#[test]
fn nothing_is_answered_or_shown_before_the_store_says_that_it_is_durable() {
    let harness = Harness::new();
    let engine = harness.engine.clone();
    let mut watcher = harness.begin(async move { engine.passed(0).await });
    let mut write = harness.queue(add("a"));
    let mut assert_unseen = || {
        assert!(write.is_waiting() && watcher.is_waiting());
        assert_eq!(harness.engine.zone().nodes().len(), 0);
        assert_eq!(harness.finish(harness.engine.events(0, 10)).unwrap(), []);
        harness.finish(harness.engine.dry_run(add("a"))).unwrap();
    };

    let append = harness.next_append();
    assert_unseen();
    append.store_and_then(assert_unseen);

    harness.finish(watcher);
    harness.assert_settled(1, &["a"]);
    assert_eq!(harness.finish(harness.engine.events(0, 10)).unwrap()[0].notes, harness.finish(write).unwrap().notes);
}

#[test]
fn a_failed_append_fails_its_whole_batch_and_the_next_write_starts_from_what_is_durable() {
    let harness = Harness::new();
    let held = harness.hold_the_writer();
    // The refusal of the second "a" rests on the first, so it must not be given either.
    let writes = ["a", "b", "a"].map(|name| harness.queue(add(name)));
    held.succeed();
    harness.next_append().fail();

    for outcome in writes.map(|write| harness.finish(write)) {
        assert!(matches!(outcome, Err(Failure::Engine(EngineError::Store(StoreError::Full { .. })))));
    }
    harness.assert_settled(1, &["first"]);

    assert_eq!(harness.commit(add("a")), 2);
    harness.assert_settled(2, &["a", "first"]);
}

#[test]
fn a_write_that_waits_behind_a_failing_append_does_not_fail_with_it() {
    let harness = Harness::new();
    let held = harness.hold_the_writer();
    let write = harness.queue(add("a"));
    held.fail();
    harness.next_append().succeed();

    harness.finish(write).unwrap();
    harness.assert_settled(1, &["a"]);
}

#[test]
fn a_snapshot_stays_as_it_was_taken() {
    let harness = Harness::new();
    harness.commit(add("a"));
    let snapshot = harness.engine.zone();
    harness.commit(add("b"));
    assert_eq!((snapshot.revision(), hostnames(&snapshot)), (1, vec!["a"]));
}

#[test]
fn stopping_finishes_the_writes_that_are_queued_and_refuses_later_ones() {
    let mut harness = Harness::new();
    let held = harness.hold_the_writer();
    let queued = harness.queue(add("a"));
    let stopping = harness.begin_stopping();
    held.succeed();
    harness.next_append().succeed();
    harness.finish(stopping);

    harness.finish(queued).unwrap();
    let late = harness.finish(harness.engine.commit(Cause::new("admin", "too late"), add("b")));
    assert!(matches!(late, Err(Failure::Engine(EngineError::Stopping))));
    harness.assert_settled(2, &["a", "first"]);
}
