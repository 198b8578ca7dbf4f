//! The ports on which load balancers listen, where the service has a fixed range of them.

use std::collections::BTreeSet;

use types::BalancerId;
use zone::Zone;

use super::desired::EndpointProblem;

/// The lowest of the service's ports that no load balancer has.
pub(super) fn free_port(zone: &Zone) -> Result<u16, EndpointProblem> {
    let ports = zone.settings().balancing.ports.unwrap_or_default();
    let taken = BTreeSet::from_iter(zone.balancers().map(|balancer| balancer.port));
    let mut all = (ports.min()..=ports.max()).filter_map(|port| u16::try_from(port).ok());
    all.find(|port| !taken.contains(port)).ok_or(EndpointProblem::NoPortLeft(ports))
}

pub(super) fn check_port(zone: &Zone, id: &BalancerId, port: u16) -> Result<(), EndpointProblem> {
    let rivals = zone.settings().balancing.ports.iter().flat_map(|_| zone.balancers());
    rivals
        .filter(|it| it.port == port && it.id != *id)
        .try_for_each(|it| Err(EndpointProblem::PortTaken(port, it.id.clone())))
}
