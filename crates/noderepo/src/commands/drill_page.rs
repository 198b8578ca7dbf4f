//! The page that `drill --report` writes.

use drill::{Report, Round};

use super::report::{framed, round_step};

const WIDTH: f64 = 900.0;
const HEIGHT: f64 = 150.0;

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

pub(super) fn page(report: &Report) -> String {
    let figures = [
        ("Result", if report.has_passed() { "Passed" } else { "Failed" }.into()),
        ("Faults", report.rounds.len().to_string()),
        ("Acknowledged writes", report.acknowledged().to_string()),
        ("Lost", report.lost().to_string()),
        ("Longest outage", format!("{:.1} s", report.longest_outage_s())),
        ("Seed", report.seed.to_string()),
    ];
    let row = |(number, round): (usize, &Round)| {
        let Round { acknowledged, lost, longest_outage_s, seconds, .. } = round;
        let what = escaped(&round.to_string());
        format!("<tr><td>{number}<td>{what}<td>{acknowledged}<td>{lost}<td>{longest_outage_s:.1} s<td>{seconds:.0} s\n")
    };
    let rows = String::from_iter((1..).zip(&report.rounds).map(row));
    let notes = report.failure.iter().chain(&report.notes).map(|text| format!("<section>{}</section>", escaped(text)));
    let sections = format!(
        "{}{}<section><table><tr><th><th>Fault<th>Writes<th>Lost<th>Longest outage<th>Took\n{rows}</table></section>",
        String::from_iter(notes),
        timeline(report)
    );
    framed(&format!("A drill of {}", escaped(&report.application.to_string())), figures.into_iter(), &sections)
}

fn timeline(report: &Report) -> String {
    let writes = &report.writes_per_second;
    let seconds = writes.len().max(1) as f64;
    let scale = WIDTH / seconds;
    let most = writes.iter().copied().fold(1, u32::max);
    let band = |(number, round): (usize, &Round)| {
        let (x, width) = (round.began_s * scale, round.seconds * scale);
        let class = if round.lost > 0 { "loss" } else { "fault" };
        let title = escaped(&round.to_string());
        format!(
            r#"<rect class="{class}" x="{x:.1}" width="{width:.1}" height="{HEIGHT}"><title>{title}</title></rect><text x="{x:.1}" y="-6">{number}</text>"#
        )
    };
    let bar = |(second, &count): (usize, &u32)| {
        let height = 0.9 * HEIGHT * f64::from(count) / f64::from(most);
        format!("M{:.1} {HEIGHT}v-{height:.1}h{scale:.2}V{HEIGHT}z", second as f64 * scale)
    };
    let step = round_step(seconds, 8.0).max(1.0);
    let times = (0..).map(|count| f64::from(count) * step).take_while(|&time| time <= seconds);
    let times = times.map(|time| {
        format!(r#"<text x="{:.1}" y="{HEIGHT}" dy="18" text-anchor="middle">{time} s</text>"#, time * scale)
    });
    let title = format!("Acknowledged writes in each second, {most} at most, behind the faults");
    format!(
        r#"<section><h2>{title}</h2><svg viewBox="-20 -24 940 200" role="img" aria-label="{title}"><path class="writes" d="{}"/>{}</svg></section>"#,
        String::from_iter(writes.iter().enumerate().map(bar)),
        String::from_iter((1..).zip(&report.rounds).map(band).chain(times)),
    )
}
