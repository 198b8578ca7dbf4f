//! A change set in words. Plans and the event stream are both made from notes, so a plan says what will be logged.

use std::collections::BTreeSet;
use std::fmt::Display;

use types::{Action, ClusterId, Folder, Grounds, NodeType, Run, State, listed};

use crate::node::MemberId;
use crate::{
    Application, Arrival, ArrivalStep, Balancer, Change, ChangeSet, ClusterRecord, Control, Data, Departure, Holding,
    Intent, Node, Relocation, Secret, Snapshot, Stage,
};

/// What happened to one node or application.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Note {
    pub action: Action,
    /// A hostname, an application id, or `zone`.
    pub subject: String,
    /// Where the subject belongs, if it is an application's child.
    pub member: Option<MemberId>,
    pub detail: String,
}

impl ChangeSet {
    /// A note for each change: the zone and its applications first, then hosts, then children by cluster and index.
    pub fn notes(&self) -> Vec<Note> {
        let mut notes: Vec<Note> = self.control.iter().map(control_note).filter(|it| !it.detail.is_empty()).collect();
        notes.extend(self.applications.iter().map(application_note));
        notes.extend(self.secrets.iter().map(secret_note));
        notes.extend(self.snapshots.iter().map(snapshot_note));
        notes.extend(self.balancers.iter().map(balancer_note).filter(|it| !it.detail.is_empty()));
        let of_node = |change: &Change<Node>| node_note(change, self.grounds.get(&change.record().hostname).copied());
        notes.extend(self.nodes.iter().map(of_node).filter(|it| it.action != Action::Update || !it.detail.is_empty()));
        notes.sort_by(|a, b| a.member.cmp(&b.member));
        notes
    }
}

fn control_note(change: &Change<Control>) -> Note {
    let mut details = Details::default();
    if let Change::Updated { before, after } = change {
        details.optional("identity", before.identity.as_ref(), after.identity.as_ref());
        for (_, token) in before.tokens.iter().filter(|(hash, _)| !after.tokens.contains_key(*hash)) {
            details.0.push(format!("token {} revoked", token.name));
        }
        for (hash, token) in &after.tokens {
            match before.tokens.get(hash) {
                Some(old) => details.optional(&format!("expiry of token {}", token.name), old.expires, token.expires),
                None => details.0.push(format!("token {} created", token.name)),
            }
        }
        details.value("paused", before.pause.is_some(), after.pause.is_some());
        for id in before.suspended.symmetric_difference(&after.suspended) {
            details.0.push(format!("{id} {}", if after.suspended.contains(id) { "suspended" } else { "resumed" }));
        }
        for id in before.flags.keys().filter(|id| !after.flags.contains_key(id)).chain(after.flags.keys()) {
            details.mention(&format!("flag {id}"), &before.flags.get(id), &after.flags.get(id));
        }
        for id in before.condemned.keys().filter(|id| !after.condemned.contains_key(id)) {
            details.0.push(format!("the stray machine {id} is destroyed"));
        }
        for (id, (_, permit)) in after.condemned.iter().filter(|(id, _)| !before.condemned.contains_key(id)) {
            details.0.push(format!("the stray machine {id} is to be destroyed (grounds: {})", permit.grounds()));
        }
        details.upgrades(before, after);
        for whose in BTreeSet::from_iter(before.archives.keys().chain(after.archives.keys())) {
            details.optional(&format!("archive of {whose}"), before.archives.get(whose), after.archives.get(whose));
        }
    }
    Note { action: Action::Update, subject: "zone".into(), member: None, detail: details.joined() }
}

