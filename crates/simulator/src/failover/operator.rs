//! The cluster's owner and the zone's operator.

use std::slice::from_ref;
use std::sync::Arc;
use std::time::Duration;

use rules::deployment::{self, DeployError, Options};
use rules::primaries::{self, Trouble};
use rules::{explain, health, inventory, lifecycle, operations};
use serde_json::json;
use tokio::time::{Instant, sleep};
use types::{Agent, ApplicationId, ClusterId, ClusterType, Hardware, Hostname, NodeType, State, Tenant, Term};
use zone::{ClusterRequest, Document, Node, Size};

use super::database::{CAUGHT_UP, DEMOTE, FOLLOW, HEALTH, POSITION, PROMOTE};
use super::world::{HOSTS, Shared, World};
use crate::SetupError;
use crate::scenario::{host, node_resources};

/// With no more faults, a cluster must be whole and take writes within this time.
const SETTLING: Duration = Duration::from_mins(12);

/// The operator steps in when the cluster has been out of order for this long, and again after as long.
const PATIENCE: Duration = Duration::from_secs(45);

pub(super) fn application() -> ApplicationId {
    ApplicationId::fixed(&Tenant::fixed("sim"), "db")
}

impl World {
    pub(super) fn set_up(&mut self) -> Result<(), SetupError> {
        let facts = (0..HOSTS as u64).filter_map(host).map(|(_, facts)| facts);
        let hosts = Vec::from_iter(self.hosts.iter().map(|machine| machine.name.clone()).zip(facts));
        self.commit(|draft| inventory::enter_hosts(draft, &hosts, true, Agent::Operator))?;
        self.deploy().map_err(|error| SetupError::Refused(error.to_string()))
    }

    pub(super) fn deploy(&mut self) -> Result<(), DeployError> {
        let wanted = self.wanted;
        let run = json!({
            "command": ["serve", wanted.release.to_string()], "ports": {"db": 7000}, "settle": "2s",
            "health": {"command": [HEALTH]}, "hooks": {"caught_up": [CAUGHT_UP], "timeout": "10s"},
            "primary": {
                "synchronous": wanted.synchronous, "failover_after": wanted.failover_after,
                "hooks": {"position": [POSITION], "promote": [PROMOTE], "follow": [FOLLOW], "demote": [DEMOTE]},
            },
        });
        let size = Size { nodes: wanted.nodes, groups: 1, resources: node_resources(2, Hardware::default()) };
        let request = ClusterRequest::new(ClusterType::Content, size.into());
        let request = ClusterRequest { run: serde_json::from_value(run).ok(), ..request };
        let document =
            Document { clusters: [(ClusterId::fixed("main"), request.into())].into(), ..Document::default() };
        self.report.deployments += 1;
        self.commit(|draft| deployment::deploy(draft, &application(), document.into(), Options::default()).map(drop))
    }

    pub(super) fn nodes(&self) -> Vec<Arc<Node>> {
        self.server.zone.nodes_of(&application()).filter(|node| node.is_active()).cloned().collect()
    }

    pub(super) fn term(&self) -> Option<&Term> {
        primaries::term_of(&self.server.zone, self.nodes().first()?)
    }

    fn trouble(&self) -> Option<Trouble> {
        primaries::trouble(&self.server.zone, self.nodes().first()?.cluster()?)
    }

    fn is_in_good_order(&self) -> bool {
        let (zone, nodes) = (&self.server.zone, self.nodes());
        let is_settled = |term: &Term| {
            term.quorum.confirmers.len() + 1 == nodes.len()
                && term.earlier_quorums.is_empty()
                && term.switchover().is_none()
        };
        let wanted = nodes.first().and_then(|node| zone.wanted_nodes(node.cluster()?));
        wanted == Some(nodes.len() as u32)
            && nodes.iter().all(|node| health::absence(zone, node).is_none() && !node.is_retired())
            && !nodes.iter().any(|node| rules::agents::is_behind(zone, node))
            && self.term().is_some_and(|term| is_settled(term) && term.version.epoch == zone.epoch())
            && self.elapsed().saturating_sub(self.history.acknowledged_at) < Duration::from_secs(1)
    }

