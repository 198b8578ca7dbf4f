//! An operator who brings the zone to rest, and who knows where the data really is.
//!
//! The operator acts only where the zone waits for a person, so that a job which fails to act is still found out. The
//! operator consents only to the loss of data that no member has, so a copy that was discarded as redundant is checked
//! like any other.

use std::collections::BTreeSet;
use std::slice::from_ref;
use std::sync::Arc;

use rules::data::guard::{self, Kept};
use rules::filter::Filter;
use rules::operations::Overrides;
use rules::{agents, lifecycle, operations};
use types::{Agent, Blame, Copies, Folder, Hostname, NodeType, State};
use zone::{ClusterSpec, Node, NodeId, Retirement};

use crate::data::ReplicaId;
use crate::events::Author;
use crate::simulation::Simulation;

impl Simulation {
    pub(crate) fn repair(&mut self) {
        if self.server.zone.is_restored() {
            return;
        }
        self.handle_upgrade();
        self.release_stray_machines();
        self.handle_retirements();
        if self.report.faults > 0 {
            self.mend_releases();
            self.restart_hung_releases();
            self.take_back_relocated_nodes();
            self.fail_lost_nodes();
            self.handle_stray_folders();
        }
        self.handle_kept_copies();
        self.recycle();
    }

    /// Sends what is parked to be wiped, which brings it back into use.
    fn recycle(&mut self) {
        let zone = self.server.zone.clone();
        let parked = NodeType::ALL.iter().flat_map(|&node_type| zone.nodes_in(State::Parked, node_type));
        // No job recycles failed config servers or their hosts.
        let failed =
            [NodeType::ConfigHost, NodeType::Config].into_iter().flat_map(|it| zone.nodes_in(State::Failed, it));
        for node in parked.chain(failed) {
            let is_given_back = zone.settings().is_dynamic()
                && zone.host_of(node).unwrap_or(node).retirement.deprovision
                && node.is_disposable();
            let is_rebuilt = self.upgrade.is_some() && node.retirement == Retirement::REBUILD;
            let has_data = self.family(&node.hostname).iter().any(|it| it.is_holder() || it.is_lost_voter());
            if self.world.machine_of(node).is_none() && zone.settings().is_dynamic() {
                if node.is_host() && self.family(&node.hostname).iter().any(|it| !it.retirement.deprovision) {
                    self.as_operator(|draft| operations::deprovision(draft, from_ref(&node.hostname)));
                }
            } else if !is_given_back && !is_rebuilt && !has_data {
                self.as_operator(|draft| {
                    lifecycle::park(draft, &node.hostname, Agent::Operator, "Repaired")?;
                    lifecycle::dirty(draft, &node.hostname, Agent::Operator)
                });
            }
        }
    }

    /// Says when a node that is only allocated has drained, and now and then calls off a relocation.
    fn handle_retirements(&mut self) {
        let zone = self.server.zone.clone();
        for node in zone.marked_nodes().filter(|node| node.is_active() && node.is_holder()) {
            if !node.is_managed() && self.world.is_drained(node) {
                self.as_operator(|draft| lifecycle::mark_drained(draft, &node.hostname));
            }
            // A restored zone no longer counts on the consent with which an owner has shrunk such a cluster.
            let is_stranded = node.is_retired() && node.holding().is_some_and(|it| it.given_up.is_none());
            let cannot_hand_over = |it: &&ClusterSpec| {
                it.is_run_by_agents() && !it.has_drain_hook() && zone.wanted_copies(it) < Some(Copies::All)
            };
            let needs_consent = is_stranded && self.report.faults > 0;
            if let Some(cluster) = node.cluster().filter(cannot_hand_over).filter(|_| needs_consent) {
                let overrides = Overrides { force: true, give_up_data: [cluster.id.clone()].into() };
                self.world.may_run_on.insert(node.id.clone());
                self.world.folder_of(node).inspect(|&folder| self.world.data.consent(folder, self.now));
                self.as_operator(|draft| {
                    operations::fail(draft, from_ref(&node.hostname), &overrides, "It is surplus")
                });
            }
            let awaits_relocation = node.allocation.as_ref().is_some_and(|it| it.awaits_relocation.is_some());
            if awaits_relocation && node.retirement.retire && self.now < self.faults_end && self.rng.one_in(6) {
                let family = Vec::from_iter(node.parent.iter().chain([&node.hostname]).cloned());
                self.as_operator(|draft| operations::retire(draft, &family, false));
            }
        }
    }

