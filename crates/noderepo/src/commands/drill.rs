//! `drill`: a throwaway zone, on which an application is put through faults.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use api::{Client, WriteOptions};
use drill::{Network, Plan, Report, Round, Site};
use engine::Clock;
use journal::{Journal, SqliteStore};
use types::counted;

use super::control_plane::ControlPlane;
use super::process::{own_program, start_log, stop_signal};
use super::{drill_page, serve};
use crate::arguments::{Drill, DrillCall};
use crate::connection::random_text;
use crate::files::{ApplicationFile, Source, ZoneFile};
use crate::output::Output;
use crate::problem::Problem;

/// The times are short, so that a drill is. No token leaves this machine.
const ZONE_FILE: &str = r#"
    zone.spare_hosts = 0
    server.behind_proxy = true
    timing = { silence = "6s", grace = "20s", keep_data = "1s" }
"#;

pub(super) async fn run(arguments: Drill, output: &Output) -> Result<ExitCode, Problem> {
    let application = ApplicationFile::read(Source::read(&arguments.file)?)?;
    let plan = Plan {
        id: application.id.clone(),
        document: application.document.clone(),
        loads: application.loads.clone(),
        faults: arguments.faults.into(),
        only: arguments.only.clone(),
        seed: arguments.seed,
        timeout: arguments.timeout,
    };
    plan.check().map_err(Problem::new)?;
    if !arguments.in_namespaces && plan.can_use_namespaces() {
        let mut again = Command::new("unshare");
        again.args(["--net", "--mount"]).arg(own_program()?).args(std::env::args_os().skip(1)).arg("--in-namespaces");
        return Err(Problem::new(format!("cannot run unshare: {}", again.exec())));
    }
    // A drill takes long, so a page that cannot be written is found out first.
    let save = |page: String| {
        let Some(path) = &arguments.report else { return Ok(()) };
        std::fs::write(path, page).map_err(|error| Problem::new(format!("cannot write {}: {error}", path.display())))
    };
    save(String::new())?;
    if let Some(logs) = &arguments.logs {
        std::fs::create_dir_all(logs)
            .map_err(|error| Problem::new(format!("cannot make {}: {error}", logs.display())))?;
    }
    let report = on_a_new_zone(&application, plan, &arguments, output).await?;
    save(drill_page::page(&report))?;
    output.show(&report, verdict);
    Ok(if report.has_passed() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn on_a_new_zone(
    application: &ApplicationFile,
    plan: Plan,
    arguments: &Drill,
    output: &Output,
) -> Result<Report, Problem> {
    let stop = stop_signal(true)?;
    start_log(None, "error");
    // A service that has a user of its own must be able to pass through the folder.
    let folder =
        tempfile::Builder::new().prefix("noderepo-drill-").permissions(PermissionsExt::from_mode(0o711)).tempdir();
    let folder =
        folder.map_err(|error| Problem::new(format!("cannot make a temporary folder: {error}; check TMPDIR")))?;
    let network = Network::new(arguments.in_namespaces, arguments.loopback).await.map_err(Problem::new)?;
    let mut file = ZoneFile::parse(&Source::new("drill", ZONE_FILE), Path::new(""), None)?;
    file.settings.defaults.run_architecture = types::Architecture::OWN;
    let (setup, address) = serve::listener_setup(&file, Some((network.server(), 0).into()), None).await?;
    let journal = Journal::new(SqliteStore::open(folder.path())?);
    let plane =
        ControlPlane::start((journal.clone(), journal.load()?), file, folder.path(), address, Clock::system()).await?;
    let token = random_text().map_err(Problem::new)?;
    server::set_up_zone(plane.engine(), Some(&token)).await?;
    let client = Client::new(&address.to_string(), None)?.with_token(&token)?;

    let mut site = Site::new(folder.path().into(), own_program()?, address, token, network).await;
    site.logs.clone_from(&arguments.logs);
    let mut outcome = Err(Problem::new("the drill was interrupted"));
    let work = async {
        drill::add_hosts(&plan, &client, &mut site).await.map_err(Problem::new)?;
        let deployed = client.deploy(&plan.id, &plan.document, &WriteOptions::default()).await;
        deployed.map_err(|error| application.explain(error))?;
        output.progress(&format!("{} is starting.", plan.id));
        let show = |number, round: &Round| output.progress(&line(number, round));
        drill::run(&plan, &client, &mut site, show).await.map_err(Problem::new)
    };
    let until_over = async {
        tokio::select! {
            report = work => outcome = report,
            () = stop => {}
        }
    };
    let served = plane.serve(setup, until_over).await;
    site.clear().await;
    served.and(outcome)
}

fn line(number: usize, round: &Round) -> String {
    let Round { acknowledged, lost, missing_on, longest_outage_s, .. } = round;
    let place =
        if missing_on.is_empty() { String::new() } else { format!(", missing on {}", types::listed(missing_on)) };
    format!(
        "{number:>3}  {:<32} {lost} of {acknowledged:>4} writes lost, longest outage {longest_outage_s:.1} s{place}",
        round.to_string()
    )
}

fn verdict(report: &Report) -> String {
    let notes = String::from_iter(report.notes.iter().chain(&report.failure).map(|note| format!("! {note}\n")));
    format!(
        "{notes}{} {}: {} of {} lost in {}, and the longest outage was {:.1} s. The seed was {}.",
        report.application,
        if report.has_passed() { "has passed" } else { "has failed" },
        report.lost(),
        counted(report.acknowledged(), "acknowledged write"),
        counted(report.rounds.len(), "fault"),
        report.longest_outage_s(),
        report.seed
    )
}

pub(super) async fn call(DrillCall { data, node, timeout, record, command }: DrillCall) -> Result<(), Problem> {
    let variables = [("RECORD".into(), record.to_string())].into();
    drill::services_in(&data).call(&node, &command, variables, timeout.into()).await.map(drop).map_err(Problem::new)
}
