//! Batches: what shares a write to the store, and what is known before and after it.

use engine::{EngineError, Failure};
use journal::{Cause, StoreError};

use crate::harness::*;

#[test]
fn writes_that_wait_together_share_one_append_and_keep_their_order() {
    let bench = Bench::new();
    let held = bench.hold_the_writer();
    let writes = ["a", "b", "c"].map(|name| bench.queue(add(name)));
    held.succeed();

    let append = bench.next_append();
    assert_eq!(append.revisions, [2, 3, 4]);
    append.succeed();

    let applied = writes.map(|write| bench.finish(write).unwrap());
    assert_eq!(applied.each_ref().map(|it| it.revision), [2, 3, 4]);
    assert_eq!(hostnames(&applied[1].zone), ["a", "b", "first"]);
    bench.assert_settled(4, &["a", "b", "c", "first"]);
}

#[test]
fn a_write_sees_those_ahead_of_it_in_its_batch() {
    let bench = Bench::new();
    let held = bench.hold_the_writer();
    let [winner, loser] = ["a", "a"].map(|name| bench.queue(add(name)));
    held.succeed();
    bench.next_append().succeed();

    bench.finish(winner).unwrap();
    assert!(matches!(bench.finish(loser), Err(Failure::Refused("the name is taken"))));
    bench.assert_settled(2, &["a", "first"]);
}

#[test]
fn nothing_is_answered_or_shown_before_the_store_says_that_it_is_durable() {
    let bench = Bench::new();
    let engine = bench.engine.clone();
    let mut watcher = bench.begin(async move { engine.passed(0).await });
    let mut write = bench.queue(add("a"));
    let mut assert_unseen = || {
        assert!(write.is_waiting() && watcher.is_waiting());
        assert_eq!(bench.engine.zone().nodes().len(), 0);
        assert_eq!(bench.finish(bench.engine.events(0, 10)).unwrap(), []);
        bench.finish(bench.engine.dry_run(add("a"))).unwrap();
    };

    let append = bench.next_append();
    assert_unseen();
    append.store_and_then(assert_unseen);

    bench.finish(watcher);
    bench.assert_settled(1, &["a"]);
    assert_eq!(bench.finish(bench.engine.events(0, 10)).unwrap()[0].notes, bench.finish(write).unwrap().notes);
}

#[test]
fn a_failed_append_fails_its_whole_batch_and_the_next_write_starts_from_what_is_durable() {
    let bench = Bench::new();
    let held = bench.hold_the_writer();
    // The refusal of the second "a" rests on the first, so it must not be given either.
    let writes = ["a", "b", "a"].map(|name| bench.queue(add(name)));
    held.succeed();
    bench.next_append().fail();

    for outcome in writes.map(|write| bench.finish(write)) {
        assert!(matches!(outcome, Err(Failure::Engine(EngineError::Store(StoreError::Full { .. })))));
    }
    bench.assert_settled(1, &["first"]);

    assert_eq!(bench.commit(add("a")), 2);
    bench.assert_settled(2, &["a", "first"]);
}

#[test]
fn a_write_that_waits_behind_a_failing_append_does_not_fail_with_it() {
    let bench = Bench::new();
    let held = bench.hold_the_writer();
    let write = bench.queue(add("a"));
    held.fail();
    bench.next_append().succeed();

    bench.finish(write).unwrap();
    bench.assert_settled(1, &["a"]);
}

#[test]
fn a_snapshot_stays_as_it_was_taken() {
    let bench = Bench::new();
    bench.commit(add("a"));
    let snapshot = bench.engine.zone();
    bench.commit(add("b"));
    assert_eq!((snapshot.revision(), hostnames(&snapshot)), (1, vec!["a"]));
}

#[test]
fn stopping_finishes_the_writes_that_are_queued_and_refuses_later_ones() {
    let mut bench = Bench::new();
    let held = bench.hold_the_writer();
    let queued = bench.queue(add("a"));
    let stopping = bench.begin_stopping();
    held.succeed();
    bench.next_append().succeed();
    bench.finish(stopping);

    bench.finish(queued).unwrap();
    let late = bench.finish(bench.engine.commit(Cause::new("admin", "too late"), add("b")));
    assert!(matches!(late, Err(Failure::Engine(EngineError::Stopping))));
    bench.assert_settled(2, &["a", "first"]);
}
