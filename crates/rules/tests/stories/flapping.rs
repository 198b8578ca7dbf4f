//! Nodes that are never down for a whole grace period, and never up for long.

use rules::health::Report;

use crate::harness::*;

fn running() -> World {
    let mut world = World::with_hosts(5);
    world.deploy(SHOP, [content(3).replicated()]);
    world.hear("h01-1 h02-1 h03-1", Report::HEALTHY);
    world
}

impl World {
    fn flap(&mut self, hostnames: &str, times: usize, minutes_up: u64) {
        for _ in 0..times {
            self.hear(hostnames, Report::DOWN);
            self.wait_minutes(2);
            self.hear(hostnames, Report::HEALTHY);
            self.wait_minutes(minutes_up);
        }
    }
}

#[test]
fn a_node_is_reported_from_its_third_fall_and_replaced_at_its_sixth() {
    let mut world = running();
    world.flap("h01-1", 2, 5);
    assert!(!world.stuck().contains("flapping"));
    world.flap("h01-1", 3, 5);
    assert_says(world.stuck(), "it is flapping, and has gone down 5 times");
    assert_eq!(world.states("h01-1"), "active");
    world.flap("h01-1", 1, 5);
    assert_eq!(world.states("h01-1"), "failed");
}

#[test]
fn falls_with_a_long_time_of_health_between_them_are_no_flapping() {
    let mut world = running();
    world.flap("h01-1", 8, 31);
    assert!(!world.stuck().contains("flapping") && world.states("h01-1") == "active");
}

#[test]
fn nodes_that_all_flap_are_reported_and_none_is_replaced() {
    let mut world = running();
    world.flap("h01-1 h02-1 h03-1", 3, 5);
    for node in ["h01-1", "h02-1", "h03-1"].repeat(5) {
        world.flap(node, 1, 1);
    }
    assert_says(world.stuck(), "flapping");
    assert_eq!(world.states("h01-1 h02-1 h03-1"), "active active active");
}
