//! The answers that a zone gives from its indexes, worked out again by looking at every node.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use rules::filter::Filter;
use types::{ClusterType, Hostname, NodeType, State};
use zone::{Amounts, Node, Retirement, Zone};

use crate::harness::{BANK, SHOP, all, the};

pub(super) fn check_queries(zone: &Zone) {
    let scan = Scan::of(zone);
    check_hosts(zone, &scan);
    check_states(zone, &scan);
    check_members(zone, &scan);
    check_filters(zone, &scan);
}

/// Every node, by hostname.
pub(super) struct Scan<'a>(Vec<&'a Node>);

impl<'a> Scan<'a> {
    pub(super) fn of(zone: &'a Zone) -> Self {
        Self(zone.nodes().map(Arc::as_ref).collect())
    }

    fn those(&self, test: impl Fn(&Node) -> bool) -> Vec<&'a Node> {
        self.0.iter().copied().filter(|node| test(node)).collect()
    }

    pub(super) fn tenant_hosts(&self) -> Vec<&'a Node> {
        self.those(|node| node.node_type == NodeType::Host && node.state != State::Deprovisioned)
    }

    pub(super) fn children_of(&self, host: &Node) -> Vec<&'a Node> {
        self.those(|node| node.parent.as_ref() == Some(&host.hostname))
    }

    /// The spares are the hosts with most room. Among equals the last by name wins, since placement takes the first.
    pub(super) fn spares(&self, count: usize) -> Vec<&'a Hostname> {
        let mut ranked = Vec::new();
        for host in self.tenant_hosts().into_iter().filter(|it| is_in_service(it) && it.site.reserved_to.is_none()) {
            let mut staying = self.children_of(host);
            staying.retain(|child| child.state != State::Inactive && !child.is_retired());
            let room = left_of(host, &staying);
            let pool = Some(host.site.pool.addresses.len()).filter(|&size| size > 0).unwrap_or(usize::MAX);
            if pool > staying.len() {
                ranked.push(Reverse((room.memory_gb, room.disk_gb, room.vcpu, pool - staying.len(), &host.hostname)));
            }
        }
        ranked.sort();
        ranked.into_iter().take(count).map(|Reverse((.., hostname))| hostname).collect()
    }
}

pub(super) fn is_in_service(host: &Node) -> bool {
    host.state == State::Active && !host.retirement.retire && !host.want_to_fail && !host.is_retired()
}

pub(super) fn left_of(host: &Node, children: &[&Node]) -> Amounts {
    children.iter().fold(host.resources.amounts, |room, child| room - child.resources.amounts)
}

/// The index must give the very records that the zone has, and not copies that have fallen behind.
#[track_caller]
fn assert_same<'a>(indexed: impl IntoIterator<Item = &'a Arc<Node>>, scanned: &[&Node]) {
    let indexed: Vec<&Node> = indexed.into_iter().map(Arc::as_ref).collect();
    if !indexed.iter().map(|&node| std::ptr::from_ref(node)).eq(scanned.iter().map(|&node| std::ptr::from_ref(node))) {
        assert_eq!(indexed, scanned);
    }
}

fn check_hosts(zone: &Zone, scan: &Scan) {
    for host in scan.those(Node::is_host) {
        let children = scan.children_of(host);
        assert_same(zone.children_of(&host.hostname), &children);
        let is_on_offer = host.node_type == NodeType::Host && host.state != State::Deprovisioned;
        assert_eq!(zone.offer(&host.hostname).map(|offer| offer.room), is_on_offer.then(|| left_of(host, &children)));
    }
    let hosts = scan.tenant_hosts();
    assert_eq!(
        zone.capacity_indexes().map(|(_, _, capacity_index)| capacity_index.hosts()).sum::<usize>(),
        hosts.len()
    );
    assert_eq!(Vec::from_iter(zone.spare_hosts()), scan.spares(zone.settings().spare_hosts));

    let domains = hosts.iter().filter(|host| is_in_service(host)).filter_map(|host| host.site.failure_domain.as_ref());
    assert_eq!(Vec::from_iter(zone.failure_domains()), Vec::from_iter(BTreeSet::from_iter(domains)));
}

fn check_states(zone: &Zone, scan: &Scan) {
    for &node_type in NodeType::ALL {
        let of_type = Scan(scan.those(|node| node.node_type == node_type));
        for &state in State::ALL {
            let expected = of_type.those(|node| node.state == state);
            assert_same(zone.nodes_in(state, node_type), &expected);
            assert_eq!(zone.count(state, node_type), expected.len());
        }
    }
    let is_marked = |node: &Node| {
        let is_leaving = node.allocation.as_ref().is_some_and(|it| it.retired.is_some() || it.removal.is_some());
        is_leaving || node.retirement != Retirement::NONE || node.prefer_to_retire || node.want_to_fail
    };
    assert_same(zone.marked_nodes(), &scan.those(|node| node.state != State::Deprovisioned && is_marked(node)));
}

fn check_members(zone: &Zone, scan: &Scan) {
    let seat = |node: &Node| node.allocation.as_ref().map(|it| (it.cluster.id.clone(), it.index)).unwrap();
    let mut owners: BTreeSet<_> = scan.0.iter().filter_map(|node| node.owner().cloned()).collect();
    owners.insert(the(SHOP));
    for owner in &owners {
        let mut members = Scan(scan.those(|node| node.owner() == Some(owner)));
        members.0.sort_by_key(|node| seat(node));
        assert_same(zone.nodes_of(owner), &members.0);
        for cluster in ["db", "web", "tenant-host"].map(the) {
            assert_same(zone.nodes_of_cluster(owner, &cluster), &members.those(|node| seat(node).0 == cluster));
        }
        if owner.belongs_to(&zone.settings().infrastructure_tenant) {
            let taken: BTreeSet<_> = members.0.iter().map(|node| seat(node).1).collect();
            assert_eq!(Some(zone.lowest_free_index(owner)), (0..).find(|index| !taken.contains(index)));
        }
    }
}

/// One filter for each index that a filter can start from.
fn check_filters(zone: &Zone, scan: &Scan) {
    let check = |filter: Filter, test: &dyn Fn(&Node) -> bool| {
        let is_visible = |node: &Node| filter.states.is_some() || node.state != State::Deprovisioned;
        assert_same(&filter.select(zone), &scan.those(|node| is_visible(node) && test(node)));
    };
    let named: BTreeSet<Hostname> = all("h01 h02 h03 h04 h05 h01-1 h02-2 nobody");
    let bank = the(BANK);
    let none = Filter::default;

    check(none(), &|_| true);
    check(Filter { hostnames: Some(named.clone()), ..none() }, &|node| named.contains(&node.hostname));
    check(Filter { parents: Some(named.clone()), states: Some(all("active")), ..none() }, &|node| {
        node.is_active() && node.parent.as_ref().is_some_and(|parent| named.contains(parent))
    });
    check(Filter { applications: Some(all(BANK)), cluster_types: Some(all("content")), ..none() }, &|node| {
        node.cluster().is_some_and(|it| it.owner == bank && it.cluster_type == ClusterType::Content)
    });
    check(Filter { states: Some(all("failed deprovisioned")), types: Some(all("host tenant")), ..none() }, &|node| {
        matches!(node.state, State::Failed | State::Deprovisioned)
            && matches!(node.node_type, NodeType::Host | NodeType::Tenant)
    });
}
