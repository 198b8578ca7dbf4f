//! What operators ask of a running zone, and what nodes tell it.

use api::read_object;
use api::zone_v1::{HealthReport, HealthReports, Operation};
use axum::extract::State;
use rules::health::Report;
use rules::operations::{OperationError, Overrides, Warnings};
use rules::{health_reports, operations};
use types::{Timestamp, listed};
use zone::Draft;

use super::outcome;
use crate::App;
use crate::http::{Answer, Body, Refusal, Write};
use crate::limits::check_length;

type Rule = fn(&mut Draft, &Operation, &str) -> Result<Warnings, OperationError>;

pub(super) async fn retire(write: Write, body: Body) -> Answer {
    operate(write, body, "retire", |draft, operation, _| operations::retire(draft, &operation.hostnames, true)).await
}

pub(super) async fn unretire(write: Write, body: Body) -> Answer {
    operate(write, body, "unretire", |draft, operation, _| operations::retire(draft, &operation.hostnames, false)).await
}

pub(super) async fn deprovision(write: Write, body: Body) -> Answer {
    operate(write, body, "deprovision", |draft, operation, _| operations::deprovision(draft, &operation.hostnames))
        .await
}

pub(super) async fn fail(write: Write, body: Body) -> Answer {
    operate(write, body, "fail", |draft, it, reason| {
        let overrides = Overrides { force: it.force, give_up_data: it.give_up_data.iter().cloned().collect() };
        operations::fail(draft, &it.hostnames, &overrides, reason)
    })
    .await
}

pub(super) async fn recover(write: Write, body: Body) -> Answer {
    operate(write, body, "recover", |draft, it, _| operations::recover(draft, &it.hostnames)).await
}

pub(super) async fn mark_drained(write: Write, body: Body) -> Answer {
    operate(write, body, "confirm the draining of", |draft, it, _| operations::mark_drained(draft, &it.hostnames)).await
}

pub(super) async fn discard(write: Write, body: Body) -> Answer {
    operate(write, body, "discard the data of", |draft, it, _| operations::discard(draft, &it.hostnames)).await
}

pub(super) async fn park(write: Write, body: Body) -> Answer {
    operate(write, body, "park", |draft, it, reason| operations::park(draft, &it.hostnames, it.force, reason)).await
}

async fn operate(write: Write, Body(body): Body, verb: &str, rule: Rule) -> Answer {
    let (operation, reason): (Operation, _) = (read_object(&body)?, write.reason_or("An operator asked"));
    check_length("hostnames", operation.hostnames.len())?;
    let mut what = format!("{verb} {}{}", listed(&operation.hostnames), if operation.force { " by force" } else { "" });
    if !operation.give_up_data.is_empty() {
        if verb != "fail" {
            return Err(Refusal::bad_request("give_up_data is only for failing nodes; leave it out")
                .at(vec!["give_up_data".into()]));
        }
        what += &format!(", giving up the data of {}", listed(&operation.give_up_data));
    }
    let caller = write.caller.clone();
    let checked = move |draft: &mut Draft| {
        caller.check_ownership(draft.named(operation.hostnames.iter()))?;
        Ok::<_, Refusal>(rule(draft, &operation, &reason)?)
    };
    let mut applied = write.apply(what, checked).await?;
    let warnings = std::mem::take(&mut applied.value);
    Ok(outcome(applied, warnings))
}

pub(super) async fn pause(write: Write) -> Answer {
    let reason = write.reason_or("no reason was given");
    switch(write, "pause", move |draft| operations::pause(draft, &reason)).await
}

pub(super) async fn resume(write: Write) -> Answer {
    switch(write, "resume", operations::resume).await
}

async fn switch(write: Write, verb: &str, change: impl FnOnce(&mut Draft) + Send + 'static) -> Answer {
    let rule = |draft: &mut Draft| {
        change(draft);
        Ok::<_, Refusal>(())
    };
    Ok(outcome(write.apply(format!("{verb} the zone"), rule).await?, Vec::new()))
}

/// A report that cannot be taken is a warning, so that one node that has gone does not silence the rest of its host.
pub(super) async fn report_health(State(app): State<App>, write: Write, Body(body): Body) -> Answer {
    let (HealthReports { reports }, is_rehearsal) = (read_object(&body)?, app.engine.is_rehearsal());
    check_length("reports", reports.len())?;
    let what = format!("report the health of {}", listed(reports.iter().map(|report| &report.hostname)));
    let caller = write.caller.clone();
    let rule = move |draft: &mut Draft| {
        caller.check_reports(draft.named(reports.iter().map(|it| &it.hostname)))?;
        let valid_until = if is_rehearsal { Timestamp::NEVER } else { draft.now() + draft.settings().timing.silence };
        let count = reports.len();
        let take = |HealthReport { hostname, healthy, error, caught_up, safe_to_stop, drained, role }| {
            let (caught_up, safe_to_stop) = (caught_up.unwrap_or(true), safe_to_stop.unwrap_or(true));
            let report = Report { up: healthy, error, caught_up, safe_to_stop, drained, role, ..Report::HEALTHY };
            health_reports::report(draft, &hostname, report, valid_until).err()
        };
        let refusals: Vec<_> = reports.into_iter().filter_map(take).collect();
        match refusals.first().filter(|_| refusals.len() == count) {
            Some(refusal) => Err(Refusal::from(refusal.clone())),
            None => Ok(refusals.iter().map(ToString::to_string).collect()),
        }
    };
    let mut applied = write.report(what, rule).await?;
    let warnings = std::mem::take(&mut applied.value);
    Ok(outcome(applied, warnings))
}
