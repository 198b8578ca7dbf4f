//! The autoscaling job, over time.

use std::time::Duration;

use rules::autoscaling::Reading;
use rules::health::Report;
use rules::operations;
use serde_json::json;
use types::{Environment, Load};
use zone::Subject;

use super::*;

fn web(hosts: usize) -> World {
    World::with_hosts(hosts).running(container(4).up_to(12, 1, "2/8/50"), 1)
}

fn cpu(share: f64) -> Load {
    load(share, 0.1, 0.1)
}

impl World {
    fn nodes(&self) -> u32 {
        self.record().size().unwrap().nodes
    }

    /// Minute by minute, the nodes share a demand of so many full nodes, and the jobs run when they would.
    fn serve(&mut self, minutes: u32, demand: impl Fn(u32) -> f64) {
        for minute in 0..minutes {
            self.skip_minutes(1);
            self.sample(reading(cpu((demand(minute) / f64::from(self.nodes())).min(1.0))));
            if minute % 5 == 4 {
                self.autoscale();
                self.settle();
            }
        }
    }
}

#[test]
fn scaling_up_is_at_once_and_scaling_down_waits_for_three_times_what_a_change_takes() {
    let mut world = cluster_x(12 * 60).limited_to(content(5).of("1/4/20").up_to(5, 1, "40/100/1000"));
    let day_ago = world.now - Duration::from_hours(24);
    world.change_record(|it| {
        it.scaling_events[0].at = day_ago - Duration::from_hours(12);
        it.scaling_events[0].completed = Some(day_ago);
    });
    world.bear(load(1.0, 0.1, 1.0));
    assert_eq!(world.choice(), "5 x 3.2/16.0/156.3");

    world.skip_minutes(2 * DAY);
    world.bear(load(1.0, 0.1, 1.0));
    assert_eq!(world.choice(), "5 x 3.2/4.0/156.3");
}

#[test]
fn load_counts_only_on_the_new_size_and_after_the_warm_up() {
    let mut world = World::with_hosts(12).running(container(4).up_to(12, 1, "2/8/50").managed(), 1);
    let overload = |world: &mut World, generation| {
        world.sample(Reading { generation: Some(generation), ..reading(cpu(0.8)) });
        world.autoscale();
        world.record().generation()
    };
    world.bear(cpu(0.8));
    assert_eq!(overload(&mut world, 0), 1);

    world.skip_minutes(10);
    assert_eq!(overload(&mut world, 0), 1, "it measures the old size");
    assert_eq!(overload(&mut world, 1), 1);
    world.skip_minutes(6);
    assert_eq!(overload(&mut world, 1), 1, "it is warming up");

    world.hear(&first_nodes(1..=6), Report::HEALTHY);
    world.skip_minutes(6);
    assert_eq!(overload(&mut world, 1), 1, "it has just come up");
    world.skip_minutes(2);
    assert_eq!(overload(&mut world, 1), 2);
    assert_eq!(world.metric("cluster_autoscaled_total"), 2.0);
}

#[test]
fn the_time_that_changes_have_taken_is_the_window_and_the_wait_runs_from_the_end_of_the_last() {
    let mut world = web(12);
    assert_eq!(world.model().times.scaling, Duration::from_mins(5));
    world.bear(cpu(0.9));
    assert_eq!(world.autoscale(), "6 x 2.0/8.0/50.0");

    world.skip_minutes(19);
    world.autoscale();
    assert_eq!(world.record().scaling_events[1].completed, None, "no node has reported");
    world.sample(reading(cpu(0.1)));
    world.autoscale();
    assert_eq!(world.model().times.scaling.as_secs() / 60, 10);

    world.skip_minutes(21);
    world.bear(cpu(0.1));
    assert_eq!(world.autoscale(), "6 x 2.0/8.0/50.0");
    assert_says(world.decision().description, "is not scaled down until 1970-01-14T01:1");
    world.skip_minutes(2);
    world.sample(reading(cpu(0.1)));
    assert_eq!(world.autoscale(), "4 x 2.0/8.0/50.0");
}

