//! What a tenant host has for a new node, and for whom.

use std::cmp::{Ordering, Reverse};
use std::ops::BitOr;
use std::sync::Arc;

use types::{ApplicationId, Blame, CloudAccount, ClusterType, FailureDomain, NodeType, Quantity, State, Tenant};

use crate::{Amounts, ClusterSpec, Hardware, Labels, Node};

/// A summary of a host and its children, worked out anew whenever one of them changes.
#[derive(Debug, PartialEq, Eq)]
pub struct Offer {
    /// The resources that the host has left, counting its children in every state.
    pub room: Amounts,
    /// All the host's children, if it has any, are disposable, and the host has no data of nodes that are not on
    /// record.
    pub is_empty: bool,
    pub tags: Tags,
    /// Where `room` lies on a curve that keeps similar rooms together.
    pub(super) position: u64,
    pub host: Arc<Node>,
    pub tenancy: Tenancy,
    pub class: HostClass,
    pub(super) as_spare: Option<SpareRoom>,
}

/// Who may use a host.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tenancy {
    Anyone,
    Tenant(Tenant),
    /// The host is marked for this application, or carries one of its exclusive nodes.
    Application(ApplicationId),
}

/// The traits by which a request accepts or rejects many hosts at once.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct HostClass {
    pub availability: Availability,
    /// The host is yet to become active.
    pub arriving: bool,
    /// No application has a node on the host.
    pub vacant: bool,
    /// A node on the host has failed without ever having been healthy, or its agent cannot run one.
    pub has_failed_starts: bool,
    pub hardware: Hardware,
    pub account: Option<CloudAccount>,
    pub reserved_to: Option<Tenant>,
    pub only_for: Option<ClusterType>,
}

/// Whether a host takes new nodes at all.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Availability {
    Open,
    /// The host is neither active nor on its way to be.
    NotActive,
    /// The host is to be retired or failed.
    Leaving,
    /// The host's agent has fallen silent, or the host has reported a fault.
    Down,
    /// The host is suspended, and may be down for long.
    Suspended,
    /// The host's children have used up its pool.
    NoAddress,
}

/// Ranks hosts as spares; the greatest is the best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SpareRoom {
    memory_gb: Quantity,
    disk_gb: Quantity,
    vcpu: Quantity,
    addresses: usize,
}

impl Offer {
    pub(super) fn is_made_by(node: &Node) -> bool {
        node.node_type == NodeType::Host && node.state != State::Deprovisioned
    }

    pub(super) fn new(host: &Arc<Node>, children: &[Arc<Node>]) -> Self {
        let site = &*host.site;
        let room = host.resources.amounts - children.iter().map(|child| child.resources.amounts).sum();
        let exclusive_owner = || children.iter().filter_map(|child| child.cluster()).find(|cluster| cluster.exclusive);
        let exclusive_to = site.exclusive_to.as_ref().or_else(|| Some(&exclusive_owner()?.owner));
        let tenancy = match (exclusive_to, &site.reserved_to) {
            (Some(application), _) => Tenancy::Application(application.clone()),
            (None, Some(tenant)) => Tenancy::Tenant(tenant.clone()),
            (None, None) => Tenancy::Anyone,
        };
        let class = HostClass {
            availability: availability(host, children),
            arriving: is_arriving(host),
            vacant: children.iter().all(|child| child.allocation.is_none()),
            has_failed_starts: children.iter().any(|child| has_failed_to_start(child)),
            hardware: host.resources.hardware.clone(),
            account: host.account.clone(),
            reserved_to: site.reserved_to.clone(),
            only_for: site.exclusive_to_cluster_type,
        };
        let may_be_spare =
            class.is_in_service() && class.availability != Availability::Down && site.reserved_to.is_none();
        Self {
            room,
            is_empty: !site.has_stray_folders && children.iter().all(|child| child.is_disposable()),
            tags: Tags::of_labels(&site.labels) | Tags::of_domain(site.failure_domain.as_ref()),
            position: position(room),
            host: host.clone(),
            tenancy,
            as_spare: if may_be_spare { spare_room(host, children) } else { None },
            class,
        }
    }

    /// Whether the host is a provider's, and is empty or was when last seen, and nobody has yet decided its fate.
    pub(super) fn is_idle(&self) -> bool {
        let host = &self.host;
        let is_decided = match host.state {
            State::Parked | State::Breakfixed => true,
            State::Reserved | State::Active | State::Inactive => host.retirement.deprovision,
            _ => host.is_disposable(),
        };
        (self.is_empty || host.site.empty_at.is_some()) && !is_decided && host.handle().is_some()
    }

    /// The order within a capacity index, which also decides between hosts that are equally good: among those with the
    /// same room, the newest OS and then the first hostname.
    pub fn precedence(&self, other: &Self) -> Ordering {
        fn rest(offer: &Offer) -> impl Ord {
            (Reverse(&offer.host.status.os_version), &offer.host.hostname)
        }
        (self.position, self.room).cmp(&(other.position, other.room)).then_with(|| rest(self).cmp(&rest(other)))
    }
}

