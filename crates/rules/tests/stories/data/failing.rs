//! When a holder is replaced, and when its data may go afterwards.

use rules::data::shortfalls;
use types::{Blame, Span};

use super::*;

#[test]
fn the_only_copy_keeps_its_place_however_long_it_is_down_and_status_names_the_way_out() {
    let mut world = World::holding(content(1).managed());
    world.hear("h01 h01-1", Report::DOWN);
    world.wait_minutes(365 * DAY);
    assert_eq!(world.states("h01 h01-1"), "active active");
    assert_says(world.stuck(), "--give-up-data db");
    assert_eq!(shortfalls(&world.zone)[0].available, 0);
}

#[test]
fn with_two_copies_one_node_is_replaced_but_not_a_second_until_that_has_caught_up() {
    let mut world = World::holding(content(3).managed().copies("2"));
    world.hear("h01-1", Report::DOWN);
    world.wait_minutes(11);
    world.hear("h04-1", BEHIND);
    world.hear("h02-1", Report::DOWN);
    world.wait_minutes(30 * DAY);
    assert_eq!(world.states("h01-1 h02-1"), "failed active");
}

#[test]
fn a_failed_copy_is_wiped_only_after_its_replacement_has_caught_up_and_keep_data_has_passed() {
    let mut world = World::after_a_failure();
    world.hear("h04-1", BEHIND);
    assert_says(world.grounds("h01-1").unwrap_err(), "until its replacement has caught up");
    world.hear("h04-1", Report::HEALTHY);
    world.wait_minutes(3 * DAY);
    assert_says(world.grounds("h01-1").unwrap_err(), "kept for a while");
    world.skip_minutes(DAY + 1);
    assert_eq!(world.grounds("h01-1"), Ok(Grounds::Refilled));
    world.settle();
    assert_eq!(world.states("h01-1"), "dirty");
}

#[test]
fn a_replacement_that_is_healthy_after_every_other_copy_was_down_is_no_grounds() {
    let mut world = World::after_a_failure();
    world.hear("h04-1", BEHIND);
    world.hear("h02-1 h03-1", Report::DOWN);
    world.hear("h02-1 h03-1 h04-1", Report::HEALTHY);
    world.wait_minutes(365 * DAY);
    assert_says(world.grounds("h01-1").unwrap_err(), "no other node is known to have all of it");
}

#[test]
fn keep_data_is_read_from_the_present_document() {
    let mut world = World::after_a_failure();
    world.hear("h04-1", Report::HEALTHY);
    world.deploy(SHOP, [content(3).replicated().with(|it| it.disruption.keep_data = Some(Span::NEVER))]);
    world.wait_minutes(365 * DAY);
    assert_eq!(world.states("h01-1"), "failed");
}

#[test]
fn time_for_which_no_server_has_led_does_not_count_toward_deleting() {
    let mut world = World::after_a_failure();
    world.hear("h04-1", Report::HEALTHY);
    world.skip_minutes(30 * DAY);
    world.restart();
    world.hear("h02-1 h03-1 h04-1", Report::HEALTHY);
    world.wait_minutes(3 * DAY);
    assert_eq!(world.states("h01-1"), "failed");
    world.wait_minutes(DAY + HOUR);
    assert_eq!(world.states("h01-1"), "dirty");
}

#[test]
fn a_node_that_is_down_is_still_failed_after_the_clock_was_set_back() {
    let mut world = World::holding(content(3).replicated());
    let earlier = world.now;
    world.skip_minutes(30 * DAY);
    world.hear("h01-1", Report::DOWN);
    world.now = earlier;
    world.restart();
    world.hear("h02-1 h03-1", Report::HEALTHY);
    world.hear("h01-1", Report::DOWN);
    world.wait_minutes(11);
    assert_eq!(world.states("h01-1"), "failed");
}

#[test]
fn an_operator_needs_force_or_consent_to_fail_the_last_copy_and_only_consent_lets_it_be_wiped() {
    for (force, given_up, fate) in [(true, "", "failed"), (false, "db", "dirty")] {
        let mut world = World::holding(content(1).managed());
        assert_says(world.fail_with("h01-1", false, "").unwrap_err(), "no other copy");
        assert_says(world.fail_with("h01-1", false, "web").unwrap_err(), "a cluster web");
        world.fail_with("h01-1", force, given_up).unwrap();
        world.hear("h02-1", Report::HEALTHY);
        world.wait_minutes(3 * DAY);
        assert_eq!(world.states("h01-1"), "failed");
        world.wait_minutes(DAY + HOUR);
        assert_eq!(world.states("h01-1"), fate);
    }
}

