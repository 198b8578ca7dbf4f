//! Hooks that hang, and faults of the agent's own.

use super::*;

#[tokio::test(start_paused = true)]
async fn a_hook_that_hangs_holds_up_neither_the_health_check_nor_a_stop_and_its_last_answer_counts_until_it_times_out()
{
    let mut fixture = Fixture::new().await;
    fixture.run(json!({"hooks": {"caught_up": ["ask-peer"], "timeout": "5m"}}));
    let mut supervisor = fixture.supervisor();
    assert_eq!(fixture.tick_with(&mut supervisor, Trust::Current).await, "check ask-peer");
    fixture.fake.hanging.replace(vec!["ask-peer"]);
    let began = Instant::now();
    assert_eq!(fixture.tick_with(&mut supervisor, Trust::Current).await, "check ask-peer");
    assert_eq!(fixture.tick_with(&mut supervisor, Trust::Current).await, "check");
    assert!(fixture.condition().caught_up && began.elapsed() == Duration::from_secs(1));

    supervisor.event().await;
    fixture.tick_with(&mut supervisor, Trust::Current).await;
    assert_eq!(fixture.condition().status_message.unwrap(), "its caught_up hook says no: it took over 5m");

    let failed = AssignedNode { state: State::Failed, must_stop: true, ..fixture.node.clone() };
    supervisor.tick(&failed.into(), &Trust::Current).await;
    assert_eq!(fixture.fake.log.take(), ["stop"]);
}

#[tokio::test(start_paused = true)]
async fn a_long_timeout_for_hooks_does_not_hide_a_health_check_that_hangs() {
    let mut fixture = Fixture::new().await;
    fixture.run(json!({"hooks": {"timeout": "1h"}}));
    let mut supervisor = fixture.supervisor();
    fixture.tick_with(&mut supervisor, Trust::Current).await;
    fixture.fake.hanging.replace(vec!["check"]);
    fixture.tick_with(&mut supervisor, Trust::Current).await;
    supervisor.event().await;
    fixture.tick_with(&mut supervisor, Trust::Current).await;
    assert_eq!(fixture.condition().fault.unwrap(), "its health check fails: it took over 30s");
}

#[tokio::test(start_paused = true)]
async fn a_slow_join_is_nobodys_fault_and_is_run_once() {
    let mut fixture = Fixture::new().await;
    fixture.folder.wipe("h-1").unwrap();
    fixture.fake.running.take();
    fixture.node.is_newcomer = true;
    fixture.run(json!({"hooks": {"join": ["join"], "timeout": "1h"}}));
    fixture.fake.hanging.replace(vec!["join"]);
    let mut supervisor = fixture.supervisor();
    for expected in ["join", "", ""] {
        assert_eq!(fixture.tick_with(&mut supervisor, Trust::Current).await, expected);
        assert_eq!(fixture.condition().blame, Blame::Nobody);
    }
}

#[tokio::test]
async fn a_damaged_record_of_what_runs_is_named_and_made_again_while_the_service_runs_on() {
    let fixture = Fixture::new().await;
    std::fs::write(fixture.folder.file("run.json"), "[{\"comm").unwrap();
    assert_eq!(fixture.tick().await, "check");
    let Condition { fault, status_message, .. } = fixture.condition();
    assert!(fault.is_none() && status_message.unwrap().contains("run.json is damaged"));
    fixture.tick().await;
    assert_eq!(fixture.condition().status_message, None);
}

#[tokio::test]
async fn health_is_still_checked_while_the_agent_cannot_do_its_own_work() {
    let fixture = Fixture::new().await;
    std::fs::write(fixture.folder.file("adopted.json"), "").unwrap();
    assert_eq!(fixture.tick().await, "check");
    let Condition { fault, caught_up, status_message, .. } = fixture.condition();
    assert!(fault.is_none() && caught_up && status_message.unwrap().contains("adopted.json is damaged"));
    fixture.refuse(&["check"]);
    fixture.tick().await;
    assert_eq!(fixture.condition().blame, Blame::Agent);
}

#[tokio::test]
async fn the_cause_of_a_failed_wipe_is_kept_until_a_wipe_succeeds() {
    let mut fixture = Fixture::new().await;
    fixture.order_wipe();
    std::fs::write(fixture.root.path().join("archive"), "in the way").unwrap();
    let mut supervisor = fixture.supervisor();
    for _ in 0..2 {
        fixture.tick_with(&mut supervisor, Trust::Current).await;
        let fault = fixture.fake.condition.borrow().clone().unwrap().fault.unwrap();
        assert!(fault.starts_with("its agent cannot wipe it") && fault.contains("archive"), "{fault}");
    }
    std::fs::remove_file(fixture.root.path().join("archive")).unwrap();
    assert_eq!(fixture.tick_with(&mut supervisor, Trust::Current).await, "wiped");
    assert_eq!(fixture.fake.condition.take(), None);
}
