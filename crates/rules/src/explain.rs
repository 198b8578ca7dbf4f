//! Why a host, node or application is as it is, and what it waits for.
//!
//! Nothing is decided here. The waits are the jobs' own verdicts, and the gate is asked what it would answer.

use std::collections::BTreeSet;
use std::sync::Arc;

use samples::Samples;
use types::{
    ApplicationId, BalancerId, EventKind, Folder, Hostname, Isolation, ServiceStatus, Span, State, Timestamp, counted,
};
use zone::{Allocation, Balancer, ClusterSpec, MemberId, Node, Snapshot, Stage, StrayFolder, Subject, Zone};

use crate::jobs::{Job, Obstacle, Wait};
use crate::orchestrator::{self, may_suspend};
use crate::releases::{self, RollOut};
use crate::{agents, autoscaling, balancing, consolidation, data, flapping, health, primaries};

const OUTPUTS_SHOWN: usize = 3;

pub struct Explanation {
    /// The facts as sentences, the most basic first.
    pub facts: Vec<String>,
    pub waits: Vec<Waiting>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Waiting {
    pub subject: Subject,
    /// The job that waits, or `None` if the host's agent is held up.
    pub job: Option<Job>,
    pub wait: Wait,
}

/// Lists everything that waits for more than time, the longest wait first.
pub fn stuck(zone: &Zone, now: Timestamp) -> Vec<Waiting> {
    let subjects =
        Job::all_in(zone.settings()).flat_map(|job| job.subjects(zone).into_iter().map(move |subject| (job, subject)));
    let mut stuck: Vec<_> = subjects.filter_map(|(job, subject)| waiting(zone, job, subject, now)).collect();
    stuck.extend(zone.memory().status_messages.keys().filter_map(|hostname| held_up(zone, hostname)));
    stuck.extend(zone.memory().falls.keys().filter_map(|hostname| flaps(zone, hostname, now)));
    stuck.retain(|waiting| waiting.wait.is_stuck());
    stuck.sort_by_key(|waiting| waiting.wait.since);
    stuck
}

fn waiting(zone: &Zone, job: Job, subject: Subject, now: Timestamp) -> Option<Waiting> {
    job.wait(zone, &subject, now).map(|wait| Waiting { subject, job: Some(job), wait })
}

/// What a node's agent says is wrong with it, and since when.
fn status_message<'a>(zone: &'a Zone, hostname: &Hostname) -> Option<&'a (Timestamp, Arc<str>)> {
    let is_supervised = |node: &Arc<Node>| node.is_active() || node.state == State::Dirty;
    zone.memory().status_messages.get(hostname).filter(|_| zone.node(hostname).is_some_and(is_supervised))
}

fn held_up(zone: &Zone, hostname: &Hostname) -> Option<Waiting> {
    let (since, text) = status_message(zone, hostname)?;
    let summary = text.split_once(". Its last output").map_or(&**text, |(summary, _)| summary);
    let wait = Wait::open(*since, Obstacle::Agent(summary.into()));
    Some(Waiting { subject: Subject::Node(hostname.clone()), job: None, wait })
}

fn flaps(zone: &Zone, hostname: &Hostname, now: Timestamp) -> Option<Waiting> {
    let flapping = flapping::of(zone, zone.node(hostname)?, now)?;
    let wait = Wait::open(flapping.0.first_at, Obstacle::Flapping(flapping));
    Some(Waiting { subject: Subject::Node(hostname.clone()), job: Job::failer(), wait })
}

fn waits(zone: &Zone, subjects: impl Iterator<Item = Subject>, now: Timestamp) -> Vec<Waiting> {
    let mut seen = BTreeSet::new();
    let subjects = Vec::from_iter(subjects.filter(|subject| seen.insert(subject.clone())));
    let verdicts =
        |subject: Subject| Job::all_in(zone.settings()).filter_map(move |job| waiting(zone, job, subject.clone(), now));
    let nodes = subjects.iter().filter_map(|it| if let Subject::Node(name) = it { Some(name) } else { None });
    let of_nodes = nodes.flat_map(|name| [held_up(zone, name), flaps(zone, name, now)]).flatten();
    of_nodes.chain(subjects.iter().cloned().flat_map(verdicts)).collect()
}

