//! The long poll by which an agent learns what to run.
//!
//! What it was last told is remembered by its digest, with a line that rings when that may have changed. So a poll that
//! finds nothing new costs next to nothing, and a commit has only the assignments that it concerns worked out again.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use api::zone_v1::Assignment;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use engine::{EngineError, ServerRole, Subscription};
use journal::StoreError;
use rules::agents::topics;
use rules::lifecycle;
use rules::restoring::{self, Seen};
use tokio::time::{Instant, sleep_until};
use types::Hostname;
use zone::{Draft, Role};

use super::agents::admit;
use crate::auth;
use crate::http::{Answer, Refusal, Segments, Write, json};
use crate::{App, translate};

/// An application that is changing rings many times, and mostly with nothing new for this host.
const LEAST_PAUSE: Duration = Duration::from_millis(100);

/// Every assignment is worked out again now and then, rung or not, so that a topic that is missed only costs time. This
/// much time for each host of the zone lies between, so the cost is the same in any.
const TRUST_PER_HOST: Duration = Duration::from_millis(6);
const LEAST_TRUST: Duration = Duration::from_secs(25);

#[derive(Default)]
pub(crate) struct Told(Mutex<HashMap<Hostname, Arc<Telling>>>);

struct Telling {
    digest: String,
    circumstances: Circumstances,
    line: Subscription,
    at: Instant,
    trusted_until: Instant,
}

/// What an assignment depends on, besides the zone.
#[derive(Clone, PartialEq)]
struct Circumstances {
    with_acls: bool,
    with_secrets: bool,
    /// A server that follows rings no line, so what it knew in an earlier term may be stale.
    role: ServerRole,
}

impl Told {
    fn all(&self) -> MutexGuard<'_, HashMap<Hostname, Arc<Telling>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn remember(&self, host: &Hostname, telling: Arc<Telling>) {
        let mut all = self.all();
        if all.len() == all.capacity() {
            all.retain(|_, other| other.trusted_until > telling.at);
            let kept = all.len();
            all.reserve(kept);
        }
        all.insert(host.clone(), telling);
    }
}

pub(super) async fn assignment(
    State(app): State<App>,
    write: Write,
    headers: HeaderMap,
    Segments(name): Segments<String>,
) -> Answer {
    let (caller, params) = (&write.caller, &write.params);
    let (with_acls, with_secrets) = (params.flag("acls")? == Some(true), matches!(caller.role, Role::Host(_)));
    let (host, deadline): (Hostname, _) = (name.parse()?, Instant::now() + api::LONGEST_POLL);
    if matches!(caller.role, Role::Host(_)) {
        notice_restore(&app, &write).await?;
        if let Some(instance) = params.get("instance") {
            admit(&app, &write, &host, instance).await?;
        }
    }
    let (seen, circumstances) =
        (params.get("seen"), Circumstances { with_acls, with_secrets, role: app.engine.role() });
    loop {
        let known = app.told.all().get(&host).cloned().filter(|it| {
            Some(&*it.digest) == seen
                && it.circumstances == circumstances
                && !it.line.is_notified()
                && Instant::now() < it.trusted_until
        });
        let telling = match known {
            Some(telling) => telling,
            None => {
                let _place = app.limits.assignment().await?;
                let (telling, assignment) = tell(&app, &headers, &host, circumstances.clone())?;
                if Some(&*telling.digest) != seen {
                    return Ok(json(&assignment));
                }
                telling
            }
        };
        tokio::select! {
            () = telling.line.notified() => sleep_until(telling.at + LEAST_PAUSE).await,
            () = sleep_until(deadline.min(telling.trusted_until)) => {}
            _ = app.engine.wait_for_role(|role| *role != circumstances.role) => return Err(deposed()),
            () = app.stopping() => break,
        }
        if Instant::now() >= deadline {
            break;
        }
    }
    Ok(StatusCode::NO_CONTENT.into_response())
}

/// Pauses the zone if the agent has had an assignment that this store has never made.
async fn notice_restore(app: &App, write: &Write) -> Result<(), Refusal> {
    let params = &write.params;
    let Some((epoch, revision)) = params.number("epoch")?.zip(params.number("revision")?) else { return Ok(()) };
    let seen = Seen { epoch, revision, issuer: params.number("issuer")? };
    if restoring::is_behind(&app.engine.zone(), seen) {
        let rule = move |draft: &mut Draft| {
            restoring::catch_up_with(draft, seen);
            Ok::<_, Refusal>(())
        };
        write.report("report an assignment that is newer than the store".into(), rule).await?;
    }
    Ok(())
}

fn deposed() -> Refusal {
    EngineError::Store(StoreError::Deposed).into()
}

fn tell(
    app: &App,
    headers: &HeaderMap,
    host: &Hostname,
    circumstances: Circumstances,
) -> Result<(Arc<Telling>, Assignment), Refusal> {
    let Circumstances { with_acls, with_secrets, .. } = circumstances;
    lifecycle::find(&app.engine.zone(), host)?;
    let ((zone, line), at) = (app.engine.listen(host, with_acls), Instant::now());
    // The wait may have outlasted this server's term, or the token.
    auth::authenticate(app, &zone, headers)?;
    if !app.engine.is_leading() {
        return Err(deposed());
    }
    let vault = with_secrets.then_some(&app.vault);
    let assignment = translate::assignment(&zone, &*lifecycle::find(&zone, host)?, vault, with_acls, app.engine.now());
    let trust = match topics::is_restless(&zone, host) {
        true => 5 * LEAST_PAUSE,
        // It is uneven, so that agents which came together do not stay together.
        false => LEAST_TRUST + TRUST_PER_HOST.mul_f64(zone.host_count() as f64 * (0.5 + fastrand::f64())),
    };
    let digest = assignment.digest.clone();
    let telling = Arc::new(Telling { digest, circumstances, line, at, trusted_until: at + trust });
    app.told.remember(host, telling.clone());
    Ok((telling, assignment))
}
