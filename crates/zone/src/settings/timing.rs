//! `[timing]`: how long the zone waits before it acts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use types::Span;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Timing {
    /// A node that has not reported for this long is down. Default: 1m.
    pub silence: Span,
    /// A node that is down for this long is failed, unless its cluster says otherwise. Default: 10m.
    pub grace: Span,
    /// A host that stays provisioned for this long is parked. Default: 4h, or 40m with a provider.
    pub provisioned: Span,
    /// A node that stays reserved for this long is made dirty, or inactive again if it has data. Default: 6m.
    pub reserved: Span,
    /// A node that stays inactive for this long is made dirty, if its data may go. Default: 4h, or 1m outside prod.
    pub inactive: Span,
    /// A node that stays dirty for this long is failed. Default: 2h, or 30m outside prod.
    pub dirty: Span,
    /// A failed stateless node is recycled after this long. Default: 1h.
    pub failed_stateless: Span,
    /// A failed stateful node is recycled after this long, if its data may go. Default: 4d, or 1h in test and staging.
    pub failed_stateful: Span,
    /// How long a host that is gone is remembered. Default: never; with a provider 30d, or 3d in test and staging.
    pub deprovisioned: Span,
    /// After this long, a retired node of a cluster that is only allocated goes without asking the gate.
    /// Default: never; in the profile `vespa` 4d, or 1d outside prod.
    pub retired: Span,
    /// The least time for which a failed or given-up copy is kept, unless its cluster says otherwise. Default: 4d.
    pub keep_data: Span,
    /// The time between routine deployments of an application. Default: 1h.
    pub redeploy: Span,
    /// How long a restarted node that holds no data runs without its CPU cap, and holds up the next restart.
    /// Default: 0s; in the profile `vespa` 89s, except in test and staging.
    pub warm_up: Span,
    /// How long a new host keeps its OS. Default: 1d.
    pub os_upgrade: Span,
    /// How long a snapshot is kept once it is restored, or once its node is gone. Default: 1d.
    pub snapshot: Span,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            silence: Span::from_mins(1),
            grace: Span::from_mins(10),
            provisioned: Span::from_hours(4),
            reserved: Span::from_mins(6),
            inactive: Span::from_hours(4),
            dirty: Span::from_hours(2),
            failed_stateless: Span::from_hours(1),
            failed_stateful: Span::from_hours(4 * 24),
            deprovisioned: Span::NEVER,
            retired: Span::NEVER,
            keep_data: Span::from_hours(4 * 24),
            redeploy: Span::from_hours(1),
            warm_up: Span::from_secs(0),
            os_upgrade: Span::from_hours(24),
            snapshot: Span::from_hours(24),
        }
    }
}
