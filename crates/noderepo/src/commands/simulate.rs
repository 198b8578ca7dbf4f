//! `simulate`.

use std::path::Path;
use std::process::ExitCode;

use indicatif::{ProgressBar, ProgressFinish};
use serde_json::json;
use simulator::{Report, Scenario};

use super::{cents, exit_code};
use crate::arguments::{LogFormat, Simulate};
use crate::files::{Source, Tables, ZoneFile, read_workload};
use crate::output::{Output, cell, table};
use crate::problem::Problem;

pub(super) fn run(arguments: &Simulate, output: &Output) -> Result<ExitCode, Problem> {
    const STEPS: u64 = 100;
    super::process::start_log(Some(LogFormat::Text), "warn");
    if let Some((curve, application)) = arguments.traffic.as_deref().zip(arguments.application.as_deref()) {
        return super::traffic::run(zone(arguments, output)?, curve, application, arguments, output);
    }
    let given = arguments.workload.as_deref().map(|workload| scenario(workload, arguments, output)).transpose()?;
    let progress = ProgressBar::new(arguments.seeds.saturating_mul(STEPS)).with_finish(ProgressFinish::AndClear);
    let mut runs = 0;
    let (seed, report) = loop {
        let seed = arguments.seed.wrapping_add(runs);
        let scenario =
            given.clone().or_else(|| Some(Scenario::upgrading(arguments.upgrade?, arguments.fleet_size, seed)));
        let scenario = scenario.unwrap_or_else(|| Scenario::generated(seed));
        let show = |share: f64| progress.set_position(runs * STEPS + (share * STEPS as f64) as u64);
        let report = simulator::run(scenario, arguments.faults, seed, show).map_err(Problem::new)?;
        runs += 1;
        if runs == arguments.seeds || !report.violations.is_empty() {
            break (seed, report);
        }
    };
    drop(progress);
    super::report::save_files(arguments, &report)?;
    show(&report, runs, seed, replay(arguments, seed), output);
    Ok(exit_code(report.violations.is_empty()))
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
        "noderepo simulate{files}{}{upgrade}{} --seed {seed}",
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
        "max_wait_s": report.max_wait.as_secs(),
        "leaked_hosts": report.leaked_hosts,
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
