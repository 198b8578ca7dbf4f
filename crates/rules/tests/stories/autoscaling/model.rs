//! The load that is ideal, and the samples that count.

use rules::autoscaling::{self, Reading, SampleError};
use rules::deployment::{self, TrafficPatch};
use types::{Environment, Load, Span};
use zone::PeerTraffic;

use super::*;

pub(super) fn share_reads(world: &mut World, current: f64, most: f64) {
    let [current_read_share, max_read_share] = [current, most].map(|share| Some(quantity(share)));
    let patch = TrafficPatch { current_read_share, max_read_share, clusters: Vec::new() };
    world.attempt(|draft| deployment::patch_traffic(draft, &the(SHOP), &patch)).unwrap();
}

fn far_below_its_peak(queries: f32) -> World {
    let mut world = cluster_x(10);
    world.had_traffic(&[(60, 100.0 * queries), (0, queries)]);
    world
}

#[test]
fn the_ideal_leaves_room_for_growth_for_another_zones_traffic_and_for_a_node_being_down() {
    assert_near(far_below_its_peak(100.0).model().ideal.cpu, 0.15306, 1e-5);
}

#[test]
fn a_zone_that_may_get_all_traffic_keeps_no_room_for_more_and_little_traffic_earns_little_headroom() {
    for current in [0.0, 0.0001] {
        let ideal = |queries| {
            let mut world = far_below_its_peak(queries);
            share_reads(&mut world, current, 1.0);
            world.model().ideal.cpu
        };
        assert_near(ideal(100.0), 0.30612, 1e-5);
        assert_near(ideal(1.0), 0.60618, 1e-5);
    }
}

#[test]
fn no_room_is_kept_for_another_zone_if_there_is_time_to_grow_and_none_at_all_outside_prod() {
    let deadline = |minutes| content(5).of("2/16/75").with(|it| it.bcp_deadline = Some(Span::from_mins(minutes)));
    let shift = |minutes| far_below_its_peak(100.0).limited_to(deadline(minutes)).model().shift_headroom;
    assert_eq!([10, 11].map(shift), [2.0, 1.0]);

    let perf = far_below_its_peak(100.0).configured(|it| it.environment = Environment::Perf);
    assert_eq!((perf.model().growth_headroom, perf.model().shift_headroom), (1.0, 1.0));
}

fn vcpu_of_eight((rate, headroom, cost): (f64, f64, f64), own_queries: f32) -> String {
    let mut world = cluster_x(5);
    let [query_rate, growth_rate_headroom, cpu_cost_per_query] = [rate, headroom, cost].map(quantity);
    world.change_record(|it| {
        it.peer_traffic = Some(PeerTraffic { query_rate, growth_rate_headroom, cpu_cost_per_query })
    });
    world.bear(load(0.56, 0.0, 0.0));
    world.had_traffic(&[(2 * DAY, own_queries), (0, own_queries)]);
    format!("{:.1}", world.model().wanted(8, 1).vcpu)
}

#[test]
fn a_cluster_that_stands_by_is_sized_for_the_traffic_of_its_siblings() {
    let siblings = [(100.0, 1.1, 0.3), (200.0, 1.1, 0.3), (100.0, 1.3, 0.3), (100.0, 1.1, 0.45), (0.0, 1.1, 0.3)];
    assert_eq!(siblings.map(|it| vcpu_of_eight(it, 0.0)), ["3.6", "7.1", "4.2", "5.4", "1.1"]);
}

#[test]
fn its_own_traffic_takes_over_as_that_grows() {
    assert_eq!([0.0, 90.0, 100.0].map(|own| vcpu_of_eight((200.0, 1.3, 0.45), own)), ["12.6", "2.3", "2.2"]);
    assert_eq!(vcpu_of_eight((0.0, 0.0, 0.0), 100.0), "2.2");
}

#[test]
fn a_decision_tells_the_siblings_what_a_query_costs() {
    let mut world = cluster_x(5);
    world.bear(load(0.56, 0.0, 0.0));
    world.had_traffic(&[(2 * DAY, 110.0), (0, 110.0)]);
    let PeerTraffic { query_rate, growth_rate_headroom, cpu_cost_per_query } = world.model().decide().traffic;
    assert_eq!(format!("{query_rate} {growth_rate_headroom} {cpu_cost_per_query:.2}"), "110 1 0.05");
}

#[test]
fn one_sample_of_each_node_is_enough_but_not_of_nodes_that_are_out_of_service_or_moving_data() {
    let after = |sent: Reading| {
        let mut world = cluster_x(5).limited_to(content(2).of("1/4/20").up_to(20, 1, "40/100/1000"));
        world.sample(reading(Load::default()));
        world.skip_minutes(8);
        world.sample(sent);
        world.model().decide().status.to_string()
    };
    let high = reading(load(0.9, 0.6, 0.7));
    assert_eq!(after(reading(load(1.0, 1.0, 1.0))), "rescaling");
    assert_eq!(
        [Reading { in_service: false, ..high }, Reading { stable: false, ..high }].map(after),
        ["unavailable"; 2]
    );
}

#[test]
fn pressure_on_gpus_counts_as_load_on_cpu_and_memory() {
    let mut world = cluster_x(5);
    world.bear(Load { gpu: 0.8, gpu_memory: 0.7, ..load(0.1, 0.1, 0.1) });
    assert_eq!(world.model().peak.to_string(), "80 % cpu, 70 % memory, 10 % disk");
}

#[test]
fn a_late_push_is_no_dip_in_traffic_and_queries_are_not_counted_as_writes() {
    let mut world = cluster_x(5);
    world.sample(Reading { query_rate: 20.0, write_rate: 3.0, ..reading(Load::default()) });
    for _ in 0..5 {
        world.pass(job("NodeMetricsDbMaintainer"));
        world.skip_minutes(1);
    }
    let traffic = &world.samples.of(&the(SHOP), &the("db")).unwrap().traffic;
    assert_eq!(Vec::from_iter(traffic.points().map(|(_, it)| (it.queries, it.writes))), [(100.0, 15.0); 3]);

    world.remove_application(SHOP);
    world.pass(job("NodeMetricsDbMaintainer"));
    assert_eq!(world.samples.clusters().len(), 0);
}

#[test]
fn a_sample_that_cannot_be_true_is_refused() {
    let mut world = cluster_x(5);
    let now = world.now;
    let fine = Reading { at: world.now, ..reading(load(0.5, 0.5, 0.5)) };
    let mut take = |name: &str, sent| autoscaling::take(&world.zone, &mut world.samples, (&the(name), sent), now).err();
    for cpu in [f64::NAN, -0.1, 85.0] {
        assert_eq!(take("h01-1", Reading { load: load(cpu, 0.0, 0.0), ..fine }), Some(SampleError::Load(the("h01-1"))));
    }
    assert_says(take("h01-1", Reading { query_rate: -1.0, ..fine }).unwrap(), "per second");
    assert_says(take("h01-1", Reading { at: now + Span::from_secs(61), ..fine }).unwrap(), "check the clock");
    assert_says(take("h01-1", Reading { generation: Some(1), ..fine }).unwrap(), "yet to reach");
    assert_says(take("h01", fine).unwrap(), "not an active node of an application");
    assert_eq!(take("h01-1", Reading { at: now + Span::from_secs(60), ..fine }), None);
}
