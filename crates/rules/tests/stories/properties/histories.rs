//! Long random histories, with everything checked after every step.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use proptest::bool::weighted;
use proptest::collection::vec;
use rules::deployment::{Deployment, Progress};
use types::{Environment, NodeType, Profile, Spread, State};
use zone::{Member, Zone};

use super::operations::{OperationResult, any_operation};
use super::strategies::any_host;
use super::{for_all, scans};
use crate::harness::*;

/// How far the histories got.
#[derive(Default)]
struct Reach {
    done: usize,
    refused: usize,
    states: BTreeSet<State>,
    actions: BTreeSet<types::Action>,
}

#[test]
fn whatever_is_done_to_a_zone_it_stays_sound_and_its_indexes_agree_with_a_scan() {
    let reach = RefCell::new(Reach::default());
    let histories = (weighted(0.8), 0..=2_usize, vec(any_host(), 12..20), vec(any_operation(), 0..140));
    for_all(30, histories, |(prod, spares, hosts, operations)| {
        let environment = if prod { Environment::Prod } else { Environment::Perf };
        let mut world = World::of(Profile::Generic, environment).configured(|it| it.spare_hosts = spares);
        let hosts: Vec<_> = hosts.iter().map(|host| world.next_host(host)).collect();
        world.commission(hosts);

        let mut reach = reach.borrow_mut();
        for operation in operations {
            let before = world.zone.clone();
            match operation.apply(&mut world) {
                None => continue,
                Some(OperationResult::Refused) => {
                    reach.refused += 1;
                    continue;
                }
                Some(OperationResult::Done) => {}
                Some(OperationResult::Converged(deployment)) => check_deployment(&before, &world.zone, &deployment),
            }
            scans::check_queries(&world.zone);
            reach.done += 1;
            reach.states.extend(world.changes.nodes.iter().map(|change| change.record().state));
            reach.actions.extend(world.changes.notes().iter().map(|note| note.action));
        }
    });

    let Reach { done, refused, mut states, actions } = reach.into_inner();
    assert!(done > 4 * refused, "only {done} operations succeeded, and {refused} were refused");
    // A readied node is in service before the commit ends.
    states.insert(State::Ready);
    assert_eq!(Vec::from_iter(states), State::ALL);
    assert_eq!(Vec::from_iter(actions), types::Action::ALL);
}

/// A deployment that succeeds gives each cluster what its document asks for.
fn check_deployment(before: &Zone, zone: &Zone, deployment: &Deployment) {
    assert_eq!(deployment.progress, Progress::Active);
    let owner = &deployment.members[0].cluster.owner;
    let active =
        zone.nodes().filter(|it| it.node_type == NodeType::Tenant && it.is_active() && it.owner() == Some(owner));
    let listed = deployment.members.iter().map(|member| &member.hostname);
    assert_eq!(BTreeSet::from_iter(active.map(|node| &node.hostname)), BTreeSet::from_iter(listed));

    let document = zone.application(owner).unwrap().document.clone().unwrap();
    for (id, request) in &document.clusters {
        let size = rules::sizing::limits_of(zone, owner, &document, id, request).min();
        let mut groups = BTreeMap::new();
        let mut domains = BTreeMap::new();
        for member in deployment.members.iter().filter(|it| it.cluster.id == *id && it.retired.is_none()) {
            let site = &zone.host_of(zone.node(&member.hostname).unwrap()).unwrap().site;
            assert!(member.resources.is_compatible_with(&size.resources), "{member:?}");
            assert!(request.host_labels.iter().all(|(key, value)| site.labels.get(key) == Some(value)));
            *groups.entry(member.group).or_insert(0) += 1;
            *domains.entry(site.failure_domain.as_ref()).or_insert(0) += 1;
        }
        assert_eq!(groups, (0..size.groups).map(|group| (group, size.nodes / size.groups)).collect());
        if request.spread == Spread::Required {
            assert!(domains.iter().all(|(domain, &nodes)| domain.is_some() && Some(nodes) <= request.max_per_domain));
        }
    }
    for member in &deployment.members {
        check_continuity(before, member);
        check_ports(zone, member);
    }
}

/// A node keeps its index, and its size for as long as it is retired.
fn check_continuity(before: &Zone, member: &Member) {
    let Some(node) = before.node(&member.hostname).filter(|node| node.is_active()) else { return };
    assert_eq!(node.allocation.as_ref().unwrap().index, member.index);
    assert!(member.retired.is_none() || member.resources == node.resources);
}

/// A node that counts has its ports to itself among those that are active on its address.
fn check_ports(zone: &Zone, member: &Member) {
    let node = zone.node(&member.hostname).unwrap();
    if member.retired.is_some() || !node.addresses.is_empty() {
        return;
    }
    for other in zone.nodes().filter(|it| it.parent == node.parent && it.hostname != node.hostname && it.is_active()) {
        let is_taken = |port| other.cluster().unwrap().ports().any(|taken| taken == port);
        assert!(!member.cluster.ports().any(is_taken), "{node} and {other} share a port");
    }
}
