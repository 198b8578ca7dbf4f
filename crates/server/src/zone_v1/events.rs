//! The journal as a stream of server-sent events.
//!
//! Each reader goes through the store at its own pace, so a slow one holds little in memory and delays nobody.

use std::collections::VecDeque;

use api::zone_v1 as wire;
use axum::http::HeaderMap;
use axum::response::Sse;
use axum::response::sse::{self, KeepAlive};
use journal::Event;
use types::abridged;
use zone::Revision;

use crate::http::{Answer, ApiError, App, Content, Media, Query, Reply, query};
use crate::limits::Slot;
use crate::{auth, translate};

const PAGE: usize = 100;

/// A reader holds no more changes than this, unless it has one of the few slots for a large event.
const FEW_CHANGES: usize = 1000;

query! { EventQuery:
    /// Begins after this revision. The header Last-Event-ID takes its place
    since: Option<String> = first => {"type": "integer", "minimum": 0},
    /// False ends the stream at the latest event
    follow: Option<bool> = flag,
}

pub(super) enum Events {}

impl Content for Events {
    const MEDIA: Option<Media> = Media::opaque("text/event-stream");
}

pub(super) async fn stream(app: App, Query(query): Query<EventQuery>, headers: HeaderMap) -> Answer<Events> {
    let latest = app.engine.zone().revision();
    // A browser that reconnects says where it got to, which is later than where it first asked to begin.
    let since = headers.get("last-event-id").and_then(|id| id.to_str().ok()).or(query.since.as_deref());
    let since = since.map_or(Ok(latest), |text| {
        let revision = text.parse().ok().filter(|&revision| revision <= latest);
        revision
            .ok_or_else(|| ApiError::bad_request(format!("'{}' is not a revision from 0 to {latest}", abridged(text))))
    })?;
    let end = (query.follow == Some(false)).then_some(latest);
    let slot = app.limits.event_streams.take()?;
    // Asking before the stream begins lets a request for pruned events be refused with a status.
    app.engine.events(since, 0).await?;
    let reader = Reader { app, headers, sent: since, end, unsent: VecDeque::new(), page: 1, large: None, _slot: slot };
    let events = futures_util::stream::unfold(Some(reader), async |reader| {
        let mut reader = reader?;
        match reader.next().await {
            Ok(event) => event.map(|event| (show(event), Some(reader))),
            Err(refusal) => Some((sse::Event::default().event("error").json_data(refusal.body), None)),
        }
    });
    Ok(Reply::new(Sse::new(events).keep_alive(KeepAlive::default())))
}

struct Reader {
    app: App,
    /// The request's headers. They hold the token, which may end before the stream does.
    headers: HeaderMap,
    sent: Revision,
    end: Option<Revision>,
    unsent: VecDeque<Event>,
    /// How many events to read next. The number grows while events are small.
    page: usize,
    large: Option<Slot>,
    _slot: Slot,
}

impl Reader {
    async fn next(&mut self) -> Result<Option<Event>, ApiError> {
        self.large = None;
        if self.end.is_some_and(|end| self.sent >= end) {
            return Ok(None);
        }
        if self.unsent.is_empty() {
            tokio::select! {
                () = self.app.engine.passed(self.sent) => {}
                () = self.app.stopping() => return Ok(None),
            }
            self.read_page().await?;
        }
        auth::authenticate(&self.app, &self.app.engine.zone(), &self.headers)?;
        Ok(self.unsent.pop_front().inspect(|event| self.sent = event.revision))
    }

    async fn read_page(&mut self) -> Result<(), ApiError> {
        let events = self.app.engine.events(self.sent, self.page).await?;
        let mut changes = 0;
        let fits = |event: &Event| {
            changes += event.notes.len();
            changes <= FEW_CHANGES
        };
        self.unsent = events.into_iter().take_while(fits).collect();
        self.page = (2 * self.unsent.len()).clamp(1, PAGE);
        if self.unsent.is_empty() {
            self.large = Some(self.app.limits.large_events.wait().await?);
            self.unsent = self.app.engine.events(self.sent, 1).await?.into();
        }
        Ok(())
    }
}

fn show(Event { revision, at, cause, notes }: Event) -> Result<sse::Event, axum::Error> {
    let author = cause.author;
    let reason = cause.reason;
    let changes = translate::changes(notes);
    let event = wire::Event { revision, at: at.into(), author, reason, changes };
    sse::Event::default().id(revision.to_string()).json_data(event)
}
