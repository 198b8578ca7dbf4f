//! The routes of host agents: enrolling, and telling how things go.

use api::read_object;
use api::zone_v1::{Bulletin, Condition, Enrolment, Receipt};
use axum::extract::State;
use rules::agents::{self, Heartbeat, Likeness};
use rules::health::Report;
use rules::inventory::HostFacts;
use rules::lifecycle::NodeError;
use rules::orchestrator;
use terms::{Hostname, Timestamp};
use zone::Draft;

use super::deeds::{describe, stops, take};
use super::outcome;
use crate::App;
use crate::auth::hash;
use crate::http::{Answer, Body, Refusal, Segments, Write, json};
use crate::limits::check_length;

const SHORTEST_SECRET: usize = 32;

pub(super) async fn enrol(write: Write, Segments(name): Segments<String>, Body(body): Body) -> Answer {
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

pub(super) async fn hear(
    State(app): State<App>,
    write: Write,
    Segments(name): Segments<String>,
    Body(body): Body,
) -> Answer {
    let (host, Bulletin { conditions, remark, deed }): (Hostname, _) = (name.parse()?, read_object(&body)?);
    check_length("conditions", conditions.len())?;
    let node = |(id, Condition { fault, remark, caught_up, safe_to_stop, drained, role }): (String, _)| {
        (id.into(), Report { up: fault.is_none(), error: fault, caught_up, safe_to_stop, drained, role }, remark)
    };
    let heartbeat = Heartbeat { host: host.clone(), remark, nodes: conditions.into_iter().map(node).collect() };
    let (zone, now, is_rehearsal) = (app.engine.zone(), app.engine.now(), app.engine.is_rehearsal());
    let (likeness, silence) = (heartbeat.likeness(&zone, now), zone.settings().timing.silence);
    drop(zone);
    if likeness != Likeness::Other && !write.dry_run {
        app.engine.renew(host.clone(), now + silence);
    }
    if likeness == Likeness::Same && deed.is_none() {
        return Ok(json(&Receipt { denial: None, is_early: false }));
    }
    let what = deed.as_ref().map_or("report", describe);
    let rule = move |draft: &mut Draft| {
        heartbeat.take(draft, if is_rehearsal { Timestamp::NEVER } else { draft.now() + silence })?;
        let stopping = deed.as_ref().map(|deed| stops(draft, &host, deed)).unwrap_or_default();
        let denial = deed.and_then(|deed| draft.attempt(|draft| take(draft, &host, deed)).err());
        let early = orchestrator::may_stop_now(draft, draft.named(stopping.iter())).err().filter(|_| denial.is_none());
        Ok::<_, NodeError>(Receipt { is_early: early.is_some(), denial: denial.or(early.map(|it| it.to_string())) })
    };
    Ok(json(&write.report(what.into(), rule).await?.value))
}