#[test]
fn a_host_with_a_kept_copy_is_neither_deleted_nor_sent_for_repair() {
    let mut world = World::holding(content(1).managed());
    world.fail_with("h01", true, "").unwrap();
    world.wait_minutes(365 * DAY);
    assert_eq!(world.states("h01 h01-1"), "failed failed");
    for verb in [Remove, Breakfix] {
        assert_says(world.refuses(verb, "h01"), "h01-1");
    }
    world.refuses(Remove, "h01-1");
}

#[test]
fn a_kept_copy_reserves_only_its_disk() {
    assert_eq!(World::after_a_failure().node("h01-1").resources.amounts, amounts("0/0/50"));
}

#[test]
fn a_node_is_not_failed_for_its_agent_or_for_a_release_that_no_node_has_run() {
    for (blame, words) in [(Blame::Agent, "its agent's"), (Blame::Release, "never been healthy")] {
        let mut world = World::holding(content(3).replicated().run_with("caught_up"));
        world.hear("h01-1", Report { blame, ..Report::DOWN });
        world.wait_minutes(DAY);
        assert_says(world.obstacle(job("NodeFailer"), "h01-1"), words);
        let release = rules::releases::wanted(&world.zone, &world.node("h02-1"));
        world.hear("h02-1", Report { release, ..Report::HEALTHY });
        world.wait_minutes(11);
        assert_eq!(world.states("h01-1"), if blame == Blame::Agent { "active" } else { "failed" });
    }
}

#[test]
fn raising_copies_counts_only_once_every_node_has_caught_up_under_the_new_value() {
    let mut world = World::holding(content(2).run_with("caught_up"));
    world.deploy(SHOP, [content(2).run_with("caught_up").copies("all")]);
    assert_says(world.fail_with("h01-1", false, "").unwrap_err(), "no other copy");
    world.hear("h01-1 h02-1", Report { copies: Some(Copies::All), ..Report::HEALTHY });
    world.fail_with("h01-1", false, "").unwrap();
}

#[test]
fn the_replacement_of_a_leased_node_is_confirmed_only_when_the_old_one_has_surely_stopped() {
    let lease = |it: &mut zone::ClusterRequest| it.run.as_mut().unwrap().lease = Some(Span::from_mins(5));
    let mut world = World::holding(content(2).run_with("caught_up role").with(lease));
    world.fail_with("h01-1", false, "").unwrap();
    let confirmed = |world: &World| {
        ["h01-1", "h02-1", "h03-1"].map(|node| rules::leases::is_confirmed(&world.zone, &world.node(node), world.now))
    };
    assert_eq!(confirmed(&world), [false, true, false]);
    world.skip_minutes(7);
    assert_eq!(confirmed(&world), [false, true, true]);
}

#[test]
fn no_empty_node_takes_the_place_of_the_only_copy_while_that_is_down() {
    let mut world = World::holding(content(1).replicated());
    world.hear("h01-1", Report::DOWN);
    world.retire("h01");
    assert_eq!(world.hosts("db"), "h01");
    world.deploy(SHOP, [content(2).replicated()]);
    world.hear("h02-1", Report::HEALTHY);
    world.wait_minutes(365 * DAY);
    assert_eq!(world.hosts("db"), "h01 h02");
}

#[test]
fn giving_up_one_node_does_not_give_up_another_that_is_down_with_it() {
    let mut world = World::holding(content(4).managed().copies("2"));
    world.hear("h01-1 h02-1", Report::DOWN);
    world.fail_with("h01-1", true, "db").unwrap();
    world.hear("h05-1", Report::HEALTHY);
    world.wait_minutes(365 * DAY);
    assert_eq!(world.states("h02-1"), "active");
}

#[test]
fn a_cluster_name_that_two_applications_share_gives_up_neither() {
    let mut world = World::holding(content(6).managed());
    world.deploy(BANK, [content(6).managed()]);
    assert_says(world.fail_with("h01", true, "db").unwrap_err(), "name the nodes");
}

