//! Deploying, reading and removing one application.

use std::collections::BTreeSet;
use std::sync::Arc;

use api::zone_v1::{self as wire, DeploymentStatus};
use api::{ErrorCode, read_object};
use axum::extract::State;
use axum::http::StatusCode;
use engine::Applied;
use rules::deployment::{self, DeployError, Deployment, Mode, Options, Progress};
use terms::{ApplicationId, ClusterType, Hostname, listed};
use zone::{Draft, Member, Zone};

use super::outcome;
use crate::http::{Answer, Body, Refusal, Segments, Write, json};
use crate::{App, translate};

pub(super) async fn deploy(write: Write, Segments(id): Segments<String>, Body(body): Body) -> Answer {
    write.also_takes(&["activate", "bootstrap", "give_up_data"])?;
    let (id, document): (ApplicationId, wire::Document) = (id.parse()?, read_object(&body)?);
    if let Some(stated) = document.id.as_ref().filter(|&stated| *stated != id) {
        let message = format!("the document is for {stated}, and the path for {id}; make them agree");
        return Err(Refusal::bad_request(message).at(vec!["id".into()]));
    }
    let mode = if write.params.flag("bootstrap")? == Some(true) { Mode::Bootstrap } else { Mode::Converge };
    let options = Options { mode, give_up_data: write.params.set("give_up_data")?.unwrap_or_default(), patient: false };
    let (verb, rule) = match write.params.flag("activate")? {
        Some(false) => ("prepare", deployment::prepare as fn(&mut Draft, &ApplicationId, _, _) -> _),
        _ => ("deploy", deployment::deploy as _),
    };
    let (document, subject) = (Arc::new(translate::document(document)), id.clone());
    let applied = write.apply(format!("{verb} {id}"), move |draft| rule(draft, &subject, document, options)).await?;
    Ok(json(&answer(id, applied)?))
}

pub(super) async fn activate(write: Write, Segments(id): Segments<String>) -> Answer {
    write.also_takes(&[])?;
    let (id, subject): (ApplicationId, ApplicationId) = (id.parse()?, id.parse()?);
    let applied = write.apply(format!("activate {id}"), move |draft| deployment::activate(draft, &subject)).await?;
    Ok(json(&answer(id, applied)?))
}

pub(super) async fn remove(write: Write, Segments(id): Segments<String>) -> Answer {
    write.also_takes(&["give_up_data"])?;
    let (id, given_up): (ApplicationId, _) = (id.parse()?, write.params.set("give_up_data")?.unwrap_or_default());
    let applied = write.apply(format!("remove {id}"), move |draft| deployment::remove(draft, &id, &given_up)).await?;
    Ok(outcome(applied, Vec::new()))
}

pub(super) async fn show(State(app): State<App>, Segments(id): Segments<String>) -> Answer {
    let (id, zone): (ApplicationId, _) = (id.parse()?, app.engine.zone());
    let application = zone.application(&id).ok_or_else(|| DeployError::NotFound(id.clone()))?;
    let document = application.document.as_ref().or(application.latest_document());
    let document = document.map(|document| translate::show_document(&id, document));
    let state = Applied { value: deployment::current(&zone, &id), revision: zone.revision(), zone, notes: Vec::new() };
    Ok(json(&wire::Deployment { document, ..answer(id, state)? }))
}

fn answer(id: ApplicationId, applied: Applied<Deployment>) -> Result<wire::Deployment, Refusal> {
    let Applied { value: Deployment { progress, members, warnings }, zone, revision, notes } = applied;
    let status = match progress {
        Progress::Active => DeploymentStatus::Active,
        Progress::Reserved => DeploymentStatus::Reserved,
        Progress::AwaitingHosts(awaited) => return Err(hosts_not_ready(&zone, &members, &awaited)),
    };
    Ok(wire::Deployment {
        id,
        status,
        revision,
        changes: translate::changes(notes),
        nodes: members.iter().filter_map(|member| translate::view_member(&zone, member)).collect(),
        warnings: warnings.iter().map(ToString::to_string).collect(),
        document: None,
    })
}

fn hosts_not_ready(zone: &Zone, members: &[Member], awaited: &[Hostname]) -> Refusal {
    let hosts = |admin: bool| -> BTreeSet<&Hostname> {
        let members = members.iter().filter(|member| (member.cluster.cluster_type == ClusterType::Admin) == admin);
        members.filter_map(|member| zone.node(&member.hostname)?.parent.as_ref()).collect()
    };
    let ready =
        |hosts: &BTreeSet<_>| format!("{}/{}", hosts.iter().filter(|&&it| !awaited.contains(it)).count(), hosts.len());
    let message = format!(
        "{} application hosts and {} admin hosts are active; activate again once these are: {}",
        ready(&hosts(false)),
        ready(&(&hosts(true) - &hosts(false))),
        listed(awaited),
    );
    Refusal::new(StatusCode::CONFLICT, ErrorCode::ParentHostNotReady, message)
}
