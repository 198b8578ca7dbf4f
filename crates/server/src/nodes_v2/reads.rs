//! Showing nodes.

use std::collections::BTreeMap;
use std::sync::Arc;

use api::nodes_v2::{Link, StateLink, States};
use axum::extract::State as With;
use rules::filter::Filter;
use rules::lifecycle;
use serde_json::Value;
use types::State;
use zone::Node;

use super::filter::filter;
use super::hostname;
use crate::App;
use crate::http::{Answer, Base, Params, Refusal, Segments, json, list, lists};
use crate::translate::{node_url, show_node};

pub(super) async fn node(With(app): With<App>, Base(base): Base, Segments(name): Segments<String>) -> Answer {
    let zone = app.engine.zone();
    let node = lifecycle::find(&zone, &hostname(&name)?)?;
    Ok(json(&show_node(&zone, &node, &base, app.engine.now())))
}

pub(super) async fn nodes(With(app): With<App>, base: Base, params: Params) -> Answer {
    matching(&app, base, filter(&params)?, &params).await
}

pub(super) async fn state(
    With(app): With<App>,
    base: Base,
    params: Params,
    Segments(state): Segments<String>,
) -> Answer {
    let (state, mut filter): (State, _) = (state.parse()?, filter(&params)?);
    let is_shown = filter.states.as_ref().map_or(state != State::Deprovisioned, |states| states.contains(&state));
    filter.states = Some(is_shown.then_some(state).into_iter().collect());
    matching(&app, base, filter, &params).await
}

async fn matching(app: &App, Base(base): Base, filter: Filter, params: &Params) -> Answer {
    let ((zone, nodes), now) = (app.select(filter).await?, app.engine.now());
    Ok(match params.is_true("recursive") {
        true => list("nodes", nodes.map(move |node| show_node(&zone, &node, &base, now))),
        false => list("nodes", nodes.map(move |node| Link { url: node_url(&base, &node.hostname) })),
    })
}

pub(super) async fn states(With(app): With<App>, Base(base): Base, params: Params) -> Answer {
    let url = |base: &str, state: State| format!("{base}/nodes/v2/state/{state}");
    if !params.is_true("recursive") {
        let links = State::ALL.iter().map(|&state| (state, StateLink { url: url(&base, state), nodes: None }));
        return Ok(json(&States { states: links.collect() }));
    }
    let ((zone, nodes), now) = (app.select(filter(&params)?).await?, app.engine.now());
    let mut by_state = BTreeMap::<_, Vec<Arc<Node>>>::new();
    nodes.for_each(|node| by_state.entry(node.state).or_default().push(node));
    let mut by_state = by_state
        .into_iter()
        .map(|(state, nodes)| Ok((state, app.hold(nodes)?)))
        .collect::<Result<BTreeMap<_, _>, Refusal>>()?;
    let sections = State::ALL.iter().enumerate().map(move |(position, &state)| {
        let before = if position == 0 { "{\"states\":{" } else { "}," };
        let opening = format!("{before}\"{state}\":{{\"url\":{},\"nodes\":", Value::from(url(&base, state)));
        let (zone, base) = (zone.clone(), base.clone());
        (opening, by_state.remove(&state).into_iter().flatten().map(move |node| show_node(&zone, &node, &base, now)))
    });
    Ok(lists(sections, "}}}"))
}
