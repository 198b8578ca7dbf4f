//! How far a roll-out has got, and what holds it up.

use std::collections::BTreeMap;
use std::sync::Arc;

use types::{Hostname, OsStrategy, State};
use zone::Node;

use super::{Delay, RollOut, is_changing};
use crate::orchestrator::{Denial, active_family, hold, may_suspend};

pub struct RollOutStatus<'a> {
    pub done: usize,
    pub under_way: Vec<(&'a Arc<Node>, OsStrategy)>,
    /// The number of hosts that are yet to start, by the reason for their delay. Hosts without a delay are next.
    pub waiting: BTreeMap<Option<Delay>, usize>,
    /// The reasons why none of the waiting hosts can start.
    pub brakes: Vec<String>,
}

/// What holds up a host whose upgrade is under way, where no other job reports that.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum UpgradeObstacle {
    #[error("it has no agent; upgrade it yourself, and patch its currentOsVersion")]
    NoAgent,
    #[error("it is down; it must be back first")]
    Down,
    #[error(transparent)]
    Gate(Denial),
    #[error("{0} has not come back")]
    Away(Hostname),
    #[error("it is empty; remove it, install that OS, and add it again")]
    ToReinstall,
    #[error("it is {0}; add it again and ready it, or clear its wantToRebuild")]
    Reinstalling(State),
}

impl<'a> RollOut<'a> {
    pub fn hosts_under_way(&self) -> impl Iterator<Item = (&'a Arc<Node>, OsStrategy)> {
        self.hosts().filter_map(|host| Some((host, self.under_way(host)?)))
    }

    pub fn progress(&self) -> RollOutStatus<'a> {
        let is_done = |host: &&Arc<Node>| self.has_target(host) && self.under_way(host).is_none();
        let done = self.zone.nodes_in(State::Active, self.host_type).filter(is_done).count();
        let mut waiting = BTreeMap::new();
        self.queue().into_iter().for_each(|(_, start)| *waiting.entry(start.err()).or_default() += 1);
        let outdated = self.host_with_old_agent().map(|host| {
            format!(
                "{host} does not run the agent's version that is wanted; upgrade it, or see `noderepo upgrade agents`"
            )
        });
        let stops = [hold(self.zone, self.now).map(|hold| hold.to_string()), outdated];
        let stops = stops.into_iter().flatten().filter(|_| !waiting.is_empty());
        let brakes = self.halt().map(|halt| halt.to_string()).into_iter().chain(stops).collect();
        RollOutStatus { done, under_way: self.hosts_under_way().collect(), waiting, brakes }
    }

    pub fn obstacle(&self, host: &Arc<Node>) -> Option<UpgradeObstacle> {
        let strategy = self.under_way(host)?;
        let family = active_family(self.zone, host);
        let away = family.iter().rev().find(|node| node.suspension().is_some() && node.is_down());
        match (strategy, host.state) {
            (OsStrategy::Rebuilding, State::Parked) => Some(UpgradeObstacle::ToReinstall),
            (OsStrategy::Rebuilding, State::Deprovisioned | State::Provisioned) => {
                Some(UpgradeObstacle::Reinstalling(host.state))
            }
            (OsStrategy::Rebuilding | OsStrategy::Retiring, _) => None,
            _ if host.suspension().is_some() || !is_changing(host) => {
                away.map(|it| UpgradeObstacle::Away(it.hostname.clone()))
            }
            (OsStrategy::SoftRebuilding, _) => None,
            _ if host.health.is_none() => Some(UpgradeObstacle::NoAgent),
            _ if host.is_down() => Some(UpgradeObstacle::Down),
            _ => may_suspend(self.zone, &family, self.now).err().map(UpgradeObstacle::Gate),
        }
    }
}
