//! What the jobs that call a provider have in common.

use std::collections::BTreeSet;

use types::provider::{Answer, CloudError, Reply};
use types::{CloudAccount, CloudErrorKind, Timestamp};
use zone::{Settings, Zone};

use crate::jobs::definition::{DEFAULTS, Definition, Pace};
use crate::jobs::obstacle::{Obstacle, Wait};

/// The defaults of a job that calls the provider.
pub(super) const CALLS_PROVIDER: Definition =
    Definition { is_enabled: Settings::is_dynamic, pace: Pace::Calls, ..DEFAULTS };

/// The accounts, other than the zone's own, that have a tenant host.
pub(super) fn other_accounts(zone: &Zone) -> Vec<CloudAccount> {
    let of_hosts = zone.capacity_indexes().filter_map(|(_, class, _)| class.account.as_ref());
    let all: BTreeSet<_> = of_hosts.filter(|&it| zone.settings().cloud.is_enclave(Some(it))).cloned().collect();
    Vec::from_iter(all)
}

pub(super) fn expect_done(answer: Answer) -> Result<(), CloudError> {
    match answer? {
        Reply::Done => Ok(()),
        other => Err(mismatch(&other)),
    }
}

pub(super) fn mismatch(reply: &Reply) -> CloudError {
    let reply = format!("{reply:?}");
    CloudError::new(CloudErrorKind::Other, format!("the provider answered another call: {}", types::abridged(&reply)))
}

/// What keeps the zone from giving any machine back: a pause, or a server that has only just started.
pub(super) fn restraint(zone: &Zone, since: Timestamp, now: Timestamp) -> Option<Wait> {
    if let Some(pause) = Obstacle::paused(zone) {
        return Some(Wait::open(since, pause));
    }
    let obstacle = Obstacle::Time("the server has just started, and gives nothing back yet");
    (now < zone.informed_at()).then(|| Wait { since, until: zone.informed_at(), obstacle })
}