#[test]
fn a_replica_that_was_far_behind_is_no_copy_of_a_primary_that_died() {
    let mut world = World::holding(content(2).replicated());
    world.hear("h02-1", BEHIND);
    world.skip_minutes(3 * HOUR);
    world.hear("h01-1", Report::DOWN);
    world.hear("h02-1", Report::HEALTHY);
    world.wait_minutes(365 * DAY);
    assert_eq!(world.states("h01-1"), "active");
}

#[test]
fn a_retired_copy_is_kept_if_its_replacement_caught_up_while_it_was_away() {
    let mut world = World::holding(content(1).run_with("caught_up role"));
    world.retire("h01");
    world.hear("h01-1", Report::DOWN);
    world.hear("h02-1 h01-1", Report::HEALTHY);
    world.wait_minutes(1);
    world.wait_minutes(365 * DAY);
    assert_eq!(world.states("h01-1"), "inactive");
}

#[test]
fn a_cluster_that_is_only_allocated_is_not_taken_for_refilled_by_a_second_failure() {
    let mut world = World::holding(content(3).copies("2"));
    world.fail_with("h01-1", false, "").unwrap();
    assert_says(world.fail_with("h02-1", false, "").unwrap_err(), "no other copy");
}

#[test]
fn a_refill_does_not_count_if_its_source_turns_out_to_have_been_down() {
    let mut world = World::after_a_failure();
    world.hear("h04-1", Report::HEALTHY);
    world.hear("h02-1 h03-1", Report::DOWN);
    world.hear("h02-1 h03-1", Report::HEALTHY);
    world.wait_minutes(365 * DAY);
    assert_eq!(world.states("h01-1"), "failed");
}

#[test]
fn the_grace_period_that_a_returning_host_gives_lasts_if_the_host_goes_down_again() {
    let mut world = World::holding(content(3).replicated());
    world.hear("h01 h01-1", Report::DOWN);
    world.skip_minutes(9);
    world.hear("h01", Report::HEALTHY);
    world.skip_minutes(2);
    world.hear("h01", Report::DOWN);
    world.wait_minutes(1);
    assert_eq!(world.states("h01-1"), "active");
    world.wait_minutes(10);
    assert_eq!(world.states("h01-1"), "failed");
}

#[test]
fn a_wipe_that_rests_on_other_copies_is_withdrawn_while_none_of_them_is_up() {
    let mut world = World::after_a_failure();
    world.hear("h04-1", Report::HEALTHY);
    world.wait_minutes(4 * DAY + 1);
    assert_eq!(world.states("h01-1"), "dirty");
    world.hear("h02-1 h03-1", Report::DOWN);
    assert_eq!(world.states("h01-1"), "dirty");
    world.skip_minutes(5);
    world.hear("h04-1", Report::DOWN);
    world.wait_minutes(30 * DAY);
    assert_eq!(world.states("h01-1"), "failed");
    world.attempt(|draft| operations::recover(draft, &[the("h01-1")])).unwrap();
}

#[test]
fn a_withdrawn_wipe_is_ordered_again_once_the_cluster_is_at_full_strength_unless_it_has_lost_data() {
    for (is_lost, fate) in [(false, "dirty"), (true, "inactive")] {
        let mut world = World::holding(content(1).run_with("caught_up role"));
        world.retire("h01");
        world.rewrite("h01-1", |node| node.retirement.deprovision = true);
        world.hear("h02-1", Report::HEALTHY);
        world.wait_minutes(5);
        assert_eq!(world.states("h01-1"), "dirty");
        world.hear("h02-1", Report::DOWN);
        assert_eq!(world.states("h01-1"), "inactive");
        if is_lost {
            world.fail_with("h02-1", true, "").unwrap();
        }
        world.hear(if is_lost { "h03-1" } else { "h02-1" }, Report::HEALTHY);
        world.wait_minutes(5);
        assert_eq!(world.states("h01-1"), fate);
    }
}

#[test]
fn a_shorter_lease_counts_only_once_the_agent_has_said_that_it_knows() {
    let leased = |minutes| {
        content(2).run_with("caught_up role").with(|it| it.run.as_mut().unwrap().lease = Some(Span::from_mins(minutes)))
    };
    for (knows, minutes) in [(false, 9), (true, 3)] {
        let mut world = World::holding(leased(8));
        world.deploy(SHOP, [leased(2)]);
        let lease = leased(if knows { 2 } else { 8 }).request.run.unwrap().lease_with_stop();
        world.hear("h01-1", Report { lease, ..Report::HEALTHY });
        world.fail_with("h01-1", false, "").unwrap();
        let is_confirmed = |world: &World| rules::leases::is_confirmed(&world.zone, &world.node("h03-1"), world.now);
        world.skip_minutes(minutes - 1);
        assert!(!is_confirmed(&world));
        world.skip_minutes(1);
        assert!(is_confirmed(&world));
    }
}