#[test]
fn a_change_of_a_content_cluster_is_not_complete_until_its_data_has_moved() {
    let mut world = World::with_hosts(6).running(content(5).managed(), 5);
    world.deploy(SHOP, [content(2).up_to(6, 1, "2/8/50").managed()]);
    world.hear(&first_nodes(1..=5), Report::HEALTHY);
    world.bear(load(0.1, 0.1, 0.1));
    assert_eq!(world.autoscale(), "2 x 2.0/8.0/50.0");

    world.bear(load(0.9, 0.9, 0.9));
    assert_eq!(world.autoscale(), "2 x 2.0/8.0/50.0");
    assert_eq!((world.record().scaling_events[1].completed, world.model().peak), (None, Load::default()));

    world.hear(&first_nodes(1..=5), DRAINED);
    world.settle();
    world.autoscale();
    assert!(world.record().scaling_events[1].completed.is_some());
}

#[test]
fn a_cluster_without_a_range_has_its_load_kept_fresh_without_a_commit() {
    let mut world = World::with_hosts(4).running(container(4), 5);
    world.bear(cpu(0.9));
    world.autoscale();
    assert_eq!((world.decision().status.as_str(), world.decision().peak), ("unavailable", cpu(0.9)));

    let revision = world.zone.revision();
    world.bear(cpu(0.8));
    world.autoscale();
    assert_eq!((world.zone.revision(), world.decision().peak), (revision, cpu(0.8)));

    world.skip_minutes(DAY);
    world.autoscale();
    assert_eq!(world.metric("cluster_load_peak_cpu"), 0.8);
    assert_near(world.metric("cluster_load_ideal_cpu"), 0.77 * 3.0 / 4.0, 1e-9);
}

#[test]
fn load_that_oscillates_resizes_a_cluster_only_so_often() {
    let mut world = web(12);
    let wobble = |minute: u32| 4.6 * (1.0 + 0.06 * (f64::from(minute) / 23.0).sin());
    world.serve(120, wobble);
    let settled = world.record().generation();
    world.serve(12 * 60, wobble);
    assert_eq!((world.nodes(), world.record().generation()), (8, settled));
}

#[test]
fn a_spike_just_after_scaling_down_is_met_without_the_wait_that_scaling_down_has() {
    let mut world = web(12);
    world.serve(60, |_| 6.0);
    assert_eq!(world.nodes(), 9);
    let has_shrunk = (0..1000).any(|_| {
        world.serve(5, |_| 1.0);
        world.nodes() == 4
    });
    assert!(has_shrunk);
    world.serve(10, |_| 6.0);
    assert!(world.nodes() > 4);
}

#[test]
fn nothing_is_scaled_down_just_after_a_start_or_while_a_node_is_silent() {
    let mut world = web(12);
    world.serve(60, |_| 6.0);
    world.skip_minutes(120);
    world.restart();
    world.bear(cpu(0.1));
    assert_eq!(world.autoscale(), "9 x 2.0/8.0/50.0");

    world.skip_minutes(3);
    world.sample(reading(cpu(0.1)));
    assert_eq!(world.clone().autoscale(), "4 x 2.0/8.0/50.0");
    world.samples.edit((the(SHOP), the("web"))).prune(world.now, |hostname, _| hostname.as_str() != "h02-1");
    assert_eq!(world.autoscale(), "9 x 2.0/8.0/50.0");
    assert_says(world.decision().description, "until h02-1 sends samples");
}

#[test]
fn a_cluster_is_left_alone_if_switched_off_paused_changing_or_in_a_zone_for_tests() {
    let held = |hold: fn(&mut World)| {
        let mut world = web(12);
        world.bear(cpu(0.9));
        hold(&mut world);
        assert_eq!(world.autoscale(), "4 x 2.0/8.0/50.0");
        world.decision().description
    };
    assert_says(held(|world| world.set_flag("autoscaling", json!(false))), "the flag autoscaling");
    assert_says(held(|world| world.run(|draft| operations::pause(draft, ""))), "the zone is paused");
    assert_says(held(|world| world.must(RetireQuietly, "h01-1")), "h01-1 is on its way out");
    assert_eq!(held(|world| *world = world.clone().configured(|it| it.environment = Environment::Staging)), "");
}

