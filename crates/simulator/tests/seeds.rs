//! Generated zones under faults. `noderepo simulate --generated --faults --seeds 1000` runs many more.

use simulator::{Report, Scenario, run};

fn play(seed: u64) -> Result<Report, simulator::SetupError> {
    run(Scenario::generated(seed), true, seed, |_| ())
}

fn stay_safe_and_settle(seeds: [u64; 3]) -> Result<(), simulator::SetupError> {
    for seed in seeds {
        let report = play(seed)?;
        let replay = format!("noderepo simulate --generated --faults --seed {seed}");
        assert!(report.violations.is_empty(), "{:#?}\nTo see it again: {replay}", report.violations);
        assert!(report.faults > 20 && report.node_moves > 0, "{replay} tested too little: {report:?}");
    }
    Ok(())
}

#[test]
fn zones_with_their_own_hosts_stay_safe_under_faults_and_then_settle() {
    stay_safe_and_settle([1, 3, 5]).unwrap();
}

#[test]
fn zones_that_buy_their_hosts_stay_safe_under_faults_and_then_settle() {
    stay_safe_and_settle([2, 4, 6]).unwrap();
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
    let first = play(101).unwrap();
    assert_eq!(first, play(101).unwrap());
    assert_ne!(first.digest, play(102).unwrap().digest);
}

#[test]
fn a_cluster_with_a_primary_table_keeps_every_write_and_settles() {
    for seed in 1..=6 {
        let report = simulator::failover::run(seed).unwrap();
        let replay = format!("noderepo simulate --failover --seed {seed}");
        assert!(report.violations.is_empty(), "{:#?}\nTo see it again: {replay}", report.violations);
        assert!(report.faults > 10 && report.acknowledged_writes > 50, "{replay} tested too little: {report:?}");
    }
    assert_eq!(simulator::failover::run(7).unwrap(), simulator::failover::run(7).unwrap());
}
