//! Work that takes a look at the whole zone. It is planned on a snapshot, and checked again in the writer.

use samples::Samples;
use types::Timestamp;
use zone::{Draft, Subject, Zone};

use super::{Job, Outcome, Verdict, autoscalers, cloud, os_upgrades, rebalancers, rebooter, spare_capacity};

type Planner = fn(&Zone, &Samples, &Subject, Timestamp) -> PassPlan;
type Conclusion = Box<dyn FnOnce(&mut Draft) -> Result<(), String> + Send>;

/// What is to be done about what was found. The zone may have changed since. What it writes stays even if it fails.
pub struct PassPlan {
    conclusion: Conclusion,
    /// Details that an operator has asked to see in the server's log.
    pub log: Vec<String>,
}

impl PassPlan {
    pub(crate) fn new(conclusion: impl FnOnce(&mut Draft) -> Result<(), String> + Send + 'static) -> Self {
        Self { conclusion: Box::new(conclusion), log: Vec::new() }
    }

    pub(super) fn none() -> Self {
        Self::new(|_| Ok(()))
    }

    pub(crate) fn with_log(self, log: Vec<String>) -> Self {
        Self { log, ..self }
    }
}

impl Job {
    pub(super) fn planner(self) -> Option<Planner> {
        Some(match self {
            Self::OsUpgradeActivator => |zone, _, subject, now| os_upgrades::plan(zone, subject, now),
            Self::NodeRebooter => |zone, _, subject, now| rebooter::plan(zone, subject, now),
            Self::SwitchRebalancer => |zone, _, subject, now| rebalancers::plan_spread(zone, subject, now),
            Self::Rebalancer => |zone, _, subject, now| rebalancers::plan_packing(zone, subject, now),
            Self::SpareCapacityMaintainer => |zone, _, subject, now| spare_capacity::plan(zone, subject, now),
            Self::HostConsolidator => |zone, _, _, now| cloud::consolidation::plan(zone, now),
            Self::AutoscalingMaintainer => autoscalers::plan_sizes,
            Self::ScalingSuggestionsMaintainer => autoscalers::plan_suggestions,
            _ => return None,
        })
    }

    pub fn plan(self, zone: &Zone, samples: &Samples, subject: &Subject, now: Timestamp) -> PassPlan {
        self.planner().map_or_else(PassPlan::none, |plan| plan(zone, samples, subject, now))
    }

    /// A failure is not held against the subject, since the next pass starts from a new survey.
    pub fn conclude(self, draft: &mut Draft, subject: &Subject, PassPlan { conclusion, .. }: PassPlan) -> Outcome {
        match (self.definition().judge)(draft, subject, draft.now()) {
            Verdict::Due(_) => conclusion(draft).map_or_else(Outcome::Failed, |()| self.succeed(draft, subject)),
            _ => Outcome::NoLongerDue,
        }
    }
}

/// The verdict of a job whose one subject is the zone.
pub(super) fn due_if(is_due: bool, subject: &Subject, reason: &str) -> Verdict {
    if is_due && *subject == Subject::Zone { Verdict::Due(reason.into()) } else { Verdict::Idle }
}
