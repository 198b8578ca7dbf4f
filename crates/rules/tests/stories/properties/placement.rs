//! Placement against a naive scan of every host, on random fleets that are partly in use.

use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use rules::deployment::DeployError;
use rules::lifecycle;
use rules::placement::{Slots, leftover_score};
use types::{Agent, ClusterType, DiskSpeed, NodeType, Quantity, Spread, State, StorageType};
use zone::{Allocation, Amounts, ClusterSpec, Draft, Node, Resources, Zone};

use super::for_all;
use super::scans::{Scan, is_in_service, left_of};
use super::strategies::{any_application, any_cluster, any_host, any_node_size};
use crate::harness::*;

#[test]
fn a_cluster_is_refused_only_for_want_of_hosts_and_otherwise_gets_the_best() {
    let placed = Cell::new(0);
    let refused = Cell::new(0);
    let fleets = vec((any_host(), vec(any_neighbour(), 0..3), option::weighted(0.12, any_error_kind())), 4..48);
    let cases = (fleets, 0..=2_usize, any_cluster("db", ClusterType::Content, 3, 3), 0..=2_u32);
    for_all(300, cases, |(fleet, spares, cluster, growth)| {
        let mut world = build(fleet).configured(|it| it.spare_hosts = spares);
        let is_placed = check_deployment(&mut world, &cluster);
        (if is_placed { &placed } else { &refused }).update(|count| count + 1);
        if !is_placed {
            return;
        }

        // With members in place and one of them failed, spreading has a past and the spares may be used.
        let first = world.zone.nodes_of_cluster(&the(SHOP), &cluster.id).next().unwrap().hostname.clone();
        world.must(Fail, first.as_str());
        let size = cluster.request.size.min();
        let nodes = types::Range::exactly(size.nodes + growth * size.groups);
        check_deployment(&mut world, &cluster.with(|it| it.size.nodes = nodes));
    });
    let placed = placed.get();
    let refused = refused.get();
    assert!(placed > refused && refused > placed / 10, "{placed} were placed and {refused} refused");
}

/// A node that is on a host before the cluster comes.
#[derive(Debug, Clone)]
struct Neighbour {
    owner: Option<&'static str>,
    size: &'static str,
    exclusive: bool,
    port: Option<u16>,
}

fn any_neighbour() -> impl Strategy<Value = Neighbour> {
    let owner = option::weighted(0.85, any_application());
    (owner, any_node_size(), proptest::bool::weighted(0.1), option::weighted(0.3, 80..=81_u16))
        .prop_map(|(owner, size, exclusive, port)| Neighbour { owner, size, exclusive, port })
}

fn any_error_kind() -> impl Strategy<Value = Verb> {
    select(&[Suspend, Retire, Park])
}

fn build(fleet: Vec<(Host, Vec<Neighbour>, Option<Verb>)>) -> World {
    let mut world = World::new();
    let hosts: Vec<_> = fleet.iter().map(|(host, ..)| world.next_host(host)).collect();
    world.run(|draft| {
        for (host, (_, neighbours, error_kind)) in hosts.iter().zip(fleet) {
            lifecycle::add(draft, vec![host.clone()], Agent::Operator).unwrap();
            Ready.apply(draft, &host.hostname).unwrap();
            neighbours.into_iter().for_each(|neighbour| neighbour.move_in(draft, host));
            error_kind.into_iter().for_each(|verb| verb.apply(draft, &host.hostname).unwrap());
        }
    });
    world
}

impl Neighbour {
    /// The neighbour is parked, so that the deployment under test leaves it alone. A parked node still takes its room.
    fn move_in(self, draft: &mut Draft, host: &Node) {
        let resources = Resources::new(amounts(self.size), host.resources.hardware.clone());
        let has_room = draft.room_on(host).covers(&resources.amounts);
        let Some(slot) = draft.free_slots(host).next().filter(|_| has_room) else { return };
        let cluster = |owner| ClusterSpec {
            owner: the(owner),
            id: the("neighbour"),
            cluster_type: ClusterType::Container,
            version: the("1"),
            exclusive: self.exclusive,
            stateful: false,
            disruption: zone::DisruptionPolicy::default(),
            requested: resources.clone(),
            run: self.port.map(|port| types::Run { ports: [(the("http"), port.into())].into(), ..Default::default() }),
        };
        draft.put(Node {
            state: State::Parked,
            parent: Some(host.hostname.clone()),
            addresses: slot.addresses,
            allocation: self.owner.map(|owner| Allocation::new(Arc::new(cluster(owner)), 0, 0)),
            ..Node::new(slot.hostname, NodeType::Tenant, resources)
        });
    }
}