/// Explains a node. The waits are the node's own, those of the nodes on it, and those of the applications that are to
/// move any of these nodes.
pub fn node(zone: &Zone, node: &Arc<Node>, now: Timestamp) -> Explanation {
    let children = zone.children_of(&node.hostname);
    let family = || [node].into_iter().chain(children);
    let is_unsettled =
        |node: &&Arc<Node>| !node.is_active() || node.want_to_fail || (node.retirement.retire && !node.is_retired());
    let owners: BTreeSet<_> = family().filter(is_unsettled).filter_map(|node| node.owner()).collect();
    let subjects = family().map(|node| Subject::Node(node.hostname.clone()));
    let mut facts = vec![state(node, now)];
    facts.extend(place(zone, node));
    facts.extend(holding(zone, node));
    facts.extend(requests(node, now));
    facts
        .extend(node.awaits_relocation().map(|cause| format!("It is to be relocated, since {}.", cause.explanation())));
    facts.extend(
        data::source_of(zone, node).map(|source| format!("It is to go on with the data of {}.", source.hostname)),
    );
    facts.extend(other_copy(zone, node));
    facts.extend(host_operations(zone, node, now));
    facts.extend(node.status.lacks_isolation.iter().map(|&lacking| without_isolation(lacking).into()));
    facts.extend(consolidation::host_status(zone, node, now).map(|status| status.to_string()));
    if node.is_active() {
        facts.extend(health(zone, node, now));
        facts.extend(role(zone, node));
        facts.extend(last_output(zone, node));
        let active: Vec<_> = family().filter(|node| node.is_active()).cloned().collect();
        facts.push(match (node.suspension(), may_suspend(zone, &active, now)) {
            (Some(suspension), _) => format!("It has been suspended for {}.", ago(suspension.since, now)),
            (None, Ok(())) => "It could be stopped now, if it asked.".into(),
            (None, Err(denial)) => format!("It could not be stopped now: {denial}."),
        });
    }
    let applications = owners.into_iter().cloned().map(Subject::Application);
    Explanation { facts, waits: waits(zone, subjects.chain(applications), now) }
}

pub fn application(zone: &Zone, samples: &Samples, id: &ApplicationId, now: Timestamp) -> Explanation {
    let mut facts = Vec::new();
    if zone.control().suspended.contains(id) {
        let exceptions = "unless its host fails or its retirement times out";
        facts.push(format!("It is suspended as a whole, so no node of it is failed or released, {exceptions}."));
    }
    if let Some(refusal) = zone.application(id).and_then(|application| application.refusal.as_ref()) {
        facts.push(format!("A deployment of it was given up {} ago: {}.", ago(refusal.at, now), refusal.message));
    }
    let active: Vec<_> = zone.nodes_of(id).filter(|node| node.is_active()).collect();
    for members in active.chunk_by(|a, b| a.cluster().map(|it| &it.id) == b.cluster().map(|it| &it.id)) {
        let Some(cluster) = members.first().and_then(|member| member.cluster()) else { continue };
        let serving = members.iter().filter(|member| member.is_serving()).count();
        let wanted = zone.wanted_nodes(cluster).map_or(serving, |wanted| wanted as usize);
        let kind = if cluster.disruption.quorum {
            "votes"
        } else if cluster.is_managed() {
            "is managed"
        } else {
            "is only allocated"
        };
        let retired = members.len() - serving;
        facts.push(format!(
            "Cluster {} {kind}, and has {serving} of {} in place and {retired} retired.",
            cluster.id,
            counted(wanted, "node")
        ));
        facts.extend(copies(zone, cluster));
        facts.extend(primaries::describe(zone, cluster));
        facts.extend(roll_out(zone, cluster));
        let absent =
            members.iter().filter_map(|member| Some(format!("{} {}", member.hostname, health::absence(zone, member)?)));
        facts.extend(Some(types::listed(absent)).filter(|list| !list.is_empty()).map(|list| format!("In it, {list}.")));
    }
    facts.extend(zone.balancers_of(id).map(|balancer| endpoint(zone, balancer)));
    facts.extend(autoscaling::figures(zone, samples, id, now));
    facts.extend(active.iter().filter_map(|node| other_copy(zone, node)).take(OUTPUTS_SHOWN));
    facts.extend(active.iter().filter_map(|node| last_output(zone, node)).take(OUTPUTS_SHOWN));
    if active.is_empty() {
        facts.push("It has no active nodes.".into());
    }
    let awaited = zone.nodes_of(id).filter_map(|node| zone.host_of(node).filter(|_| node.state == State::Reserved));
    let nodes = zone.nodes_of(id).chain(awaited).map(|node| Subject::Node(node.hostname.clone()));
    let balancers = zone.balancers_of(id).map(|balancer| Subject::Balancer(balancer.id.clone()));
    let subjects = [Subject::Application(id.clone())].into_iter().chain(balancers).chain(nodes);
    Explanation { facts, waits: waits(zone, subjects, now) }
}