    /// Restarts the nodes that hung before their release had been healthy, which halts a roll-out as a bad release does.
    fn restart_hung_releases(&mut self) {
        let is_hung = |node: &&Arc<Node>| {
            node.health.as_ref().is_some_and(|health| health.blame == Blame::Release)
                && self.world.process_of(node).is_some_and(|process| process.is_hung)
        };
        let hung = BTreeSet::from_iter(self.server.zone.nodes().filter(is_hung).map(|node| node.hostname.clone()));
        if !hung.is_empty() {
            let filter = Filter { hostnames: Some(hung), ..Filter::default() };
            self.apply(Author::Operator, |draft| operations::restart_by_force(draft, &filter));
        }
    }

    /// Follows the advice on the nodes that were relocated after the backup from which the zone is restored.
    fn take_back_relocated_nodes(&mut self) {
        let zone = self.server.zone.clone();
        let is_lost = |node: &&Arc<Node>| node.is_active() && node.data().folder().is_some_and(Folder::is_lost);
        for node in zone.nodes().filter(is_lost) {
            let is_twin = |stray: &NodeId| self.world.twins(&node.id).any(|twin| twin == stray);
            let kept = zone.nodes().filter(|other| other.is_holder()).map(|other| &other.id);
            let strays =
                rules::data::stray_folders(&zone).map(|(_, stray)| &stray.node).chain(kept).filter(|it| is_twin(it));
            let runs = |id: &&NodeId| {
                self.world
                    .machines
                    .values()
                    .flat_map(|it| &it.installation)
                    .any(|it| it.processes.contains_key(id.as_str()))
            };
            let name = match strays.max_by_key(runs) {
                Some(stray) => stray.as_str().parse().ok(),
                None if self.world.twins(&node.id).any(|twin| runs(&twin)) => None,
                None => self.world.folder_of(node).map(|_| node.hostname.clone()),
            };
            if name.is_some_and(|name| !self.recover(&name)) && self.rng.one_in(10) {
                self.world.folder_of(node).inspect(|&folder| self.world.data.consent(folder, self.now));
                let overrides = Overrides {
                    force: false,
                    give_up_data: node.cluster().map(|it| it.id.clone()).into_iter().collect(),
                };
                self.as_operator(|draft| {
                    operations::fail(draft, from_ref(&node.hostname), &overrides, "No copy can be taken back")
                });
            }
        }
        for node in zone.nodes().filter(|node| node.is_yet_to_stop()) {
            if self.world.machine_of(node).is_none() {
                self.as_operator(|draft| {
                    operations::fail(draft, from_ref(&node.hostname), &Overrides::force(true), "It is gone")
                });
            }
        }
    }

    /// Fails the nodes whose data or machines are gone for good, if the zone has not within an hour or two.
    fn fail_lost_nodes(&mut self) {
        let zone = self.server.zone.clone();
        let is_new_host = |node: &Node| node.is_host() && node.state == State::Provisioned && !node.is_on_order();
        for node in zone.nodes().filter(|node| node.is_active() || node.is_lost_voter() || is_new_host(node)) {
            let is_blank =
                self.world.is_blank(node) && self.world.service_of(node).is_none_or(|it| it.saved_as.is_none());
            let is_gone = self.world.machine_of(node).is_none();
            if (is_blank || is_gone) && !(node.is_host() && node.want_to_fail) && self.rng.one_in(5) {
                let give_up_data = node.holding().and(node.cluster()).map(|it| it.id.clone()).into_iter().collect();
                let overrides = Overrides { force: is_gone, give_up_data };
                self.as_operator(|draft| operations::fail(draft, from_ref(&node.hostname), &overrides, "It is lost"));
            }
        }
    }

