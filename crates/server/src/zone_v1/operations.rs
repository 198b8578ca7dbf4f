//! What operators ask of a running zone, and what nodes tell it.

use api::zone_v1::{HealthReport, HealthReports, Operation, Outcome};
use rules::health::Report;
use rules::operations::{OperationError, Overrides, Warnings};
use rules::{health_reports, operations};
use types::{Timestamp, listed};
use zone::Draft;

use crate::http::{Answer, ApiError, App, Json, Write, infallible};
use crate::limits::check_length;

type Rule = fn(&mut Draft, &Operation, &str) -> Result<Warnings, OperationError>;

pub(super) async fn retire(write: Write, body: Json<Operation>) -> Answer<Outcome> {
    operate(write, body, "retire", |draft, operation, _| operations::retire(draft, &operation.hostnames, true)).await
}

pub(super) async fn unretire(write: Write, body: Json<Operation>) -> Answer<Outcome> {
    operate(write, body, "unretire", |draft, operation, _| operations::retire(draft, &operation.hostnames, false)).await
}

pub(super) async fn deprovision(write: Write, body: Json<Operation>) -> Answer<Outcome> {
    operate(write, body, "deprovision", |draft, operation, _| operations::deprovision(draft, &operation.hostnames))
        .await
}

pub(super) async fn fail(write: Write, body: Json<Operation>) -> Answer<Outcome> {
    operate_on_data(write, body.0, "fail", |draft, it, reason| {
        let overrides = Overrides { force: it.force, give_up_data: it.give_up_data.iter().cloned().collect() };
        operations::fail(draft, &it.hostnames, &overrides, reason)
    })
    .await
}

pub(super) async fn recover(write: Write, body: Json<Operation>) -> Answer<Outcome> {
    operate(write, body, "recover", |draft, it, _| operations::recover(draft, &it.hostnames)).await
}

pub(super) async fn mark_drained(write: Write, body: Json<Operation>) -> Answer<Outcome> {
    operate(write, body, "confirm the draining of", |draft, it, _| operations::mark_drained(draft, &it.hostnames)).await
}

pub(super) async fn discard(write: Write, body: Json<Operation>) -> Answer<Outcome> {
    operate(write, body, "discard the data of", |draft, it, _| operations::discard(draft, &it.hostnames)).await
}

pub(super) async fn park(write: Write, body: Json<Operation>) -> Answer<Outcome> {
    operate(write, body, "park", |draft, it, reason| operations::park(draft, &it.hostnames, it.force, reason)).await
}

async fn operate(write: Write, Json(operation): Json<Operation>, verb: &str, rule: Rule) -> Answer<Outcome> {
    if !operation.give_up_data.is_empty() {
        let message = "give_up_data is only for failing nodes; leave it out";
        return Err(ApiError::bad_request(message).at(vec!["give_up_data".into()]));
    }
    operate_on_data(write, operation, verb, rule).await
}

/// Carries out an operation that may give up data.
async fn operate_on_data(write: Write, operation: Operation, verb: &str, rule: Rule) -> Answer<Outcome> {
    let reason = write.reason_or("An operator asked");
    check_length("hostnames", operation.hostnames.len())?;
    let mut what = format!("{verb} {}{}", listed(&operation.hostnames), if operation.force { " by force" } else { "" });
    if !operation.give_up_data.is_empty() {
        what += &format!(", giving up the data of {}", listed(&operation.give_up_data));
    }
    let caller = write.caller.clone();
    let checked = move |draft: &mut Draft| {
        caller.check_own("decide on the data of", draft.named(operation.hostnames.iter()))?;
        Ok::<_, ApiError>(rule(draft, &operation, &reason)?)
    };
    Ok(write.apply(what, checked).await?.into_outcome(|warnings| warnings))
}

pub(super) async fn pause(write: Write) -> Answer<Outcome> {
    let reason = write.reason_or("no reason was given");
    write.outcome("pause the zone".into(), infallible(move |draft| operations::pause(draft, &reason))).await
}

pub(super) async fn resume(write: Write) -> Answer<Outcome> {
    write.outcome("resume the zone".into(), infallible(operations::resume)).await
}

/// A report that cannot be taken is a warning, so that one node that has gone does not silence the rest of its host.
pub(super) async fn report_health(
    app: App,
    write: Write,
    Json(HealthReports { reports }): Json<HealthReports>,
) -> Answer<Outcome> {
    let is_rehearsal = app.engine.is_rehearsal();
    check_length("reports", reports.len())?;
    let what = format!("report the health of {}", listed(reports.iter().map(|report| &report.hostname)));
    let caller = write.caller.clone();
    let rule = move |draft: &mut Draft| {
        caller.check_own("report on", draft.named(reports.iter().map(|it| &it.hostname)))?;
        let valid_until = if is_rehearsal { Timestamp::NEVER } else { draft.now() + draft.settings().timing.silence };
        let count = reports.len();
        let take = |HealthReport { hostname, healthy, error, caught_up, safe_to_stop, drained, role }| {
            let caught_up = caught_up.unwrap_or(true);
            let safe_to_stop = safe_to_stop.unwrap_or(true);
            let report = Report { up: healthy, error, caught_up, safe_to_stop, drained, role, ..Report::HEALTHY };
            health_reports::report(draft, &hostname, report, valid_until).err()
        };
        let refusals: Vec<_> = reports.into_iter().filter_map(take).collect();
        match refusals.first().filter(|_| refusals.len() == count) {
            Some(refusal) => Err(ApiError::from(refusal.clone())),
            None => Ok(refusals.iter().map(ToString::to_string).collect()),
        }
    };
    Ok(write.report(what, rule).await?.into_outcome(|warnings| warnings))
}
