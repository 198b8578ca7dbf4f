//! Listing hosts and nodes, and taking in an operator's tables of them.

use std::collections::BTreeSet;

use api::read_object;
use api::zone_v1::Inventory;
use axum::Extension;
use axum::extract::State;
use rules::filter::Filter;
use rules::inventory::{self, EntryError};
use terms::{NodeType, counted};
use zone::{Draft, Role};

use super::outcome;
use crate::auth::Caller;
use crate::http::{Answer, Body, Params, Refusal, Write, list};
use crate::{App, translate};

fn types(hosts: bool) -> Option<BTreeSet<NodeType>> {
    Some(NodeType::ALL.iter().copied().filter(|node_type| node_type.is_host() == hosts).collect())
}

pub(super) async fn hosts(State(app): State<App>, params: Params) -> Answer {
    params.only(&["hostname", "state"])?;
    let filter = Filter {
        types: types(true),
        hostnames: params.set("hostname")?,
        states: params.set("state")?,
        ..Filter::default()
    };
    let (zone, hosts) = app.select(filter).await?;
    let spares: BTreeSet<_> = zone.spare_hosts().cloned().collect();
    Ok(list(
        "hosts",
        hosts.into_iter().map(move |host| translate::view_host(&zone, &host, spares.contains(&host.hostname))),
    ))
}

pub(super) async fn nodes(State(app): State<App>, Extension(caller): Extension<Caller>, params: Params) -> Answer {
    params.only(&["application", "cluster", "host", "state"])?;
    let filter = Filter {
        types: types(false),
        applications: params.set("application")?,
        cluster_ids: params.set("cluster")?,
        parents: params.set("host")?,
        states: params.set("state")?,
        ..Filter::default()
    };
    let (zone, mut nodes) = app.select(filter).await?;
    nodes.retain(|node| caller.role == Role::Reader || caller.answers_for(node));
    Ok(list("nodes", nodes.into_iter().map(move |node| translate::view_node(&zone, &node))))
}

pub(super) async fn add(write: Write, Body(body): Body) -> Answer {
    write.also_takes(&[])?;
    let (Inventory { hosts, nodes, ready }, agent) = (read_object(&body)?, write.agent);
    let mut what = format!("enter {}", counted(hosts.len(), "host"));
    if !nodes.is_empty() {
        what += &format!(" and {}", counted(nodes.len(), "running node"));
    }
    let hosts: Vec<_> = hosts.into_iter().map(translate::host_facts).collect();
    let nodes: Vec<_> = nodes.into_iter().map(translate::running_node).collect();
    let rule = move |draft: &mut Draft| {
        let at = |list: &str, error: EntryError| {
            Refusal::bad_request(&error).at(vec![list.into(), error.position.to_string()])
        };
        inventory::enter_hosts(draft, &hosts, ready, agent).map_err(|error| at("hosts", error))?;
        inventory::adopt(draft, &nodes, agent).map_err(|error| at("nodes", error))
    };
    Ok(outcome(write.apply(what, rule).await?, Vec::new()))
}
