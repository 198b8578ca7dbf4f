//! Asking whether a provider has an OS, so that no host is given up for one that it lacks.

use std::time::Duration;

use types::provider::{Answer, Call, CloudError, Reply};
use types::{CloudErrorKind, Timestamp};
use zone::{Draft, Subject, Zone};

use super::common::other_accounts;
use crate::jobs::effect::{Acted, Effect};
use crate::upgrades::host_type_of;

const KEPT_FOR: Duration = Duration::from_mins(10);

/// Returns the call that is needed before the hosts of this application are upgraded, if there is one.
pub(in crate::jobs) fn ask(draft: &mut Draft, subject: &Subject) -> Option<Effect> {
    forget_old(draft);
    Some(Effect::CallProvider(call(draft, subject)?, answer))
}

fn call(zone: &Zone, subject: &Subject) -> Option<Call> {
    let Subject::Application(id) = subject else { return None };
    let wanted =
        &zone.control().os_targets.get(&host_type_of(zone, id).filter(|_| zone.settings().is_dynamic())?)?.version;
    let mut accounts = [None].into_iter().chain(other_accounts(zone).into_iter().map(Some));
    let account = accounts.find(|it| !zone.memory().cloud.os_versions.contains_key(&(it.clone(), wanted.clone())))?;
    Some(Call::OsVersions { account, major: wanted.major(), wanted: wanted.clone() })
}

fn forget_old(draft: &mut Draft) {
    let now = draft.now();
    let is_fresh = |&(_, at): &(bool, Timestamp)| now.since(at) < KEPT_FOR;
    if !draft.memory().cloud.os_versions.values().all(is_fresh) {
        draft.memory_mut().cloud_mut().os_versions.retain(|_, known| is_fresh(known));
    }
}

/// Remembers whether the OS is offered. A failed call counts as "no".
fn answer(draft: &mut Draft, _: &Subject, call: &Call, answer: Answer) -> Acted {
    let Call::OsVersions { account, wanted, .. } = call else { return Ok(Effect::NextStep) };
    let is_offered = match answer {
        Err(error @ CloudError { kind: CloudErrorKind::Throttled, .. }) => return Err(error.into()),
        answer => matches!(answer, Ok(Reply::OsVersions(versions)) if versions.contains(wanted)),
    };
    let known = (is_offered, draft.now());
    draft.memory_mut().cloud_mut().os_versions.insert((account.clone(), wanted.clone()), known);
    Ok(Effect::NextStep)
}
