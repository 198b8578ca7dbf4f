//! The files that `simulate --timeline` and `simulate --report` write.

use std::fmt::Display;
use std::path::Path;

use simulator::Report;

use crate::arguments::Simulate;
use crate::problem::Problem;

const STEPS: u64 = 400;

/// The width of the area that a curve is drawn in.
const WIDTH: f64 = 860.0;
const HEIGHT: f64 = 170.0;

pub(super) fn save_files(arguments: &Simulate, report: &Report) -> Result<(), Problem> {
    let unwritten =
        |path: &Path, error: &dyn Display| Problem::new(format!("cannot write {}: {error}", path.display()));
    if let Some(path) = &arguments.timeline {
        write_timeline(path, report).map_err(|error| unwritten(path, &error))?;
    }
    let Some(path) = &arguments.report else { return Ok(()) };
    std::fs::write(path, page(report)).map_err(|error| unwritten(path, &error))
}

fn write_timeline(path: &Path, report: &Report) -> csv::Result<()> {
    let mut writer = csv::Writer::from_path(path)?;
    writer.write_record(["hostname", "flavor", "from_s", "until_s"])?;
    for life in &report.timeline {
        // A spreadsheet would take a name that begins like a formula for one.
        let flavor = life.flavor.as_ref().map(|name| name.as_str()).unwrap_or_default();
        let guard = if flavor.starts_with(['=', '+', '-', '@']) { "'" } else { "" };
        writer.serialize((&life.hostname, format!("{guard}{flavor}"), life.from_s, life.until_s))?;
    }
    Ok(writer.flush()?)
}

/// A web page with no script and nothing from elsewhere. It has only numbers, and no user's text.
fn page(report: &Report) -> String {
    let end = report.timeline.iter().map(|life| life.until_s).max().unwrap_or(0).max(1);
    let times = || (0..=STEPS).map(move |step| (end - 1) * step / STEPS);
    let paid = |at| report.timeline.iter().filter(move |life| (life.from_s..life.until_s).contains(&at));
    let charts = [
        chart("Hosts", end, times().map(|at| paid(at).count() as f64).collect()),
        chart(
            "Cost, in dollars an hour",
            end,
            times().map(|at| paid(at).map(|life| life.cost_per_hour).sum()).collect(),
        ),
        chart(
            "Moves so far",
            end,
            times().map(|at| report.moved_at.partition_point(|&it| it <= at + 1) as f64).collect(),
        ),
    ];
    let figures = [
        Some(("Cost", format!("${:.0}", report.cost))),
        report.baselines.map(|it| ("One host per node", format!("${:.0}", it.host_per_node))),
        report.baselines.map(|it| ("Lower bound", format!("${:.0}", it.lower_bound))),
        Some(("Moves", report.node_moves.to_string())),
        Some(("Refused", report.refused.to_string())),
        Some(("Violations", report.violations.len().to_string())),
    ];
    framed("A simulated workload", figures.into_iter().flatten(), &charts.concat())
}

/// A page with a title, some figures and some sections, all of which must be HTML already.
pub(super) fn framed<'a>(title: &str, figures: impl Iterator<Item = (&'a str, String)>, charts: &str) -> String {
    let figures = String::from_iter(figures.map(|(name, value)| format!("<div><dt>{name}</dt><dd>{value}</dd></div>")));
    format!(include_str!("report.html"), title = title, figures = figures, charts = charts)
}

/// The least of 1, 2 and 5 times a power of ten that divides `span` into so many parts or fewer.
pub(super) fn round_step(span: f64, parts: f64) -> f64 {
    let power = 10_f64.powf((span / parts).log10().floor());
    [1.0, 2.0, 5.0].map(|factor| factor * power).into_iter().find(|step| step * parts >= span).unwrap_or(10.0 * power)
}

fn chart(title: &str, end_s: u64, values: Vec<f64>) -> String {
    let most = values.iter().copied().fold(4.0, f64::max);
    let rise = round_step(most, 4.0);
    let (unit, seconds) = if end_s > 5 * 86_400 { ("d", 86_400.0) } else { ("h", 3600.0) };
    let top = (most / rise).ceil() * rise;
    let length = end_s as f64 / seconds;
    let marks =
        |step: f64, last: f64| (0..).map(move |count| f64::from(count) * step).take_while(move |&it| it <= last);
    let y = |value: f64| HEIGHT * (1.0 - value / top);
    let levels = marks(rise, top).map(|value| {
        let label = format!(r#"<text x="-8" y="{:.1}" dy="4" text-anchor="end">{value}</text>"#, y(value));
        format!(r#"<path class="grid" d="M0 {:.1}H{WIDTH}"/>{label}"#, y(value))
    });
    let times = marks(round_step(length, 8.0).max(1.0), length).map(|time| {
        format!(
            r#"<text x="{:.1}" y="{HEIGHT}" dy="20" text-anchor="middle">{time} {unit}</text>"#,
            WIDTH * time / length
        )
    });
    let point = |(step, &value): (usize, &f64)| format!("{:.1},{:.1} ", WIDTH * step as f64 / STEPS as f64, y(value));
    let axes = String::from_iter(levels.chain(times));
    let points = String::from_iter(values.iter().enumerate().map(point));
    format!(
        r#"<section><h2>{title}</h2><svg viewBox="-56 -10 940 210" role="img" aria-label="{title}">{axes}
<polygon points="0,{HEIGHT} {points}{WIDTH},{HEIGHT}"/><polyline points="{points}"/></svg></section>
"#
    )
}
