//! Which nodes have reported, and until when their reports count.
//!
//! An agent reports for its host and its nodes at once, and mostly for the same nodes as last time. The host and those
//! nodes share one entry, so a heartbeat costs the same however many nodes it has.

use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use types::{Hostname, Timestamp};

use crate::Node;

#[derive(Clone, Default)]
pub struct Contacts {
    by_name: OrdMap<Hostname, Contact>,
    by_time: OrdSet<(Timestamp, Hostname)>,
}

#[derive(Clone)]
struct Contact {
    until: Timestamp,
    /// The nodes on the host whose reports came with the host's.
    with: Arc<[Hostname]>,
}

impl Contacts {
    /// The nodes that have reported, by when their last report ceases to count.
    pub fn lapses(&self) -> impl Iterator<Item = (Timestamp, &Hostname)> {
        self.by_time.iter().flat_map(|(until, reporter)| {
            let others = self.by_name.get(reporter).into_iter().flat_map(|contact| &*contact.with);
            std::iter::once(reporter).chain(others).map(|hostname| (*until, hostname))
        })
    }

    /// The nodes that a host last reported for, if its last report still counts.
    pub fn reported_with(&self, host: &Hostname, now: Timestamp) -> Option<&[Hostname]> {
        self.by_name.get(host).filter(|contact| now < contact.until).map(|contact| &*contact.with)
    }

    /// Until when the last report of a node counts, whether it came alone or with its host's.
    pub fn counts_until(&self, node: &Node) -> Option<Timestamp> {
        let with_host = || self.by_name.get(node.parent.as_ref()?).filter(|it| it.with.contains(&node.hostname));
        self.by_name.get(&node.hostname).or_else(with_host).map(|contact| contact.until)
    }

    /// Extends the time for which a host's last report counts.
    pub fn renew(&mut self, host: Hostname, until: Timestamp) {
        if let Some(contact) = self.by_name.get_mut(&host).filter(|contact| contact.until < until) {
            let mut entry = (std::mem::replace(&mut contact.until, until), host);
            self.by_time.remove(&entry);
            entry.0 = until;
            self.by_time.insert(entry);
        }
    }

    /// Adds a shared entry for a host and these nodes, none of which may have an entry yet.
    pub(crate) fn insert(&mut self, hostname: &Hostname, with: Arc<[Hostname]>, until: Timestamp) {
        if until != Timestamp::NEVER {
            self.by_name.insert(hostname.clone(), Contact { until, with });
            self.by_time.insert((until, hostname.clone()));
        }
    }

    /// Forgets a node's report. The reports that came with it still count, for as long as they did.
    pub(crate) fn remove(&mut self, Node { hostname, parent, .. }: &Node) {
        if let Some(Contact { until, with }) = self.by_name.get(hostname).cloned() {
            self.by_name.remove(hostname);
            self.by_time.remove(&(until, hostname.clone()));
            with.iter().for_each(|other| self.insert(other, Arc::default(), until));
        }
        let reporter = parent.as_ref().filter(|&it| self.by_name.get(it).is_some_and(|it| it.with.contains(hostname)));
        if let Some(contact) = reporter.and_then(|reporter| self.by_name.get_mut(reporter)) {
            contact.with = contact.with.iter().filter(|&other| other != hostname).cloned().collect();
        }
    }
}
