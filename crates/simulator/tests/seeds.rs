//! Generated zones under faults. `noderepo simulate --generated --faults --seeds 1000` runs many more.

use simulator::{Report, Scenario, run};

fn play(seed: u64) -> Result<Report, simulator::SetupError> {
    run(Scenario::generated(seed), true, seed, |_| ())
}

fn stay_safe_and_settle(seeds: std::ops::RangeInclusive<u64>) -> Result<(), simulator::SetupError> {
    for seed in seeds {
        let report = play(seed)?;
        let replay = format!("noderepo simulate --generated --faults --seed {seed}");
        assert!(report.violations.is_empty(), "{:#?}\nTo see it again: {replay}", report.violations);
        assert!(report.faults > 20 && report.node_moves > 0, "{replay} tested too little: {report:?}");
    }
    Ok(())
}

#[test]
fn half_a_dozen_zones_stay_safe_under_faults_and_then_settle() {
    stay_safe_and_settle(1..=6).unwrap();
}

#[test]
fn half_a_dozen_more_zones_stay_safe_under_faults_and_then_settle() {
    stay_safe_and_settle(7..=12).unwrap();
}

#[test]
fn a_fleet_of_stateful_clusters_gets_a_new_os_by_each_strategy_under_faults() {
    for &strategy in types::OsStrategy::ALL {
        let report = run(Scenario::upgrading(strategy, 40, 1), true, 1, |_| ()).unwrap();
        assert!(report.violations.is_empty() && report.upgrade.is_some(), "{strategy}: {:#?}", report.violations);
    }
}

#[test]
fn a_soft_rebuild_settles_under_the_faults_of_a_second_seed() {
    let report = run(Scenario::upgrading(types::OsStrategy::SoftRebuilding, 40, 9003), true, 9003, |_| ()).unwrap();
    assert!(report.violations.is_empty(), "{:#?}", report.violations);
}

#[test]
fn a_seed_gives_the_same_run_every_time_and_another_seed_another() {
    assert_eq!(play(101).unwrap(), play(101).unwrap());
    assert_ne!(play(101).unwrap().digest, play(102).unwrap().digest);
}
