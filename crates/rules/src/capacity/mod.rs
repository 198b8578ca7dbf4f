//! Where the nodes would go if hosts were lost.
//!
//! Each node is put on the first host that can take it, so an answer can be too pessimistic, and is never acted on as
//! it is.

mod impact;
mod making_room;
mod simulation;

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use types::{NodeType, State};
use zone::{Amounts, Node, Zone};

pub use self::impact::{Harm, Impact, impact};
pub use self::simulation::Reason;
use self::simulation::Simulation;

/// A host whose nodes could be placed this many times over is as harmless to lose as any.
const MOST_COPIES: usize = 100;

/// A large zone tries fewer copies, so as to rank its hosts with about this many placements. One copy is enough to find
/// a host that cannot be lost.
const PLACEMENTS_TO_RANK: usize = 2_000_000;

pub struct Fleet<'a> {
    zone: &'a Zone,
    /// The hosts, sorted by hostname.
    hosts: Vec<Host<'a>>,
    /// For each size that has been asked about, the positions of the hosts that have room for it and are staying.
    roomy: RefCell<BTreeMap<Amounts, Rc<[usize]>>>,
}

struct Host<'a> {
    node: &'a Arc<Node>,
    children: Vec<&'a Arc<Node>>,
    room: Amounts,
    addresses: usize,
}

/// The result of losing some hosts.
pub struct Loss<'a> {
    pub hosts: Vec<&'a Arc<Node>>,
    /// No host would be left to take a node.
    pub is_total: bool,
    /// The nodes that found a host, up to the first node that has no place.
    pub placed: Vec<Placed<'a>>,
    pub stuck: Option<Stuck<'a>>,
}

pub struct Placed<'a> {
    pub node: &'a Arc<Node>,
    pub host: &'a Arc<Node>,
    /// How many hosts could have taken the node, or 0 if the count was not asked for.
    pub choices: usize,
}

pub struct Stuck<'a> {
    pub node: &'a Arc<Node>,
    /// For each reason, how many hosts it rules out, and how many of those no other reason rules out.
    pub reasons: BTreeMap<Reason, (usize, usize)>,
}

impl Loss<'_> {
    pub fn is_bearable(&self) -> bool {
        !self.is_total && self.stuck.is_none()
    }
}

fn is_in_use(node: &Node) -> bool {
    matches!(node.state, State::Provisioned | State::Ready | State::Reserved | State::Active | State::Inactive)
}

fn wanted(node: &Node) -> &zone::Resources {
    node.cluster().map_or(&node.resources, |cluster| &cluster.requested)
}

impl Host<'_> {
    fn is_staying(&self) -> bool {
        !self.node.retirement.retire && !self.node.want_to_fail
    }
}

impl<'a> Fleet<'a> {
    pub fn of(zone: &'a Zone) -> Self {
        let host = |node: &'a Arc<Node>| {
            let children = zone.children_of(&node.hostname).iter();
            let children = Vec::from_iter(children.filter(|it| it.node_type == NodeType::Tenant && is_in_use(it)));
            let room = node.resources.amounts - children.iter().map(|child| child.resources.amounts).sum();
            let addresses = node.site.pool.size().map_or(usize::MAX, |size| size.saturating_sub(children.len()));
            Host { node, children, room, addresses }
        };
        let mut hosts = Vec::from_iter(zone.nodes_of_type(NodeType::Host).filter(|it| is_in_use(it)).map(host));
        hosts.sort_by_key(|host| &host.node.hostname);
        Self { zone, hosts, roomy: RefCell::default() }
    }

    pub fn size(&self) -> usize {
        self.hosts.len()
    }

    pub fn overcommitted(&self) -> impl Iterator<Item = &'a Arc<Node>> {
        let is_over = |Amounts { vcpu, memory_gb, disk_gb, .. }| vcpu.min(memory_gb).min(disk_gb) < Default::default();
        self.hosts.iter().filter(move |host| is_over(host.room)).map(|host| host.node)
    }

    fn roomy(&self, wanted: Amounts) -> Rc<[usize]> {
        let fits = |(_, host): &(usize, &Host)| host.is_staying() && host.addresses > 0 && host.room.covers(&wanted);
        let find = || self.hosts.iter().enumerate().filter(fits).map(|(position, _)| position).collect();
        self.roomy.borrow_mut().entry(wanted).or_insert_with(find).clone()
    }

    pub fn without(&self, is_lost: impl Fn(&Node) -> bool) -> Loss<'a> {
        let lost = self.hosts.iter().enumerate().filter(|(_, host)| is_lost(host.node)).map(|(position, _)| position);
        Simulation::without(self, &Vec::from_iter(lost)).run(true)
    }

    /// Finds as few hosts as it can whose loss cannot be borne. Returns `None` for a zone without hosts.
    pub fn worst_case(&self, counts_choices: bool) -> Option<Loss<'a>> {
        let nodes: usize = self.hosts.iter().map(|host| host.children.len()).sum();
        let most_copies = (PLACEMENTS_TO_RANK / nodes.max(1)).clamp(1, MOST_COPIES);
        let harmlessness = |(position, host): (usize, &Host)| {
            let size = host.node.resources.amounts;
            let try_copies = || Simulation::without(self, &[position]).copies(most_copies);
            let copies = if host.children.is_empty() { usize::MAX } else { try_copies() };
            (copies, Reverse((size.memory_gb, size.disk_gb, size.vcpu)), position)
        };
        let mut order = Vec::from_iter(self.hosts.iter().enumerate().map(harmlessness));
        order.sort_unstable();
        let order = Vec::from_iter(order.into_iter().map(|(.., position)| position));
        let first = |count: usize| Simulation::without(self, order.get(..count).unwrap_or(&order));
        // Losing more is hardly ever easier, so the count is doubled and then bisected.
        let is_bearable = |count: &usize| first(*count).run(false).is_bearable();
        let most = std::iter::successors(Some(1), |count| Some(2 * count)).find(|count| !is_bearable(count))?;
        let counts = Vec::from_iter(most / 2 + 1..=most);
        let fewest = counts.get(counts.partition_point(is_bearable)).filter(|_| !order.is_empty())?;
        Some(first(*fewest).run(counts_choices))
    }
}