#[test]
fn a_decision_is_dropped_if_the_owner_deploys_while_it_is_made() {
    let mut world = web(12);
    let subject = Subject::Application(the(SHOP));
    world.bear(cpu(0.9));
    world.run_task_with_hook(job("AutoscalingMaintainer"), &subject, |world| {
        world.deploy(SHOP, [container(4).up_to(5, 1, "2/8/50")]);
    });
    assert!(world.changes.is_empty());
}

#[test]
fn a_cluster_takes_what_room_there_is_reports_the_rest_and_grows_on_when_hosts_come() {
    let mut world = web(6);
    world.serve(10, |_| 8.0);
    assert_eq!(world.nodes(), 6);
    assert_says(world.decision().description, "there is no room for the 7 nodes");

    world.serve(20, |_| 8.0);
    assert_eq!((world.record().target(), world.metric("cluster_insufficient")), (None, 1.0));
    assert_says(world.decision().description, "which was given up: cannot give cluster web");
    world.deploy(SHOP, [container(4).up_to(12, 1, "2/8/50").version("2.0")]);

    world.add_hosts(6, host());
    world.serve(30, |_| 8.0);
    assert_eq!(world.nodes(), 12);
}

#[test]
fn a_cluster_that_grew_soon_after_it_began_still_shrinks_in_the_end() {
    let mut world = World::with_hosts(12);
    world.deploy(SHOP, [container(4).up_to(6, 1, "2/8/50")]);
    world.serve(10, |_| 8.0);
    assert_eq!(world.nodes(), 6);
    world.serve(60, |_| 0.5);
    assert_eq!(world.nodes(), 4);
}

#[test]
fn more_members_do_not_make_room_on_the_disks_of_a_quorum() {
    let mut world = World::with_hosts(8).running(content(3).of("2/8/10").up_to(7, 1, "2/8/200").quorum(), 5);
    world.bear(load(0.3, 1.0, 0.9));
    assert_eq!(world.choice(), "3 x 2.0/8.0/15.0");
}

#[test]
fn a_quorum_with_a_range_begins_with_three_members() {
    let mut world = World::with_hosts(8);
    assert_eq!(world.deploy(SHOP, [content(1).up_to(7, 1, "2/8/50").quorum()]).members.len(), 3);
}

#[test]
fn data_that_cannot_say_when_it_is_drained_is_never_moved() {
    let distrusting = |world: World| world.configured(|settings| settings.gate.trust_unmanaged_content = false);
    let mut world = distrusting(World::with_hosts(8).running(content(6), 5));
    world = world.limited_to(content(2).up_to(8, 1, "2/8/50"));
    world.bear(load(0.01, 0.01, 0.01));
    assert_eq!(world.autoscale(), "6 x 2.0/8.0/50.0");
    assert_says(world.decision().description, "not scaled down until it can say when a node has handed over");

    let mut world = distrusting(World::with_hosts(8).running(content(2).up_to(2, 1, "2/8/100").exclusive(), 5));
    world.bear(load(0.01, 0.01, 0.9));
    assert_eq!(world.autoscale(), "2 x 2.0/8.0/50.0");
    assert_says(world.decision().description, "cannot hand over its data");
}

#[test]
fn a_node_that_stays_silent_after_a_change_is_named_and_the_loads_stay_fresh() {
    let mut world = World::with_hosts(8);
    world.deploy(SHOP, [container(4).up_to(8, 1, "2/8/50")]);
    world.bear(load(0.9, 0.1, 0.99));
    let cluster = world.samples.edit((the(SHOP), the("web")));
    cluster.prune(world.now, |hostname, _| hostname.as_str() != "h02-1");
    world.autoscale();
    assert_says(world.decision().description, "h02-1 has sent no sample");
    assert_eq!(world.metric("cluster_scaling_waits"), 1.0);
    assert_near(world.metric("cluster_load_peak_disk"), 0.99, 0.001);
}

