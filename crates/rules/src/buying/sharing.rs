//! Working out what a host of its own would cost a node, so that placement can pass over room that costs more.

use types::Timestamp;

use super::quote::flavor_options;
use super::spare::{self, Readiness};
use crate::placement::{Demand, SharingLimit};

/// Returns `None` if the cluster is to take any room that there is.
pub(crate) fn sharing_limit(demand: &Demand, now: Timestamp) -> Option<SharingLimit> {
    let settings = demand.zone.settings();
    if !settings.is_dynamic() || !settings.consolidation.buy_despite_room {
        return None;
    }
    let own_price = flavor_options(demand).ok()?.first()?.flavor.cost_per_hour;
    // While the spare capacity falls short, any room may be part of it.
    let Ok(Readiness::Met(ready)) = spare::assess(demand.zone, now) else { return None };
    Some(SharingLimit { own_price, ready, now })
}