fn application_note(change: &Change<Application>) -> Note {
    let clusters = |application: &Application| {
        let ids = application.latest_document().into_iter().flat_map(|document| document.clusters.keys());
        format!("application with clusters: {}", listed(ids))
    };
    let (action, detail) = match change {
        Change::Added(application) => (Action::Add, clusters(application)),
        Change::Deleted(application) => (Action::Delete, clusters(application)),
        Change::Updated { before, after } => {
            let mut details = Details::default();
            details.mention("document", &before.document, &after.document);
            details.mention("reservation", &before.prepared, &after.prepared);
            details.value("waiting for hosts", before.pending.is_some(), after.pending.is_some());
            if let Some(refusal) = newly(&before.refusal, &after.refusal) {
                details.0.push(format!("refused: {}", refusal.message));
            }
            let new = ClusterRecord::default();
            after.clusters.iter().for_each(|(id, it)| details.cluster(id, before.clusters.get(id).unwrap_or(&new), it));
            details.value("read share", before.current_read_share, after.current_read_share);
            details.value("max read share", before.max_read_share, after.max_read_share);
            (Action::Update, details.joined())
        }
    };
    Note { action, subject: change.record().id.to_string(), member: None, detail }
}

fn secret_note(change: &Change<Secret>) -> Note {
    let id = &change.record().id;
    let is_same_value = change.before().is_some_and(|before| before.sealed == change.record().sealed);
    let what = match change.after().map(|secret| &secret.rotation) {
        None => "removed",
        Some(Some(rotation)) if rotation.is_accepted => "changing over to its new value",
        Some(None) if is_same_value => "rotated",
        Some(_) => "set",
    };
    let detail = format!("secret {} {what}", id.name);
    Note { action: Action::Update, subject: id.application.to_string(), member: None, detail }
}

fn snapshot_note(change: &Change<Snapshot>) -> Note {
    let snapshot = change.record();
    let what = match change {
        Change::Deleted(_) => "deleted".into(),
        _ if let Some(permit) = snapshot.discarded => format!("to be deleted (grounds: {})", permit.grounds()),
        Change::Updated { before, .. } if before.key != snapshot.key => "given its key".into(),
        _ => snapshot.fault.as_ref().map_or(snapshot.state.to_string(), |fault| format!("refused: {fault}")),
    };
    let subject = snapshot.name.hostname.to_string();
    let detail = format!("snapshot {} {what}", snapshot.name.id);
    Note { action: Action::Update, subject, member: Some(snapshot.member.clone()), detail }
}

fn balancer_note(change: &Change<Balancer>) -> Note {
    let mut details = Details::default();
    match change {
        Change::Added(balancer) => details.0.push(balancer.state.to_string()),
        Change::Deleted(_) => details.0.push("deleted".into()),
        Change::Updated { before, after } => {
            details.value("state", before.state, after.state);
            details.optional("address", before.address(), after.address());
            details.optional("refusal", before.refusal.as_ref(), after.refusal.as_ref());
            details.mention("exposure", &before.exposure, &after.exposure);
            for (verb, had, has) in [("takes in", before, after), ("takes out", after, before)] {
                let nodes = listed(BTreeSet::from_iter(has.reals.difference(&had.reals).map(|real| &real.hostname)));
                details.add_if(!nodes.is_empty(), format_args!("{verb} {nodes}"));
            }
        }
    }
    let id = &change.record().id;
    let detail = details.joined();
    let detail = if detail.is_empty() { detail } else { format!("load balancer {}: {detail}", id.name) };
    Note { action: Action::Update, subject: id.application.to_string(), member: None, detail }
}

fn node_note(change: &Change<Node>, grounds: Option<Grounds>) -> Note {
    let node = change.record();
    let (action, detail) = match change {
        Change::Added(node) => {
            let place = node.parent.as_ref().map(|host| format!(" on {host}"));
            let place =
                place.or_else(|| node.flavor.as_ref().map(|flavor| format!(" as {flavor}"))).unwrap_or_default();
            (Action::Add, format!("{}{place} with {}", node.state, node.resources.amounts))
        }
        Change::Deleted(node) => {
            let grounds = grounds.map(|grounds| format!("; its data is given up (grounds: {grounds})"));
            (Action::Delete, format!("was {}{}", node.state, grounds.unwrap_or_default()))
        }
        Change::Updated { before, after } => (action(before, after), differences(before, after)),
    };
    let member = node.allocation.as_ref().filter(|_| !node.is_host()).map(|allocation| MemberId {
        application: allocation.cluster.owner.clone(),
        cluster: allocation.cluster.id.clone(),
        index: allocation.index,
    });
    Note { action, subject: node.hostname.to_string(), member, detail }
}

