//! Listing hosts and nodes, and taking in an operator's tables of them.

use std::collections::BTreeSet;
use std::sync::Arc;

use api::read_object;
use api::zone_v1::{Host, Inventory};
use axum::Extension;
use axum::extract::State;
use rules::filter::Filter;
use rules::inventory::{self, EntryError};
use types::{NodeType, counted};
use zone::{Draft, Node};

use super::outcome;
use crate::auth::Caller;
use crate::http::{Answer, Body, Page, Params, Refusal, Write};
use crate::{App, translate};

pub(super) fn types(hosts: bool) -> Option<BTreeSet<NodeType>> {
    Some(NodeType::ALL.iter().copied().filter(|node_type| node_type.is_host() == hosts).collect())
}

fn common(params: &Params, hosts: bool) -> Result<Filter, Refusal> {
    let name_has = params.get("search").map(|text| text.trim().to_ascii_lowercase());
    let (states, hostnames) = (params.set("state")?, params.set("hostname")?);
    Ok(Filter { types: types(hosts), states, hostnames, name_has, ..Filter::default() })
}

pub(super) async fn hosts(State(app): State<App>, params: Params) -> Answer {
    let (failure_domains, switches) = (params.each("failure_domain")?, params.each("switch")?);
    let (filter, page) = (Filter { failure_domains, switches, ..common(&params, true)? }, Page::of(&params)?);
    let (zone, hosts) = app.select_page(filter, page.after.clone(), page.reach(), |_| true).await?;
    let spares: BTreeSet<_> = zone.spare_hosts().cloned().collect();
    let with_pools = params.flag("pools")?.unwrap_or(false);
    let view = move |host: Arc<Node>| Host {
        pool: with_pools.then(|| host.site.pool.addresses.clone()),
        ..translate::view_host(&zone, &host, spares.contains(&host.hostname))
    };
    page.answer(&app, ("hosts", hosts), |host| &host.hostname, view)
}

pub(super) async fn nodes(State(app): State<App>, Extension(caller): Extension<Caller>, params: Params) -> Answer {
    let filter = Filter {
        applications: params.set("application")?,
        cluster_ids: params.set("cluster")?,
        parents: params.set("host")?,
        ..common(&params, false)?
    };
    let (page, is_shown) = (Page::of(&params)?, move |node: &Node| caller.may_see_node(node));
    let (zone, nodes) = app.select_page(filter, page.after.clone(), page.reach(), is_shown).await?;
    page.answer(&app, ("nodes", nodes), |node| &node.hostname, move |node| translate::view_node(&zone, &node))
}

pub(super) async fn add(write: Write, Body(body): Body) -> Answer {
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
