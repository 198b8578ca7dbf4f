//! Simulating the placement of lost hosts' nodes on the remaining hosts.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use types::{ApplicationId, ClusterId, FailureDomain, Spread};
use zone::{Amounts, ClusterRequest, ClusterSpec, Dimension, Node};

use super::{Fleet, Host, Loss, Placed, Stuck, wanted};
use crate::placement::{count_each, has_port_taken};

/// The reason why a host cannot take a node. Each message reads as the end of "3 hosts …".
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Reason {
    #[error("short of {}", .0.name())]
    Short(Dimension),
    #[error("with the wrong {0}")]
    Hardware(&'static str),
    #[error("without a free address")]
    NoAddress,
    #[error("kept for others, or barred by where its cluster is and may be")]
    Policy,
}

pub(super) struct Simulation<'f, 'a> {
    fleet: &'f Fleet<'a>,
    /// The positions of the lost hosts, in the order in which they are lost.
    order: Vec<usize>,
    lost: BTreeSet<usize>,
    /// The nodes that each host has been given, and what they take.
    given: BTreeMap<usize, (Vec<&'a Arc<Node>>, Amounts)>,
    /// The number of nodes in each domain, for each cluster that has a limit per domain.
    domains: BTreeMap<(&'a ApplicationId, &'a ClusterId), BTreeMap<&'a FailureDomain, usize>>,
}

impl<'a> Fleet<'a> {
    fn request(&self, cluster: &ClusterSpec) -> Option<&'a ClusterRequest> {
        self.zone.application(&cluster.owner)?.document.as_ref()?.clusters.get(&cluster.id).map(Box::as_ref)
    }

    /// What rules a host out whatever room it has, given the nodes that would be on it.
    pub(super) fn objection<'n>(
        &self,
        node: &Node,
        host: &Node,
        neighbours: impl Iterator<Item = &'n &'n Arc<Node>>,
    ) -> [Option<Reason>; 2] {
        let is_barred = |cluster: &ClusterSpec| {
            let site = &host.site;
            let clashes = |other: &ClusterSpec| {
                other.is_same_cluster(cluster)
                    || ((other.exclusive || cluster.exclusive) && other.owner != cluster.owner)
            };
            let mut labels = self.request(cluster).into_iter().flat_map(|request| &request.host_labels);
            site.reserved_to.as_ref().is_some_and(|tenant| !cluster.owner.belongs_to(tenant))
                || site.exclusive_to.as_ref().is_some_and(|owner| *owner != cluster.owner)
                || neighbours.filter_map(|neighbour| neighbour.cluster()).any(clashes)
                || labels.any(|(key, value)| site.labels.get(key) != Some(value))
                || has_port_taken(self.zone, host, cluster)
        };
        let unlike = host.resources.hardware.unlike(&wanted(node).hardware);
        [unlike.map(Reason::Hardware), node.cluster().is_some_and(is_barred).then_some(Reason::Policy)]
    }
}

impl<'f, 'a> Simulation<'f, 'a> {
    pub(super) fn without(fleet: &'f Fleet<'a>, lost: &[usize]) -> Self {
        let order = lost.to_vec();
        Self { fleet, order, lost: lost.iter().copied().collect(), given: BTreeMap::new(), domains: BTreeMap::new() }
    }

    fn lost_hosts(&self) -> Vec<&'f Host<'a>> {
        self.order.iter().filter_map(|&position| self.fleet.hosts.get(position)).collect()
    }

    fn targets(&self) -> impl Iterator<Item = usize> {
        let is_target = |(position, host): &(usize, &Host)| host.is_staying() && !self.lost.contains(position);
        self.fleet.hosts.iter().enumerate().filter(is_target).map(|(position, _)| position)
    }

