//! Taking each secret that rotates to its next step.

use std::collections::BTreeSet;
use std::sync::Arc;

use types::Timestamp;
use zone::{ChangeSet, Draft, Secret, Subject, Zone};

use super::definition::{Action, DEFAULTS, Definition, Verdict};
use super::effect::{Acted, Effect};
use super::trigger::Trigger;
use crate::{needs, rotation};

pub(super) static JOB: Definition = Definition {
    name: "SecretRotator",
    purpose: "Has nodes change over to a secret's new value once all accept it, and then drops the earlier one",
    trigger: Trigger::Custom(queue_rotating),
    subjects: |zone| {
        let owners = zone.secrets().filter(|secret| secret.rotation.is_some()).map(|secret| &secret.id.application);
        BTreeSet::from_iter(owners).into_iter().cloned().map(Subject::Application).collect()
    },
    judge,
    action: Action::InWriter(act),
    ..DEFAULTS
};

fn queue_rotating(zone: &Zone, changes: &ChangeSet, queue: &mut BTreeSet<Subject>) {
    let nodes = changes.nodes.iter().filter_map(|change| change.before()).filter(|node| node.is_managed());
    let of_nodes =
        nodes.flat_map(|node| needs::of(node).map(|(owner, need)| need.application_for(owner)).chain(node.owner()));
    let owners = of_nodes
        .chain(changes.secrets.iter().map(|change| &change.record().id.application))
        .chain(changes.applications.iter().map(|change| &change.record().id));
    let rotating = owners.filter(|owner| zone.secrets_of(owner).any(|secret| secret.rotation.is_some()));
    queue.extend(rotating.cloned().map(Subject::Application));
}

fn due<'a>(zone: &'a Zone, subject: &'a Subject) -> Option<&'a Arc<Secret>> {
    let Subject::Application(id) = subject else { return None };
    zone.secrets_of(id).filter(|_| !zone.is_restored()).find(|secret| rotation::can_advance(zone, secret))
}

fn judge(zone: &Zone, subject: &Subject, _: Timestamp) -> Verdict {
    due(zone, subject).map_or(Verdict::Idle, |secret| Verdict::Due(format!("rotate the {}", secret.id)))
}

fn act(draft: &mut Draft, subject: &Subject) -> Acted {
    due(draft, subject).cloned().inspect(|secret| rotation::advance(draft, secret));
    Ok(Effect::None)
}
