//! How carefully a cluster's nodes are stopped, replaced and given up.

use std::ops::Not;

use schemars::JsonSchema;
use serde::Serialize;
use serde_with::skip_serializing_none;

use crate::flat::shared_keys;
use crate::{Copies, Run, Span};

/// The keys of a cluster that limit disruption. The zone decides what they leave out.
#[skip_serializing_none]
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct DisruptionPolicy {
    /// On how many nodes each piece of the data is stored: "all", a number, or 0 for data that may be thrown away.
    /// Default: "all" for a quorum, with a `primary` table, or with `role` and `caught_up` hooks, and otherwise its groups.
    pub copies: Option<Copies>,
    /// Whether the members vote, so that they come and go one at a time. This implies `reports_health`. Default: false.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub quorum: bool,
    /// Whether something reports the health and draining of the nodes. Default: false.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub reports_health: bool,
    /// The most nodes that may be down at once. Default: the gate's limit for the cluster's type.
    pub max_down: Option<u32>,
    /// How long a node may be down before it is replaced, or "never". Default: the zone's `timing.grace`.
    pub replace_after: Option<Span>,
    /// The least time for which a failed or given-up copy is kept. Default: the zone's `timing.keep_data`.
    pub keep_data: Option<Span>,
    /// How long a retired node may take to drain. The node then goes inactive, with its data. Default: no limit.
    pub drain_timeout: Option<Span>,
}

shared_keys!(DisruptionPolicy: copies, quorum, reports_health, max_down, replace_after, keep_data, drain_timeout);

impl DisruptionPolicy {
    pub fn implies_reports(&self) -> bool {
        self.quorum || self.reports_health
    }

    /// The stated `copies`, or the default. A quorum is always stateful, since its members store votes.
    pub fn copies(&self, stateful: bool, run: Option<&Run>, groups: u32) -> Copies {
        let has_role_hooks = |run: &Run| !run.hooks.role.is_empty() && !run.hooks.caught_up.is_empty();
        let has_replicas = run.is_some_and(|run| run.primary.is_some() || has_role_hooks(run));
        match self.copies {
            _ if !stateful && !self.quorum => Copies::NONE,
            Some(stated) => stated,
            // Each group is one copy, so a node of a larger group cannot have everything.
            None if groups > 1 => Copies::Count(groups),
            None if self.quorum || has_replicas => Copies::All,
            None => Copies::ONE,
        }
    }
}
