//! `events`.

use std::time::Duration;

use api::zone_v1::Event;
use api::{Client, ClientError};

use super::diff;
use crate::arguments::Events;
use crate::output::Output;
use crate::problem::Problem;

const CHANGES_SHOWN: usize = 10;

pub(super) async fn list(client: &Client, arguments: Events, output: &Output) -> Result<(), Problem> {
    let Events { since, last, follow, all } = arguments;
    let mut since = match since {
        Some(revision) => revision,
        None => client.status().await.map(|status| status.revision.saturating_sub(last).max(status.events_since))?,
    };
    let mut stream = client.events(since, follow).await?;
    let mut gathered = Vec::new();
    let is_one_document = output.json && !follow;
    loop {
        let event = match stream.next().await {
            Ok(Some(event)) => event,
            // Another server may go on where this one has left off.
            Ok(None) | Err(ClientError::Interrupted { .. }) if follow => {
                tokio::time::sleep(Duration::from_millis(200)).await;
                let gone = |_| Problem::new("the server has stopped; run this again when it is back");
                stream = client.events(since, follow).await.map_err(gone)?;
                continue;
            }
            Ok(None) => break,
            Err(error) => return Err(error.into()),
        };
        since = event.revision;
        if is_one_document {
            gathered.push(event);
        } else if !output.show(&event, |event| in_words(event, if all { usize::MAX } else { CHANGES_SHOWN })) {
            return Ok(());
        }
    }
    if is_one_document {
        output.show(&serde_json::json!({"events": gathered}), |_| String::new());
    }
    Ok(())
}

fn in_words(Event { revision, at, author, reason, changes }: &Event, most: usize) -> String {
    let lines: String = diff::lines(changes, most).lines().map(|line| format!("    {line}\n")).collect();
    format!("{revision}  {at:.0}  {author}: {reason}\n{lines}")
}
