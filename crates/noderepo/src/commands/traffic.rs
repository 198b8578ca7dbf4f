//! `simulate --traffic`.

use std::path::Path;
use std::process::ExitCode;

use serde_json::json;
use simulator::{Report, Scenario, Traffic, TrafficStats};
use types::{Span, listed, ratio};
use zone::{ClusterRequest, DisruptionPolicy};

use super::{cents, exit_code};
use crate::arguments::Simulate;
use crate::files::{ApplicationFile, Source, read_traffic};
use crate::output::{Output, table};
use crate::problem::Problem;

pub(super) fn run(
    zone: Scenario,
    curve: &Path,
    application: &Path,
    arguments: &Simulate,
    output: &Output,
) -> Result<ExitCode, Problem> {
    let file = ApplicationFile::read(Source::read(application)?)?;
    let mut ranged = server::document(file.document).clusters;
    ranged.retain(|_, request| !request.size.is_fixed());
    let names = listed(ranged.keys());
    let (cluster, request) = match (ranged.pop_first(), ranged.is_empty()) {
        (Some(only), true) => only,
        (None, _) => {
            return Err(Problem::new(format!(
                "no cluster of {} has a range; give one, as in nodes = [4, 12]",
                file.id
            )));
        }
        _ => return Err(Problem::new(format!("the traffic is for one cluster, and {names} have ranges; leave one"))),
    };
    // The simulator plays the service.
    let request = ClusterRequest {
        run: None,
        disruption: DisruptionPolicy { reports_health: true, ..request.disruption },
        ..*request
    };
    let curve = read_traffic(Source::read(curve)?, |note| output.note(note))?;
    let queries_per_vcpu = arguments.queries_per_vcpu.into();
    let traffic = Traffic { application: file.id, cluster, request, curve, queries_per_vcpu };
    let [scaled, fixed] = simulator::compare(zone, &traffic, arguments.faults, arguments.seed).map_err(Problem::new)?;
    super::report::save_files(arguments, &scaled)?;
    show(&scaled, &fixed, traffic.length().into(), output);
    Ok(exit_code(scaled.violations.is_empty() && fixed.violations.is_empty()))
}

fn show(scaled: &Report, fixed: &Report, length: Span, output: &Output) {
    let figures = |Report { traffic, violations, digest, .. }: &Report| {
        json!({
            "node_cost": cents(traffic.node_cost),
            "host_cost": cents(traffic.host_cost),
            "overloaded_s": traffic.overloaded.as_secs(),
            "resizes": traffic.resizes,
            "fewest_nodes": traffic.fewest_nodes,
            "most_nodes": traffic.most_nodes,
            "violations": violations.len(),
            "violated": violations,
            "digest": digest,
        })
    };
    let saving = ratio(fixed.traffic.node_cost - scaled.traffic.node_cost, fixed.traffic.node_cost);
    let answer = json!({
        "length_s": length.secs(),
        "saving": (saving * 1000.0).round() / 1000.0,
        "autoscaled": figures(scaled),
        "fixed": figures(fixed),
    });
    output.show(&answer, |_| {
        let row =
            |name: &str, TrafficStats { node_cost, host_cost, overloaded, resizes, fewest_nodes, most_nodes, .. }: &TrafficStats| {
                let nodes = types::Range::between(fewest_nodes.unwrap_or_default(), *most_nodes);
                let costs =
                    [node_cost, host_cost].map(|&cost| if cost > 0.0 { format!("{cost:.2}") } else { String::new() });
                let [of_nodes, of_hosts] = costs;
                [
                    name.into(),
                    nodes.to_string(),
                    of_nodes,
                    of_hosts,
                    Span::from(*overloaded).to_string(),
                    resizes.to_string(),
                ]
            };
        let rows = [row("autoscaled", &scaled.traffic), row("fixed", &fixed.traffic)];
        let mut text = table(["CLUSTER", "NODES", "NODES $", "HOSTS $", "OVERLOADED", "RESIZES"], rows);
        let percent = 100.0 * saving.abs();
        let than = if saving < 0.0 { "more" } else { "less" };
        text +=
            &format!("Over {length:.2}, the autoscaled nodes cost {percent:.1} % {than} than {}.\n", fixed.traffic.size);
        text.extend(scaled.violations.iter().chain(&fixed.violations).map(|violation| format!("! {violation}\n")));
        text
    });
}
