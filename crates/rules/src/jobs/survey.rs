//! Work that takes a look at the whole zone. It is planned on a snapshot, and checked again in the writer.

use terms::Timestamp;
use zone::{Draft, Subject, Zone};

use super::{Job, Outcome, Verdict, os_upgrades, rebalancers, rebooter, spare_capacity};

type Conclusion = Box<dyn FnOnce(&mut Draft) -> Result<(), String> + Send>;

/// What is to be done about what was found. The zone may have changed since. What it writes stays even if it fails.
pub struct Findings(Conclusion);

impl Findings {
    pub(super) fn new(conclusion: impl FnOnce(&mut Draft) -> Result<(), String> + Send + 'static) -> Self {
        Self(Box::new(conclusion))
    }

    pub(super) fn none() -> Self {
        Self::new(|_| Ok(()))
    }
}

impl Job {
    pub(super) fn surveyor(self) -> Option<fn(&Zone, &Subject, Timestamp) -> Findings> {
        match self {
            Self::OsUpgradeActivator => Some(os_upgrades::survey),
            Self::NodeRebooter => Some(rebooter::survey),
            Self::SwitchRebalancer => Some(rebalancers::survey_spread),
            Self::Rebalancer => Some(rebalancers::survey_packing),
            Self::SpareCapacityMaintainer => Some(spare_capacity::survey),
            _ => None,
        }
    }

    pub fn survey(self, zone: &Zone, subject: &Subject, now: Timestamp) -> Findings {
        self.surveyor().map_or_else(Findings::none, |survey| survey(zone, subject, now))
    }

    /// A failure is not held against the subject, since the next pass starts from a new survey.
    pub fn conclude(self, draft: &mut Draft, subject: &Subject, Findings(conclusion): Findings) -> Outcome {
        match (self.duty().judge)(draft, subject, draft.now()) {
            Verdict::Due(_) => conclusion(draft).map_or_else(Outcome::Failed, |()| self.succeed(draft, subject)),
            _ => Outcome::NoLongerDue,
        }
    }
}

/// The verdict of a job whose one subject is the zone.
pub(super) fn due_if(is_due: bool, subject: &Subject, reason: &str) -> Verdict {
    if is_due && *subject == Subject::Zone { Verdict::Due(reason.into()) } else { Verdict::Idle }
}