#[test]
fn a_host_on_which_a_node_fails_to_start_is_tried_last() {
    for blame in [Blame::Agent, Blame::Node] {
        let mut world = World::new().and_hosts(3, host());
        world.deploy(SHOP, [container(1).run_with("")]);
        world.hear("h01-1", Report { blame, ..Report::DOWN });
        world.wait_minutes(11);
        world.deploy(BANK, [container(2).named("two"), container(3).named("three")]);
        assert_eq!((world.hosts("two"), world.hosts("three")), ("h02 h03".into(), "h02 h03 h01".into()));
    }
}

#[test]
fn a_new_host_is_not_parked_because_the_server_restarts_with_its_clock_ahead() {
    let mut world = World::new();
    let host = world.next_host(&host());
    world.add([host]).unwrap();
    world.skip_minutes(30 * DAY);
    world.restart();
    world.wait_minutes(3 * HOUR);
    assert_eq!(world.states("h01"), "provisioned");
    world.wait_minutes(2 * HOUR);
    assert_eq!(world.states("h01"), "parked");
}

#[test]
fn a_failed_copy_is_kept_for_good_once_the_folders_of_all_its_successors_have_been_lost() {
    let mut world = World::holding(content(2).run_with("caught_up role"));
    world.hear("h01-1", Report::DOWN);
    world.wait_minutes(11);
    world.hear("h03-1", Report::HEALTHY);
    world.skip_minutes(HOUR);
    for name in ["h02-1", "h03-1"] {
        let node = world.node(name);
        world.attempt(|draft| rules::agents::report_folder(draft, &node, types::FolderReport::Missing)).unwrap();
    }
    world.attempt(|draft| operations::recover(draft, &[the("h02-1"), the("h03-1")])).unwrap();
    world.hear("h02-1 h03-1", Report::HEALTHY);
    world.wait_minutes(365 * DAY);
    assert_says(world.grounds("h01-1").unwrap_err(), "no other node is known to have all of it");
}

#[test]
fn a_node_whose_agent_has_never_heard_of_its_lease_is_failed_only_by_force() {
    let cluster = || content(2).run_with("caught_up role");
    let mut world = World::holding(cluster());
    world.hear("h01 h01-1", Report::DOWN);
    world.deploy(SHOP, [cluster().with(|it| it.run.as_mut().unwrap().lease = Some(Span::from_mins(2)))]);
    world.wait_minutes(DAY);
    assert_says(world.obstacle(job("NodeFailer"), "h01-1"), "has not learnt of its lease");
    world.fail_with("h01-1", true, "").unwrap();
    assert_eq!(world.states("h01-1"), "failed");
}

#[test]
fn a_silent_copy_that_may_have_served_alone_is_replaced_and_kept() {
    let mut world = World::holding(content(2).replicated());
    world.run(|draft| rules::health_reports::report(draft, &the("h01-1"), Report::HEALTHY, draft.now())).unwrap();
    world.wait_minutes(1);
    world.hear("h02-1", Report::DOWN);
    world.hear("h02-1", Report::HEALTHY);
    world.wait_minutes(11);
    world.hear("h03-1", Report::HEALTHY);
    world.wait_minutes(10 * DAY);
    assert_eq!(world.states("h01-1"), "failed");
}

#[test]
fn peers_that_are_behind_when_a_server_starts_do_not_stand_in_for_a_node_that_it_never_hears_of() {
    let mut world = World::holding(content(3).replicated());
    world.wait_minutes(HOUR);
    world.restart();
    world.skip_minutes(4);
    world.hear("h04", Report::HEALTHY);
    world.hear("h02-1 h03-1", BEHIND);
    world.wait_minutes(11);
    world.wait_minutes(DAY);
    world.hear("h02-1 h03-1", Report::HEALTHY);
    world.wait_minutes(DAY);
    assert_says(world.obstacle(job("NodeFailer"), "h01-1"), "no other copy of all its data is up");
}
