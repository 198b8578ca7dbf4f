//! `consolidation`.

use api::Client;
use api::zone_v1::{Consolidation, Repack, RepackTarget};
use types::{Quantity, counted, listed};

use crate::output::{Output, cell, table, with_progress};
use crate::problem::Problem;

const PASSED_OVER_SHOWN: usize = 10;

pub(super) async fn run(client: &Client, output: &Output) -> Result<(), Problem> {
    output.show(&with_progress("Looking for cheaper hosts".into(), client.consolidation()).await?, in_words);
    Ok(())
}

fn in_words(
    Consolidation { cost_per_hour, moves_left, held_because, repacks, draining, passed_over, complete }: &Consolidation,
) -> String {
    let saving: Quantity = repacks.iter().map(|repack| repack.saving_per_hour).sum();
    let hosts = counted(repacks.iter().map(|repack| repack.emptied.len()).sum::<usize>(), "host");
    let moves = counted(repacks.iter().flat_map(|it| &it.targets).map(|it| it.nodes.len()).sum::<usize>(), "move");
    let mut text = match repacks.is_empty() {
        true => format!("The hosts cost ${cost_per_hour:.2} an hour, and no further move is worth making now.\n"),
        false => format!("Emptying {hosts} saves ${saving:.2} of ${cost_per_hour:.2} an hour, and takes {moves}.\n"),
    };
    text += &match held_because {
        Some(cause) => format!("Nothing is consolidated now, since {cause}.\n"),
        None => format!("The budget has {} left.\n", counted(*moves_left, "move")),
    };
    text.extend((!draining.is_empty()).then(|| format!("Nodes are moving off {}.\n", listed(draining))));
    if !complete {
        text += "The zone is too large to weigh at once, so this covers some of its hosts.\n";
    }
    if !repacks.is_empty() {
        text = text + "\n" + &table(["EMPTY", "ONTO", "SAVES $/H", "STATE"], repacks.iter().map(row));
    }
    text += "\n";
    text.extend(passed_over.iter().take(PASSED_OVER_SHOWN).map(|it| format!("{}: {}\n", it.host, it.reason)));
    let rest = passed_over.len().saturating_sub(PASSED_OVER_SHOWN);
    text.extend((rest > 0).then(|| format!("… and {rest} more, which --json lists")));
    text
}

fn row(Repack { under_way, emptied, targets, saving_per_hour }: &Repack) -> [String; 4] {
    let target = |RepackTarget { host, flavor, nodes }: &RepackTarget| {
        let name = host.as_ref().map_or_else(|| format!("a new {}", cell(flavor)), ToString::to_string);
        format!("{name} ({})", counted(nodes.len(), "node"))
    };
    let targets = super::joined(&Vec::from_iter(targets.iter().map(target)), ", ");
    [listed(emptied), targets, format!("{saving_per_hour:.2}"), if *under_way { "under way" } else { "planned" }.into()]
}
