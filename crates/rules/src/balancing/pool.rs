//! The zone's own load balancers: the one in front of its servers, and a pool of spares, since a cloud takes minutes to
//! make one.

use std::collections::BTreeSet;
use std::sync::Arc;

use types::balancer::{Exposure, Listed};
use types::{ApplicationId, BalancerId, BalancerState, CloudAccount, Invalid, NodeType, State};
use zone::{Backing, Balancer, Draft, Zone};

use super::ports::free_port;
use crate::flags;

/// The largest size of the pool, which is far more than are ever taken before the pool is filled again.
const LARGEST: u64 = 100;

/// A change that brings the zone's own load balancers closer to what they should be.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum PoolChange {
    #[error("make the load balancer of the servers")]
    ForServers(BalancerId, Backing),
    #[error("add a load balancer to the pool")]
    Fill,
    #[error("remove the load balancer {0}, which is no longer wanted")]
    Remove(BalancerId),
}

fn owner(zone: &Zone) -> ApplicationId {
    ApplicationId::fixed(&zone.settings().infrastructure_tenant, "pre-provision")
}

/// The load balancers in the pool, oldest first.
fn entries(zone: &Zone) -> Vec<Arc<Balancer>> {
    let owner = owner(zone);
    let mut entries =
        Vec::from_iter(zone.balancers_of(&owner).filter(|it| it.state != BalancerState::Removable).cloned());
    entries.sort_by_key(|entry| entry.id.name.as_str().parse::<u64>().ok());
    entries
}

fn size(zone: &Zone) -> usize {
    if zone.settings().balancing.is_dedicated() { flags::pooled_balancers(zone).min(LARGEST) as usize } else { 0 }
}

/// Takes out of the pool the oldest load balancer that is ready and has the wanted exposure and account.
pub(super) fn take(draft: &mut Draft, exposure: &Exposure, account: Option<&CloudAccount>) -> Option<Balancer> {
    let matches =
        |it: &Arc<Balancer>| it.instance.is_some() && it.exposure == *exposure && it.account.as_ref() == account;
    let entry = entries(draft).into_iter().find(matches).filter(|_| size(draft) > 0)?;
    draft.delete_balancer(&entry.id);
    Some(Arc::unwrap_or_clone(entry))
}

/// The load balancer that the config servers or controllers are to have.
pub(super) fn of_servers(zone: &Zone) -> Option<(BalancerId, Backing)> {
    let settings = zone.settings();
    let node_type = if settings.controller { NodeType::Controller } else { NodeType::Config };
    let servers = [State::Active, State::Failed, State::Parked].into_iter().flat_map(|it| zone.nodes_in(it, node_type));
    let cluster = servers.filter_map(|server| server.cluster()).find(|_| settings.balancing.for_servers)?;
    let backing = Backing { cluster: cluster.id.clone(), port: settings.balancing.server_port, role: None };
    Some((BalancerId { application: cluster.owner.clone(), name: cluster.id.clone() }, backing))
}

/// The listed load balancers that are not on record, such as those that were made after a backup.
pub fn strays(zone: &Zone, listed: Vec<Listed>) -> Vec<Listed> {
    let known = BTreeSet::from_iter(zone.balancers().map(|balancer| &balancer.seed));
    listed.into_iter().filter(|it| !known.contains(&it.seed)).collect()
}

/// Puts a stray load balancer on record as one that is to be deleted, unless it has come into use since it was listed.
pub fn release(draft: &mut Draft, stray: Listed) -> Result<(), Invalid> {
    for Listed { name, seed, account } in strays(draft, vec![stray]) {
        let id = BalancerId { application: owner(draft), name: name.parse()? };
        let balancer = Balancer { account, ..Balancer::new(id, seed, draft.settings().balancing.port, draft.now()) };
        draft.put_balancer(balancer.in_state(BalancerState::Removable, draft.now()));
    }
    Ok(())
}

/// Withdraws the release of a stray load balancer that an application is about to use again.
pub(super) fn withdraw_release(draft: &mut Draft, seed: &str) {
    let released = draft.balancers_of(&owner(draft)).find(|it| it.seed == seed).map(|it| it.id.clone());
    released.inspect(|id| draft.delete_balancer(id));
}

pub(crate) fn is_own(zone: &Zone, id: &BalancerId) -> bool {
    id.application.belongs_to(&zone.settings().infrastructure_tenant)
}

pub(crate) fn next_change(zone: &Zone) -> Option<PoolChange> {
    let settings = zone.settings();
    let entries = entries(zone);
    let pool = owner(zone);
    let is_outdated = |(id, backing): &(_, Backing)| {
        zone.balancer(id).is_none_or(|it| it.state != BalancerState::Removable && it.backing.as_ref() != Some(backing))
    };
    let own = zone.balancers_from(ApplicationId::before_all_of(&settings.infrastructure_tenant));
    let is_unwanted = |it: &&Arc<Balancer>| match it.id.application == pool {
        true => {
            entries.len() > size(zone) && entries.first() == Some(it) || it.exposure.public != settings.balancing.public
        }
        false => !settings.balancing.for_servers,
    };
    let mut own = own.take_while(|it| is_own(zone, &it.id)).filter(|it| it.state != BalancerState::Removable);
    (of_servers(zone).filter(is_outdated).map(|(id, backing)| PoolChange::ForServers(id, backing)))
        .or_else(|| own.find(is_unwanted).map(|it| PoolChange::Remove(it.id.clone())))
        .or_else(|| (entries.len() < size(zone)).then_some(PoolChange::Fill))
}

#[derive(Debug, thiserror::Error)]
pub enum PoolError {
    #[error(transparent)]
    Endpoint(#[from] super::desired::EndpointProblem),
    #[error(transparent)]
    Name(#[from] types::Invalid),
    #[error(transparent)]
    State(#[from] super::BalancerError),
}

pub(crate) fn apply(draft: &mut Draft, change: PoolChange) -> Result<(), PoolError> {
    draft.tag();
    let settings = draft.settings().clone();
    let now = draft.now();
    let new = |id, seed, port| Balancer {
        account: settings.cloud.account.clone(),
        exposure: Exposure { public: settings.balancing.public, ..Exposure::default() },
        ..Balancer::new(id, seed, port, now)
    };
    let balancer = match change {
        PoolChange::ForServers(id, backing) => {
            let port = || settings.balancing.ports.map_or(Ok(backing.port), |_| free_port(draft));
            let balancer = match draft.balancer(&id) {
                Some(present) => Balancer::clone(present),
                None => new(id.clone(), id.to_string().replace(':', ""), port()?),
            };
            Balancer { backing: Some(backing), ..balancer }
        }
        PoolChange::Fill => {
            draft.control_mut().balancers_pooled += 1;
            let name = draft.control().balancers_pooled.to_string().parse()?;
            let id = BalancerId { application: owner(draft), name };
            new(id.clone(), format!(":{id}:"), settings.balancing.port)
        }
        PoolChange::Remove(id) => return Ok(super::set_state(draft, &id, BalancerState::Removable)?),
    };
    withdraw_release(draft, &balancer.seed);
    draft.put_balancer(balancer);
    Ok(())
}
