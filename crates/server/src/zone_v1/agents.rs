//! The routes of host agents: enrolling, learning what to run, and telling how that goes.

use std::time::Duration;

use api::read_object;
use api::zone_v1::{Bulletin, Condition, Enrolment, Receipt};
use axum::Extension;
use axum::extract::State;
use axum::http::HeaderMap;
use engine::EngineError;
use journal::StoreError;
use rules::health::{self, Report};
use rules::inventory::HostFacts;
use rules::lifecycle::{self, NodeError};
use rules::{agents, orchestrator};
use terms::{Hostname, Timestamp};
use zone::{Draft, Role};

use super::deeds::{describe, stops, take};
use super::outcome;
use crate::auth::{self, Caller, hash};
use crate::http::{Answer, Body, Params, Refusal, Segments, Write, json};
use crate::{App, translate};

/// Below the time after which proxies give up on a quiet connection.
const LONGEST_WAIT: Duration = Duration::from_secs(25);

/// A busy zone changes all the time, and mostly not for this host.
const LEAST_PAUSE: Duration = Duration::from_millis(100);

const SHORTEST_SECRET: usize = 32;

pub(super) async fn enrol(write: Write, Segments(name): Segments<String>, Body(body): Body) -> Answer {
    write.also_takes(&[])?;
    let Enrolment {
        secret,
        address,
        vcpu,
        memory_gb,
        disk_gb,
        gpu_count,
        gpu_type,
        gpu_memory_gb,
        architecture,
        failure_domain,
    } = read_object(&body)?;
    if secret.len() < SHORTEST_SECRET {
        return Err(Refusal::bad_request(format!("a secret has at least {SHORTEST_SECRET} characters")));
    }
    let facts = HostFacts {
        vcpu: Some(vcpu),
        memory_gb: Some(memory_gb),
        disk_gb: Some(disk_gb),
        gpu_count,
        gpu_type,
        gpu_memory_gb,
        architecture: Some(architecture),
        addresses: Some(vec![address]),
        failure_domain: Some(failure_domain),
        ..HostFacts::default()
    };
    let (hostname, may_replace): (Hostname, _) = (name.parse()?, write.caller.is_admin());
    if write.caller.bound_to.as_ref().is_some_and(|own| *own != hostname) {
        return Err(write.caller.refusal("enrol another host than the one that it was made for"));
    }
    let what = format!("enrol {hostname}");
    let rule = move |draft: &mut Draft| {
        agents::enrol(draft, &hostname, facts, hash(&secret), may_replace).map_err(Refusal::bad_request)
    };
    Ok(outcome(write.apply(what, rule).await?, Vec::new()))
}

pub(super) async fn assignment(
    State(mut app): State<App>,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
    params: Params,
    Segments(name): Segments<String>,
) -> Answer {
    params.only(&["seen", "acls"])?;
    let with_acls = params.flag("acls")? == Some(true);
    let (hostname, deadline): (Hostname, _) = (name.parse()?, tokio::time::Instant::now() + LONGEST_WAIT);
    let vault = matches!(caller.role, Role::Host(_)).then_some(&app.vault);
    loop {
        let zone = app.engine.zone();
        // The wait may have outlasted this server's term, or the token.
        auth::authenticate(&app, &zone, &headers)?;
        if !app.engine.is_leading() {
            return Err(EngineError::Store(StoreError::Deposed).into());
        }
        let assignment =
            translate::assignment(&zone, &*lifecycle::find(&zone, &hostname)?, vault, with_acls, app.engine.now());
        drop(zone);
        if params.get("seen") != Some(&assignment.digest) {
            return Ok(json(&assignment));
        }
        let change = async {
            tokio::time::sleep(LEAST_PAUSE).await;
            app.engine.passed(assignment.revision).await;
        };
        tokio::select! {
            () = change => {}
            () = tokio::time::sleep_until(deadline) => return Ok(json(&assignment)),
            _ = app.stopping.wait_for(|&stopping| stopping) => return Ok(json(&assignment)),
        }
    }
}

pub(super) async fn hear(
    State(app): State<App>,
    write: Write,
    Segments(name): Segments<String>,
    Body(body): Body,
) -> Answer {
    write.also_takes(&[])?;
    let (host, Bulletin { conditions, remark, deed }): (Hostname, _) = (name.parse()?, read_object(&body)?);
    let (what, is_rehearsal) = (deed.as_ref().map_or("report", describe), app.engine.is_rehearsal());
    let rule = move |draft: &mut Draft| {
        let valid_until = if is_rehearsal { Timestamp::NEVER } else { draft.now() + draft.settings().timing.silence };
        health::report(draft, &host, Report::WELL, valid_until)?;
        agents::remark(draft, &host, remark.as_deref());
        for (id, Condition { fault, remark, caught_up, safe_to_stop, drained, role }) in conditions {
            // The agent may not know yet that a node is gone, or is no longer watched.
            let Some(node) = agents::child(draft, &host, &id.into()) else { continue };
            if node.is_active() && node.is_managed() {
                let report = Report { up: fault.is_none(), error: fault, caught_up, safe_to_stop, drained, role };
                health::report(draft, &node.hostname, report, valid_until)?;
            }
            agents::remark(draft, &node.hostname, remark.as_deref());
        }
        let stopping = deed.as_ref().map(|deed| stops(draft, &host, deed)).unwrap_or_default();
        let denial = deed.and_then(|deed| draft.attempt(|draft| take(draft, &host, deed)).err());
        let early = orchestrator::may_stop_now(draft, draft.named(stopping.iter())).err().filter(|_| denial.is_none());
        Ok::<_, NodeError>(Receipt { is_early: early.is_some(), denial: denial.or(early.map(|it| it.to_string())) })
    };
    Ok(json(&write.apply(what.into(), rule).await?.value))
}
