//! The jobs that deal with a provider.
//!
//! Each is two pure halves: which call the zone needs, and what an answer changes. The intent is committed before the
//! call is made, and the call follows from the zone alone, so one that is cut short is simply made again.

pub(super) mod capacity;
pub(super) mod consolidation;
pub(super) mod disks;
pub(super) mod events;
pub(super) mod flavors;
pub(super) mod growth;
pub(super) mod names;
pub(super) mod offers;
pub(super) mod orders;
pub(super) mod returns;
pub(super) mod sweep;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use types::provider::{Answer, Call, CloudError, Reply};
use types::{CloudAccount, CloudErrorKind, Timestamp};
use zone::{Draft, Losses, Node, Stage, Subject, Zone};

use self::names::Verification;
use super::{Job, Losing, Obstacle, Outcome, Wait};

/// Providers count their limits by the second.
const QUIET: Duration = Duration::from_secs(1);

const LONGEST_BUYING_PAUSE: Duration = Duration::from_hours(2);

/// What a job adds to its duty if it makes calls.
struct ProviderStep {
    /// Asked once the job has acted.
    call: fn(&Zone, &Subject) -> Option<Call>,
    /// An error that it does not deal with, it gives back. The zone may have changed since the call.
    answer: fn(&mut Draft, &Subject, &Call, Answer) -> Result<(), CloudError>,
}

impl Job {
    fn provider_step(self) -> Option<&'static ProviderStep> {
        match self {
            Self::OsUpgradeActivator => Some(&offers::PROVIDER_STEP),
            Self::HostResumeProvisioner => Some(&orders::PROVIDER_STEP),
            Self::HostDeprovisioner => Some(&returns::PROVIDER_STEP),
            Self::HostRetirer => Some(&events::PROVIDER_STEP),
            Self::DiskReplacer => Some(&disks::PROVIDER_STEP),
            Self::DiskGrower => Some(&growth::PROVIDER_STEP),
            Self::HostFlavorUpgrader => Some(&flavors::PROVIDER_STEP),
            Self::MachineSweeper => Some(&sweep::PROVIDER_STEP),
            _ => None,
        }
    }

    pub fn makes_calls(self) -> bool {
        self.provider_step().is_some() || self == Self::LoadBalancerMaintainer
    }

    pub(super) fn call(self, zone: &Zone, subject: &Subject) -> Option<Call> {
        (self.provider_step()?.call)(zone, subject)
    }

    /// Takes the answer to a call, and goes on to the next if the subject needs another.
    pub fn answer(self, draft: &mut Draft, subject: &Subject, call: &Call, answer: Answer) -> Outcome {
        if let Ok(Reply::Delivered(delivery)) = &answer
            && let Some(verification) = Verification::of(draft, subject, call, delivery)
        {
            return Outcome::Resolves(Box::new(verification));
        }
        self.take_answer(draft, subject, call, answer)
    }

    fn take_answer(self, draft: &mut Draft, subject: &Subject, call: &Call, answer: Answer) -> Outcome {
        let Some(provider_step) = self.provider_step() else { return Outcome::NoLongerDue };
        let taken = draft.attempt(|draft| (provider_step.answer)(draft, subject, call, answer));
        self.go_on(draft, subject, taken)
    }

    pub(super) fn go_on(self, draft: &mut Draft, subject: &Subject, taken: Result<(), CloudError>) -> Outcome {
        match taken {
            Ok(()) => {
                self.succeed(draft, subject);
                // The zone as a whole is always due, and is asked about once in a pass.
                match if *subject == Subject::Zone { Outcome::Done } else { self.perform(draft, subject) } {
                    Outcome::NoLongerDue => Outcome::Done,
                    next => next,
                }
            }
            Err(CloudError { kind: CloudErrorKind::Throttled, .. }) => {
                draft.memory_mut().cloud_mut().quiet_until = draft.now() + QUIET;
                Outcome::Throttled
            }
            Err(CloudError { kind: CloudErrorKind::NotReady, message }) => {
                self.hold_back(draft, subject, message, false);
                Outcome::Postponed
            }
            Err(error) => self.fail(draft, subject, error.message),
        }
    }

    /// Why a call that is due is not made yet, unless it is asked for by hand.
    pub(super) fn rate_limit(self, zone: &Zone, subject: &Subject, now: Timestamp) -> Option<Wait> {
        let quiet_until = self.makes_calls().then(|| zone.memory().cloud.quiet_until)?;
        if self == Self::HostResumeProvisioner
            && let Some(losing) = losing(zone).filter(|losing| now < losing.retry_at)
            && host(zone, subject).is_some_and(|host| host.stage() == Some(&Stage::Wanted))
        {
            return Some(Wait {
                since: losing.losses.last_at,
                until: losing.retry_at,
                obstacle: Obstacle::Losing(losing),
            });
        }
        (now < quiet_until).then_some(Wait { since: now, until: quiet_until, obstacle: Obstacle::CloudBusy })
    }

    pub(super) fn is_urgent(self, zone: &Zone, subject: &Subject) -> bool {
        self == Self::HostResumeProvisioner
            && host(zone, subject).and_then(|host| host.site.purchase.as_ref()).is_some_and(|it| it.is_urgent)
    }
}

