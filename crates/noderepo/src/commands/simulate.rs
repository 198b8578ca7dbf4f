//! `simulate`.

use std::panic::resume_unwind;
use std::path::Path;
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use indicatif::{ProgressBar, ProgressFinish};
use serde_json::json;
use simulator::{Report, Scenario, SetupError};

use super::{cents, exit_code};
use crate::arguments::{LogFormat, Simulate};
use crate::files::{Source, Tables, ZoneFile, read_workload};
use crate::output::{Output, cell, table};
use crate::problem::Problem;

pub(super) fn run(arguments: &Simulate, output: &Output) -> Result<ExitCode, Problem> {
    const STEPS: u64 = 100;
    super::process::start_log(Some(LogFormat::Text), "warn,agent=off");
    if let Some((curve, application)) = arguments.traffic.as_deref().zip(arguments.application.as_deref()) {
        return super::traffic::run(zone(arguments, output)?, curve, application, arguments, output);
    }
    let given = arguments.workload.as_deref().map(|workload| scenario(workload, arguments, output)).transpose()?;
    let progress = ProgressBar::new(arguments.seeds.saturating_mul(STEPS)).with_finish(ProgressFinish::AndClear);
    let play = |run: u64| {
        let seed = arguments.seed.wrapping_add(run);
        if arguments.failover {
            return simulator::failover::run(seed).inspect(|_| progress.inc(STEPS));
        }
        let scenario =
            given.clone().or_else(|| Some(Scenario::upgrading(arguments.upgrade?, arguments.fleet_size, seed)));
        let scenario = scenario.unwrap_or_else(|| Scenario::generated(seed));
        simulator::run(scenario, arguments.faults, seed, |_| progress.inc(1))
    };
    let (run, report) = first_failure_or_last(arguments.seeds, play).ok_or_else(|| Problem::new("no seed was run"))?;
    let report = report.map_err(Problem::new)?;
    let runs = run + 1;
    let seed = arguments.seed.wrapping_add(run);
    drop(progress);
    super::report::save_files(arguments, &report)?;
    show(&report, runs, seed, replay(arguments, seed), output);
    Ok(exit_code(report.violations.is_empty()))
}

type Outcome = Result<Report, SetupError>;

/// Plays runs on all cores. The answer is the first run that fails, or else the last, whichever core had it.
fn first_failure_or_last(count: u64, play: impl Fn(u64) -> Outcome + Sync) -> Option<(u64, Outcome)> {
    let next = AtomicU64::new(0);
    let last = AtomicU64::new(count.saturating_sub(1));
    let work = || loop {
        let run = Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&run| run <= last.load(Ordering::Relaxed))?;
        let outcome = play(run);
        if run + 1 == count || !outcome.as_ref().is_ok_and(|report| report.violations.is_empty()) {
            last.fetch_min(run, Ordering::Relaxed);
            return Some((run, outcome));
        }
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        let others = Vec::from_iter((1..cores).map(|_| scope.spawn(work)));
        let own = work();
        let others = others.into_iter().filter_map(|other| other.join().unwrap_or_else(|panic| resume_unwind(panic)));
        others.chain(own).min_by_key(|(run, _)| *run)
    })
}

fn scenario(workload: &Path, arguments: &Simulate, output: &Output) -> Result<Scenario, Problem> {
    let zone = zone(arguments, output)?;
    if zone.hosts.is_empty() && !zone.settings.is_dynamic() {
        return Err(Problem::new("the zone has no hosts and cannot buy any; give --hosts or --catalog"));
    }
    Ok(Scenario { workload: read_workload(Source::read(workload)?, |note| output.note(note))?, ..zone })
}

/// A scenario in which nothing is asked for yet.
fn zone(arguments: &Simulate, output: &Output) -> Result<Scenario, Problem> {
    let settings = ZoneFile::read_with_catalog(arguments.config.as_deref(), arguments.catalog.as_deref())?.settings;
    let mut hosts = Vec::new();
    if let Some(path) = &arguments.hosts {
        let tables = Tables::read(Source::read(path)?, None, None)?;
        tables.notes().for_each(|note| output.note(note));
        hosts.extend(tables.inventory(true)?.hosts.into_iter().map(server::host_facts));
    }
    Ok(Scenario { settings, hosts, config_servers: false, workload: Vec::new(), upgrade: None, traffic: None })
}

/// The command that repeats one run.
fn replay(arguments: &Simulate, seed: u64) -> String {
    let files = [
        ("workload", &arguments.workload),
        ("hosts", &arguments.hosts),
        ("catalog", &arguments.catalog),
        ("config", &arguments.config),
    ];
    let quoted = |path: &Path| format!("'{}'", path.display().to_string().replace('\'', r"'\''"));
    let files: String =
        files.iter().filter_map(|(flag, path)| Some(format!(" --{flag} {}", quoted(path.as_ref()?)))).collect();
    let switch = |flag, on| if on { flag } else { "" };
    let upgrade = cell(&arguments.upgrade.map(|it| format!(" --upgrade {it} --fleet-size {}", arguments.fleet_size)));
    format!(
        "noderepo simulate{files}{}{}{upgrade}{} --seed {seed}",
        switch(" --failover", arguments.failover),
        switch(" --generated", arguments.generated),
        switch(" --faults", arguments.faults)
    )
}

fn show(report: &Report, runs: u64, seed: u64, replay: String, output: &Output) {
    let Report { violations, digest, first_refusal, upgrade, .. } = report;
    let mut figures = json!({
        "runs": runs,
        "seed": seed,
        "deployments": report.deployments,
        "refused": report.refused,
        "peak_hosts": report.peak_hosts,
        "cost": cents(report.cost),
        "cost_lower_bound": report.baselines.map(|it| cents(it.lower_bound)),
        "cost_host_per_node": report.baselines.map(|it| cents(it.host_per_node)),
        "node_days": (report.node_days * 10.0).round() / 10.0,
        "node_moves": report.node_moves,
        "relocations": report.relocations,
        "max_wait_s": report.max_wait.as_secs(),
        "leaked_hosts": report.leaked_hosts,
        "acknowledged_writes": Some(report.acknowledged_writes).filter(|&count| count > 0),
        "forced_elections": Some(report.forced_elections).filter(|&count| count > 0),
        "faults": report.faults,
        "restarts": report.restarts,
        "commits": report.commits,
        "violations": violations.len(),
        "digest": digest,
    });
    figures.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    let mut answer = figures.clone();
    if let Some(fields) = answer.as_object_mut() {
        fields.extend(first_refusal.iter().map(|refusal| ("first_refusal".into(), json!(refusal))));
        fields.extend(upgrade.map(|took| ("upgrade_s".into(), json!(took.as_secs()))));
        if !violations.is_empty() {
            fields.extend([("violated".into(), json!(violations)), ("replay".into(), json!(replay))]);
        }
    }
    output.show(&answer, |_| {
        let fields = figures.as_object().into_iter().flatten();
        let rows = fields.map(|(name, value)| [name.clone(), value.to_string().replace('"', "")]);
        let mut text = table(["", ""], rows);
        text.extend(first_refusal.iter().map(|refusal| format!("The first refusal came {refusal}\n")));
        text.extend(upgrade.map(|took| format!("Every host had the new OS after {:.2}.\n", types::Span::from(took))));
        text.extend(violations.iter().map(|violation| format!("! {violation}\n")));
        if violations.is_empty() { text } else { format!("{text}To see it again: {replay}") }
    });
}