fn role(zone: &Zone, node: &Node) -> Option<String> {
    let term = primaries::term_of(zone, node)?;
    let lag = primaries::report_of(zone, node).and_then(|report| report.lag);
    let lag = lag.map(|lag| format!(", and its position is {lag} behind the primary's")).unwrap_or_default();
    Some(match node.id.as_str() {
        id if term.is_primary(id) => format!("It is the primary of term {}.", term.number),
        id if term.quorum.has(id) => format!("It is a replica that confirms writes in term {}{lag}.", term.number),
        _ => format!("It is a replica that confirms no writes in term {}{lag}.", term.number),
    })
}

/// What a node that is not up has to do with another copy of its folder.
fn other_copy(zone: &Zone, node: &Node) -> Option<String> {
    let name = &node.hostname;
    if let Some(Node { hostname: other, .. }) = data::displaced_copy(zone, node).map(Arc::as_ref) {
        return Some(format!(
            "{name} starts once the agent of {other} has stopped that copy. If {other} surely does not run, say so with \
             `noderepo fail {other} --force`."
        ));
    }
    let old = &node.is_down().then(|| data::predecessor(zone, node))??.hostname;
    Some(format!(
        "{name} was relocated from {old}. If it cannot run on its new host, go back with `noderepo recover {old}`."
    ))
}

fn roll_out(zone: &Zone, cluster: &ClusterSpec) -> Option<String> {
    let RollOut { updated, waiting, halted_at } = releases::roll_out(zone, cluster)?;
    let names = types::listed(waiting.iter().map(|node| &node.hostname));
    let progress = format!("Its latest release has reached {}, and not yet {names}.", counted(updated, "node"));
    let halt = halted_at.map(|node| {
        format!(
            " The roll-out goes no further until {} is healthy; deploy a fix, or the previous release.",
            node.hostname
        )
    });
    Some(progress + &halt.unwrap_or_default())
}

fn without_isolation(lacking: Isolation) -> &'static str {
    match lacking {
        Isolation::ProcessLimits => {
            "Its plain processes have no limits on memory, CPU or process count, since its agent cannot make control groups."
        }
        Isolation::DiskQuota => {
            "Its disk has no project quotas, so its agent measures the nodes, and stops one that takes a neighbour's room."
        }
        Isolation::ContainerNetwork => {
            "Its containers can reach other tenants' ports and the cloud's metadata service, since its agent lacks root, \
             nft or cgroup v2."
        }
    }
}

fn endpoint(zone: &Zone, balancer: &Balancer) -> String {
    let Balancer { id: BalancerId { name, .. }, state, .. } = balancer;
    let Some(address) = balancer.address() else { return format!("Its load balancer {name} is yet to be made.") };
    let nodes = BTreeSet::from_iter(balancing::reals(zone, balancer).into_iter().map(|real| real.hostname));
    let nodes = if nodes.is_empty() { "nothing".into() } else { types::listed(nodes) };
    format!("Its load balancer {name} is {state} at {address}, and routes to {nodes}.")
}

fn last_output(zone: &Zone, node: &Node) -> Option<String> {
    let (_, output) = status_message(zone, &node.hostname)?.1.split_once(". Its last output")?;
    Some(format!("The last output of {}{output}", node.hostname))
}

fn ago(then: Timestamp, now: Timestamp) -> String {
    format!("{:.2}", Span::from(now.since(then)))
}

fn state(node: &Node, now: Timestamp) -> String {
    let Some(event) = node.state_event() else { return format!("It is {}.", node.state) };
    let reason = event.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    format!("It has been {} for {}, by {}{reason}.", node.state, ago(event.at, now), event.agent)
}

fn place(zone: &Zone, node: &Node) -> Vec<String> {
    let mut facts = Vec::new();
    if node.is_host() {
        let nodes = counted(zone.children_of(&node.hostname).len(), "node");
        facts.push(format!("It carries {nodes}, and has {} left.", zone.room_on(node)));
    } else if let Some(Allocation { cluster, index, group, .. }) = &node.allocation {
        let on = node.parent.as_ref().map(|host| format!(", on {host}")).unwrap_or_default();
        facts.push(format!("It is {} {}/{index}, in group {group}{on}.", cluster.owner, cluster.id));
    }
    if let Some(purchase) = &node.site.purchase {
        let flavor = node.flavor_name();
        let price = zone.settings().price(node.flavor.as_ref());
        let stage = match &purchase.stage {
            Stage::Wanted => "is yet to be ordered".into(),
            Stage::Sent => "is ordered, and the provider has yet to answer".into(),
            Stage::Accepted(id) => format!("is the machine {id}, whose addresses are yet to come"),
            Stage::Delivered(id) => format!("is the machine {id}"),
        };
        facts.push(format!("It was bought as {flavor}, at ${price} an hour, and {stage}."));
    }
    if zone.spare_hosts().any(|spare| *spare == node.hostname) {
        facts.push("It is a spare, so it takes a node only in place of one that has failed.".into());
    }
    facts
}

