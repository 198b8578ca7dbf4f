//! The routes of host agents: enrolling, and telling how things go.

use api::read_object;
use api::zone_v1::{self as wire, Condition, Enrolment, HeartbeatResponse};
use axum::extract::State;
use rules::agents::{self, Heartbeat, Likeness, Strays};
use rules::health::Report;
use rules::inventory::HostFacts;
use rules::lifecycle::NodeError;
use rules::{leases, orchestrator};
use types::{Hostname, Timestamp};
use zone::{AgentInstance, Draft, MemberId, StrayFolder, Zone};

use super::outcome;
use super::requests::{describe, stops, take};
use crate::App;
use crate::auth::hash;
use crate::http::{Answer, Body, Refusal, Segments, Write, json};
use crate::limits::check_length;

const SHORTEST_SECRET: usize = 32;
const LONGEST_INSTANCE: usize = 64;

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
        hardware: types::StatedHardware {
            gpu_type,
            gpu_memory_gb,
            architecture: Some(architecture),
            ..Default::default()
        },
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
    let (host, wire::Heartbeat { instance, strays, conditions, status_message, request }): (Hostname, _) =
        (name.parse()?, read_object(&body)?);
    check_length("conditions", conditions.len())?;
    check_length("strays", strays.as_ref().map_or(0, Vec::len))?;
    if let Some(instance) = instance {
        admit(&app, &write, &host, &instance).await?;
    }
    let nodes = conditions.into_iter().map(|(id, condition)| (id.into(), report(&condition), condition.status_message));
    let heartbeat =
        Heartbeat { host: host.clone(), status_message, nodes: nodes.collect(), strays: strays.map(found_strays) };
    let (zone, now, is_rehearsal) = (app.engine.zone(), app.engine.now(), app.engine.is_rehearsal());
    let (likeness, silence) = (heartbeat.likeness(&zone, now), zone.settings().timing.silence);
    if likeness != Likeness::Other && !write.dry_run {
        app.engine.renew(host.clone(), now + silence);
    }
    if likeness == Likeness::Same && request.is_none() {
        return Ok(json(&HeartbeatResponse {
            denial: None,
            is_early: false,
            leases: confirmed_leases(&zone, &host, now),
        }));
    }
    drop(zone);
    let what = request.as_ref().map_or("report", describe);
    let rule = move |draft: &mut Draft| {
        heartbeat.take(draft, if is_rehearsal { Timestamp::NEVER } else { draft.now() + silence })?;
        let stopping = request.as_ref().map(|request| stops(draft, &host, request)).unwrap_or_default();
        let denial = request.and_then(|request| draft.attempt(|draft| take(draft, &host, request)).err());
        let early = orchestrator::may_stop_now(draft, draft.named(stopping.iter())).err().filter(|_| denial.is_none());
        let leases = confirmed_leases(draft, &host, draft.now());
        Ok::<_, NodeError>(HeartbeatResponse {
            leases,
            is_early: early.is_some(),
            denial: denial.or(early.map(|it| it.to_string())),
        })
    };
    Ok(json(&write.report(what.into(), rule).await?.value))
}

/// Refuses an agent while another with the same identity is live.
pub(super) async fn admit(app: &App, write: &Write, host: &Hostname, instance: &str) -> Result<(), Refusal> {
    if instance.len() > LONGEST_INSTANCE {
        return Err(Refusal::bad_request(format!("an instance has at most {LONGEST_INSTANCE} characters")));
    }
    let (host, instance) = (host.clone(), AgentInstance::from(instance));
    if agents::is_live_instance(&app.engine.zone(), &host, &instance) {
        return Ok(());
    }
    let rule = move |draft: &mut Draft| Ok::<_, Refusal>(agents::claim(draft, &host, &instance));
    Ok(write.report("speak for the host".into(), rule).await?.value?)
}

fn report(condition: &Condition) -> Report {
    let Condition { caught_up, safe_to_stop, drained, blame, runs_wanted_release, copies, lease, .. } = *condition;
    let (error, role) = (condition.fault.clone(), condition.role.clone());
    Report {
        up: error.is_none(),
        error,
        caught_up,
        safe_to_stop,
        drained,
        role,
        blame,
        runs_wanted_release,
        copies,
        lease,
    }
}

fn found_strays(strays: Vec<wire::StrayFolder>) -> Strays {
    let named = |stray: &wire::StrayFolder| {
        let wire::FolderOwner { folder, node, hostname, application, cluster, index, group } = stray.owner.clone()?;
        Some(StrayFolder {
            node: node.into(),
            folder,
            hostname,
            member: MemberId { application, cluster, index },
            group,
        })
    };
    Strays { has_any: !strays.is_empty(), folders: strays.iter().filter_map(named).collect() }
}

fn confirmed_leases(zone: &Zone, host: &Hostname, now: Timestamp) -> Vec<String> {
    leases::confirmed_on(zone, host, now).iter().map(ToString::to_string).collect()
}
