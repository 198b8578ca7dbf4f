//! Rules that leave nothing behind: those that fail, panic, change nothing, or are only tried.

use engine::{EngineError, Failure};
use types::Hostname;
use zone::Draft;

use crate::harness::*;

fn fail_halfway(draft: &mut Draft) -> RuleResult {
    draft.put(host("half"));
    Err("no room")
}

fn panic_halfway(draft: &mut Draft) -> RuleResult {
    draft.put(host("half"));
    panic!("this rule has a bug");
}

#[test]
fn a_rule_that_fails_or_panics_leaves_no_trace_and_the_writer_goes_on() {
    let harness = Harness::new();
    assert!(matches!(harness.finish(harness.queue(fail_halfway)), Err(Failure::Refused("no room"))));
    assert!(matches!(harness.finish(harness.queue(panic_halfway)), Err(Failure::Engine(EngineError::Bug))));
    harness.assert_settled(0, &[]);

    harness.commit(add("a"));
    harness.assert_settled(1, &["a"]);
}

#[test]
fn a_rule_that_fails_or_panics_does_not_harm_the_rest_of_its_batch() {
    let harness = Harness::new();
    let held = harness.hold_the_writer();
    let writes =
        [harness.queue(add("a")), harness.queue(fail_halfway), harness.queue(panic_halfway), harness.queue(add("b"))];
    held.succeed();

    let append = harness.next_append();
    assert_eq!(append.revisions, [2, 3]);
    append.succeed();

    assert_eq!(writes.map(|write| harness.finish(write).ok().map(|it| it.revision)), [Some(2), None, None, Some(3)]);
    harness.assert_settled(3, &["a", "b", "first"]);
}

#[test]
fn a_rule_that_leaves_the_zone_as_it_was_commits_nothing() {
    let harness = Harness::new();
    harness.commit(add("a"));
    let idle_rules: [fn(&mut Draft); 3] = [
        |_| {},
        |draft| draft.put(host("a")),
        |draft| {
            draft.put(host("b"));
            let permit = rules::data::guard::node(draft, &host("b"), draft.now()).unwrap();
            draft.delete(&Hostname::fixed("b"), permit);
        },
    ];
    for rule in idle_rules {
        let write = harness.queue(move |draft| {
            rule(draft);
            Ok(())
        });
        let applied = harness.finish(write).unwrap();
        assert_eq!((applied.revision, applied.notes), (1, Vec::new()));
    }
    harness.assert_settled(1, &["a"]);
}

#[test]
fn a_dry_run_shows_what_would_be_and_commits_nothing_even_if_it_panics() {
    let harness = Harness::new();
    harness.commit(add("a"));

    let tried = harness.finish(harness.engine.dry_run(add("b"))).unwrap();
    assert_eq!((tried.revision, hostnames(&tried.zone), tried.notes.len()), (1, vec!["a", "b"], 1));
    assert!(matches!(harness.finish(harness.engine.dry_run(panic_halfway)), Err(Failure::Engine(EngineError::Bug))));

    harness.assert_settled(1, &["a"]);
}
