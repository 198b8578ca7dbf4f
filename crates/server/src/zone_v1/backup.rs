//! Sending a snapshot of the zone, while it goes on changing.

use std::convert::Infallible;

use axum::body::Body;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;

use crate::App;
use crate::http::Answer;

pub(super) async fn download(State(app): State<App>) -> Answer {
    let place = app.limits.backup()?;
    let pieces = app.compute(|zone| Vec::from_iter(journal::backup::write(zone))).await?;
    let body = Body::from_stream(futures_util::stream::iter(
        pieces.into_iter().inspect(move |_| _ = place.num_permits()).map(Ok::<_, Infallible>),
    ));
    Ok(([(CONTENT_TYPE, "application/octet-stream")], body).into_response())
}
