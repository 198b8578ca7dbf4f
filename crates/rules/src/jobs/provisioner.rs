//! Keeping the zone's own applications up to date, and its config servers complete.

use std::time::Duration;

use types::{NodeType, Timestamp};
use zone::{Subject, Zone};

use super::definition::{Action, DEFAULTS, Definition, Verdict};
use super::effect::Effect;
use super::trigger::Trigger;
use crate::{buying, infrastructure};

pub(super) static JOB: Definition = Definition {
    name: "InfrastructureProvisioner",
    purpose: "Activates and retires hosts, config servers and controllers",
    interval: |_| Duration::from_mins(3),
    trigger: Trigger::AnyNode(|_, change| {
        change.record().node_type != NodeType::Tenant || change.before().is_some_and(|node| node.want_to_fail)
    }),
    // A purchase is a task of its own, so that its failure holds up nothing else.
    subjects: |zone| [Subject::Zone].into_iter().chain(incomplete(zone)).collect(),
    judge,
    action: Action::InWriter(|draft, subject| {
        match subject {
            Subject::Application(_) => buying::replace_server(draft)?,
            _ => infrastructure::provision(draft),
        }
        Ok(Effect::None)
    }),
    ..DEFAULTS
};

/// The application that lacks a server which can be bought.
fn incomplete(zone: &Zone) -> Option<Subject> {
    let peer = zone.settings().is_dynamic().then(|| buying::lacks_server(zone))??;
    peer.owner().cloned().map(Subject::Application)
}

fn judge(zone: &Zone, subject: &Subject, _: Timestamp) -> Verdict {
    if *subject == Subject::Zone {
        Verdict::Due("bring the infrastructure applications up to date".into())
    } else if incomplete(zone).as_ref() == Some(subject) {
        Verdict::Due(format!("buy a host for the member that {subject} lacks"))
    } else {
        Verdict::Idle
    }
}
