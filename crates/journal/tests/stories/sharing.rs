//! Several servers on one store.

use std::ops::ControlFlow;

use journal::{Journal, Retention, StoreError};

use crate::harness::*;

const NOTHING: Retention = Retention { age: std::time::Duration::ZERO, entries: 0 };

fn second_server(fixture: &Fixture) -> Journal {
    join(ensemble(&fixture.folder).expect("CONTRACT_ZOOKEEPER is not set"), "second")
}

#[test]
#[ignore = "it needs ZooKeeper; run scripts/test-services zookeeper"]
fn a_follower_sees_the_leader_and_can_neither_write_nor_take_over_until_that_resigns() {
    let fixture = Fixture::with_hosts(1);
    let second = second_server(&fixture);
    let ours = fixture.journal.election().unwrap();
    let theirs = second.election().unwrap();
    assert_eq!(theirs.look(true).unwrap().leader.as_deref(), Some("first"));
    assert_eq!(theirs.take_over(), Err(StoreError::Deposed));
    assert_eq!(
        second.append(1, &[entry_after(&fixture.zone, |draft| draft.put(host("a"))).1]),
        Err(StoreError::Deposed)
    );
    ours.register(&[]).unwrap();
    ours.register(&["it is due".into()]).unwrap();
    let listed = theirs.register(&[]).unwrap();
    assert_eq!(Vec::from_iter(listed.iter().map(|server| server.warnings.len())), [1, 0]);

    ours.resign();
    assert_eq!(theirs.look(true).unwrap().leader, None);
    theirs.take_over().unwrap();
    assert_eq!((ours.term(), theirs.term()), (None, Some(1)));
}

#[test]
#[ignore = "it needs ZooKeeper; run scripts/test-services zookeeper"]
fn a_leader_that_slept_while_the_log_was_pruned_has_lost_its_lease_and_can_change_nothing() {
    let mut fixture = Fixture::with_hosts(1);
    let second = second_server(&fixture);
    let stale = fixture.zone.clone();
    lead(&second);
    let sleeper = std::mem::replace(&mut fixture.journal, second);
    assert_eq!(sleeper.election().unwrap().term(), None);
    fixture.commit_until(5);
    fixture.checkpoint();
    fixture.journal.prune(NOTHING, day(9)).unwrap();

    // The stale zone's next revision is free again in the log.
    let (_, entry) = entry_after(&stale, |draft| draft.put(host("stale")));
    assert_eq!((fixture.stored("log"), sleeper.append(1, &[entry])), (0, Err(StoreError::Deposed)));
    assert_eq!(sleeper.election().unwrap().renew(), Err(StoreError::Deposed));
    // A checkpoint that is no newer than the store's would be skipped without a write.
    let (ahead, _) = entry_after(&fixture.zone, |draft| draft.put(host("ahead")));
    sleeper.checkpoint(&ahead, || ControlFlow::Continue(())).unwrap_err();
    assert_eq!(fixture.extent().checkpoint.revision, 5);
    fixture.assert_loads();
}

#[test]
#[ignore = "it needs ZooKeeper; run scripts/test-services zookeeper"]
fn a_checkpoint_that_another_leader_has_cleared_away_is_not_finished() {
    let mut fixture = Fixture::with_hosts(THREE_PIECES);
    let second = second_server(&fixture);
    let older = fixture.zone.clone();
    let pieces = std::cell::Cell::new(0);
    fixture.commit_until(2);
    let interrupt = || {
        if pieces.replace(pieces.get() + 1) == 2 {
            fixture.journal.election().unwrap().resign();
            lead(&second);
            let begun = std::cell::Cell::new(false);
            let one_piece = || if begun.replace(true) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
            second.checkpoint(&fixture.zone, one_piece).unwrap();
            second.election().unwrap().resign();
            lead(&fixture.journal);
        }
        ControlFlow::Continue(())
    };
    fixture.journal.checkpoint(&older, interrupt).unwrap_err();
    assert_eq!(fixture.extent().checkpoint.revision, 0);
    fixture.assert_loads();
}

#[test]
#[ignore = "it needs ZooKeeper; run scripts/test-services zookeeper"]
fn the_parts_of_a_large_entry_that_was_refused_count_for_nothing_and_go_with_the_log() {
    let mut fixture = Fixture::with_hosts(1);
    let (_, entry) = entry_after(&fixture.zone, |draft| draft.put(host("large")));
    fixture.journal.append(0, &[journal::Entry { changes: vec![7; 2 << 20], ..entry }]).unwrap_err();
    fixture.commit_until(2);
    fixture.assert_loads();
    assert_eq!(fixture.stored("parts"), 4);

    fixture.checkpoint();
    fixture.journal.prune(NOTHING, day(9)).unwrap();
    assert_eq!(fixture.stored("parts"), 0);
}