    /// Does what the zone's messages ask for. Force is the last resort, and only of an operator who has made it necessary.
    fn repair(&mut self, round: u32) {
        let zone = self.server.zone.clone();
        if zone.is_restored() {
            return self.apply(operations::resume);
        }
        let missing = match self.trouble() {
            Some(Trouble::Election(missing) | Trouble::Restored(missing)) => missing,
            Some(Trouble::PrimaryDown { primary, awaited }) => [vec![primary], awaited].concat(),
            Some(Trouble::OnlyPrimaryDown(primary)) => vec![primary],
            _ => Vec::new(),
        };
        let named = self.term().into_iter().flat_map(|term| term.last_primary().into_iter().chain(term.confirmers()));
        let absent = named
            .filter(|it| missing.contains(&it.hostname) && !self.nodes().iter().any(|node| node.id.as_str() == it.id));
        let absent = Vec::from_iter(absent.filter_map(|replica| replica.id.parse::<Hostname>().ok()));
        let has_recovered =
            absent.iter().any(|id| self.commit(|draft| operations::recover(draft, from_ref(id))).is_ok());
        if !missing.is_empty() && (!has_recovered || round > 5) && round > 1 && self.history.may_need_force {
            self.note(format_args!("the operator forces an election"));
            self.history.may_lose = true;
            self.report.forced_elections += 1;
            // A restored zone may have only nodes that have never had data, and one of those must then be named.
            let any = self.nodes().into_iter().find(|node| round > 8 && !node.is_down());
            let to = any.as_ref().map(|node| &node.hostname);
            let _ = self.commit(|draft| primaries::request(draft, &application(), None, to, true));
        }
        if missing.is_empty() {
            self.free_hosts();
            let _ = self.deploy();
        }
    }

    /// Makes room for the nodes that the cluster lacks, once it has a primary.
    fn free_hosts(&mut self) {
        let zone = self.server.zone.clone();
        for machine in &mut self.hosts {
            machine.service.take_if(|it| zone.nodes().all(|node| node.id.as_str() != it.folder.name()));
        }
        let is_kept = |node: &&Arc<Node>| matches!(node.state, State::Failed | State::Parked | State::Inactive);
        for node in zone.nodes_of(&application()).filter(is_kept) {
            let _ = self.commit(|draft| lifecycle::dirty(draft, &node.hostname, Agent::Operator));
        }
        for host in
            zone.nodes_of_type(NodeType::Host).filter(|host| matches!(host.state, State::Failed | State::Parked))
        {
            let _ = self.commit(|draft| operations::recover(draft, from_ref(&host.hostname)));
        }
        // A restored zone can have a member whose folder was wiped after the backup.
        for node in self.nodes().iter().filter(|node| node.data().folder().is_some_and(types::Folder::is_lost)) {
            let _ = self.commit(|draft| {
                operations::fail(draft, from_ref(&node.hostname), &operations::Overrides::force(true), "")
            });
        }
    }
}

pub(super) async fn await_good_order(shared: &Shared, when: &str) {
    let began = Instant::now();
    let mut rounds = 0;
    while !shared.borrow().is_in_good_order() {
        sleep(Duration::from_secs(1)).await;
        let mut world = shared.borrow_mut();
        if began.elapsed() > SETTLING {
            let now = world.server.clock(world.now());
            let explanation = explain::application(&world.server.zone, &world.server.samples, &application(), now);
            let waits = explanation.waits.iter().map(|it| format!("{}: {}.", it.subject, it.wait.obstacle));
            let words = Vec::from_iter(explanation.facts.into_iter().chain(waits)).join(" ");
            return world.violate(format_args!("the cluster has not settled {when}. {words}"));
        }
        if began.elapsed() > PATIENCE * (rounds + 1) {
            rounds += 1;
            world.repair(rounds);
        }
    }
}
