//! The routes by which host agents enrol and send their heartbeats. A heartbeat can also carry one request, such as for
//! a suspension, or the news that a node is wiped.

use api::read_object;
use api::zone_v1::{self as wire, Enrolment, HeartbeatResponse, Outcome};
use protocol::Message;
use rules::agents::{self, HeartbeatKind};
use rules::inventory::StatedHost;
use types::{Hostname, Timestamp};
use zone::{AgentInstance, Draft};

use super::old_agents::{HeartbeatV1, mark_if_too_old};
use crate::auth::hash;
use crate::http::{Answer, ApiError, App, Json, Path, Unparsed, Write, json};
use crate::limits::check_length;

const SHORTEST_SECRET: usize = 32;
const LONGEST_INSTANCE: usize = 64;

pub(super) async fn enrol(
    write: Write,
    Path(hostname): Path<Hostname>,
    Json(machine): Json<Enrolment>,
) -> Answer<Outcome> {
    if machine.secret.len() < SHORTEST_SECRET {
        return Err(ApiError::bad_request(format!("a secret has at least {SHORTEST_SECRET} characters")));
    }
    let facts = StatedHost {
        vcpu: Some(machine.vcpu),
        memory_gb: Some(machine.memory_gb),
        disk_gb: Some(machine.disk_gb),
        gpu_count: machine.gpu_count,
        hardware: types::StatedHardware {
            gpu_type: machine.gpu_type,
            gpu_memory_gb: machine.gpu_memory_gb,
            architecture: Some(machine.architecture),
            ..Default::default()
        },
        addresses: Some(vec![machine.address]),
        failure_domain: Some(machine.failure_domain),
        ..StatedHost::default()
    };
    let may_replace = write.caller.is_admin();
    if write.caller.bound_to.as_ref().is_some_and(|own| *own != hostname) {
        return Err(write.caller.refusal("enrol another host than the one that it was made for"));
    }
    let what = format!("enrol {hostname}");
    let rule = move |draft: &mut Draft| {
        agents::enrol(draft, &hostname, facts, hash(&machine.secret), may_replace).map_err(ApiError::bad_request)
    };
    Ok(write.apply(what, rule).await?.into_outcome(|_| Vec::new()))
}

pub(super) async fn heartbeat(
    app: App,
    write: Write,
    Path(host): Path<Hostname>,
    body: Unparsed<wire::Heartbeat>,
) -> Answer<HeartbeatResponse> {
    let as_version_1 = |error| read_object::<HeartbeatV1>(&body.bytes).map(Into::into).or(Err(error));
    let mut heartbeat = body.parse().or_else(as_version_1)?;
    mark_if_too_old(&mut heartbeat);
    check_length("conditions", heartbeat.conditions.len())?;
    check_length("strays", heartbeat.strays.as_ref().map_or(0, Vec::len))?;
    if let Some(instance) = &heartbeat.instance {
        admit(&app, &write, &host, instance).await?;
    }
    let message = Message::new(host.clone(), heartbeat);
    let zone = app.engine.zone();
    let now = app.engine.now();
    let is_rehearsal = app.engine.is_rehearsal();
    let silence = zone.settings().timing.silence;
    let kind = message.kind(&zone, now);
    if kind != HeartbeatKind::Discontinuous && !write.dry_run {
        app.engine.renew(host, now + silence);
    }
    if let Some(response) = message.answer_at_once(&zone, kind, now) {
        return Ok(json(&response));
    }
    drop(zone);
    let what = message.describe();
    // A rehearsal's clock jumps when it is told to, so its heartbeats must not run out.
    let rule = move |draft: &mut Draft| {
        message.answer(draft, if is_rehearsal { Timestamp::NEVER } else { draft.now() + silence })
    };
    Ok(json(&write.report(what.into(), rule).await?.value))
}

/// Refuses an agent while another with the same identity is live.
pub(super) async fn admit(app: &App, write: &Write, host: &Hostname, instance: &str) -> Result<(), ApiError> {
    if instance.len() > LONGEST_INSTANCE {
        return Err(ApiError::bad_request(format!("an instance has at most {LONGEST_INSTANCE} characters")));
    }
    let host = host.clone();
    let instance = AgentInstance::from(instance);
    if agents::is_live_instance(&app.engine.zone(), &host, &instance) {
        return Ok(());
    }
    let rule = move |draft: &mut Draft| Ok::<_, ApiError>(agents::claim(draft, &host, &instance));
    Ok(write.report("speak for the host".into(), rule).await?.value?)
}
