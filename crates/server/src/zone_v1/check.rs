//! Testing the zone against its invariants.

use api::zone_v1::{Check, Violation};

use crate::app::App;
use crate::http::{Answer, json};

pub(super) async fn check(app: App) -> Answer<Check> {
    let show = |found: zone::Violation| Violation { invariant: found.invariant().into(), message: found.to_string() };
    let violations = app.compute(move |zone| zone::violations(zone).into_iter().map(show).collect()).await?;
    Ok(json(&Check { violations }))
}