impl HostClass {
    /// Whether the hosts of this class are here to stay, though they may take no new node just now.
    pub fn is_staying(&self) -> bool {
        !matches!(self.availability, Availability::NotActive | Availability::Leaving)
    }

    /// Whether the hosts of this class are staying, and are active.
    pub fn is_in_service(&self) -> bool {
        self.is_staying() && !self.arriving
    }
}

/// Whether a node shows that its host cannot start nodes. A bad release does not count, since a node is failed for its
/// release only once a peer has been healthy with that.
fn has_failed_to_start(node: &Node) -> bool {
    match node.state {
        State::Active => node.health.as_ref().is_some_and(|health| health.blame == Blame::Agent),
        State::Failed => node.status.version.is_none() && node.cluster().is_some_and(ClusterSpec::is_run_by_agents),
        _ => false,
    }
}

fn is_arriving(host: &Node) -> bool {
    matches!(host.state, State::Provisioned | State::Ready | State::Reserved)
}

fn availability(host: &Node, children: &[Arc<Node>]) -> Availability {
    if !host.is_active() && !is_arriving(host) {
        Availability::NotActive
    } else if host.retirement.retire || host.want_to_fail || host.is_retired() {
        Availability::Leaving
    } else if host.suspension().is_some() {
        Availability::Suspended
    } else if host.is_down() {
        Availability::Down
    } else if is_pool_used_up(host, children) {
        Availability::NoAddress
    } else {
        Availability::Open
    }
}

/// Whether a host's children have every slot of its pool. A name or address can also be lost to a node elsewhere, which
/// only `Zone::free_slots` sees.
fn is_pool_used_up(host: &Node, children: &[Arc<Node>]) -> bool {
    let pool = &host.site.pool;
    pool.size().is_some_and(|size| children.len() >= size)
        && pool.slots(&host.hostname).all(|slot| {
            children.binary_search_by(|child| child.hostname.cmp(&slot.hostname)).is_ok()
                || children.iter().any(|child| child.addresses.iter().any(|it| slot.addresses.contains(it)))
        })
}

/// How good a spare a host would be. Children that are on their way out count as gone, so that a host stays the spare
/// while it is being emptied.
fn spare_room(host: &Node, children: &[Arc<Node>]) -> Option<SpareRoom> {
    let staying = || children.iter().filter(|child| child.state != State::Inactive && !child.is_retired());
    let addresses = host.site.pool.size().unwrap_or(usize::MAX).saturating_sub(staying().count());
    let room = host.resources.amounts - staying().map(|child| child.resources.amounts).sum();
    let Amounts { memory_gb, disk_gb, vcpu, .. } = room;
    (addresses > 0).then_some(SpareRoom { memory_gb, disk_gb, vcpu, addresses })
}

/// The Z-order of a room: the bits of four of its amounts, interleaved.
///
/// Each amount is first put on a logarithmic scale, by taking the top of its floating-point form, so that a count of
/// GPUs and terabytes of disk get an equal say. Only the speed of a search depends on this, and which of two equally
/// good hosts comes first.
fn position(room: Amounts) -> u64 {
    let scale = |amount: Quantity| {
        const LEAST: f32 = 0.25;
        let bits = ((amount.as_f64() as f32).max(0.0) + LEAST).to_bits() - LEAST.to_bits();
        u64::from(bits >> 12).min(0xffff)
    };
    let scaled = [room.gpus, room.vcpu, room.memory_gb, room.disk_gb].map(scale);
    (0..16).rev().fold(0, |position, bit| scaled.iter().fold(position, |position, it| position << 1 | it >> bit & 1))
}

/// The labels and failure domains of some hosts, each hashed to one bit. A missing bit proves that no host has the
/// label or is in the domain; a bit that is there proves nothing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tags {
    labels: u64,
    domains: u64,
}

impl Tags {
    pub const EVERY_DOMAIN: Self = Self { labels: 0, domains: u64::MAX };

    pub fn of_labels(labels: &Labels) -> Self {
        let bits =
            labels.iter().map(|(key, value)| 1 << ((hash(key.as_str()) ^ hash(value.as_str()).rotate_left(7)) % 64));
        Self { labels: bits.fold(0, BitOr::bitor), domains: 0 }
    }

    /// Hosts without a domain have a bit to themselves.
    pub fn of_domain(domain: Option<&FailureDomain>) -> Self {
        Self { labels: 0, domains: domain.map_or(1, |domain| 2 << (hash(domain.as_str()) % 63)) }
    }

    /// Whether there may be a host here with all the labels of `wanted`, and one in some domain of `wanted`.
    pub fn may_have(self, wanted: Self) -> bool {
        self.labels & wanted.labels == wanted.labels && self.domains & wanted.domains != 0
    }
}

impl BitOr for Tags {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self { labels: self.labels | other.labels, domains: self.domains | other.domains }
    }
}

/// A hash that is the same for a text in every process, since indexes that were built apart are compared.
pub(super) fn hash(text: &str) -> u64 {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    BuildHasherDefault::<DefaultHasher>::default().hash_one(text)
}