#[test]
fn samples_that_begin_days_after_a_deployment_do_not_make_it_seem_slow() {
    let mut world = World::with_hosts(8);
    world.deploy(SHOP, [container(4).up_to(8, 1, "2/8/50")]);
    world.skip_minutes(3 * DAY);
    world.bear(cpu(0.3));
    world.autoscale();
    assert_eq!(world.model().times.scaling, Duration::from_mins(5));
}

#[test]
fn a_cluster_that_is_wholly_idle_shrinks() {
    let mut world = web(8).limited_to(container(2).up_to(8, 1, "2/8/50"));
    world.bear(Load::default());
    assert_eq!(world.autoscale(), "2 x 2.0/8.0/50.0");
}

#[test]
fn new_limits_end_the_complaint_about_the_old() {
    let mut world = web(8).limited_to(container(2).up_to(4, 1, "2/8/50"));
    world.bear(cpu(1.0));
    world.autoscale();
    assert_eq!(world.metric("cluster_insufficient"), 1.0);
    world.deploy(SHOP, [container(6)]);
    assert_eq!(world.decision(), Default::default());
}

fn waiting_for_hosts() -> World {
    let mut world = World::buying().running(container(2).up_to(6, 1, "2/8/50"), 5);
    world.bear(cpu(1.0));
    world.autoscale();
    assert_eq!((world.nodes(), world.record().target().unwrap().nodes), (2, 4));
    world
}

#[test]
fn the_owners_deployment_uses_a_target_within_its_limits_and_erases_one_outside() {
    let mut world = waiting_for_hosts();
    assert_eq!(world.clone().deploy(SHOP, [container(2).up_to(5, 1, "2/8/50")]).members.len(), 4);
    assert_eq!(world.deploy(SHOP, [container(2).up_to(3, 1, "2/8/50")]).members.len(), 2);
    assert_eq!((world.record().target(), &world.application(SHOP).pending), (None, &None));
}

#[test]
fn a_target_that_can_no_longer_be_had_does_not_block_the_owner() {
    let mut world = waiting_for_hosts();
    world.cloud.conditions.sold_out.extend([the("small"), the("large")]);
    world.work_for(10, 30);
    assert_eq!((world.record().target(), world.decision().status.as_str()), (None, "insufficient"));
    assert_eq!(world.application(SHOP).refusal, None);
    let deployment = world.deploy(SHOP, [container(2).up_to(6, 1, "2/8/50").version("2.0")]);
    assert_eq!((deployment.progress, deployment.members.len()), (rules::deployment::Progress::Active, 2));
}

#[test]
fn a_target_whose_hosts_never_come_is_given_up() {
    let mut world = waiting_for_hosts();
    for _ in 0..10 {
        world.skip_minutes(5);
        world.settle();
    }
    assert_says(world.decision().description, "given up: its hosts do not come into service");
    assert_eq!((world.nodes(), &world.application(SHOP).pending), (2, &None));
}

#[test]
fn a_quorum_grows_one_member_at_a_time_and_stops_where_it_was_if_the_room_goes() {
    let mut world = World::with_hosts(6).running(content(3).up_to(6, 1, "2/8/50").quorum(), 5);
    world.hear(&first_nodes(1..=3), Report::HEALTHY);
    world.bear(cpu(0.9));
    world.autoscale();
    assert_eq!((world.indices("db"), world.record().target().unwrap().nodes), ("0 1 2 3".into(), 5));

    world.retire("h05 h06");
    world.hear("h04-1", Report::HEALTHY);
    world.deploy(SHOP, [content(3).up_to(6, 1, "2/8/50").quorum().version("2.0")]);
    assert_eq!((world.nodes(), world.decision().status.as_str()), (3, "insufficient"));
}

#[test]
fn a_lone_zone_keeps_no_room_for_the_traffic_of_another() {
    let headroom = |profile| {
        let autoscaling = zone::Settings::new(profile, types::Environment::Prod).autoscaling;
        let world = World::with_hosts(4).configured(|it| it.autoscaling = autoscaling);
        world.running(container(4), 5).busy_at(load(0.5, 0.5, 0.5)).model().shift_headroom
    };
    assert_eq!([types::Profile::Generic, types::Profile::Vespa].map(headroom), [1.0, 2.0]);
}
