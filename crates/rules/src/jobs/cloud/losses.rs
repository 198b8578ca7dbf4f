//! Slowing purchases down while bought hosts fail to come into service.

use std::time::Duration;

use zone::{Draft, Losses, Node, Stage, Zone};

use crate::jobs::obstacle::Losing;

const LONGEST_BUYING_PAUSE: Duration = Duration::from_hours(2);

/// The first host that is lost is bought again at once. After that, the pause doubles from a minute.
pub fn losing(zone: &Zone) -> Option<Losing> {
    let losses = zone.memory().cloud.losses.clone()?;
    let minutes = losses.batches.checked_sub(2).map_or(0, |doublings| 1 << doublings.min(16));
    Some(Losing { retry_at: losses.last_at + Duration::from_mins(minutes).min(LONGEST_BUYING_PAUSE), losses })
}

/// Notes that a host which was ordered will never come into service.
pub(in crate::jobs) fn note_loss(draft: &mut Draft, host: &Node, why: &str) {
    if host.stage() != Some(&Stage::Wanted) {
        crate::upgrades::note_lost_host(draft, host);
    }
    let Some(purchase) = host.site.purchase.as_ref().filter(|it| it.stage != Stage::Wanted) else { return };
    let now = draft.now();
    let losses = &mut draft.memory_mut().cloud_mut().losses;
    let batches = losses.as_ref().map_or(1, |it| it.batches.saturating_add(u32::from(purchase.at >= it.last_at)));
    *losses = Some(Losses { batches, last_at: now, cause: format!("{} was lost: {why}", host.hostname) });
}
