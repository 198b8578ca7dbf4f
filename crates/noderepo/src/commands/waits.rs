//! `explain`, and how a wait is shown.

use api::Client;
use api::zone_v1::{Explanation, Wait};

use crate::output::Output;
use crate::problem::Problem;

pub(super) async fn explain(client: &Client, name: &str, output: &Output) -> Result<(), Problem> {
    output.show(&client.explain(name).await?, |Explanation { name, facts, waits }| {
        let facts: String = facts.iter().map(|fact| format!("  {}\n", fact.replace('\n', "\n      "))).collect();
        match waits.is_empty() {
            true => format!("{name}\n{facts}\nIt waits for nothing."),
            false => format!("{name}\n{facts}\nWaiting:\n{}", lines(waits)),
        }
    });
    Ok(())
}

pub(super) fn lines(waits: &[Wait]) -> String {
    let line = |Wait { subject, job, since, until, obstacle, overdue }: &Wait| {
        let when = until.map_or_else(|| format!("since {since:.0}"), |until| format!("until {until:.0}"));
        format!("  {subject}, {when}{} ({job}):\n    {obstacle}\n", if *overdue { ", overdue" } else { "" })
    };
    waits.iter().map(line).collect()
}
