//! The fixed times of a simulation.

use std::time::Duration;

use types::Timestamp;

/// Every run begins on a Monday at midnight, so that maintenance windows fall the same in every run.
pub(crate) const BEGINNING: Timestamp = Timestamp::from_millis(1_704_067_200_000);

/// How long an agent takes to learn of a change.
pub(crate) const AGENT_DELAY: Duration = Duration::from_secs(1);

pub(crate) const REBOOT: Duration = Duration::from_mins(3);

/// A service that was away has to catch up only on what it missed.
pub(crate) const RECOVERY: Duration = Duration::from_mins(1);
