use types::Load;

use super::*;

const NODE: Hostname = Hostname::fixed("h1-1");
const DAYS_IN_MINUTES: u32 = 4 * 24 * 60;

fn minute(number: u32) -> Timestamp {
    instant(60 * number)
}

fn record(series: &mut ClusterSeries, at: u32, cpu: f64) {
    let sample = Sample { at: minute(at), load: Load { cpu, ..Load::default() }, generation: 0, is_steady: true };
    series.record(&NODE, "a", sample, Rates { queries: at as f32, writes: 0.0 });
}

fn samples_of(series: &ClusterSeries) -> Vec<Sample> {
    series.node(&NODE, "a").into_iter().flat_map(NodeSeries::samples).collect()
}

#[test]
fn four_days_fit_in_48_samples_and_keep_their_peak_and_their_last_minutes() {
    let mut series = ClusterSeries::default();
    (1..=DAYS_IN_MINUTES).for_each(|at| record(&mut series, at, if at == 5000 { 0.9 } else { 0.1 }));
    let kept = samples_of(&series);
    assert_eq!(kept.len(), 48);
    assert_eq!(kept[43].at, minute(DAYS_IN_MINUTES - 4));

    let peak = kept.iter().find(|sample| sample.load.cpu == 0.9).unwrap();
    assert!((minute(4800)..=minute(5000)).contains(&peak.at), "it has moved to {}", peak.at.millis() / 60_000);
}

#[test]
fn a_late_sample_takes_its_place_in_time() {
    let mut series = ClusterSeries::default();
    [3, 1, 2].into_iter().for_each(|at| record(&mut series, at, 0.5));
    assert_eq!(Vec::from_iter(samples_of(&series).iter().map(|sample| sample.at)), [1, 2, 3].map(minute));
    assert_eq!(series.node(&NODE, "a").unwrap().newest_rates().queries, 3.0);
}

#[test]
fn a_node_does_not_inherit_the_samples_of_its_name() {
    let mut series = ClusterSeries::default();
    record(&mut series, 1, 0.5);
    assert!(series.node(&NODE, "b").is_none());
}

#[test]
fn samples_expire_after_four_days() {
    let mut series = ClusterSeries::default();
    for at in [1, 2] {
        record(&mut series, at, 0.5);
        series.traffic.record(minute(at), Rates { queries: 1.0, writes: 0.0 });
    }
    series.prune(minute(DAYS_IN_MINUTES + 2), |_, _| true);
    assert_eq!((samples_of(&series).len(), series.traffic.points().len()), (1, 1));
    series.prune(minute(DAYS_IN_MINUTES + 3), |_, _| true);
    assert!(series.is_empty());
}

#[test]
fn traffic_is_bounded_and_takes_no_room_until_there_is_some() {
    let mut traffic = TrafficSeries::default();
    (0..100).for_each(|at| traffic.record(instant(at), Rates::default()));
    assert_eq!(traffic.points().len(), 1);
    (100..10_000).for_each(|at| traffic.record(instant(at), Rates { queries: 1.0, writes: 0.0 }));
    assert_eq!(traffic.points().len(), 8192);
}

#[test]
fn what_is_saved_comes_back_and_damage_is_noticed() {
    let mut samples = Samples::default();
    let mut file = Vec::new();
    record(samples.edit(("shop.search.default".parse().unwrap(), ClusterId::fixed("web"))), 7, 0.25);
    samples.save(&mut file).unwrap();
    assert_eq!(Samples::load(file.as_slice()).unwrap(), samples);

    file[20] ^= 1;
    assert!(Samples::load(file.as_slice()).is_err());
}
