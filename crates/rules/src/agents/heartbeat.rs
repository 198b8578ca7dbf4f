//! An agent's report on its host and its nodes. Nearly every heartbeat says what the last one did, which can be
//! recognised on a snapshot.

use std::sync::Arc;

use types::{Hostname, State, Timestamp};
use zone::{Draft, Node, NodeId, StrayFolder, Zone};

use crate::health::Report;
use crate::lifecycle::NodeError;
use crate::{health_reports, lifecycle, primaries};

const LONGEST_STATUS_MESSAGE: usize = 4000;

pub struct Heartbeat {
    pub host: Hostname,
    pub status_message: Option<String>,
    /// Each node's id, report and status message.
    pub nodes: Vec<(NodeId, Report, Option<String>)>,
    /// The stray data on the host, which is `None` until the agent has an assignment to compare its folders with.
    pub strays: Option<Strays>,
}

/// The data on a host that belongs to no node in its assignment.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Strays {
    /// Whether there is any stray data. A folder that does not say whose it is counts too.
    pub has_any: bool,
    pub folders: Vec<StrayFolder>,
}

impl Strays {
    /// Whether this differs from what the zone knows. The mark on the host is set only when folders turn up, so an
    /// operator's `data discard` lasts.
    fn is_change(&self, zone: &Zone, host: &Node) -> bool {
        let known = zone.memory().stray_folders.get(&host.hostname);
        known.is_some() != self.has_any
            || known.is_some_and(|known| **known != *self.folders)
            || (host.site.has_stray_folders && !self.has_any)
    }

    fn record(&self, draft: &mut Draft, hostname: &Hostname) {
        let Some(mut host) = draft.node(hostname).filter(|it| self.is_change(draft, it)).map(|it| Node::clone(it))
        else {
            return;
        };
        host.site.has_stray_folders = self.has_any;
        draft.put(host);
        let known = &mut draft.memory_mut().stray_folders;
        match self.has_any {
            true => known.insert(hostname.clone(), self.folders.as_slice().into()),
            false => known.remove(hostname),
        };
    }
}

/// How a heartbeat compares with what the zone has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HeartbeatKind {
    /// The heartbeat only renews the last one.
    Renewal,
    /// The heartbeat renews the last one, and has more to say.
    Update,
    /// The heartbeat leaves out a node that the last one reported on, or the last one has lapsed.
    Discontinuous,
}

fn is_watched(node: &Node) -> bool {
    node.is_active() && node.is_managed()
}

impl Heartbeat {
    /// The host's children that the heartbeat reports on. Other reports are ignored, since the agent may not know yet
    /// that a node is gone.
    fn children<'a>(
        &'a self,
        zone: &'a Zone,
    ) -> impl Iterator<Item = (&'a Arc<Node>, &'a Report, Option<&'a str>)> + Clone {
        zone.children_of(&self.host).iter().filter_map(|child| {
            let (_, report, status_message) = self.nodes.iter().find(|(id, ..)| *id == child.id)?;
            Some((child, report, status_message.as_deref()))
        })
    }

    pub fn kind(&self, zone: &Zone, now: Timestamp) -> HeartbeatKind {
        let children = self.children(zone);
        let watched = children.clone().filter(|(child, ..)| is_watched(child));
        let names = || watched.clone().map(|(child, ..)| &child.hostname);
        let is_covered = |last: &&[Hostname]| last.iter().all(|name| names().any(|own| own == name));
        let last = zone.memory().contacts.reported_with(&self.host, now).filter(is_covered);
        let Some((last, host)) = last.zip(zone.node(&self.host)) else { return HeartbeatKind::Discontinuous };
        let has_changes = last.len() < names().count()
            || health_reports::is_change(zone, host, &Report::HEALTHY, now)
            || self.strays.as_ref().is_some_and(|strays| strays.is_change(zone, host))
            || is_new_status_message(zone, &self.host, self.status_message.as_deref())
            || watched.clone().any(|(child, report, _)| health_reports::is_change(zone, child, report, now))
            || watched.clone().any(|(child, report, _)| primaries::is_new_report(zone, child, report.replica.as_ref()))
            || children.clone().any(|(child, _, text)| is_new_status_message(zone, &child.hostname, text));
        if has_changes { HeartbeatKind::Update } else { HeartbeatKind::Renewal }
    }

    /// Records the heartbeat, which counts until `valid_until` unless another comes.
    pub fn take(&self, draft: &mut Draft, valid_until: Timestamp) -> Result<(), NodeError> {
        let host = lifecycle::find(draft, &self.host)?;
        if !host.is_host() || host.state == State::Deprovisioned {
            return Err(NodeError::NotFound(self.host.clone()));
        }
        let before = Zone::clone(draft);
        let watched =
            Vec::from_iter(self.children(&before).map(|(child, ..)| child).filter(|it| is_watched(it)).cloned());
        for (child, report, _) in self.children(&before).filter(|(child, ..)| is_watched(child)) {
            health_reports::note_first_report(draft, child, report);
        }
        draft.memory_mut().record_reports(&host, &watched, valid_until);
        health_reports::record(draft, &host, &Report::HEALTHY);
        self.strays.iter().for_each(|strays| strays.record(draft, &self.host));
        status_message(draft, &self.host, self.status_message.as_deref());
        for (child, report, text) in self.children(&before) {
            if is_watched(child) {
                health_reports::record(draft, child, report);
                primaries::note_report(draft, child, report.replica.as_ref());
                child.cluster().inspect(|cluster| primaries::advance(draft, cluster));
            }
            status_message(draft, &child.hostname, text);
        }
        Ok(())
    }
}

fn shortened(text: &str) -> String {
    text.chars().take(LONGEST_STATUS_MESSAGE).collect()
}

fn is_new_status_message(zone: &Zone, node: &Hostname, text: Option<&str>) -> bool {
    text.map(shortened).as_deref() != zone.memory().status_messages.get(node).map(|(_, present)| &**present)
}

/// Keeps an agent's message on what is wrong with a node, for `explain`. The message may have secrets, so it is kept
/// only in memory.
pub fn status_message(draft: &mut Draft, node: &Hostname, text: Option<&str>) {
    if is_new_status_message(draft, node, text) {
        let since = draft.memory().status_messages.get(node).map_or(draft.now(), |(since, _)| *since);
        let status_messages = &mut draft.memory_mut().status_messages;
        match text {
            Some(text) => status_messages.insert(node.clone(), (since, shortened(text).into())),
            None => status_messages.remove(node),
        };
    }
}
