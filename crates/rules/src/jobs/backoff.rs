//! The pause before a job tries a subject again.

use std::time::Duration;

use types::Timestamp;
use zone::{Backoff, Draft, Subject, Zone};

use super::definition::Definition;

/// The pause after a failure doubles from a second up to this limit. The limit is short because most tasks fail for
/// lack of room, and nothing tells a job when there is room again.
const LONGEST_BACKOFF: Duration = Duration::from_mins(1);

/// The longest pause between asking a provider whether it has finished.
const LONGEST_POLL: Duration = Duration::from_secs(10);

/// A call to a provider can hang until its timeout.
const LONGEST_ATTEMPT: Duration = Duration::from_mins(5);

/// A job's backoff for a subject. An old backoff that no attempt has followed is ignored, since its task has gone away.
pub(super) fn current<'a>(job: &Definition, zone: &'a Zone, subject: &Subject, now: Timestamp) -> Option<&'a Backoff> {
    zone.memory().backoffs.get(subject)?.get(job.name).filter(|backoff| now < backoff.retry_at + LONGEST_ATTEMPT)
}

pub(super) fn extend(job: &Definition, draft: &mut Draft, subject: &Subject, cause: String, is_fault: bool) {
    let now = draft.now();
    let (since, attempts) = current(job, draft, subject, now).map_or((now, 0), |it| (it.since, it.attempts));
    let longest = if is_fault { LONGEST_BACKOFF } else { LONGEST_POLL };
    let retry_at = now + Duration::from_secs(1 << attempts.min(16)).min(longest);
    let backoff = Backoff { since, attempts: attempts.saturating_add(1), retry_at, cause, is_fault };
    draft.memory_mut().backoffs.entry(subject.clone()).or_default().insert(job.name, backoff);
}

pub(super) fn clear(job: &Definition, draft: &mut Draft, subject: &Subject) {
    let backoffs = &mut draft.memory_mut().backoffs;
    if backoffs.contains_key(subject) {
        backoffs.entry(subject.clone()).or_default().remove(job.name);
    }
}
