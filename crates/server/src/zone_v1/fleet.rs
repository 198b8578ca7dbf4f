//! Listing hosts and nodes, and taking in an operator's tables of them.

use std::collections::BTreeSet;
use std::sync::Arc;

use api::zone_v1::{Host, Hosts, Inventory, NodeDetails, Nodes, Outcome};
use rules::filter::Filter;
use rules::inventory::{self, EntryError};
use types::{ApplicationId, ClusterId, FailureDomain, Hostname, NodeType, Switch, counted};
use zone::{Draft, Node};

use crate::http::{Answer, ApiError, App, Caller, Json, Page, Path, Query, Write, json, query};
use crate::translate;

pub(super) fn types(hosts: bool) -> Option<BTreeSet<NodeType>> {
    Some(NodeType::ALL.iter().copied().filter(|node_type| node_type.is_host() == hosts).collect())
}

query! { HostQuery:
    /// Hostnames
    hostnames as "hostname": Option<BTreeSet<Hostname>> = set,
    /// States
    states as "state": Option<BTreeSet<types::State>> = set,
    /// Failure domains, each in a parameter of its own
    failure_domains as "failure_domain": Option<BTreeSet<FailureDomain>> = each,
    /// Switches, each in a parameter of its own
    switches as "switch": Option<BTreeSet<Switch>> = each,
    /// Adds the addresses that each host has for its nodes
    pools: bool = switch,
}

query! { NodeQuery:
    /// Hostnames
    hostnames as "hostname": Option<BTreeSet<Hostname>> = set,
    /// Applications
    applications as "application": Option<BTreeSet<ApplicationId>> = set,
    /// Names of clusters
    cluster_ids as "cluster": Option<BTreeSet<ClusterId>> = set,
    /// The hosts that the nodes are on
    parents as "host": Option<BTreeSet<Hostname>> = set,
    /// States
    states as "state": Option<BTreeSet<types::State>> = set,
}

pub(super) async fn hosts(app: App, Query(query): Query<HostQuery>, Query(page): Query<Page>) -> Answer<Hosts> {
    let HostQuery { hostnames, states, failure_domains, switches, pools } = query;
    let filter = Filter { types: types(true), hostnames, states, failure_domains, switches, ..Filter::default() };
    let (zone, hosts) = page.select(&app, filter, |_| true).await?;
    let spares: BTreeSet<_> = zone.spare_hosts().cloned().collect();
    let view = move |host: Arc<Node>| Host {
        pool: pools.then(|| host.site.pool.addresses.clone()),
        ..translate::view_host(&zone, &host, spares.contains(&host.hostname))
    };
    page.answer(&app, "hosts", hosts, |host| &host.hostname, view)
}

pub(super) async fn nodes(
    app: App,
    caller: Caller,
    Query(query): Query<NodeQuery>,
    Query(page): Query<Page>,
) -> Answer<Nodes> {
    let NodeQuery { hostnames, applications, cluster_ids, parents, states } = query;
    let filter =
        Filter { types: types(false), hostnames, applications, cluster_ids, parents, states, ..Filter::default() };
    let (zone, nodes) = page.select(&app, filter, move |node| caller.may_see_node(node)).await?;
    page.answer(&app, "nodes", nodes, |node| &node.hostname, move |node| translate::view_node(&zone, &node))
}

pub(super) async fn details(app: App, Path(hostname): Path<Hostname>) -> Answer<NodeDetails> {
    let zone = app.engine.zone();
    Ok(json(&translate::node_details(&zone, &*rules::lifecycle::find(&zone, &hostname)?)))
}

pub(super) async fn add(write: Write, Json(Inventory { hosts, nodes, ready }): Json<Inventory>) -> Answer<Outcome> {
    let agent = write.agent;
    let mut what = format!("enter {}", counted(hosts.len(), "host"));
    if !nodes.is_empty() {
        what += &format!(" and {}", counted(nodes.len(), "running node"));
    }
    let hosts: Vec<_> = hosts.into_iter().map(translate::host_facts).collect();
    let nodes: Vec<_> = nodes.into_iter().map(translate::running_node).collect();
    let rule = move |draft: &mut Draft| {
        let at = |list: &str, error: EntryError| {
            ApiError::bad_request(&error).at(vec![list.into(), error.position.to_string()])
        };
        inventory::enter_hosts(draft, &hosts, ready, agent).map_err(|error| at("hosts", error))?;
        inventory::adopt(draft, &nodes, agent).map_err(|error| at("nodes", error))
    };
    write.outcome(what, rule).await
}
