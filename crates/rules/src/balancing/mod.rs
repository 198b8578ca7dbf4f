//! Load balancers: which clusters have one, whom each routes to, and whether clients can use it.
//!
//! Whom a load balancer is to route to is worked out from the nodes and never stored, so that set changes in the very
//! commit that changes the nodes. A load balancer's record has what its service was told, and a job tells the service
//! the difference.

mod checking;
pub(crate) mod deploying;
mod desired;
pub(crate) mod pool;
mod ports;
mod reals;
mod standbys;

use types::balancer::Spec;
use types::{BalancerId, BalancerState, Timestamp};
use zone::{Balancer, Draft, Zone};

pub use self::checking::{Expectation, find_in_dns};
pub use self::desired::EndpointProblem;
pub use self::pool::{release, strays};
pub use self::reals::{draining_from, reals};
pub(crate) use self::reals::{may_finish, routable};
pub(crate) use self::standbys::admits;
pub use self::standbys::standbys;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum BalancerError {
    #[error("load balancer {0} does not exist")]
    NotFound(BalancerId),
    #[error("load balancer {0} cannot be made {1}, since {2}")]
    WrongState(BalancerId, BalancerState, &'static str),
}

/// Changes a load balancer's state on an operator's order. A load balancer that is made active routes to nothing until
/// its application is next deployed.
pub fn set_state(draft: &mut Draft, id: &BalancerId, state: BalancerState) -> Result<(), BalancerError> {
    use BalancerState::*;
    let balancer = Balancer::clone(draft.balancer(id).ok_or_else(|| BalancerError::NotFound(id.clone()))?);
    let objection = match (balancer.state, state) {
        (from, to) if from == to => None,
        (_, Reserved) => Some("only a new one is"),
        (Removable, _) => Some("it is being deleted; the next deployment makes another"),
        (_, Active) => balancer.instance.is_none().then_some("its service has not made it yet"),
        _ if pool::of_servers(draft).is_some_and(|(of_servers, _)| of_servers == *id) => {
            Some("the zone is reached through it; set load_balancers.for_servers = false first")
        }
        _ => None,
    };
    objection.map_or(Ok(()), |why| Err(BalancerError::WrongState(id.clone(), state, why)))?;
    draft.put_balancer(balancer.in_state(state, draft.now()));
    Ok(())
}

/// Returns all that the service is to know of a load balancer, or `None` before the zone has its tag.
pub fn spec(zone: &Zone, balancer: &Balancer, now: Timestamp) -> Option<Spec> {
    let Balancer { id, seed, account, port, exposure, reals, .. } = balancer.clone();
    let leaving = balancer.leaving.iter().filter(|(_, until)| now < **until).map(|(real, _)| real.clone()).collect();
    let standbys = standbys(zone, balancer, now);
    let zone = zone.control().tag.as_ref()?.zone.clone();
    Some(Spec { zone, seed, id, account, port, exposure, reals, leaving, standbys })
}
