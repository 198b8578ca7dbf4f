//! An agent's dealings with data folders: making them, reporting them and wiping them.

use std::num::NonZeroU64;

use rules::agents::{self, Strays};
use types::{Folder, FolderId, FolderReport, Hostname, NodeType};
use zone::{MemberId, Node, NodeId, StrayFolder};

use crate::data::ReplicaId;
use crate::simulation::Simulation;
use crate::world::{cluster_key, hooks};

/// Whether a node's service can be started, as far as its folder goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Readiness {
    Ready,
    /// The agent has not started the service, and may not now.
    Withheld,
    /// The node has run, and its data is gone.
    Blank,
}

impl Simulation {
    /// Gives an active node a folder, if it needs one and may have one.
    pub(crate) fn prepare_folder(&mut self, host: &Hostname, child: &Node) -> Readiness {
        let has_folder = self.world.folder_of(child).is_some();
        let needs_folder = !has_folder
            && child.node_type == NodeType::Tenant
            && cluster_key(child).is_some_and(|cluster| self.world.data.datasets.contains_key(&cluster));
        let has_run = self.world.has_run.contains(&child.id);
        if hooks(child).is_none() {
            // Whoever runs this service knows whether it has run before.
            if needs_folder && has_run {
                return Readiness::Blank;
            }
        } else if child.data().folder().is_some_and(Folder::is_lost) {
            // A blank disk leaves an agent no memory of its own, so it goes by the zone's record.
            return Readiness::Blank;
        } else if !self.world.is_running(child) && (self.server.zone.is_restored() || agents::is_left_unstarted(child))
        {
            return Readiness::Withheld;
        }
        if needs_folder {
            let name = &child.hostname;
            self.violate(has_run.then(|| format!("{name} was started on a blank folder as the member that it was")));
            self.make_folder(host, child);
            self.report_folder(child);
        }
        if has_folder || needs_folder {
            self.world.has_run.insert(child.id.clone());
        }
        Readiness::Ready
    }

    pub(crate) fn make_folder(&mut self, host: &Hostname, child: &Node) {
        let Some(allocation) = &child.allocation else { return };
        let Some((application, cluster)) = cluster_key(child) else { return };
        let node = child.id.clone();
        let hostname = child.hostname.clone();
        let replica = self.world.data.make_replica((application.clone(), cluster.clone()), hostname.to_string());
        self.world.data.put_folder(host, &node, replica);
        if hooks(child).is_some() {
            let folder = FolderId(NonZeroU64::MIN.saturating_add(replica.0));
            let member = MemberId { application, cluster, index: allocation.index };
            self.world.labels.insert(replica, StrayFolder { node, folder, hostname, member, group: allocation.group });
        }
    }

    /// An agent reports a folder whenever the zone's record of it is out of date.
    pub(crate) fn report_folder(&mut self, child: &Node) {
        let Some(recorded) = child.data().folder().filter(|_| hooks(child).is_some()) else { return };
        let label = self.world.folder_of(child).and_then(|folder| self.world.labels.get(&folder));
        let found = label.map_or(FolderReport::Absent, |label| FolderReport::Present(label.folder));
        if recorded.after(found) != recorded {
            self.as_agent(|draft| agents::report_folder(draft, child, found));
        }
    }

    /// An agent sets a folder aside, and does not wipe it, if it is not the folder that the order names.
    pub(crate) fn wipe_folder(&mut self, host: &Hostname, node: &Node) {
        let Some(folder) = self.world.folder_of(node) else { return };
        let is_other = self.world.labels.get(&folder).zip(node.data().folder()).is_some_and(|(label, ordered)| {
            ordered.is_lost() || ordered == Folder::Unused || ordered.id().is_some_and(|id| id != label.folder)
        });
        if is_other {
            self.world.set_aside.insert(folder);
        } else {
            self.world.data.take_folder(host, &node.id);
            self.delete([folder], "it was wiped");
        }
    }

    /// The folders on a host of nodes that the zone does not know.
    pub(crate) fn unknown_folders(&self, host: &Hostname) -> Vec<ReplicaId> {
        let is_unknown = |(node, _): &(&NodeId, _)| agents::child(&self.server.zone, host, node).is_none();
        self.world.data.folders_on(host).filter(is_unknown).map(|(_, folder)| folder).collect()
    }

    /// What an agent reports of the folders that the zone does not know. The agent can say whose they are only if it
    /// has made them.
    pub(crate) fn stray_folders(&self, host: &Hostname) -> Strays {
        let unknown = self.unknown_folders(host);
        let folders = unknown.iter().filter_map(|folder| self.world.labels.get(folder)).cloned().collect();
        Strays { has_any: !unknown.is_empty(), folders }
    }
}
