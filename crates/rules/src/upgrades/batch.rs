//! One batch of a roll-out's changes. A batch is worked out on a snapshot, since that takes a look at every host.

use std::collections::BTreeSet;
use std::sync::Arc;

use types::{Agent, Hostname, NodeType, OsStrategy};
use zone::{Draft, Node, OsTarget};

use super::{RollOut, is_changing, withdraw};
use crate::lifecycle::{self, HostOrder, NodeError};
use crate::orchestrator::hold;

pub(crate) struct UpgradeBatch {
    host_type: NodeType,
    /// The target as it was when the batch was worked out.
    target: OsTarget,
    lost: BTreeSet<Hostname>,
    is_halted: bool,
    settled: Vec<Arc<Node>>,
    withdrawn: Vec<Arc<Node>>,
    started: Vec<(Arc<Node>, OsStrategy)>,
}

impl RollOut<'_> {
    pub(crate) fn next_batch(&self) -> UpgradeBatch {
        let lost = self.lost();
        let is_halted = self.must_halt(&lost);
        let is_stopped = is_halted || self.host_with_old_agent().is_some();
        let queue = if is_stopped || hold(self.zone, self.now).is_some() { Vec::new() } else { self.queue() };
        let chosen = self.hosts().filter(|host| host.status.upgrading_since.is_some());
        let is_withdrawn = |host: &&Arc<Node>| {
            is_stopped
                && is_changing(host)
                && (is_halted || self.under_way(host) == Some(OsStrategy::Delegating))
                && !self.rejects_target(host)
        };
        UpgradeBatch {
            host_type: self.host_type,
            target: self.target.clone(),
            settled: chosen.filter(|host| self.is_settled(host)).cloned().collect(),
            withdrawn: self.hosts().filter(is_withdrawn).cloned().collect(),
            started: queue.into_iter().filter_map(|(host, start)| Some((host.clone(), start.ok()?))).collect(),
            lost,
            is_halted,
        }
    }
}

impl UpgradeBatch {
    /// Applies the batch. A host that has changed since the snapshot is left for the next batch.
    pub(crate) fn apply(self, draft: &mut Draft) {
        let Self { host_type, target, lost, is_halted, settled, withdrawn, started } = self;
        if draft.control().os_targets.get(&host_type) != Some(&target) {
            return;
        }
        let is_as_seen = |draft: &Draft, host: &Arc<Node>| draft.node(&host.hostname) == Some(host);
        for host in settled {
            if is_as_seen(draft, &host) {
                let mut host = Arc::unwrap_or_clone(host);
                host.status.upgrading_since = None;
                draft.put(host);
            }
        }
        for host in withdrawn {
            if is_as_seen(draft, &host) {
                withdraw(draft, &host);
            }
        }
        for (host, strategy) in started {
            if is_as_seen(draft, &host) && hold(draft, draft.now()).is_none() {
                let _ = draft.attempt(|draft| start(draft, Arc::unwrap_or_clone(host), &target, strategy));
            }
        }
        draft.control_mut().os_targets.insert(host_type, OsTarget { lost, is_halted, ..target });
    }
}

fn start(draft: &mut Draft, mut host: Node, target: &OsTarget, strategy: OsStrategy) -> Result<(), NodeError> {
    let hostname = host.hostname.clone();
    host.status.wanted_os_version = Some(target.version.clone());
    host.status.upgrading_since = Some(draft.now());
    draft.put(host);
    let (order, agent) = match strategy {
        OsStrategy::Delegating => return Ok(()),
        OsStrategy::Retiring => (HostOrder::Deprovision, Agent::RetiringOsUpgrader),
        OsStrategy::Rebuilding => (HostOrder::Rebuild, Agent::RebuildingOsUpgrader),
        OsStrategy::SoftRebuilding => (HostOrder::SoftRebuild, Agent::RebuildingOsUpgrader),
    };
    lifecycle::order(draft, &hostname, order, agent)
}
