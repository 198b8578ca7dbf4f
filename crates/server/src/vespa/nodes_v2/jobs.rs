//! Listing the jobs by name.

use api::vespa::nodes_v2::{JobName, JobNames};
use rules::jobs::Job;

use crate::http::{App, Reply, json};

pub(super) async fn all(app: App) -> Reply<JobNames> {
    let zone = app.engine.zone();
    let inactive = rules::flags::inactive_jobs(&zone).map(String::from).collect();
    let mut names: Vec<_> = Job::all_in(zone.settings()).map(Job::name).collect();
    names.sort_unstable();
    json(&JobNames { jobs: names.into_iter().map(|name| JobName { name }).collect(), inactive })
}