/// The most important thing that happened to a node.
fn action(before: &Node, after: &Node) -> Action {
    match (before.state, after.state) {
        (from, to) if from == to => match (before.is_retired(), after.is_retired()) {
            (false, true) => Action::Retire,
            (true, false) => Action::Unretire,
            _ if before.resources != after.resources => Action::Resize,
            _ => Action::Update,
        },
        (_, State::Active) => Action::Activate,
        (State::Active, _) => Action::Release,
        _ => Action::Move,
    }
}

fn describe_intent(intent: &Intent) -> String {
    match intent {
        Intent::Destroy(permit) => format!("its machine is to be destroyed (grounds: {})", permit.grounds()),
        Intent::SaveData => "its nodes' data is to be saved".into(),
        Intent::StopNodes(_) => "its nodes are to be stopped".into(),
        Intent::ReplaceRootDisk(_, permit) => {
            format!("its root disk is to be replaced (grounds: {})", permit.grounds())
        }
    }
}

fn differences(before: &Node, after: &Node) -> String {
    let mut details = Details::default();
    details.add_if(before.state != after.state, format_args!("{} -> {}", before.state, after.state));
    if let (Some(old), Some(new)) = (&before.allocation, &after.allocation) {
        match (old.retired, new.retired) {
            (None, Some(cause)) => details.0.push(cause.explanation().into()),
            (Some(_), None) if after.is_active() => details.0.push("it stays after all".into()),
            _ => {}
        }
        details.value("group", old.group, new.group);
        details.value("owner", &old.cluster.owner, &new.cluster.owner);
        details.value("cluster type", old.cluster.cluster_type, new.cluster.cluster_type);
        details.value("wanted version", &old.cluster.version, &new.cluster.version);
        details.value("exclusive", old.cluster.exclusive, new.cluster.exclusive);
        details.value("stateful", old.cluster.stateful, new.cluster.stateful);
        details.run(old.cluster.run.as_ref(), new.cluster.run.as_ref());
        details.mention("its disruption policy", &old.cluster.disruption, &new.cluster.disruption);
        details.add_if(old.lost_voter && !new.lost_voter && before.state == after.state, "its cluster forgets it");
        details.data(old.data, new.data);
        if let Some(cause) = newly(&old.awaits_relocation, &new.awaits_relocation) {
            details.0.push(format!("it is to be relocated, since {}", cause.explanation()));
        }
        details.0.extend(newly(&old.relocation, &new.relocation).map(|relocation| match &**relocation {
            Relocation::Arriving(Arrival { step: ArrivalStep::Copying, .. }) => "its copy begins".into(),
            Relocation::Arriving(_) => "its agent is to prepare for its copy".into(),
            Relocation::Aborted(abort) => format!("its relocation is aborted, since {}", abort.reason),
            Relocation::Stopping => "it must stop before the other copy starts".into(),
            Relocation::HandedOver(_) => "its data lives on elsewhere".into(),
        }));
        details.value("removable", old.removal.is_some(), new.removal.is_some());
        details.value("suspended", old.suspension.is_some(), new.suspension.is_some());
        details.value("wanted restart", old.restart.wanted, new.restart.wanted);
        details.value("restart", old.restart.current, new.restart.current);
        if before.resources == after.resources {
            details.mention("requested resources", &old.cluster.requested, &new.cluster.requested);
        }
    }
    match after.reserves_only_disk() && !before.reserves_only_disk() {
        true => details.0.push("it reserves only its disk".into()),
        false => details.resources(before, after),
    }
    details.retirement_flags(before, after);
    details.value("id", &before.id, &after.id);
    details.optional("host", before.parent.as_ref(), after.parent.as_ref());
    details.mention("addresses", &before.addresses, &after.addresses);
    details.value("wanted reboot", before.reboot.wanted, after.reboot.wanted);
    details.value("reboot", before.reboot.current, after.reboot.current);
    details.value("fail count", before.fail_count, after.fail_count);
    details.health(before, after);
    details.site(before, after);
    details.status(before, after);
    match after.history.latest().last() {
        Some(event) if details.0.is_empty() && before.history != after.history => format!("{} again", event.kind),
        _ => details.joined(),
    }
}

