//! Bringing a zone back from a copy.

use zone::{Draft, Pause};

use crate::{buying, snapshots};

/// The copy may lack machines and nodes that are in use, so nothing is destroyed or wiped until an operator has looked.
pub fn restore(draft: &mut Draft) {
    snapshots::distrust(draft);
    let (mut tag, now) = (buying::tag(draft), draft.now());
    // From the clock, since the zone may have had other epochs after the copy was made, even from this very copy.
    tag.epoch = u32::try_from(now.millis() / 1000).unwrap_or(0).max(tag.epoch.saturating_add(1));
    let control = draft.control_mut();
    (control.tag, control.pause) = (Some(tag), Some(Pause { since: now, reason: "it was restored".into() }));
}
