//! `switchover`.

use std::time::{Duration, Instant};

use api::Client;
use api::zone_v1::{ElectionSummary, SwitchoverBegun};
use types::{ApplicationId, ClusterId};

use crate::arguments::Switchover;
use crate::output::{Output, cell, with_progress};
use crate::problem::Problem;

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The zone gives up on an heir well within this time, so only an election with a long lease takes longer.
const LONGEST_WAIT: Duration = Duration::from_mins(3);

pub(super) async fn run(client: &Client, arguments: Switchover, output: &Output) -> Result<(), Problem> {
    let Switchover { application: id, cluster, to, force, write } = arguments;
    super::applications::find(client, &id).await?;
    let is_trial = write.dry_run;
    let filter = [("cluster", cell(&cluster)), ("to", cell(&to)), ("force", if force { "true" } else { "" }.into())];
    let filter = Vec::from_iter(filter.into_iter().filter(|(_, value)| !value.is_empty()));
    let begun = client.switchover(&id, &filter, &write.into()).await?;
    let SwitchoverBegun { cluster, ending_term } = &begun;
    let Some(ending_term) = ending_term.filter(|_| !is_trial) else {
        output.show(&begun, |_| match ending_term {
            Some(term) => {
                let risk = if force { " If its primary is gone, acknowledged writes may be lost." } else { "" };
                format!("The switchover would end term {term} of {cluster}.{risk} Nothing was changed.")
            }
            None => format!("{} is the primary already.", cell(&to)),
        });
        return Ok(());
    };
    let election = with_progress(format!("Switching {id} over"), outcome(client, &id, cluster, ending_term)).await?;
    let primary = cell(&election.primary);
    if to.is_some() && to != election.primary {
        return Err(Problem::new(format!("{} did not have every write, so {primary} is the primary", cell(&to))));
    }
    let trouble = election.trouble.as_ref().map(|trouble| format!("\nFor now {trouble}.")).unwrap_or_default();
    output.show(&election, |it| format!("{primary} is the primary of {id} {cluster}, in term {}.{trouble}", it.term));
    Ok(())
}

/// Waits until a later term has a primary that is promoted.
async fn outcome(
    client: &Client,
    id: &ApplicationId,
    cluster: &ClusterId,
    ending: u64,
) -> Result<ElectionSummary, Problem> {
    let began = Instant::now();
    loop {
        let applications = client.applications(&[("application", id.to_string())]).await?.applications;
        let summary = applications.into_iter().flat_map(|it| it.clusters).find(|it| it.id == *cluster);
        let election = summary.and_then(|it| it.election).ok_or_else(|| Problem::new(format!("{cluster} is gone")))?;
        match election.term > ending {
            true if election.is_promoted => return Ok(election),
            false if !election.is_switching_over => {
                return Err(Problem::new(format!(
                    "no heir caught up in time, so {} stays the primary; `noderepo nodes {id}` shows the lag",
                    cell(&election.primary)
                )));
            }
            _ if began.elapsed() > LONGEST_WAIT => {
                let cause = election.trouble.unwrap_or("its new primary is not promoted yet".into());
                return Err(Problem::new(format!(
                    "{cluster} is still switching over: {cause}; see `noderepo explain {id}`"
                )));
            }
            _ => tokio::time::sleep(POLL_INTERVAL.max(began.elapsed() / 20)).await,
        }
    }
}
