//! The three jobs behind autoscaling. Two look at each application of which samples have come.

use std::time::Duration;

use samples::Samples;
use types::{Environment, Timestamp};
use zone::{Subject, Zone};

use super::plan::due_if;
use super::{Definition, PassPlan, Verdict, Waking};
use crate::autoscaling;
use crate::health::outage;

pub(super) static SCALING: Definition = Definition {
    name: "AutoscalingMaintainer",
    purpose: "Gives each cluster that has a range the cheapest size that bears its load",
    interval: Duration::ZERO,
    woken_by: Waking::ByClock,
    subjects: measured,
    judge: |zone, subject, _| {
        let is_due = !zone.settings().environment.is_for_tests() && outage(zone).is_none();
        judge(zone, subject, is_due, "follow the load of")
    },
    act: |_, _, _| Ok(()),
};

pub(super) static SUGGESTING: Definition = Definition {
    name: "ScalingSuggestionsMaintainer",
    purpose: "Works out what each cluster would get without its limits",
    interval: Duration::from_mins(31),
    woken_by: Waking::ByClock,
    subjects: measured,
    judge: |zone, subject, _| {
        judge(zone, subject, zone.settings().environment == Environment::Prod, "suggest sizes for")
    },
    act: |_, _, _| Ok(()),
};

pub(super) static AGGREGATING: Definition = Definition {
    name: "NodeMetricsDbMaintainer",
    purpose: "Sums each cluster's traffic, and deletes old samples",
    interval: Duration::ZERO,
    woken_by: Waking::ByClock,
    subjects: |_| vec![Subject::Zone],
    judge: |_, subject, _| due_if(true, subject, "sum the traffic"),
    act: |_, _, _| Ok(()),
};

fn measured(zone: &Zone) -> Vec<Subject> {
    zone.memory().measured.keys().cloned().map(Subject::Application).collect()
}

fn judge(zone: &Zone, subject: &Subject, is_due: bool, task: &str) -> Verdict {
    match subject {
        Subject::Application(id) if is_due && zone.memory().measured.contains_key(id) => {
            Verdict::Due(format!("{task} {id}"))
        }
        _ => Verdict::Idle,
    }
}

pub(super) fn plan_sizes(zone: &Zone, samples: &Samples, subject: &Subject, now: Timestamp) -> PassPlan {
    let Subject::Application(id) = subject else { return PassPlan::none() };
    autoscaling::review(zone, samples, id, now)
}

pub(super) fn plan_suggestions(zone: &Zone, samples: &Samples, subject: &Subject, now: Timestamp) -> PassPlan {
    let Subject::Application(id) = subject else { return PassPlan::none() };
    autoscaling::suggest(zone, samples, id, now)
}