/// The value that a field has now, if that is not the value which it had.
fn newly<'a, T: PartialEq>(before: &Option<T>, after: &'a Option<T>) -> Option<&'a T> {
    after.as_ref().filter(|_| before != after)
}

/// The phrases of one note. Each method adds a phrase for what has changed, and nothing for what has not.
#[derive(Default)]
struct Details(Vec<String>);

impl Details {
    fn add_if(&mut self, condition: bool, phrase: impl Display) {
        if condition {
            self.0.push(phrase.to_string());
        }
    }

    fn value<T: PartialEq + Display>(&mut self, name: &str, before: T, after: T) {
        self.add_if(before != after, format_args!("{name} {before} -> {after}"));
    }

    fn optional<T: PartialEq + Display>(&mut self, name: &str, before: Option<T>, after: Option<T>) {
        if before != after {
            let text = |value: Option<T>| value.map_or_else(|| "none".into(), |value| value.to_string());
            self.0.push(format!("{name} {} -> {}", text(before), text(after)));
        }
    }

    /// Says only that a value has changed, for values that are too long or too private to show.
    fn mention<T: PartialEq>(&mut self, name: &str, before: &T, after: &T) {
        self.add_if(before != after, format_args!("{name} changed"));
    }

    fn upgrades(&mut self, before: &Control, after: &Control) {
        for node_type in NodeType::ALL {
            let [old, new] = [before, after].map(|control| control.target_versions.get(node_type));
            self.optional(&format!("target version of {node_type}"), old, new);
            let [old, new] = [before, after].map(|control| control.os_targets.get(node_type));
            self.optional(&format!("target OS of {node_type}"), old.map(|it| &it.version), new.map(|it| &it.version));
            if let Some((old, new)) = old.zip(new).filter(|(old, new)| old.version == new.version) {
                self.0.extend(new.lost.difference(&old.lost).map(|it| format!("{it} is lost to OS {}", new.version)));
                self.0.extend(old.lost.difference(&new.lost).map(|it| format!("{it} no longer counts as lost")));
                self.value(&format!("OS upgrade of {node_type} halted"), old.is_halted, new.is_halted);
            }
        }
        self.optional("wanted firmware check", before.firmware_check, after.firmware_check);
    }