    /// Takes back or discards the copies that the zone has no grounds to delete, once it has had the time to do wrong.
    fn handle_kept_copies(&mut self) {
        let zone = self.server.zone.clone();
        let kept = [State::Failed, State::Inactive, State::Parked].map(|state| zone.nodes_in(state, NodeType::Tenant));
        for node in kept.into_iter().flatten().filter(|node| node.is_holder()) {
            let left_at = self.world.left_at.get(&node.hostname).map(|&(at, _)| at).unwrap_or_default();
            let is_old = self.now > left_at + zone.settings().timing.keep_data;
            let waits_for_operator = (is_old || node.state == State::Parked)
                && match guard::node(&self.server.zone, node, self.server.clock(self.now)) {
                    Err(Kept::Parked(_) | Kept::NoGrounds(_) | Kept::Unverifiable(_)) => true,
                    Err(Kept::Refilling) => node.cluster().is_some_and(|it| !it.reports_catching_up()),
                    Err(Kept::Voter) => !self.has_majority(node),
                    _ => false,
                };
            if waits_for_operator && self.server.zone.node(&node.hostname) == Some(node) && self.rng.one_in(4) {
                self.recover_or_discard(node);
            }
        }
    }

    /// Whether enough of a node's quorum is up to forget a voter.
    fn has_majority(&self, node: &Node) -> bool {
        let peers = node.cluster().into_iter().flat_map(|cluster| self.server.zone.peers(cluster));
        let voters = Vec::from_iter(peers.filter(|peer| peer.is_active() || peer.is_lost_voter()));
        2 * voters.iter().filter(|voter| self.world.is_running(voter)).count() > voters.len()
    }

    fn recover_or_discard(&mut self, node: &Arc<Node>) {
        let unique = self.world.folder_of(node).filter(|&folder| !self.is_redundant(folder));
        if unique.is_some() && self.rng.one_in(2) && self.recover(&node.hostname) {
            return;
        }
        self.discard(&node.hostname, unique);
    }

    pub(crate) fn recover(&mut self, name: &Hostname) -> bool {
        self.commit(Author::Operator, |draft| operations::recover(draft, from_ref(name))).is_ok()
    }

    /// Discards a node's data, or a host's stray folders. `unique` has the folders that the operator knows to have data
    /// which no member has.
    fn discard(&mut self, name: &Hostname, unique: impl IntoIterator<Item = ReplicaId>) {
        if self.commit(Author::Operator, |draft| lifecycle::discard(draft, name, Agent::Operator)).is_ok() {
            unique.into_iter().for_each(|folder| self.world.data.consent(folder, self.now));
        }
    }

    /// Whether the members of a folder's cluster have everything that is in the folder.
    fn is_redundant(&self, folder: ReplicaId) -> bool {
        let members = self.world.data.cluster_of(folder).into_iter().flat_map(|cluster| self.members(cluster));
        let folders = members.map(|member| member.folder).filter(|&it| !self.world.data.is_written_off(it));
        self.world.data.is_covered_by(folder, &BTreeSet::from_iter(folders))
    }

    /// Takes back or gives up the folders that a restored zone does not know.
    fn handle_stray_folders(&mut self) {
        let zone = self.server.zone.clone();
        for host in zone.nodes_of_type(NodeType::Host).filter(|host| host.site.has_stray_folders) {
            if !self.rng.one_in(4) {
                continue;
            }
            let is_unknown =
                |(node, _): &(&NodeId, _)| agents::child(&self.server.zone, &host.hostname, node).is_none();
            let unknown = || self.world.data.folders_on(&host.hostname).filter(is_unknown);
            let strays = Vec::from_iter(unknown().map(|(_, folder)| folder));
            let unique = Vec::from_iter(strays.iter().copied().filter(|&folder| !self.is_redundant(folder)));
            let name = unknown().find(|(_, it)| unique.contains(it)).and_then(|(node, _)| node.as_str().parse().ok());
            if !name.is_some_and(|name| self.rng.one_in(2) && self.recover(&name)) {
                strays.iter().for_each(|&folder| self.world.data.condemn(folder, Some(self.now)));
                self.discard(&host.hostname, unique);
            }
        }
    }

    /// Gives up the machines that were bought after the backup from which the zone was restored.
    fn release_stray_machines(&mut self) {
        for (token, folders) in self.world.strays.clone() {
            let Some(id) = self.running(&token).map(|instance| instance.id.clone()) else { continue };
            if self.rng.one_in(4) && self.commit(Author::Operator, |draft| rules::jobs::release(draft, &id)).is_ok() {
                folders.into_iter().for_each(|folder| self.world.data.consent(folder, self.now));
            }
        }
    }
}