/// One host that is lost is bought again at once. After that, the pause doubles from a minute.
pub fn losing(zone: &Zone) -> Option<Losing> {
    let losses = zone.memory().cloud.losses.clone()?;
    let minutes = losses.rounds.checked_sub(2).map_or(0, |doublings| 1 << doublings.min(16));
    Some(Losing { retry_at: losses.last_at + Duration::from_mins(minutes).min(LONGEST_BUYING_PAUSE), losses })
}

/// Notes that a host which was ordered will never come into service.
pub(super) fn note_loss(draft: &mut Draft, host: &Node, why: &str) {
    if host.stage() != Some(&Stage::Wanted) {
        crate::upgrades::note_loss(draft, host);
    }
    let Some(purchase) = host.site.purchase.as_ref().filter(|it| it.stage != Stage::Wanted) else { return };
    let (now, losses) = (draft.now(), &mut draft.memory_mut().cloud_mut().losses);
    let rounds = losses.as_ref().map_or(1, |it| it.rounds.saturating_add(u32::from(purchase.at >= it.last_at)));
    *losses = Some(Losses { rounds, last_at: now, cause: format!("{} was lost: {why}", host.hostname) });
}

fn host<'a>(zone: &'a Zone, subject: &Subject) -> Option<&'a Arc<Node>> {
    let Subject::Node(hostname) = subject else { return None };
    zone.node(hostname).filter(|node| node.is_host())
}

/// The accounts, other than the zone's own, that have a tenant host.
fn other_accounts(zone: &Zone) -> Vec<CloudAccount> {
    let of_hosts = zone.capacity_indexes().filter_map(|(_, class, _)| class.account.as_ref());
    let all: BTreeSet<_> = of_hosts.filter(|&it| zone.settings().cloud.is_enclave(Some(it))).cloned().collect();
    Vec::from_iter(all)
}

fn expect_done(answer: Answer) -> Result<(), CloudError> {
    match answer? {
        Reply::Done => Ok(()),
        other => Err(mismatch(&other)),
    }
}

fn mismatch(reply: &Reply) -> CloudError {
    CloudError::new(
        CloudErrorKind::Other,
        format!("the provider answered another call: {}", types::abridged(&format!("{reply:?}"))),
    )
}

/// What keeps the zone from giving anything back: a pause, or that it has only just started.
fn restraint(zone: &Zone, since: Timestamp, now: Timestamp) -> Option<Wait> {
    if let Some(pause) = Obstacle::paused(zone) {
        return Some(Wait::open(since, pause));
    }
    let obstacle = Obstacle::Time("the server has just started, and gives nothing back yet");
    (now < zone.informed_at()).then(|| Wait { since, until: zone.informed_at(), obstacle })
}
