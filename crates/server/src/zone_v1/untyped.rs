//! Typed signatures for the agents' handlers, which still read their requests by hand.

use api::zone_v1::{Assignment, Enrolment, Heartbeat, HeartbeatResponse, Outcome};
use axum::http::HeaderMap;

use super::{agents, polls};
use crate::http::respond::Answer;
use crate::http::{App, Body, Path, Query, Reply, Segments, Unparsed, Write, query};

query! { PollQuery:
    /// The digest of the last assignment
    _seen as "seen": Option<String> = first,
    /// Adds who may connect to each node
    _acls as "acls": bool = switch,
    /// Tells the agent from a copy of it on another machine
    _instance as "instance": Option<String> = first,
    /// The epoch of the latest assignment that the agent has had
    _epoch as "epoch": Option<i64> = number,
    /// The revision of the latest assignment that the agent has had
    _revision as "revision": Option<i64> = number,
    /// The issuer of the latest assignment that the agent has had
    _issuer as "issuer": Option<i64> = number,
}

pub(super) async fn assignment(
    app: App,
    write: Write,
    headers: HeaderMap,
    Path(name): Path<String>,
    _: Query<PollQuery>,
) -> Answer<Assignment> {
    polls::assignment(axum::extract::State(app), write, headers, Segments(name)).await.map(Reply::new)
}

pub(super) async fn hear(
    app: App,
    write: Write,
    Path(name): Path<String>,
    body: Unparsed<Heartbeat>,
) -> Answer<HeartbeatResponse> {
    agents::hear(axum::extract::State(app), write, Segments(name), Body(body.bytes)).await.map(Reply::new)
}

pub(super) async fn enrol(write: Write, Path(name): Path<String>, body: Unparsed<Enrolment>) -> Answer<Outcome> {
    agents::enrol(write, Segments(name), Body(body.bytes)).await.map(Reply::new)
}
