//! Keeping the zone's times up to date while nothing else is committed.

use std::time::Duration;

use journal::Cause;
use types::{NodeType, State};
use zone::{Draft, Zone};

use crate::Engine;

const INTERVAL: Duration = Duration::from_secs(2);

/// A crash loses the uptime since the last commit, so it can prolong the keeping of data by up to this.
const LONGEST_UNSAVED: Duration = Duration::from_hours(1);

/// Less than this is not worth a commit when the server stops.
pub(crate) const WORTH_SAVING: Duration = Duration::from_mins(1);

pub(crate) async fn run(engine: Engine) {
    loop {
        tokio::time::sleep(INTERVAL).await;
        // The writer notes how the wall clock has been set before any rule, and this rule does nothing else.
        if engine.is_leading() && engine.clock().offset_ms() != engine.zone().memory().clock_offset_ms {
            let _ = engine.commit_infallible(Cause::new("system", "follow the clock"), |_| ()).await;
        }
        save_uptime(&engine, LONGEST_UNSAVED).await;
    }
}

/// Commits the uptime if something is timed by it, and more than `least` of it is not stored.
pub(crate) async fn save_uptime(engine: &Engine, least: Duration) {
    let zone = engine.zone();
    if engine.is_leading() && has_timers(&zone) && zone.uptime_at(engine.now()).since(zone.stored_uptime()) > least {
        let rule = |draft: &mut Draft| draft.control_mut().uptime_saved = draft.uptime();
        let _ =
            engine.commit_infallible(Cause::new("system", "note the time for which data has been kept"), rule).await;
    }
}

fn has_timers(zone: &Zone) -> bool {
    [State::Inactive, State::Failed].into_iter().any(|state| zone.count(state, NodeType::Tenant) > 0)
        || zone.snapshots().next().is_some()
        || zone.marked_nodes().next().is_some()
}
