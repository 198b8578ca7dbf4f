//! What holds for all jobs, and the flags that steer them.

use rules::flags::{self, FlagError};
use rules::jobs::{Scope, WorkQueue};
use rules::{lifecycle, operations};
use serde_json::json;
use types::Agent;
use zone::{FlagData, FlagRule};

use crate::harness::*;

#[test]
fn what_an_operator_fails_is_replaced_by_one_deployment_and_what_the_system_fails_by_none() {
    let mut world = World::with_hosts(4);
    world.deploy(SHOP, [content(2)]);
    let deployments = |world: &mut World| [(); 2].map(|()| world.pass(job("ExpeditedChangeApplicationMaintainer")));
    world.attempt(|draft| lifecycle::fail_or_mark(draft, &the("h01-1"), Agent::System, "")).unwrap();
    assert_eq!(deployments(&mut world), [0, 0]);

    world.must(Fail, "h02-1");
    assert_eq!(deployments(&mut world), [1, 0]);
    assert_eq!(world.hosts("db"), "h03 h04");
}

#[test]
fn a_new_proxy_is_taken_in_by_one_deployment() {
    let mut world = World::new();
    world.commission([machine("p1", types::NodeType::Proxy, "")]);
    world.deploy("infrastructure.routing.default", [container(0).named("routing")]);
    world.commission([machine("p2", types::NodeType::Proxy, "")]);
    assert_eq!([(); 2].map(|()| world.pass(job("ExpeditedChangeApplicationMaintainer"))), [1, 0]);
    assert_eq!(world.states("p2"), "active");
}

#[test]
fn a_routine_deployment_that_changes_nothing_commits_nothing() {
    let mut world = World::with_hosts(2);
    world.deploy(SHOP, [content(2)]);
    let revision = world.zone.revision();
    world.skip_minutes(61);
    assert_eq!([(); 2].map(|()| world.pass(job("PeriodicApplicationMaintainer"))), [1, 0]);
    assert_eq!(world.zone.revision(), revision);
}

#[test]
fn a_task_that_fails_commits_nothing_and_is_tried_ever_more_seldom_while_others_go_ahead() {
    let job = job("ExpeditedChangeApplicationMaintainer");
    let mut world = World::with_hosts(2);
    world.deploy(BANK, [content(2)]);
    world.deploy(SHOP, [container(1)]);
    world.must(Fail, "h01-1 h01-2");
    assert_eq!(world.pass(job), 1);
    assert_eq!(world.hosts("web"), "h02");

    let revision = world.zone.revision();
    let pauses = [(); 8].map(|()| {
        world.pass(job);
        job.due_tasks(&world.zone, Scope::Everything, world.now, false).deadlines[0].1.since(world.now).as_secs()
    });
    assert_eq!((pauses, world.zone.revision()), ([2, 4, 8, 16, 32, 60, 60, 60], revision));
    assert_says(world.stuck(), "could not deploy bank.ledger.default");
}

#[test]
fn an_inactive_job_waits_and_says_so_but_can_be_run_by_hand() {
    let mut world = World::with_hosts(1);
    world.set_flag("inactive-maintenance-jobs", json!(["ReservationExpirer"]));
    world.prepare(SHOP, [content(1)]);
    world.wait_minutes(HOUR);
    assert_says(world.obstacle(job("ReservationExpirer"), "h01-1"), "the job is inactive");
    assert_eq!(world.pass(job("ReservationExpirer")), 1);
}

#[test]
fn a_flag_must_be_defined_and_its_value_of_its_kind_unless_it_is_forced() {
    let set = |id, value, force| {
        let data =
            FlagData { rules: vec![FlagRule { conditions: Vec::new(), value: Some(value) }], ..FlagData::default() };
        World::new().attempt(|draft| flags::set(draft, &the(id), data, force, rules::jobs::Job::exists))
    };
    let switch = "node-repository-skip-maintenance-deployment";
    assert_says(set(switch, json!("yes"), false).unwrap_err(), "takes true or false");
    assert_says(set("inactive-maintenance-jobs", json!(["NodeFailor"]), false).unwrap_err(), "NodeFailor");
    assert!(matches!(set("undef", json!(true), false), Err(FlagError::Undefined { .. })));
    assert_eq!([set(switch, json!("yes"), true), set("undef", json!(true), true)], [Ok(()), Ok(())]);
}

#[test]
fn a_dry_run_of_retiring_a_host_lists_the_very_moves_that_the_real_call_makes() {
    let mut world = World::with_hosts(3);
    world.deploy(SHOP, [content(2), container(2)]);
    let mut draft = world.clone().draft();
    operations::retire(&mut draft, &[the("h01")], true).unwrap();
    let plan = draft.finish().1.notes();
    assert_eq!(
        spaced(plan.iter().map(|note| format!("{} {}", note.action, note.subject))),
        "retire h01 retire h01-1 add h03-1 retire h01-2 add h03-2"
    );

    world.attempt(|draft| operations::retire(draft, &[the("h01")], true)).unwrap();
    assert_eq!(world.changes.notes(), plan);
}

#[test]
fn an_operation_on_very_many_applications_deploys_the_first_and_leaves_the_rest_to_a_job() {
    let large = || host().with(|it| it.resources.amounts = amounts("1000/4000/40000/100")).pool(200);
    let mut world = World::new().and_hosts(3, large());
    for number in 0..502 {
        world.deploy(&format!("acme.app{number}.default"), [container(1).of("1/4/50")]);
    }
    world.add_hosts(3, large());
    let retired = |world: &World| world.zone.nodes().filter(|node| !node.is_host() && node.is_retired()).count();

    let warnings = world.attempt(|draft| operations::retire(draft, &all::<_, Vec<_>>("h01 h02 h03"), true)).unwrap();
    assert_says(warnings.last().unwrap(), "those of 2 others follow");
    assert_eq!(retired(&world), 500);

    assert_eq!(world.pass(job("ExpeditedChangeApplicationMaintainer")), 2);
    assert_eq!(retired(&world), 502);
}

#[test]
fn a_commit_queues_only_the_subjects_that_it_concerns_and_a_deadline_queues_them_again() {
    let job = job("ReservationExpirer");
    let mut world = World::with_hosts(1);
    let mut work_queue = WorkQueue::new(job, world.zone.settings());
    world.prepare(BANK, [content(1)]);
    work_queue.take(world.now);

    world.prepare(SHOP, [content(1)]);
    assert!(work_queue.note(&world.zone, &world.changes));
    let due_tasks = job.due_tasks(&world.zone, work_queue.take(world.now), world.now, false);
    assert_eq!(spaced(due_tasks.deadlines.iter().map(|(subject, _)| subject)), "h01-2");

    work_queue.remember(&due_tasks);
    let deadline = work_queue.next();
    assert_eq!(deadline.since(world.now).as_secs(), 6 * 60);
    assert_eq!(job.due_tasks(&world.zone, work_queue.take(deadline), deadline, false).due.len(), 1);
}
