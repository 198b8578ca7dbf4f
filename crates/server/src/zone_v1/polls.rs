//! The long poll by which an agent learns what to run.
//!
//! The server remembers the digest of each host's last assignment, with a subscription that is notified when the
//! assignment may have changed. A poll that finds nothing new therefore costs next to nothing, and a commit has only
//! the assignments that it concerns computed again.

use std::sync::Arc;
use std::time::Duration;

use api::zone_v1::Assignment;
use axum::http::{HeaderMap, StatusCode};
use engine::EngineError;
use journal::StoreError;
use rules::agents::topics;
use rules::lifecycle;
use rules::restoring::{self, Seen};
use tokio::time::{Instant, sleep_until};
use types::Hostname;
use zone::{Role, SecretId};

use super::agents::admit;
use super::old_agents::assignment_v1;
use crate::auth;
use crate::http::{Answer, ApiError, App, Path, Query, Reply, Write, infallible, json, query};
use crate::sent_assignments::{SentAssignment, View};

/// An application that is changing notifies many times, and mostly with nothing new for this host.
const LEAST_PAUSE: Duration = Duration::from_millis(100);

/// Every assignment is computed again now and then without a notification, so that a missed topic only costs time. The
/// interval grows by this much for each host, so the total cost is the same in a zone of any size.
const RESYNC_PER_HOST: Duration = Duration::from_millis(6);
const LEAST_RESYNC: Duration = Duration::from_secs(25);

query! { PollQuery:
    /// The version of the protocol that the agent speaks
    protocol: Option<u32> = number,
    /// The digest of the assignment that the agent has
    seen: Option<String> = first,
    /// Adds who may connect to each node
    acls: bool = switch,
    /// Tells the agent from a copy of it on another machine
    instance: Option<String> = first,
    /// The epoch of the latest assignment that the agent has had
    epoch: Option<u32> = number,
    /// The revision of the latest assignment that the agent has had
    revision: Option<u64> = number,
    /// The issuer of the latest assignment that the agent has had
    issuer: Option<i64> = number,
}

pub(super) async fn assignment(
    app: App,
    write: Write,
    headers: HeaderMap,
    Path(host): Path<Hostname>,
    Query(poll): Query<PollQuery>,
) -> Answer<Assignment> {
    let deadline = Instant::now() + api::LONGEST_POLL;
    let is_agent = matches!(write.caller.role, Role::Host(_));
    if is_agent {
        notice_restore(&app, &write, &poll).await?;
        if let Some(instance) = &poll.instance {
            admit(&app, &write, &host, instance).await?;
        }
    }
    let seen = poll.seen.as_deref();
    let view = View {
        with_acls: poll.acls,
        with_secrets: is_agent,
        // An agent of version 1 names no protocol, and always sends `seen`.
        is_protocol_1: is_agent && seen.is_some() && poll.protocol.is_none(),
        role: app.engine.role(),
    };
    loop {
        let known = app.sent_assignments.all().get(&host).cloned().filter(|it| {
            Some(&*it.digest) == seen
                && it.view == view
                && !it.subscription.is_notified()
                && Instant::now() < it.resync_at
        });
        let sent = match known {
            Some(sent) => sent,
            None => {
                let _slot = app.limits.assignments.wait().await?;
                match compute(&app, &headers, &host, &view, seen)? {
                    (_, Some(response)) => return Ok(response),
                    (sent, None) => sent,
                }
            }
        };
        tokio::select! {
            () = sent.subscription.notified() => sleep_until(sent.at + LEAST_PAUSE).await,
            () = sleep_until(deadline.min(sent.resync_at)) => {}
            _ = app.engine.wait_for_role(|role| *role != view.role) => return Err(deposed()),
            () = app.stopping() => break,
        }
        if Instant::now() >= deadline {
            break;
        }
    }
    Ok(Reply::new(StatusCode::NO_CONTENT))
}

/// Pauses the zone if the agent has had an assignment that this store has never made.
async fn notice_restore(app: &App, write: &Write, poll: &PollQuery) -> Result<(), ApiError> {
    let Some((epoch, revision)) = poll.epoch.zip(poll.revision) else { return Ok(()) };
    let seen = Seen { epoch, revision, issuer: poll.issuer };
    if restoring::is_behind(&app.engine.zone(), seen) {
        let rule = infallible(move |draft| restoring::catch_up_with(draft, seen));
        write.report("report an assignment that is newer than the store".into(), rule).await?;
    }
    Ok(())
}

fn deposed() -> ApiError {
    EngineError::Store(StoreError::Deposed).into()
}

/// Computes a host's assignment and remembers it. There is a response only if the agent has not seen that assignment.
fn compute(
    app: &App,
    headers: &HeaderMap,
    host: &Hostname,
    view: &View,
    seen: Option<&str>,
) -> Result<(Arc<SentAssignment>, Option<Reply<Assignment>>), ApiError> {
    lifecycle::find(&app.engine.zone(), host)?;
    let (zone, subscription) = app.engine.listen(host, view.with_acls);
    let at = Instant::now();
    // The wait may have outlasted this server's term, or the token.
    auth::authenticate(app, &zone, headers)?;
    if !app.engine.is_leading() {
        return Err(deposed());
    }
    let open = |id: &SecretId, sealed: &[u8]| app.vault.unseal(id, sealed);
    let now = app.engine.now();
    let assignment = protocol::assignment(
        &zone,
        &*lifecycle::find(&zone, host)?,
        view.with_secrets.then_some(&open),
        view.with_acls,
        now,
    );
    let resync_after = match topics::needs_polling(&zone, host) {
        true => 5 * LEAST_PAUSE,
        // The jitter keeps agents that came together from staying together.
        false => LEAST_RESYNC + RESYNC_PER_HOST.mul_f64(zone.host_count() as f64 * (0.5 + fastrand::f64())),
    };
    let response = (Some(&*assignment.digest) != seen).then(|| {
        if view.is_protocol_1 { Reply::new(json(&assignment_v1(&zone, &assignment, now))) } else { json(&assignment) }
    });
    let digest = assignment.digest;
    let sent = Arc::new(SentAssignment { digest, view: view.clone(), subscription, at, resync_at: at + resync_after });
    app.sent_assignments.remember(host, sent.clone());
    Ok((sent, response))
}
