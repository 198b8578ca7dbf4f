//! The `primary` table, by which a cluster has the zone choose its primary.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{Span, Template};

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Primary {
    /// The time from the last good probe of a primary until another node takes over. The default is 8s.
    pub failover_after: Option<Span>,
    /// How many replicas confirm a write before the client is told. With 0, a failover can lose the last writes. The
    /// default is 1, or 0 for a single node.
    pub synchronous: Option<u32>,
    /// The commands by which the agent gives a node its role. All four are required.
    pub hooks: PrimaryHooks,
}

/// The agent runs a hook again until it exits with 0, so each must be safe to repeat.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PrimaryHooks {
    /// Prints a whole number that grows with the node's data. Required.
    pub position: Vec<Template>,
    /// Makes the node take writes, which `NODE_SYNCHRONOUS` of the `NODE_CONFIRMERS` must confirm. Required.
    pub promote: Vec<Template>,
    /// Makes the node copy `NODE_PRIMARY`, or no node if that is empty. Required.
    pub follow: Vec<Template>,
    /// Makes the node take no more writes. Required.
    pub demote: Vec<Template>,
}

impl Primary {
    pub const SOONEST_FAILOVER: Span = Span::from_secs(4);
    pub const LATEST_FAILOVER: Span = Span::from_hours(1);

    pub fn failover_after(&self) -> Span {
        self.failover_after.unwrap_or(Span::from_secs(8))
    }

    /// The value of `synchronous` for a cluster of this size.
    pub fn synchronous(&self, nodes: u32) -> u32 {
        self.synchronous.unwrap_or(1).min(nodes.saturating_sub(1))
    }
}

impl PrimaryHooks {
    pub fn by_name(&self) -> [(&'static str, &Vec<Template>); 4] {
        let Self { position, promote, follow, demote } = self;
        [("position", position), ("promote", promote), ("follow", follow), ("demote", demote)]
    }

    pub(crate) fn all_mut(&mut self) -> [&mut Vec<Template>; 4] {
        let Self { position, promote, follow, demote } = self;
        [position, promote, follow, demote]
    }
}
