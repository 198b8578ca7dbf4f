//! The nodes that are chosen so far, and the places that are left in each group.

use std::collections::{BTreeSet, HashSet};

use types::{Hostname, RetireCause};
use zone::{Node, Resources, Size};

use super::resident::{Fit, Resident};
use super::{Choice, Source};
use crate::placement::{Footprint, GroupDomains, Placeable};

pub(super) struct Roster<'a> {
    size: &'a Size,
    entries: Vec<Entry<'a>>,
    /// The places in each group that no node has been given.
    places: Vec<u32>,
    /// The places that are neither given nor promised to a node whose group is still open.
    vacancies: usize,
    /// Of the nodes that count. Those that are retired will leave, so the cluster may take their domain again.
    footprint: Footprint<'a>,
    hosts: HashSet<&'a Hostname>,
    indices: BTreeSet<u32>,
}

struct Entry<'a> {
    resident: Resident<'a>,
    index: u32,
    place: Place,
    awaits_relocation: Option<RetireCause>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    In(u32),
    Retired(RetireCause),
    /// It joins the lowest group that is short.
    Incoming,
    /// Its group is dropped, and it joins one that is still short after the incoming.
    Displaced,
}

impl<'a> Roster<'a> {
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

    /// The nodes that count.
    pub(super) fn counted(&self) -> HashSet<&'a Hostname> {
        let counted = self.entries.iter().filter(|entry| !matches!(entry.place, Place::Retired(_)));
        counted.map(|entry| &entry.resident.node.hostname).collect()
    }

    /// Whether a node that counts is on the same host as this one.
    pub(super) fn has_host_of(&self, node: &Node) -> bool {
        node.parent.as_ref().is_some_and(|host| self.hosts.contains(host))
    }

    /// In no order.
    pub(super) fn hosts(&self) -> impl Iterator<Item = &'a Hostname> {
        self.hosts.iter().copied()
    }

    /// The hosts of the nodes that are retired for this cause.
    pub(super) fn hosts_left_for(&self, cause: RetireCause) -> impl Iterator<Item = &'a Node> {
        self.entries.iter().filter(move |entry| entry.place == Place::Retired(cause)).filter_map(|it| it.resident.host)
    }

    pub(super) fn has_index(&self, index: u32) -> bool {
        self.indices.contains(&index)
    }

    pub(super) fn indices(&self) -> impl Iterator<Item = u32> {
        self.indices.iter().copied()
    }

    /// Keeps a node in its group, which must have room.
    pub(super) fn keep(&mut self, resident: Resident<'a>) {
        if let Some(places) = self.places.get_mut(resident.group() as usize) {
            *places = places.saturating_sub(1);
        }
        self.add(resident, resident.index(), Place::In(resident.group()));
    }

    /// Keeps a node that ought to move for this cause, if it has one. It then keeps its size too.
    pub(super) fn keep_until_relocated(&mut self, resident: Resident<'a>, cause: Option<RetireCause>) {
        self.keep(resident);
        self.entries.last_mut().into_iter().for_each(|entry| entry.awaits_relocation = cause);
    }

    pub(super) fn retire(&mut self, resident: Resident<'a>, cause: RetireCause) {
        self.add(resident, resident.index(), Place::Retired(cause));
    }

    pub(super) fn admit(&mut self, resident: Resident<'a>, index: u32) {
        self.add(resident, index, Place::Incoming);
    }

    pub(super) fn regroup(&mut self, resident: Resident<'a>) {
        self.add(resident, resident.index(), Place::Displaced);
    }

    fn add(&mut self, resident: Resident<'a>, index: u32, place: Place) {
        if !matches!(place, Place::Retired(_)) {
            self.vacancies = self.vacancies.saturating_sub(1);
            self.hosts.extend(&resident.node.parent);
            resident.site().inspect(|&site| self.footprint.add(site));
        }
        self.indices.insert(index);
        self.entries.push(Entry { resident, index, place, awaits_relocation: None });
    }

    /// Gives each node that has no group the lowest that is short: the incoming and the new by index, and then the
    /// displaced. It gives the index and group of each new node.
    pub(super) fn assign_groups(&mut self, new_indices: Vec<u32>) -> Vec<(u32, u32)> {
        let places = (0..).zip(&self.places).flat_map(|(group, &places)| std::iter::repeat_n(group, places as usize));
        let open = self.entries.iter_mut().filter(|entry| matches!(entry.place, Place::Incoming | Place::Displaced));
        let mut queue: Vec<_> = open.map(|entry| (entry.place == Place::Displaced, entry.index, Some(entry))).collect();
        queue.extend(new_indices.into_iter().map(|index| (false, index, None)));
        queue.sort_by_key(|&(displaced, index, _)| (displaced, index));
        let mut seats = Vec::new();
        for ((_, index, entry), group) in queue.into_iter().zip(places) {
            match entry {
                Some(entry) => entry.place = Place::In(group),
                None => seats.push((index, group)),
            }
        }
        seats
    }

    /// A retired node shows where its group lives, even if it is the group's only one.
    pub(super) fn group_domains(&self) -> GroupDomains<'a> {
        let mut domains = GroupDomains::new();
        for entry in &self.entries {
            if let Some(domain) = entry.resident.domain() {
                *domains.entry((entry.group(), domain)).or_default() += 1;
            }
        }
        domains
    }

    pub(super) fn choices(&self) -> Vec<Choice> {
        let choice = |entry: &Entry| {
            let Resident { node, host, fit, .. } = entry.resident;
            let retired = if let Place::Retired(cause) = entry.place { Some(cause) } else { None };
            // A retired node still holds its data, so it keeps its size.
            let resources = match host.filter(|_| fit == Fit::Resized && retired.or(entry.awaits_relocation).is_none())
            {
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
        if let Place::In(group) = self.place { group } else { self.resident.group() }
    }
}