    fn run(&mut self, before: Option<&Run>, after: Option<&Run>) {
        if before != after {
            let table = |run| serde_json::to_value(run).ok().and_then(|it| it.as_object().cloned()).unwrap_or_default();
            let [old, new] = [before, after].map(table);
            let keys = BTreeSet::from_iter(old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key)));
            let changed = if keys.is_empty() { "the table".into() } else { listed(keys) };
            self.0.push(format!("what it runs changed: {changed}"));
        }
    }

    fn cluster(&mut self, id: &ClusterId, before: &ClusterRecord, after: &ClusterRecord) {
        self.optional(&format!("size of {id}"), before.size(), after.size());
        let progress = if after.unfinished { "changes one member at a time" } else { "has no more steps to take" };
        self.add_if(before.unfinished != after.unfinished, format_args!("{id} {progress}"));
        after.election.iter().for_each(|it| self.term(id, before.election.as_ref().map(|it| &it.term), &it.term));
        self.mention(&format!("peer traffic of {id}"), &before.peer_traffic, &after.peer_traffic);
        let completion = |record: &ClusterRecord| record.scaling_events.last()?.completed;
        let has_settled = completion(after).is_some() && completion(before) != completion(after);
        self.add_if(has_settled, format_args!("{id} has settled at its size"));
        if let Some(decision) = newly(&before.decision, &after.decision) {
            self.0.push(format!("autoscaling of {id}: {}", decision.description));
        }
        self.mention(&format!("suggestions for {id}"), &before.suggestions, &after.suggestions);
    }

    fn term(&mut self, id: &ClusterId, before: Option<&types::Term>, after: &types::Term) {
        let number = after.number;
        if before.is_none_or(|before| before.phase != after.phase || before.number != number) {
            self.0.push(match (after.primary(), after.switchover(), after.heir()) {
                (None, ..) => format!("{id} elects the primary of term {number}"),
                (_, _, Some(heir)) => format!("the primary of {id} is demoted in favour of {}", heir.hostname),
                (_, Some(_), _) => format!("the primary of {id} prepares to hand over"),
                (Some(primary), ..) => format!("{} is the primary of {id} in term {number}", primary.hostname),
            });
        }
        let confirmers = |term: &types::Term| listed(term.quorum.confirmers.iter().map(|it| &it.hostname));
        let has_others = before.map(confirmers).unwrap_or_default() != confirmers(after);
        let names = if after.quorum.confirmers.is_empty() { "none".into() } else { confirmers(after) };
        self.add_if(has_others, format_args!("confirmers of {id}: {names}"));
        let has_settled = before.is_some_and(|it| !it.earlier_quorums.is_empty()) && after.earlier_quorums.is_empty();
        self.add_if(has_settled, format_args!("the earlier confirmers of {id} are no longer needed"));
        let target = after.target.filter(|_| before.is_none_or(|before| before.target != after.target));
        self.0.extend(target.map(|target| format!("the replicas of {id} are to reach position {target}")));
    }

    fn resources(&mut self, before: &Node, after: &Node) {
        self.optional("flavor", before.flavor.as_ref(), after.flavor.as_ref());
        for dimension in crate::Dimension::ALL {
            let [old, new] = [before, after].map(|node| node.resources.amounts.get(dimension));
            self.add_if(old != new, format_args!("{old} -> {new} {}", dimension.unit()));
        }
        self.mention("hardware", &before.resources.hardware, &after.resources.hardware);
    }

    fn data(&mut self, before: Data, after: Data) {
        match (before, after) {
            (Data::Held(_), Data::Released { permit, folder }) => {
                let folder = folder.id().map_or("its data".into(), |id| format!("its folder {id}"));
                self.0.push(format!("{folder} may be deleted (grounds: {})", permit.grounds()));
            }
            (Data::Held(_), Data::None) => self.0.push("its data may be thrown away from now on".into()),
            (Data::Held(old), Data::Held(new)) => self.holding(old, new),
            _ => {}
        }
    }

    fn holding(&mut self, old: Holding, new: Holding) {
        let folder = match new.folder {
            Folder::Present(id) => Some(format!("it has the folder {id}")),
            Folder::Lost(_) => Some("its data is lost".into()),
            Folder::Unused => Some("it has never been started".into()),
            Folder::Unreported | Folder::External | Folder::Unnamed => None,
        };
        self.0.extend(folder.filter(|_| old.folder != new.folder));
        self.add_if(new.is_drained && !old.is_drained, "it is drained");
        self.add_if(new.given_up.is_some() && old.given_up.is_none(), "its data is given up");
        let has_become = |departure| new.departure == departure && old.departure != departure;
        self.add_if(has_become(Departure::Refilled), "its cluster is refilled");
        self.add_if(new.copies > old.copies, "it has caught up with the raised number of copies");
        let is_in_doubt = has_become(Departure::Unproven) && new.freshness == old.freshness;
        self.add_if(is_in_doubt, "its cluster may lack some of its data");
    }

    fn retirement_flags(&mut self, before: &Node, after: &Node) {
        let [old, new] = [before, after].map(|node| node.retirement);
        for (name, was, is) in [
            ("wantToRetire", old.retire, new.retire),
            ("wantToDeprovision", old.deprovision, new.deprovision),
            ("wantToRebuild", old.rebuild, new.rebuild),
            ("bootingAfterRebuild", old.booting_after_rebuild, new.booting_after_rebuild),
            ("wantToUpgradeFlavor", old.upgrade_flavor, new.upgrade_flavor),
            ("preferToRetire", before.prefer_to_retire, after.prefer_to_retire),
            ("wantToFail", before.want_to_fail, after.want_to_fail),
        ] {
            self.add_if(was != is, format_args!("{name} {}", if is { "set" } else { "cleared" }));
        }
    }

    fn health(&mut self, before: &Node, after: &Node) {
        let Some(new) = after.health.as_deref().filter(|_| before.state == after.state) else { return };
        let old = before.health.as_deref();
        if old.is_none_or(|old| old.up != new.up || old.error != new.error) {
            let error = new.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
            self.0.push(if new.up { "up".into() } else { format!("down{error}") });
        }
        self.value("caught up", old.is_none_or(|old| old.caught_up), new.caught_up);
        self.value("safe to stop", old.is_none_or(|old| old.safe_to_stop), new.safe_to_stop);
        self.value("drained", old.is_some_and(|old| old.drained), new.drained);
        self.optional("role", old.and_then(|old| old.role.as_ref()), new.role.as_ref());
    }

    fn site(&mut self, before: &Node, after: &Node) {
        let [old, new] = [before, after].map(|node| &*node.site);
        self.mention("pool", &old.pool, &new.pool);
        self.optional("model", old.model.as_ref(), new.model.as_ref());
        self.optional("switch", old.switch.as_ref(), new.switch.as_ref());
        self.optional("failure domain", old.failure_domain.as_ref(), new.failure_domain.as_ref());
        for key in old.labels.keys().filter(|key| !new.labels.contains_key(key)).chain(new.labels.keys()) {
            self.optional(&format!("label {key}"), old.labels.get(key), new.labels.get(key));
        }
        self.optional("reserved to", old.reserved_to.as_ref(), new.reserved_to.as_ref());
        self.optional("exclusive to", old.exclusive_to.as_ref(), new.exclusive_to.as_ref());
        self.optional("provisioned for", old.provisioned_for.as_ref(), new.provisioned_for.as_ref());
        self.optional("exclusive to type", old.exclusive_to_cluster_type, new.exclusive_to_cluster_type);
        self.mention("time to live", &old.time_to_live, &new.time_to_live);
        self.optional("empty at", old.empty_at, new.empty_at);
        self.mention("its agent's token", &old.agent_token, &new.agent_token);
        self.value("may enrol anew", old.may_enrol_anew, new.may_enrol_anew);
        self.mention("its running agent", &old.agent_instance, &new.agent_instance);
        self.value("has folders that are not on record", old.has_stray_folders, new.has_stray_folders);
        self.value("has a firewall", old.has_firewall, new.has_firewall);
        if let Some(refusal) = newly(&old.disk_refusal, &new.disk_refusal) {
            self.0.push(format!("its provider refuses to replace its root disk: {}", refusal.cause));
        }
        if let Some((old, new)) = old.purchase.as_ref().zip(new.purchase.as_ref()) {
            self.value("GB of attached disk", old.disk_gb, new.disk_gb);
        }
        let step = match after.stage().filter(|_| before.stage() != after.stage()) {
            Some(Stage::Sent) => Some("its order is sent".into()),
            Some(Stage::Accepted(_)) => Some("its order is accepted".into()),
            Some(Stage::Delivered(_)) => Some("it is delivered".into()),
            Some(Stage::Wanted) | None => newly(&old.intent, &new.intent).map(describe_intent),
        };
        self.0.extend(step);
    }

    fn status(&mut self, before: &Node, after: &Node) {
        let [old, new] = [before, after].map(|node| &*node.status);
        self.optional("version", old.version.as_ref(), new.version.as_ref());
        self.optional("image", old.image.as_ref(), new.image.as_ref());
        self.optional("OS version", old.os_version.as_ref(), new.os_version.as_ref());
        self.optional("wanted OS version", old.wanted_os_version.as_ref(), new.wanted_os_version.as_ref());
        self.add_if(old.upgrading_since.is_some() && new.upgrading_since.is_none(), "its OS upgrade has ended");
        self.value("can reboot", !old.cannot_reboot, !new.cannot_reboot);
        self.value("isolates nodes fully", old.lacks_isolation.is_empty(), new.lacks_isolation.is_empty());
        self.value("has a container network", old.has_container_network, new.has_container_network);
        self.optional("current snapshot", old.snapshot.as_ref(), new.snapshot.as_ref());
        self.optional("firmware checked", old.firmware_checked_at, new.firmware_checked_at);
        self.mention("trust store", &old.trust_store, &new.trust_store);
        self.mention("WireGuard key", &old.wireguard, &new.wireguard);
        self.mention("reports", &old.reports, &new.reports);
    }

    fn joined(self) -> String {
        self.0.join("; ")
    }
}
