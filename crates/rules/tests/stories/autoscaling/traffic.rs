//! How fast traffic is taken to grow.

use std::time::Duration;

use rules::autoscaling::Traffic;
use samples::{Rates, TrafficSeries};
use types::Timestamp;

use super::assert_near;

const FIVE_MINUTES: Duration = Duration::from_mins(5);

fn growth(apart: Duration, rates: impl IntoIterator<Item = f32>) -> f64 {
    let mut series = TrafficSeries::default();
    let mut now = Timestamp::default();
    for queries in rates {
        now = now + apart;
        series.record(now, Rates { queries, writes: 0.0 });
    }
    Traffic::of(&series, now, FIVE_MINUTES).growth
}

fn flat(samples: usize) -> Vec<f32> {
    vec![50.0; samples]
}

#[test]
fn traffic_is_taken_to_grow_until_it_has_been_flat_for_a_day() {
    assert_eq!([0, 10, 10_000].map(|samples| growth(FIVE_MINUTES, flat(samples))), [0.1, 0.1, 0.0]);
    assert_eq!(growth(FIVE_MINUTES, (0..10_000).map(|i| 1000.0 + 10.0 * (i as f32).sin())), 0.0);
}

#[test]
fn the_steepest_rise_that_was_ever_seen_counts() {
    let one_step = [flat(500), vec![400.0], flat(100)].concat();
    assert_near(growth(FIVE_MINUTES, one_step.clone()), 1.4, 1e-9);
    let spikes = [one_step, vec![800.0], flat(100), vec![600.0], flat(100)].concat();
    assert_near(growth(FIVE_MINUTES, spikes), 3.0, 1e-9);
}

#[test]
fn a_burst_is_spread_over_five_minutes_and_the_recovery_from_a_dip_is_growth() {
    let minute = Duration::from_mins(1);
    assert_near(growth(minute, [flat(20), vec![550.0], flat(20)].concat()), 500.0 / 5.0 / 50.0, 1e-9);
    assert_near(growth(minute, [flat(20), vec![10.0], flat(20)].concat()), 40.0 / 5.0 / 50.0, 1e-9);
}

#[test]
#[ignore = "it needs two recordings from Vespa's tests; name their folder in NODEREPO_DATA"]
fn real_traffic_has_about_the_same_growth_however_a_burst_in_it_was_sampled() {
    let time = |text: &str| Timestamp::from_millis(text.parse::<jiff::Timestamp>().unwrap().as_millisecond());
    for (name, expected) in [("ordinary", 0.0733), ("fast", 0.0896)] {
        let path = format!("{}/traffic-{name}-growth.csv", std::env::var("NODEREPO_DATA").unwrap());
        let mut series = TrafficSeries::default();
        for (at, rate) in std::fs::read_to_string(path).unwrap().lines().skip(1).filter_map(|row| row.split_once(',')) {
            series.record(time(at), Rates { queries: rate.parse().unwrap(), writes: 0.0 });
        }
        assert_near(Traffic::of(&series, time("2024-07-03T06:06:57Z"), FIVE_MINUTES).growth, expected, 0.00005);
    }
}
