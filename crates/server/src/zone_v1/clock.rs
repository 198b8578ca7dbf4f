//! Moving the clock of a rehearsal.

use std::time::Duration;

use api::zone_v1::{Advance, Clock};

use crate::http::{Answer, ApiError, App, Json, json};

pub(super) async fn advance_clock(app: App, Json(Advance { advance_seconds }): Json<Advance>) -> Answer<Clock> {
    let now = app.engine.clock().advance(Duration::from_micros(advance_seconds.millionths().unsigned_abs()));
    let now = now.ok_or_else(|| ApiError::bad_request("the clock can be moved only under `serve --rehearsal`"))?;
    Ok(json(&Clock { now: now.into() }))
}
