//! The nodes that are chosen so far, and the places that are left in each group.

use std::collections::{BTreeSet, HashSet};

use types::{Hostname, RetireCause};
use zone::{Node, Resources, Size};

use super::existing::{ExistingNode, Fit};
use super::{Choice, Source};
use crate::placement::{Footprint, GroupDomains, Placeable, count_each};

pub(super) struct Selected<'a> {
    size: &'a Size,
    entries: Vec<Entry<'a>>,
    /// The places in each group that no node has been given.
    places: Vec<u32>,
    /// The places that are neither given nor promised to a node whose group is still open.
    vacancies: usize,
    /// The footprint of the nodes that count. Retired nodes will leave, so the cluster may use their domains again.
    footprint: Footprint<'a>,
    hosts: HashSet<&'a Hostname>,
    indices: BTreeSet<u32>,
}

struct Entry<'a> {
    existing: ExistingNode<'a>,
    index: u32,
    place: Place,
    awaits_relocation: Option<RetireCause>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    In(u32),
    Retired(RetireCause),
    /// The node joins the lowest group that is short.
    Incoming,
    /// The node's group is dropped. The node joins a group that is still short once the incoming nodes have theirs.
    Displaced,
}

impl<'a> Selected<'a> {
    pub(super) fn new(size: &'a Size) -> Self {
        Self {
            size,
            entries: Vec::new(),
            places: vec![size.nodes.checked_div(size.groups).unwrap_or(0); size.groups as usize],
            vacancies: size.nodes as usize,
            footprint: Footprint::default(),
            hosts: HashSet::with_capacity(size.nodes as usize),
            indices: BTreeSet::new(),
        }
    }

    pub(super) fn vacancies(&self) -> usize {
        self.vacancies
    }

    pub(super) fn has_room_in(&self, group: u32) -> bool {
        self.places.get(group as usize).is_some_and(|&places| places > 0)
    }

    pub(super) fn footprint(&self) -> &Footprint<'a> {
        &self.footprint
    }

    /// The nodes that count towards the cluster's size, which are those that are not retired.
    pub(super) fn counted(&self) -> HashSet<&'a Hostname> {
        let counted = self.entries.iter().filter(|entry| !matches!(entry.place, Place::Retired(_)));
        counted.map(|entry| &entry.existing.node.hostname).collect()
    }

    /// Whether a node that counts is on the same host as this one.
    pub(super) fn has_host_of(&self, node: &Node) -> bool {
        node.parent.as_ref().is_some_and(|host| self.hosts.contains(host))
    }

    /// The hosts of the nodes that count, in no particular order.
    pub(super) fn hosts(&self) -> impl Iterator<Item = &'a Hostname> {
        self.hosts.iter().copied()
    }

    /// The hosts of the nodes that are retired for this cause.
    pub(super) fn hosts_left_for(&self, cause: RetireCause) -> impl Iterator<Item = &'a Node> {
        self.entries.iter().filter(move |entry| entry.place == Place::Retired(cause)).filter_map(|it| it.existing.host)
    }

    pub(super) fn has_index(&self, index: u32) -> bool {
        self.indices.contains(&index)
    }

    pub(super) fn indices(&self) -> impl Iterator<Item = u32> {
        self.indices.iter().copied()
    }

    /// Keeps a node in its group, which must have room.
    pub(super) fn keep(&mut self, existing: ExistingNode<'a>) {
        if let Some(places) = self.places.get_mut(existing.group() as usize) {
            *places = places.saturating_sub(1);
        }
        self.add(existing, existing.index(), Place::In(existing.group()));
    }

    /// Keeps a node in its group, and notes the cause for which it ought to move. A node with such a cause also keeps
    /// its size.
    pub(super) fn keep_until_relocated(&mut self, existing: ExistingNode<'a>, cause: Option<RetireCause>) {
        self.keep(existing);
        self.entries.last_mut().into_iter().for_each(|entry| entry.awaits_relocation = cause);
    }

    pub(super) fn retire(&mut self, existing: ExistingNode<'a>, cause: RetireCause) {
        self.add(existing, existing.index(), Place::Retired(cause));
    }

    pub(super) fn admit(&mut self, existing: ExistingNode<'a>, index: u32) {
        self.add(existing, index, Place::Incoming);
    }

    pub(super) fn regroup(&mut self, existing: ExistingNode<'a>) {
        self.add(existing, existing.index(), Place::Displaced);
    }

    fn add(&mut self, existing: ExistingNode<'a>, index: u32, place: Place) {
        if !matches!(place, Place::Retired(_)) {
            self.vacancies = self.vacancies.saturating_sub(1);
            self.hosts.extend(&existing.node.parent);
            existing.site().inspect(|&site| self.footprint.add(site));
        }
        self.indices.insert(index);
        self.entries.push(Entry { existing, index, place, awaits_relocation: None });
    }

    /// Gives each node without a group the lowest group that is short: first the incoming and new nodes by index, and
    /// then the displaced nodes. Returns the index and group of each new node.
    pub(super) fn assign_groups(&mut self, new_indices: Vec<u32>) -> Vec<(u32, u32)> {
        let places = (0..).zip(&self.places).flat_map(|(group, &places)| std::iter::repeat_n(group, places as usize));
        let open = self.entries.iter_mut().filter(|entry| matches!(entry.place, Place::Incoming | Place::Displaced));
        let mut queue: Vec<_> = open.map(|entry| (entry.place == Place::Displaced, entry.index, Some(entry))).collect();
        queue.extend(new_indices.into_iter().map(|index| (false, index, None)));
        queue.sort_by_key(|&(displaced, index, _)| (displaced, index));
        let mut new_places = Vec::new();
        for ((_, index, entry), group) in queue.into_iter().zip(places) {
            match entry {
                Some(entry) => entry.place = Place::In(group),
                None => new_places.push((index, group)),
            }
        }
        new_places
    }

    /// Counts each group's nodes in each failure domain. Retired nodes are included, since they show where a group is
    /// even if it has no other node.
    pub(super) fn group_domains(&self) -> GroupDomains<'a> {
        count_each(self.entries.iter().filter_map(|entry| Some((entry.group(), entry.existing.domain()?))))
    }

    pub(super) fn choices(&self) -> Vec<Choice> {
        let choice = |entry: &Entry| {
            let ExistingNode { node, host, fit, .. } = entry.existing;
            let retired = if let Place::Retired(cause) = entry.place { Some(cause) } else { None };
            // A retired node still holds its data, so it keeps its size.
            let is_resized = fit == Fit::Resized && retired.or(entry.awaits_relocation).is_none();
            let resources = match host.filter(|_| is_resized) {
                Some(host) => Resources::new(self.size.resources.amounts, host.resources.hardware.clone()),
                None => node.resources.clone(),
            };
            Choice {
                source: Source::Existing(node.clone()),
                site: host.map(|host| host.site.clone()).unwrap_or_default(),
                group: entry.group(),
                index: entry.index,
                retired,
                awaits_relocation: entry.awaits_relocation,
                resources,
            }
        };
        self.entries.iter().map(choice).collect()
    }
}

impl Entry<'_> {
    fn group(&self) -> u32 {
        if let Place::In(group) = self.place { group } else { self.existing.group() }
    }
}
