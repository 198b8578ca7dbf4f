//! What a deployment does with load balancers. Preparing makes the records, and never changes whom a load balancer
//! routes to or admits. Activation waits until the service has made each load balancer.

use std::collections::BTreeMap;
use std::sync::Arc;

use types::balancer::Exposure;
use types::{ApplicationId, BalancerId, BalancerState, ClusterId};
use zone::{Balancer, Document, Draft, Zone};

use super::desired::{DesiredBalancer, EndpointProblem, desired_balancers, valid_balancers};
use super::pool;
use super::ports::{check_port, free_port};
use crate::flags;

/// What an owner should know about a cluster's load balancer.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Notice {
    #[error("it gets no endpoint, since the zone has no load_balancers.service")]
    NoService,
    /// The text says how the present load balancer differs from the wanted one.
    #[error("its load balancer {0}, so it is deleted and made anew; the endpoint is down meanwhile")]
    Replaced(String),
    #[error(
        "its endpoint sends to port {0} at once, and a node is out of reach until it listens there; \
                 to avoid that, deploy it with both ports first"
    )]
    ServedPortChanges(u16),
    #[error("its endpoint moves to port {0}, and clients of the old one are cut off")]
    ListenChanges(u16),
}

/// Why a deployment cannot have a load balancer yet.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Unready {
    /// A load balancer that had to be replaced is gone, and only preparing makes another.
    NoRecord,
    NoInstance,
    Refused(String),
}

pub(crate) fn prepare(
    draft: &mut Draft,
    owner: &ApplicationId,
    document: &Document,
) -> Result<Vec<(ClusterId, Notice)>, (ClusterId, EndpointProblem)> {
    if draft.settings().balancing.service.is_none() {
        let asking =
            document.clusters.iter().filter(|(_, request)| request.endpoint.is_some() || !request.endpoints.is_empty());
        return Ok(asking.map(|(cluster, _)| (cluster.clone(), Notice::NoService)).collect());
    }
    let mut notices = Vec::new();
    let mut named = BTreeMap::new();
    let all_desired = desired_balancers(draft, owner, document).map(|(id, desired)| (id.clone(), desired));
    for (cluster, desired) in Vec::from_iter(all_desired) {
        let reserved = desired.and_then(|desired| match named.insert(desired.id.clone(), cluster.clone()) {
            Some(_) if document.requests().any(|(_, it)| it.endpoints.contains_key(&desired.id.name)) => {
                Err(EndpointProblem::Twice(desired.id.name))
            }
            Some(name) => Err(EndpointProblem::SameName(BalancerId { name, ..desired.id })),
            None => reserve(draft, desired),
        });
        let notice = reserved.map_err(|problem| (cluster.clone(), problem))?;
        notices.extend(notice.map(|notice| (cluster, notice)));
    }
    Ok(notices)
}

fn reserve(draft: &mut Draft, desired: DesiredBalancer) -> Result<Option<Notice>, EndpointProblem> {
    let Some(present) = draft.balancer(&desired.id).map(|it| Balancer::clone(it)) else {
        return create(draft, desired).map(|()| None);
    };
    match desired.conflict_with(draft, &present).filter(|_| present.state != BalancerState::Removable) {
        Some(conflict) => {
            desired.port.map_or(Ok(()), |port| check_port(draft, &desired.id, port))?;
            draft.put_balancer(present.in_state(BalancerState::Removable, draft.now()));
            Ok(Some(Notice::Replaced(conflict)))
        }
        None => {
            // The service may have refused the load balancer for its port, which can be changed freely until the load
            // balancer exists.
            let port = desired.port.filter(|_| present.instance.is_none()).unwrap_or(present.port);
            let served = present.backing.as_ref().map(|backing| backing.port);
            let advice = match (desired.port.filter(|&wanted| wanted != port), desired.backing.port) {
                (_, wanted) if served.is_some_and(|it| it != wanted) => Some(Notice::ServedPortChanges(wanted)),
                (listen, _) => listen.map(Notice::ListenChanges),
            };
            draft.put_balancer(Balancer { refusal: None, port, ..present });
            Ok(advice)
        }
    }
}