    fn reasons(&self, node: &Node, position: usize) -> impl Iterator<Item = Reason> {
        let of = |host: &Host<'a>| {
            let (given, taken) =
                self.given.get(&position).map_or((&[][..], Amounts::default()), |(nodes, taken)| (nodes, *taken));
            let room = host.room - taken;
            let wanted = wanted(node).amounts;
            let short = Dimension::ALL.map(|it| (room.get(it) < wanted.get(it)).then_some(Reason::Short(it)));
            let [unlike, barred] = self.fleet.objection(node, host.node, host.children.iter().chain(given));
            let barred = barred.or_else(|| self.is_domain_full(node, host.node).then_some(Reason::Policy));
            short.into_iter().chain([unlike, (host.addresses <= given.len()).then_some(Reason::NoAddress), barred])
        };
        self.fleet.hosts.get(position).map(of).into_iter().flatten().flatten()
    }

    fn admits(&self, node: &Node, position: usize) -> bool {
        !self.lost.contains(&position) && self.reasons(node, position).next().is_none()
    }

    fn is_domain_full(&self, node: &Node, host: &Node) -> bool {
        let limited =
            node.cluster().and_then(|it| Some((self.domains.get(&(&it.owner, &it.id))?, self.fleet.request(it)?)));
        limited.is_some_and(|(counts, request)| {
            let most = request.max_per_domain.unwrap_or(1) as usize;
            let has_room = |domain| counts.get(domain).copied().unwrap_or(0) < most;
            !host.site.failure_domain.as_ref().is_some_and(has_room)
        })
    }

    /// Counts the nodes that are left of a cluster which has a limit for each domain.
    fn track_domains(&mut self, node: &'a Node) {
        let Fleet { zone, hosts, .. } = self.fleet;
        let is_limited = |it: &&ClusterSpec| self.fleet.request(it).is_some_and(|it| it.spread == Spread::Required);
        let Some(cluster) = node.cluster().filter(is_limited) else { return };
        let is_left = |host: &&Arc<Node>| {
            let position = hosts.binary_search_by_key(&&host.hostname, |it| &it.node.hostname);
            position.is_ok_and(|it| !self.lost.contains(&it))
        };
        self.domains.entry((&cluster.owner, &cluster.id)).or_insert_with(|| {
            let hosts = zone.peers(cluster).filter(|peer| peer.is_serving()).filter_map(|peer| zone.host_of(peer));
            count_each(hosts.filter(is_left).filter_map(|it| it.site.failure_domain.as_ref()))
        });
    }

    fn give(&mut self, node: &'a Arc<Node>, position: usize) -> Option<&'a Arc<Node>> {
        let host = self.fleet.hosts.get(position)?.node;
        let (nodes, taken) = self.given.entry(position).or_default();
        nodes.push(node);
        *taken = *taken + wanted(node).amounts;
        let counts = node.cluster().and_then(|cluster| self.domains.get_mut(&(&cluster.owner, &cluster.id)));
        if let Some((counts, domain)) = counts.zip(host.site.failure_domain.as_ref()) {
            *counts.entry(domain).or_default() += 1;
        }
        Some(host)
    }

    /// How many times over the lost nodes can be placed. A host that has refused a node will refuse its next copy too.
    pub(super) fn copies(mut self, most: usize) -> usize {
        let nodes = self.lost_hosts().into_iter().flat_map(|host| host.children.iter().copied());
        let mut searches = Vec::from_iter(nodes.map(|node| (node, self.fleet.roomy(wanted(node).amounts), 0)));
        searches.iter().for_each(|(node, ..)| self.track_domains(node));
        let mut place = |(node, hosts, from): &mut (&'a Arc<Node>, std::rc::Rc<[usize]>, usize)| {
            *from += hosts.iter().skip(*from).position(|&position| self.admits(node, position))?;
            self.give(node, *hosts.get(*from)?)
        };
        (0..most).take_while(|_| searches.iter_mut().all(|search| place(search).is_some())).count()
    }

    pub(super) fn run(mut self, counts_choices: bool) -> Loss<'a> {
        let lost = self.lost_hosts();
        let is_total = self.targets().next().is_none();
        let mut loss =
            Loss { hosts: lost.iter().map(|host| host.node).collect(), is_total, placed: Vec::new(), stuck: None };
        // For each size, this counts the leading hosts that had room for it and are now full.
        let mut filled = BTreeMap::<_, usize>::new();
        for &node in lost.iter().flat_map(|host| &host.children) {
            self.track_domains(node);
            let hosts = self.fleet.roomy(wanted(node).amounts);
            let filled = filled.entry(wanted(node).amounts).or_default();
            let is_full = |&&position: &&usize| {
                self.lost.contains(&position)
                    || self.reasons(node, position).any(|it| matches!(it, Reason::Short(_) | Reason::NoAddress))
            };
            *filled += hosts.iter().skip(*filled).take_while(is_full).count();
            let open = || hosts.iter().skip(*filled).copied();
            let Some(host) = open().find(|&it| self.admits(node, it)).and_then(|position| self.give(node, position))
            else {
                loss.stuck = Some(Stuck { node, reasons: self.summary(node) });
                break;
            };
            let choices = if counts_choices { 1 + open().filter(|&it| self.admits(node, it)).count() } else { 0 };
            loss.placed.push(Placed { node, host, choices });
        }
        loss
    }

    fn summary(&self, node: &Node) -> BTreeMap<Reason, (usize, usize)> {
        let mut summary = BTreeMap::<_, (usize, usize)>::new();
        for reasons in self.targets().map(|position| Vec::from_iter(self.reasons(node, position))) {
            for &reason in &reasons {
                let (all, alone) = summary.entry(reason).or_default();
                *all += 1;
                *alone += usize::from(reasons.len() == 1);
            }
        }
        summary
    }
}
