//! Deploying, reading and removing one application.

use std::collections::BTreeSet;
use std::sync::Arc;

use api::ErrorCode;
use api::zone_v1::{self as wire, DeploymentStatus, Outcome};
use axum::http::StatusCode;
use engine::EngineError;
use rules::deployment::{self, Awaited, CostChange, DeployError, Deployment, Mode, Options, Progress};
use types::{ApplicationId, BalancerState, ClusterId, ClusterType, Hostname, listed};
use zone::{Draft, Member, Node, Zone};

use crate::http::{Answer, ApiError, App, Body, Path, Query, Reply, Unparsed, Write, Written, json, query};
use crate::{access, translate};

query! { DeployQuery:
    /// False only reserves the new nodes
    activate: Option<bool> = flag,
    /// Confirms the nodes that there are, and adds none
    bootstrap: bool = switch,
}

query! { GiveUp:
    /// The clusters whose data may go
    give_up_data: Option<BTreeSet<ClusterId>> = set,
}

pub(super) async fn deploy(
    app: App,
    write: Write,
    Path(id): Path<ApplicationId>,
    Query(query): Query<DeployQuery>,
    Query(GiveUp { give_up_data }): Query<GiveUp>,
    body: Unparsed<wire::Document>,
) -> Answer<wire::Deployment> {
    if body.bytes.len() > api::LARGEST_DOCUMENT {
        return Err(Body::too_large("the document", api::LARGEST_DOCUMENT, "put large files in the image"));
    }
    let document = body.parse()?;
    if let Some(stated) = document.id.as_ref().filter(|&stated| *stated != id) {
        let message = format!("the document is for {stated}, and the path for {id}; make them agree");
        return Err(ApiError::bad_request(message).at(vec!["id".into()]));
    }
    let mode = if query.bootstrap { Mode::Bootstrap } else { Mode::Converge };
    let options = Options { mode, give_up_data: give_up_data.unwrap_or_default(), ..Options::default() };
    let (verb, rule) = match query.activate {
        Some(false) => ("prepare", deployment::prepare as fn(&mut Draft, &ApplicationId, _, _) -> _),
        _ => ("deploy", deployment::deploy as _),
    };
    let generated = super::secrets::generate(&app, &id, &document.generate_secrets)?;
    let document = Arc::new(translate::document(document));
    let subject = id.clone();
    let caller = write.caller.clone();
    if options.mode == Mode::Bootstrap && !caller.is_admin() {
        return Err(caller.refusal("make a bootstrap deployment"));
    }
    let checked = move |draft: &mut Draft| {
        access::check_document(draft, &caller, &subject, &document)?;
        super::secrets::set_missing(draft, &caller, generated)?;
        Ok::<_, ApiError>(rule(draft, &subject, document, options)?)
    };
    let applied: Written<Deployment> = write.apply(format!("{verb} {id}"), checked).await?;
    let is_stored = |it: &Member| app.engine.zone().node(&it.hostname).is_some_and(|node| node.id == it.id);
    if applied.is_repeat && !applied.value.members.iter().all(is_stored) {
        return Err(EngineError::Repeated(applied.revision).into());
    }
    let answer = answer(id, applied);
    let status = if answer.status == DeploymentStatus::Waiting { StatusCode::ACCEPTED } else { StatusCode::OK };
    Ok(Reply::new((status, json(&answer))))
}

pub(super) async fn activate(write: Write, Path(id): Path<ApplicationId>) -> Answer<wire::Deployment> {
    let subject = id.clone();
    let applied = write.apply(format!("activate {id}"), move |draft| deployment::activate(draft, &subject)).await?;
    match &applied.value.progress {
        Progress::Waiting(Awaited { hosts, balancers }) if hosts.is_empty() => {
            let message = format!("the load balancer {} is still being made; activate again soon", listed(balancers));
            Err(ApiError::new(ErrorCode::LoadBalancerNotReady, message))
        }
        Progress::Waiting(Awaited { hosts, .. }) => Err(hosts_not_ready(&applied.zone, &applied.value.members, hosts)),
        _ => Ok(json(&answer(id, applied))),
    }
}

