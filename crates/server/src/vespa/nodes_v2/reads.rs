//! Showing nodes.

use std::collections::BTreeMap;
use std::sync::Arc;

use api::vespa::nodes_v2::{Link, NodeList, StateLink, States};
use rules::filter::Filter;
use rules::lifecycle;
use serde_json::Value;
use types::State;
use zone::Node;

use super::filter::NodeQuery;
use super::name::NodeName;
use crate::http::{Answer, ApiError, App, Base, Path, Query, json, list, lists};
use crate::vespa::translate::{node_url, show_node};

pub(super) async fn node(
    app: App,
    Base(base): Base,
    Path(NodeName(hostname)): Path<NodeName>,
) -> Answer<api::vespa::nodes_v2::Node> {
    let zone = app.engine.zone();
    let node = lifecycle::find(&zone, &hostname)?;
    Ok(json(&show_node(&zone, &node, &base, app.engine.now())))
}

pub(super) async fn nodes(app: App, base: Base, Query(query): Query<NodeQuery>) -> Answer<NodeList> {
    matching(&app, base, query.recursive, query.into()).await
}

pub(super) async fn state(
    app: App,
    base: Base,
    Path(state): Path<State>,
    Query(query): Query<NodeQuery>,
) -> Answer<NodeList> {
    let recursive = query.recursive;
    let mut filter = Filter::from(query);
    let is_shown = filter.states.as_ref().map_or(state != State::Deprovisioned, |states| states.contains(&state));
    filter.states = Some(is_shown.then_some(state).into_iter().collect());
    matching(&app, base, recursive, filter).await
}

async fn matching(app: &App, Base(base): Base, recursive: bool, filter: Filter) -> Answer<NodeList> {
    let (zone, nodes) = app.select(filter).await?;
    let now = app.engine.now();
    Ok(match recursive {
        true => list("nodes", nodes.map(move |node| show_node(&zone, &node, &base, now))),
        false => list("nodes", nodes.map(move |node| Link { url: node_url(&base, &node.hostname) })),
    })
}

pub(super) async fn states(app: App, Base(base): Base, Query(query): Query<NodeQuery>) -> Answer<States> {
    let url = |base: &str, state: State| format!("{base}/nodes/v2/state/{state}");
    if !query.recursive {
        let links = State::ALL.iter().map(|&state| (state, StateLink { url: url(&base, state), nodes: None }));
        return Ok(json(&States { states: links.collect() }));
    }
    let (zone, nodes) = app.select(query.into()).await?;
    let now = app.engine.now();
    let mut by_state = BTreeMap::<_, Vec<Arc<Node>>>::new();
    nodes.for_each(|node| by_state.entry(node.state).or_default().push(node));
    let mut by_state = by_state
        .into_iter()
        .map(|(state, nodes)| Ok((state, app.hold(nodes)?)))
        .collect::<Result<BTreeMap<_, _>, ApiError>>()?;
    let sections = State::ALL.iter().enumerate().map(move |(position, &state)| {
        let before = if position == 0 { "{\"states\":{" } else { "}," };
        let opening = format!("{before}\"{state}\":{{\"url\":{},\"nodes\":", Value::from(url(&base, state)));
        let zone = zone.clone();
        let base = base.clone();
        (opening, by_state.remove(&state).into_iter().flatten().map(move |node| show_node(&zone, &node, &base, now)))
    });
    Ok(lists(sections, "}}}"))
}
