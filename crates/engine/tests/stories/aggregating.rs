//! The aggregation of samples, which a large zone does in several batches.

use rules::jobs::Job;

use crate::harness::Harness;

#[test]
fn the_samples_of_every_cluster_that_is_gone_are_forgotten_however_many_there_are() {
    let harness = Harness::new();
    harness.engine.edit_samples(|samples| {
        for number in 0..1050 {
            samples.edit((format!("shop.app{number}.default").parse().unwrap(), "web".parse().unwrap()));
        }
    });
    assert_eq!(harness.engine.samples().clusters().len(), 1050);

    harness.finish(harness.engine.run_job(Job::named("NodeMetricsDbMaintainer").unwrap())).unwrap();

    assert_eq!(harness.engine.samples().clusters().len(), 0);
}