pub(super) async fn remove(
    write: Write,
    Path(id): Path<ApplicationId>,
    Query(query): Query<GiveUp>,
) -> Answer<Outcome> {
    let given_up = query.give_up_data.unwrap_or_default();
    let subject = id.clone();
    let applied =
        write.apply(format!("remove {id}"), move |draft| deployment::remove(draft, &subject, &given_up)).await?;
    let secrets = listed(applied.zone.secrets_of(&id).map(|secret| &secret.id.name));
    let kept = format!("its secrets are kept for its next deployment, until `noderepo secrets remove`: {secrets}");
    Ok(applied.into_outcome(|_| Vec::from_iter((!secrets.is_empty()).then_some(kept))))
}

pub(super) async fn show(app: App, Path(id): Path<ApplicationId>) -> Answer<wire::Deployment> {
    let zone = app.engine.zone();
    let application = zone.application(&id).ok_or_else(|| DeployError::NotFound(id.clone()))?;
    let document = application.accepted_document().or(application.latest_document());
    let document = document.map(|document| translate::show_document(&id, document));
    Ok(json(&wire::Deployment { document, ..view(&zone, id.clone(), deployment::current(&zone, &id)) }))
}

fn answer(id: ApplicationId, applied: Written<Deployment>) -> wire::Deployment {
    let Written { value, zone, revision, notes, holders, .. } = applied;
    wire::Deployment { revision, changes: translate::changes(notes), holders, ..view(&zone, id, value) }
}

fn view(zone: &Zone, id: ApplicationId, deployment: Deployment) -> wire::Deployment {
    let Deployment { progress, members, notices, warnings, cost_change: bill } = deployment;
    let status = status(&progress);
    let active = zone.balancers_of(&id).filter(|it| it.state == BalancerState::Active);
    let awaited = if let Progress::Waiting(awaited) = progress { awaited } else { Awaited::default() };
    wire::Deployment {
        status,
        revision: zone.revision(),
        changes: Vec::new(),
        nodes: members.iter().filter_map(|member| translate::view_member(zone, member)).collect(),
        warnings: warnings.iter().map(ToString::to_string).collect(),
        holders: Vec::new(),
        notices,
        document: None,
        awaited_hosts: awaited.hosts,
        awaited_endpoints: awaited.balancers.into_iter().map(|id| id.name).collect(),
        endpoints: active.filter_map(|it| Some((it.id.name.clone(), it.address()?))).collect(),
        bill: (bill != CostChange::default()).then(|| show_bill(zone, &bill)),
        refusal: zone.application(&id).and_then(|it| Some(it.refusal.as_ref()?.message.clone())),
        id,
    }
}

pub(super) fn status(progress: &Progress) -> DeploymentStatus {
    match progress {
        Progress::Active => DeploymentStatus::Active,
        Progress::Reserved => DeploymentStatus::Reserved,
        Progress::Waiting(_) => DeploymentStatus::Waiting,
        Progress::Refused => DeploymentStatus::Refused,
    }
}

fn show_bill(zone: &Zone, bill: &CostChange) -> wire::Bill {
    let priced = |host: &Arc<Node>| wire::PricedHost {
        hostname: host.hostname.clone(),
        flavor: host.flavor.clone(),
        failure_domain: host.site.failure_domain.clone(),
        cost_per_hour: zone.settings().price(host.flavor.as_ref()),
    };
    let [bought, freed] = [&bill.bought, &bill.freed].map(|hosts| zone.named(hosts.iter()).map(priced).collect());
    wire::Bill { bought, freed, change_per_hour: bill.change_per_hour(zone).as_f64() }
}

fn hosts_not_ready(zone: &Zone, members: &[Member], awaited: &[Hostname]) -> ApiError {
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
    ApiError::new(ErrorCode::ParentHostNotReady, message)
}