/// Deploys the shop with this cluster, compares the result with the scan, and says whether it was placed.
fn check_deployment(world: &mut World, cluster: &Cluster) -> bool {
    let before = world.zone.clone();
    let Some(mut oracle) = Oracle::new(&before, cluster) else { return false };
    let needed = cluster.request.size.nodes.min() as usize - oracle.taken.len();
    match world.try_deploy(SHOP, [cluster.clone()]) {
        Ok(deployment) => {
            let new: Vec<_> = deployment.members.iter().filter(|it| before.node(&it.hostname).is_none()).collect();
            assert_eq!(new.len(), needed);
            for member in new {
                let host = world.zone.node(&member.hostname).unwrap().parent.clone().unwrap();
                oracle.check_choice(before.node(&host).unwrap());
            }
            true
        }
        Err(DeployError::NoRoom { shortage, .. }) => {
            let hosts = oracle.hosts.len();
            let found = std::iter::from_fn(|| oracle.take_any()).count();
            assert!(found < needed, "{found} hosts could have taken a node, and yet: {shortage}");
            assert_eq!((shortage.needed, shortage.found), (needed, found));
            assert_eq!(found + shortage.ruled_out.values().sum::<usize>(), hosts, "{shortage}");
            false
        }
        Err(other) => panic!("{other}"),
    }
}

/// Placement as it is documented, one node at a time and with no index.
struct Oracle<'a> {
    cluster: &'a Cluster,
    wanted: Amounts,
    hosts: Vec<Seen<'a>>,
    /// The hosts of the nodes that count towards the cluster.
    taken: Vec<&'a Node>,
    has_failure: bool,
    /// Placement compares only the 16 tightest sizes of free room, so among more the best host is unpredictable.
    slots: Option<Slots>,
}

struct Seen<'a> {
    host: &'a Node,
    children: Vec<&'a Node>,
    room: Amounts,
    spare: bool,
}

