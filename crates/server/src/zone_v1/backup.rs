//! Sending a snapshot of the zone, while it goes on changing.

use std::convert::Infallible;

use axum::body::Body;
use axum::http::header::CONTENT_TYPE;

use crate::http::{Answer, App, Content, Media, Reply};

pub(super) enum Backup {}

impl Content for Backup {
    const MEDIA: Option<Media> = Media::opaque("application/octet-stream");
}

pub(super) async fn download(app: App) -> Answer<Backup> {
    let slot = app.limits.backups.take()?;
    let pieces = app.compute(|zone| Vec::from_iter(journal::backup::write(zone))).await?;
    let body = Body::from_stream(futures_util::stream::iter(
        pieces.into_iter().inspect(move |_| _ = slot.num_permits()).map(Ok::<_, Infallible>),
    ));
    Ok(Reply::new(([(CONTENT_TYPE, "application/octet-stream")], body)))
}
