//! Checkpoints, which count only once they are finished.

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;

use journal::{Cause, Checkpoint, StoreError};

use crate::harness::*;

fn give_up_after(fixture: &Fixture, pieces: u32) {
    let asked = Cell::new(0);
    let proceed =
        || if asked.replace(asked.get() + 1) < pieces { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
    fixture.journal.checkpoint(&fixture.zone, proceed).unwrap();
}

#[test]
fn an_unfinished_checkpoint_does_not_count_and_can_be_begun_again() {
    let fixture = Fixture::with_hosts(THREE_PIECES);
    give_up_after(&fixture, 2);

    let fixture = fixture.reopened();
    assert_eq!((fixture.extent().checkpoint, fixture.stored("chunks")), (Checkpoint::default(), 2));
    fixture.assert_loads();

    fixture.checkpoint();
    assert_eq!(fixture.extent().checkpoint, Checkpoint { revision: 1, chunks: 3 });
    fixture.assert_loads();
}

#[test]
fn the_last_checkpoint_counts_until_the_next_is_finished_and_then_leaves_nothing() {
    let mut fixture = Fixture::with_hosts(THREE_PIECES);
    fixture.checkpoint();
    fixture.commit_until(2);
    give_up_after(&fixture, 2);
    assert_eq!(fixture.extent().checkpoint.revision, 1);
    fixture.assert_loads();

    fixture.commit_until(3);
    fixture.checkpoint();
    assert_eq!((fixture.extent().checkpoint.revision, fixture.stored("chunks")), (3, 3));
    fixture.assert_loads();
}

#[test]
fn commits_go_on_between_the_pieces_of_a_checkpoint() {
    let fixture = Fixture::with_hosts(THREE_PIECES);
    let journal = fixture.journal.clone();
    let snapshot = fixture.zone.clone();
    let fixture = RefCell::new(fixture);
    let doomed = RefCell::new(snapshot.nodes().step_by(1000));
    let delete_a_host = || {
        fixture
            .borrow_mut()
            .commit(|draft| draft.delete(&doomed.borrow_mut().next().unwrap().hostname, crate::specimens::permit(0)));
        ControlFlow::Continue(())
    };

    journal.checkpoint(&snapshot, delete_a_host).unwrap();

    let fixture = fixture.into_inner();
    assert_eq!((fixture.extent().checkpoint.revision, fixture.extent().head), (1, 4));
    fixture.assert_loads();
}

#[test]
fn a_checkpoint_never_replaces_one_that_is_as_new() {
    let mut fixture = Fixture::with_hosts(1);
    let older = fixture.zone.clone();
    fixture.commit_until(2);
    fixture.checkpoint();

    fixture.checkpoint();
    fixture.journal.checkpoint(&older, || ControlFlow::Continue(())).unwrap();

    assert_eq!(fixture.extent().checkpoint.revision, 2);
    fixture.assert_loads();
}

#[test]
fn a_whole_zone_founds_an_empty_store_as_its_first_revision_and_no_other() {
    let mut fixture = Fixture::new();
    fixture.zone = Fixture::with_hosts(THREE_PIECES).zone;
    // What a founding that was cut short leaves behind.
    give_up_after(&fixture, 1);
    let cause = Cause::new("system", "import");

    fixture.journal.found(&fixture.zone, day(1), cause.clone()).unwrap();
    assert_eq!(fixture.journal.events(0, 10).unwrap()[0].cause, cause);
    lead(&fixture.journal);
    fixture.commit_until(2);

    assert!(matches!(fixture.journal.found(&empty_zone(), day(3), cause), Err(StoreError::NotEmpty { .. })));
    fixture.reopened().assert_loads();
}
