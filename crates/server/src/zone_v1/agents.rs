//! The routes of host agents: enrolling, learning what to run, and telling how that goes.

use std::time::Duration;

use api::read_object;
use api::zone_v1::{Bulletin, Condition, Deed, Dropping, Enrolment, Generations, Receipt, Release};
use axum::Extension;
use axum::extract::State;
use axum::http::HeaderMap;
use engine::EngineError;
use journal::StoreError;
use rules::agents;
use rules::health::{self, Report};
use rules::inventory::HostFacts;
use rules::lifecycle::{self, NodeError, Patch};
use rules::orchestrator;
use terms::{Agent, Hostname, Timestamp};
use zone::{Draft, Role};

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
    params.only(&["seen"])?;
    let (hostname, deadline): (Hostname, _) = (name.parse()?, tokio::time::Instant::now() + LONGEST_WAIT);
    let vault = matches!(caller.role, Role::Host(_)).then_some(&app.vault);
    loop {
        let zone = app.engine.zone();
        // The wait may have outlasted this server's term, or the token.
        auth::authenticate(&zone, &headers, app.engine.now())?;
        if !app.engine.is_leading() {
            return Err(EngineError::Store(StoreError::Deposed).into());
        }
        let assignment = translate::assignment(&zone, &*lifecycle::find(&zone, &hostname)?, vault, app.engine.now());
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
            if let Some(node) = agents::child(draft, &host, &id.into()).filter(|it| it.is_active() && it.is_managed()) {
                let report = Report { up: fault.is_none(), error: fault, caught_up, safe_to_stop, drained, role };
                health::report(draft, &node.hostname, report, valid_until)?;
                agents::remark(draft, &node.hostname, remark.as_deref());
            }
        }
        Ok::<_, NodeError>(deed.and_then(|deed| draft.attempt(|draft| take(draft, &host, deed)).err()))
    };
    Ok(json(&Receipt { denial: write.apply(what.into(), rule).await?.value }))
}

fn describe(deed: &Deed) -> &'static str {
    match deed {
        Deed::HostReady => "ready the host",
        Deed::Suspend(_) => "get leave to stop a node",
        Deed::Resume(_) => "end a node's leave",
        Deed::Wiped(_) => "release a node that is wiped",
        Deed::CarriedOut(..) => "report a restart",
        Deed::Runs(..) => "report what a node runs",
        Deed::Dropping(..) => "report on dropping data",
        Deed::Forgot(..) => "report that a former member is forgotten",
    }
}

fn take(draft: &mut Draft, host: &Hostname, deed: Deed) -> Result<(), String> {
    fn said(error: impl ToString) -> String {
        error.to_string()
    }
    let child = |draft: &Draft, id: String| agents::child(draft, host, &id.into()).ok_or("the node is gone");
    match deed {
        Deed::HostReady if !agents::awaits_ready(draft, &*lifecycle::find(draft, host).map_err(said)?) => Ok(()),
        Deed::HostReady => lifecycle::ready(draft, host, Agent::NodeAdmin, "Its agent is ready").map_err(said),
        Deed::Suspend(id) => {
            let hostname = child(draft, id)?.hostname.clone();
            orchestrator::suspend(draft, &[hostname], Agent::NodeAdmin).map_err(said)
        }
        Deed::Resume(id) => orchestrator::resume(draft, &child(draft, id)?.hostname, Agent::NodeAdmin).map_err(said),
        Deed::Wiped(id) => {
            lifecycle::ready(draft, &child(draft, id)?.hostname, Agent::NodeAdmin, "Wiped").map_err(said)
        }
        Deed::CarriedOut(id, Generations { restart, reboot }) => {
            let node = child(draft, id)?;
            let reboot_generation = Some(reboot).filter(|&reboot| reboot > node.reboot.current);
            let patch = Patch { restart_generation: Some(restart), reboot_generation, ..Patch::default() };
            lifecycle::patch(draft, &node.hostname, &patch).map_err(said)
        }
        Deed::Runs(id, Release { image, version }) => {
            let patch = Patch { image: Some(image), version: Some(Some(version)), ..Patch::default() };
            lifecycle::patch(draft, &child(draft, id)?.hostname, &patch).map_err(said)
        }
        Deed::Dropping(id, stage) => {
            let (node, is_dropped) = (child(draft, id)?, stage == Dropping::Asked);
            let done = if is_dropped { lifecycle::Dropping::Asked } else { lifecycle::Dropping::Readied };
            lifecycle::note_dropping(draft, &node, done);
            Ok(())
        }
        Deed::Forgot(id, gone) => {
            let member = child(draft, id)?;
            agents::forgotten(draft, &member, &gone.into());
            Ok(())
        }
    }
}