fn create(draft: &mut Draft, desired: DesiredBalancer) -> Result<(), EndpointProblem> {
    let DesiredBalancer { id, port, exposure, account, .. } = desired;
    if let Some(other) = with_same_name(draft, &id) {
        return Err(EndpointProblem::SameName(other.id.clone()));
    }
    let port = port.map_or_else(|| free_port(draft), |port| check_port(draft, &id, port).map(|()| port))?;
    let pooled = pool::take(draft, &exposure, account.as_ref());
    let (seed, instance) = pooled.map_or_else(|| (format!(":{id}:"), None), |it| (it.seed, it.instance));
    pool::withdraw_release(draft, &seed);
    // The rest of the exposure is set at activation.
    let exposure = Exposure { public: exposure.public, ..Exposure::default() };
    draft.tag();
    draft.put_balancer(Balancer { account, exposure, instance, ..Balancer::new(id, seed, port, draft.now()) });
    Ok(())
}

/// Finds another load balancer whose endpoint would have the same name, since a name leaves out a cluster or an
/// instance that is `default`.
fn with_same_name<'a>(zone: &'a Zone, id: &BalancerId) -> Option<&'a Arc<Balancer>> {
    fn words(id: &BalancerId) -> ([&str; 2], Vec<&str>) {
        let [tenant, application, instance] = id.application.parts();
        ([tenant, application], [id.name.as_str(), instance].into_iter().filter(|&word| word != "default").collect())
    }
    let tenant = id.application.tenant();
    let own = words(id);
    let of_tenant = zone.balancers_from(ApplicationId::before_all_of(&tenant));
    of_tenant.take_while(|it| it.id.application.belongs_to(&tenant)).find(|other| words(&other.id) == own)
}

pub(crate) fn unready(zone: &Zone, owner: &ApplicationId, document: &Document) -> Vec<(BalancerId, Unready)> {
    let problem = |DesiredBalancer { id, .. }| {
        let problem = match zone.balancer(&id).map(Arc::as_ref) {
            None => Unready::NoRecord,
            Some(Balancer { state: BalancerState::Removable, .. }) => Unready::NoInstance,
            Some(Balancer { refusal: Some(refusal), .. }) => Unready::Refused(refusal.clone()),
            Some(balancer) => balancer.instance.is_none().then_some(Unready::NoInstance)?,
        };
        Some((id, problem))
    };
    valid_balancers(zone, owner, document).filter_map(problem).collect()
}

/// Whether a cluster that has nodes wants this load balancer, now or once its next deployment is activated.
pub(crate) fn is_wanted(zone: &Zone, id: &BalancerId) -> bool {
    let Some(application) = zone.application(&id.application) else { return false };
    let documents = [application.document.as_ref(), application.accepted_document(), application.latest_document()];
    let desired = documents.into_iter().flatten().flat_map(|document| valid_balancers(zone, &application.id, document));
    let mut nodes =
        desired.filter(|it| it.id == *id).flat_map(|it| zone.nodes_of_cluster(&id.application, &it.backing.cluster));
    nodes.any(|node| node.state.needs_allocation())
}

/// Puts the nodes behind each load balancer that the document has, and takes them from behind all others.
pub(crate) fn activate(draft: &mut Draft, owner: &ApplicationId, document: &Document) {
    let mut all_desired = BTreeMap::from_iter(valid_balancers(draft, owner, document).map(|it| (it.id.clone(), it)));
    let is_in_use = |it: &&Arc<Balancer>| it.state != BalancerState::Removable && it.instance.is_some();
    for before in Vec::from_iter(draft.balancers_of(owner).filter(is_in_use).map(|it| Balancer::clone(it))) {
        let after = match all_desired.remove(&before.id) {
            Some(DesiredBalancer { backing, port, exposure, .. }) => {
                let port = port.unwrap_or(before.port);
                let is_settled = before.is_settled && (port, &exposure) == (before.port, &before.exposure);
                let backing = (!flags::deactivates_routing(draft, owner)).then_some(backing);
                Balancer { backing, port, exposure, is_settled, ..before.in_state(BalancerState::Active, draft.now()) }
            }
            None if before.state == BalancerState::Active => before.in_state(BalancerState::Inactive, draft.now()),
            None => continue,
        };
        draft.put_balancer(after);
    }
}

/// Deactivates an application's load balancers. They are kept for a while, so that an application which comes back has
/// its old addresses.
pub(crate) fn remove(draft: &mut Draft, owner: &ApplicationId) {
    let kept = draft.balancers_of(owner).filter(|balancer| balancer.state != BalancerState::Removable);
    for balancer in Vec::from_iter(kept.map(|it| Balancer::clone(it))) {
        draft.put_balancer(balancer.in_state(BalancerState::Inactive, draft.now()));
    }
}
