//! What a repack can draw on: spare room, and other hosts' nodes. A host takes part in one repack at most.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::{Host, Node, Partition, Size, Work};

/// The number of hosts whose room is tried for one node.
const ROOMS: usize = 3;

type Donor<'a> = (&'a Host, &'a Node);

pub(crate) struct Supply<'a> {
    partition: &'a Partition<'a>,
    taken: BTreeSet<usize>,
    /// The hosts that have room for something, those with least first.
    roomy: Vec<&'a Host>,
    /// For each kind, the hosts that have room for one such node, those with least room first.
    fitting: BTreeMap<usize, Vec<&'a Host>>,
    /// For each cluster, how many of the fitting hosts have been tried, and the hosts that were found.
    found: BTreeMap<usize, (usize, Vec<&'a Host>)>,
    /// The nodes that other hosts can give, by kind and cluster, the easiest to take first.
    donors: BTreeMap<usize, BTreeMap<usize, VecDeque<Donor<'a>>>>,
}

impl<'a> Supply<'a> {
    /// `pool` has the hosts that may be emptied for their nodes' sake.
    pub(crate) fn new(partition: &'a Partition<'a>, pool: &[&'a Host]) -> Self {
        let sizes = || partition.hosts.iter().flat_map(|host| &host.nodes).map(|node| node.kind.size);
        let least = sizes().reduce(|least, size| least.zip(size, Ord::min)).unwrap_or_default();
        let most = sizes().fold(Size::default(), |most, size| most.zip(size, Ord::max));
        let mut roomy =
            Vec::from_iter(partition.hosts.iter().filter(|host| host.seats > 0 && host.room.covers(&least)));
        roomy.sort_by_cached_key(|host| {
            host.room.zip(most, |room, most| room.min(most.saturating_mul(4))).share_of(&most).to_bits()
        });

        let mut nodes = Vec::from_iter(pool.iter().flat_map(|&host| host.nodes.iter().map(move |node| (host, node))));
        nodes.sort_by_key(|(host, node)| (host.nodes.len(), Reverse(node.stay.to_bits())));
        let mut donors = BTreeMap::<_, BTreeMap<_, VecDeque<_>>>::new();
        for (host, node) in nodes {
            donors.entry(node.kind.id).or_default().entry(node.cluster.id).or_default().push_back((host, node));
        }
        Self { partition, taken: BTreeSet::new(), roomy, fitting: BTreeMap::new(), found: BTreeMap::new(), donors }
    }

    pub(crate) fn take(&mut self, host: &Host) {
        self.taken.insert(host.id);
    }

    pub(crate) fn is_taken(&self, host: &Host) -> bool {
        self.taken.contains(&host.id)
    }

    /// The tightest rooms for a node, other than on hosts that are `leaving`.
    pub(crate) fn rooms(&mut self, node: &Node, leaving: &[&Host], work: &mut Work) -> Vec<&'a Host> {
        let fitting = self.fitting.entry(node.kind.id).or_insert_with(|| {
            work.spend(self.roomy.len() / 8);
            self.roomy.iter().copied().filter(|host| host.room.covers(&node.kind.size)).collect()
        });
        let (next, found) = self.found.entry(node.cluster.id).or_default();
        found.retain(|host| !self.taken.contains(&host.id));
        while found.len() < ROOMS + leaving.len()
            && let Some(&host) = fitting.get(*next)
        {
            *next += 1;
            work.spend(4);
            found.extend((!self.taken.contains(&host.id) && (self.partition.admits)(host, node)).then_some(host));
        }
        found.iter().copied().filter(|host| leaving.iter().all(|it| it.id != host.id)).take(ROOMS).collect()
    }

    /// Finds a node of this kind that `will_do`, with its host. The best node stays for `stay`. Next best is a node
    /// with few others to displace, and then a node of a large cluster, since small clusters are needed to go with
    /// large ones.
    pub(crate) fn donor(
        &mut self,
        kind: usize,
        stay: f64,
        will_do: impl Fn(&Host, &Node) -> bool,
        work: &mut Work,
    ) -> Option<Donor<'a>> {
        let clusters = self.donors.get_mut(&kind)?;
        work.spend(2 * clusters.len());
        let heads = clusters.values_mut().filter_map(|queue| {
            while queue.pop_front_if(|(host, _)| self.taken.contains(&host.id)).is_some() {}
            let is_free = |(host, node): &&(&Host, &Node)| !self.taken.contains(&host.id) && will_do(host, node);
            let &(host, node) = queue.iter().take(4).find(is_free)?;
            Some(((Reverse(node.stay.min(stay).to_bits()), host.nodes.len(), Reverse(queue.len())), (host, node)))
        });
        heads.min_by_key(|(rank, _)| *rank).map(|(_, donor)| donor)
    }
}
