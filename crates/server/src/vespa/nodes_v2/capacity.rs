//! The capacity checker, in the form that existing clients know.

use std::collections::BTreeSet;
use std::sync::Arc;

use rules::capacity::{Fleet, Loss, Reason, Stuck};
use serde_json::{Map, Value, json};
use types::{Hostname, counted, listed};
use zone::{Dimension, Zone};

use crate::http::{Answer, App, Content, Media, Query, Reply, json, query};
use crate::translate;

const NO_HOSTS: &str = "Node repository contained no hosts.";

/// The reasons for rejecting a host, by Vespa's names. The first six are always shown.
const REASONS: [(&str, Reason); 12] = [
    ("insufficientVcpu", Reason::Short(Dimension::Vcpu)),
    ("insufficientMemoryGb", Reason::Short(Dimension::Memory)),
    ("insufficientDiskGb", Reason::Short(Dimension::Disk)),
    ("incompatibleDiskSpeed", Reason::Hardware("disk speed")),
    ("insufficientAvailableIps", Reason::NoAddress),
    ("violatesParentHostPolicy", Reason::Policy),
    ("incompatibleStorageType", Reason::Hardware("storage type")),
    ("incompatibleArchitecture", Reason::Hardware("architecture")),
    ("insufficientBandwidthGbps", Reason::Short(Dimension::Bandwidth)),
    ("insufficientGpus", Reason::Short(Dimension::Gpus)),
    ("incompatibleGpuType", Reason::Hardware("GPU type")),
    ("incompatibleGpuMemory", Reason::Hardware("GPU memory")),
];

query! { CapacityQuery:
    /// Hostnames
    hosts: Option<BTreeSet<Hostname>> = names,
    /// Answers in JSON
    is_json as "json": bool = is_true,
}

pub(super) enum TextOrJson {}

impl Content for TextOrJson {
    const MEDIA: Option<Media> = Media::opaque("*/*");
}

pub(super) async fn check(app: App, Query(query): Query<CapacityQuery>) -> Answer<TextOrJson> {
    let CapacityQuery { hosts, is_json } = query;
    let compute = move |zone: &Arc<Zone>| {
        let fleet = Fleet::of(zone);
        let Some(hosts) = hosts else {
            return match (fleet.worst_case(is_json), is_json) {
                (None, true) => Reply::new(json(&json!({"error": NO_HOSTS}))),
                (None, false) => Reply::new(NO_HOSTS),
                (Some(loss), true) => Reply::new(json(&worst_case(&fleet, &loss))),
                (Some(loss), false) => Reply::new(format!(
                    "Of {}, the fewest that were found too many to lose are these.\n{}",
                    counted(fleet.size(), "host"),
                    prose(&loss)
                )),
            };
        };
        let loss = fleet.without(|host| hosts.contains(&host.hostname));
        if is_json { Reply::new(json(&what_if(&loss))) } else { Reply::new(prose(&loss)) }
    };
    app.compute(compute).await
}

fn prose(loss: &Loss) -> String {
    let moves: String =
        loss.placed.iter().map(|it| format!("{} could go to {}.\n", it.node.hostname, it.host.hostname)).collect();
    let verdict = translate::shortage(loss).unwrap_or("every node has a place".into());
    format!("Without [{}], {verdict}.\n{moves}", listed(loss.hosts.iter().map(|host| &host.hostname)))
}

fn what_if(loss: &Loss) -> Value {
    if loss.is_total {
        return json!({"removalPossible": false, "error": "Removing all hosts is trivially impossible."});
    }
    let placed = loss
        .placed
        .iter()
        .map(|it| json!({"tenant": it.node.hostname, "newParent": it.host.hostname, "eligibleParents": it.choices}));
    let stuck = loss.stuck.iter().map(|stuck| json!({"tenant": stuck.node.hostname, "eligibleParents": 0}));
    json!({
        "hostsToRemove": Vec::from_iter(loss.hosts.iter().map(|host| &host.hostname)),
        "removalPossible": loss.is_bearable(),
        "history": Vec::from_iter(placed.chain(stuck)),
    })
}

fn worst_case(fleet: &Fleet, loss: &Loss) -> Map<String, Value> {
    let stuck = loss.stuck.as_ref().filter(|_| !loss.is_total);
    let node = stuck.map(|stuck| stuck.node);
    let fields = [
        ("totalHosts", json!(fleet.size())),
        ("couldLoseHosts", json!(loss.hosts.len())),
        ("failedTenantParent", json!(node.map(|node| &node.parent))),
        ("failedTenant", json!(node.map(|node| &node.hostname))),
        ("failedTenantResources", json!(node.map(|node| node.resources.to_string()))),
        ("failedTenantAllocation", json!(node.filter(|node| node.allocation.is_some()).map(ToString::to_string))),
        ("hostCandidateRejectionReasons", json!(stuck.map(reasons))),
        ("details", what_if(loss)),
    ];
    fields.into_iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.into(), value)).collect()
}

fn reasons(Stuck { reasons, .. }: &Stuck) -> Value {
    let counts = |count: fn(&(usize, usize)) -> usize| {
        let shown =
            REASONS.iter().enumerate().filter(|(position, (_, reason))| *position < 6 || reasons.contains_key(reason));
        Map::from_iter(shown.map(|(_, (name, reason))| (name.to_string(), reasons.get(reason).map_or(0, count).into())))
    };
    json!({"singularReasonFailures": counts(|&(_, alone)| alone), "totalFailures": counts(|&(all, _)| all)})
}
