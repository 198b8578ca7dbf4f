//! `capacity`.

use std::process::ExitCode;

use api::Client;
use api::zone_v1::{ClusterLoss, Loss};
use types::{counted, listed};

use super::joined;
use crate::arguments::Capacity;
use crate::output::{Output, cell, table, with_progress};
use crate::problem::Problem;

const MOVES_SHOWN: usize = 20;

pub(super) async fn run(client: &Client, arguments: Capacity, output: &Output) -> Result<ExitCode, Problem> {
    let Capacity { hostnames, failure_domain, switch } = arguments;
    let filter =
        [("hosts", joined(&hostnames, ",")), ("failure_domain", cell(&failure_domain)), ("switch", cell(&switch))];
    let filter = Vec::from_iter(filter.into_iter().filter(|(_, value)| !value.is_empty()));
    let loss = with_progress("Placing nodes".into(), client.loss(&filter)).await?;
    output.show(&loss, if filter.is_empty() { worst_case } else { verdict });
    let is_good = if filter.is_empty() { loss.shortage.is_none() || loss.hosts.len() > 1 } else { loss.bearable };
    Ok(super::exit_code(is_good))
}

fn worst_case(Loss { hosts, shortage, .. }: &Loss) -> String {
    let Some(shortage) = shortage else { return "The zone buys hosts in place of any that it loses.".into() };
    let spare = counted(hosts.len().saturating_sub(1), "host");
    format!("There seems to be room to lose any {spare}.\nWithout {}, {shortage}.", listed(hosts))
}

fn verdict(Loss { hosts, bearable, moves, shortage, clusters }: &Loss) -> String {
    let verdict = if *bearable { "Yes: the zone can" } else { "No: the zone cannot" };
    let mut text = format!("{verdict} lose {}.\n", listed(hosts));
    text.extend(shortage.iter().map(|shortage| format!("! {shortage}\n")));
    for ClusterLoss { application, cluster, lost, nodes, harm } in clusters {
        let nodes = counted(*nodes, "node");
        let line = |harm| format!("! at one blow, {application} {cluster} would lose {lost} of its {nodes}: {harm}\n");
        text.extend(harm.iter().map(line));
    }
    if shortage.is_none() && !moves.is_empty() {
        let rows = moves.iter().take(MOVES_SHOWN).map(|(node, host)| [node.to_string(), host.to_string()]);
        text = text + "\n" + &table(["NODE", "COULD GO TO"], rows);
        text.extend(
            moves.len().checked_sub(MOVES_SHOWN).filter(|&rest| rest > 0).map(|rest| format!("… and {rest} more")),
        );
    }
    text
}