impl<'a> Oracle<'a> {
    /// Returns no oracle if a member is on a spare, since the deployment then does more than add nodes.
    fn new(zone: &'a Zone, cluster: &'a Cluster) -> Option<Self> {
        let scan = Scan::of(zone);
        let spares = scan.spares(zone.settings().spare_hosts);
        let see = |host: &'a Node| {
            let children = scan.children_of(host);
            Seen { host, room: left_of(host, &children), children, spare: spares.contains(&&host.hostname) }
        };
        let hosts: Vec<_> = scan.tenant_hosts().into_iter().map(see).collect();
        let with_member = |state| {
            hosts.iter().filter(move |it| it.children.iter().any(|child| child.state == state && is_member(child)))
        };
        if with_member(State::Active).any(|it| it.spare) {
            return None;
        }
        let taken = with_member(State::Active).map(|it| it.host).collect();
        let has_failure = with_member(State::Failed).next().is_some();
        let wanted = Amounts { bandwidth_gbps: Quantity::hundredths(30), ..cluster.request.size.least };
        let rooms = BTreeSet::from_iter(hosts.iter().map(|it| it.room).filter(|room| room.covers(&wanted)));
        let slots = (rooms.len() <= 16).then(|| Slots::of(zone));
        Some(Self { cluster, wanted, slots, hosts, taken, has_failure })
    }

    /// Where each group is to have a domain, the host need only be eligible.
    fn check_choice(&mut self, host: &'a Node) {
        let chosen = self.eligible().find(|it| it.host.hostname == host.hostname);
        let chosen = chosen.unwrap_or_else(|| panic!("{host} cannot take a node"));
        for other in self.eligible().filter(|_| self.cluster.request.spread != Spread::PerGroup) {
            let last_resort = |it: &Seen<'a>| (Reverse(&it.host.status.os_version), &it.host.hostname);
            let order = self.merit(chosen).cmp(&self.merit(other));
            let is_as_good = match chosen.room == other.room {
                true => order.then(last_resort(chosen).cmp(&last_resort(other))).is_le(),
                false => order.is_le(),
            };
            assert!(is_as_good, "{host} was chosen, though {} is better", other.host);
        }
        self.taken.push(host);
    }

    fn take_any(&mut self) -> Option<()> {
        let host = self.eligible().next()?.host;
        self.taken.push(host);
        Some(())
    }

    /// A lower score is better.
    fn merit(&self, seen: &Seen) -> impl Ord + use<> {
        let site = &seen.host.site;
        let hardware = &seen.host.resources.hardware;
        (
            seen.spare,
            site.reserved_to.is_none(),
            self.nodes_in_domain_of(seen.host),
            site.switch.is_some() && self.taken.iter().any(|host| host.site.switch == site.switch),
            (hardware.disk_speed == DiskSpeed::Fast, hardware.storage_type == StorageType::Local),
            self.slots.as_ref().map(|it| (it.loss(seen.room, self.wanted), leftover_score(seen.room - self.wanted))),
        )
    }

    fn nodes_in_domain_of(&self, host: &Node) -> u32 {
        let domain = &host.site.failure_domain;
        self.taken.iter().filter(|other| domain.is_some() && other.site.failure_domain == *domain).count() as u32
    }

    fn eligible(&self) -> impl Iterator<Item = &Seen<'a>> {
        self.hosts.iter().filter(|seen| self.can_carry(seen) && self.is_open_to_us(seen) && self.suits_us(seen))
    }

    fn can_carry(&self, Seen { host, children, room, .. }: &Seen) -> bool {
        let pool = host.site.pool.addresses.len();
        let speed = self.cluster.request.size.hardware.disk_speed;
        is_in_service(host)
            && host.suspension().is_none()
            && room.covers(&self.wanted)
            && (speed == DiskSpeed::Any || speed == host.resources.hardware.disk_speed)
            && (pool == 0 || children.len() < pool)
    }

    fn is_open_to_us(&self, Seen { host, children, spare, .. }: &Seen) -> bool {
        let site = &host.site;
        let request = &self.cluster.request;
        let mut strangers = children.iter().filter_map(|it| it.cluster()).filter(|it| it.owner.as_str() != SHOP);
        (self.has_failure || !spare)
            && site.reserved_to.as_ref().is_none_or(|tenant| tenant.as_str() == "shop")
            && site.exclusive_to.as_ref().is_none_or(|owner| owner.as_str() == SHOP)
            && site.exclusive_to_cluster_type.is_none_or(|only| only == request.cluster_type)
            && !strangers.any(|stranger| stranger.exclusive || request.exclusive)
    }

    fn suits_us(&self, Seen { host, children, .. }: &Seen) -> bool {
        let site = &host.site;
        let request = &self.cluster.request;
        let ports_in_use: Vec<_> = children.iter().filter_map(|it| it.cluster()).flat_map(|it| it.ports()).collect();
        let is_port_taken =
            request.run.iter().flat_map(|run| run.ports.values()).any(|it| ports_in_use.contains(&it.number));
        let ports_clash = is_port_taken && site.pool.addresses.is_empty();
        let has_share = |most| site.failure_domain.is_some() && self.nodes_in_domain_of(host) < most;
        !children.iter().any(|child| is_member(child))
            && !self.taken.iter().any(|other| other.hostname == host.hostname)
            && request.host_labels.iter().all(|(key, value)| site.labels.get(key) == Some(value))
            && !ports_clash
            && request.max_per_domain.is_none_or(has_share)
    }
}

fn is_member(node: &Node) -> bool {
    node.cluster().is_some_and(|cluster| cluster.id.as_str() == "db")
}