fn copies(zone: &Zone, cluster: &ClusterSpec) -> Option<String> {
    let wanted =
        zone.wanted_copies(cluster).filter(|_| cluster.holds_data() && !cluster.is_trusted(zone.settings()))?;
    let counted_on = data::copies(zone, cluster)?;
    let meaning = data::meaning(counted_on, zone.wanted_nodes(cluster)?);
    let raise = (counted_on < wanted).then(|| format!(" It has {wanted} once every node has caught up afresh."));
    Some(format!("It has {meaning}.{}", raise.unwrap_or_default()))
}

fn holding(zone: &Zone, node: &Node) -> Vec<String> {
    let own = node.holding().and_then(|holding| match holding.folder {
        Folder::Present(id) => Some(format!("It holds data, in the folder {id}.")),
        Folder::Lost(_) => {
            Some("Its data folder is missing or is another, so it is not started until that is mended.".into())
        }
        Folder::Unused => Some("It has never been started, and so holds no data.".into()),
        Folder::Unreported | Folder::External | Folder::Unnamed => None,
    });
    let strays = zone.memory().stray_folders.get(&node.hostname).into_iter().flat_map(|strays| strays.iter());
    let stray = |StrayFolder { node, hostname, member, .. }: &StrayFolder| {
        let MemberId { application, cluster, index } = member;
        format!(
            "It has the data of {hostname} ({application} {cluster}/{index}), which is not on record; `noderepo recover {node}` takes it back."
        )
    };
    let kept = data::guard::Kept::StrayFolders(node.hostname.clone());
    let unchecked = node.site.has_stray_folders.then(|| format!("It is not given back, since {kept}."));
    own.into_iter().chain(strays.map(stray)).chain(unchecked).collect()
}

fn requests(node: &Node, now: Timestamp) -> Vec<String> {
    let asked = |kind, what| {
        let event = node.history.last(kind)?;
        Some(format!("{} asked {} ago that it be {what}.", event.agent, ago(event.at, now)))
    };
    let cause = node.allocation.as_ref().and_then(|allocation| allocation.retired).filter(|_| node.is_active());
    let facts = [
        asked(EventKind::WantToRetire, "retired").filter(|_| node.retirement.retire),
        asked(EventKind::WantToFail, "failed").filter(|_| node.want_to_fail),
        cause.map(|cause| format!("It is retired, since {}.", cause.explanation())),
        node.failure_report().map(|(id, _)| format!("It has the failure report '{}'.", types::abridged(id))),
    ];
    facts.into_iter().flatten().collect()
}

fn host_operations(zone: &Zone, node: &Node, now: Timestamp) -> Vec<String> {
    let status = &node.status;
    let snapshot = |snapshot: &Arc<Snapshot>| {
        let refusal =
            snapshot.fault.as_ref().map(|fault| format!(" It was not restored, since {fault}.")).unwrap_or_default();
        let age = ago(snapshot.changed_at(), now);
        format!("Its snapshot {} has been {} for {age}.{refusal}", snapshot.name.id, snapshot.state)
    };
    let wanted_os = status.wanted_os_version.as_ref().filter(|_| status.wanted_os_version != status.os_version);
    let facts = [
        status.os_version.as_ref().map(|version| format!("It has OS {version}.")),
        wanted_os.map(|version| format!("It is to have OS {version}.")),
        (node.is_host() && node.reboot.is_pending()).then(|| "It is to be rebooted.".into()),
        zone.current_snapshot(node).map(snapshot),
    ];
    facts.into_iter().flatten().collect()
}

fn health(zone: &Zone, node: &Node, now: Timestamp) -> Vec<String> {
    let Some(health) = &node.health else {
        let presumed = if health::is_expected_to_report(zone, node) { "down until it does" } else { "up" };
        return vec![format!("It has never reported, and counts as {presumed}.")];
    };
    let state = if health.up { "up" } else { "down" };
    let error = health.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
    let facts = [
        Some(match health::status(zone, node) {
            ServiceStatus::Unknown => "It has not been heard from since the server started.".into(),
            _ => format!("It has been {state} for {}{error}.", ago(health.since, now)),
        }),
        (node.is_managed() && !health.caught_up)
            .then(|| "It has not caught up, and counts as down until it has.".into()),
        (node.is_retired()
            && node.cluster().is_some_and(ClusterSpec::has_drain_hook)
            && !agents::may_drain(zone, node))
        .then(|| "Its drain hook is not run until the nodes that take its data are healthy and have caught up.".into()),
        health.drained.then(|| "It has handed over its data.".into()),
        health.role.as_ref().map(|role| format!("Its role is {role}.")),
        orchestrator::is_suspended(zone, node).then(|| "Its application is suspended.".into()),
    ];
    facts.into_iter().flatten().collect()
}
