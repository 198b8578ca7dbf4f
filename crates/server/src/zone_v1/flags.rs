//! Feature flags. An id that is not defined is refused, unless the request has `force=true`.

use api::zone_v1::{FlagData, FlagOverview, NewFlag, Outcome};
use rules::flags::{self, DEFINITIONS};
use types::FlagId;

use crate::http::{Answer, ApiError, App, Force, Json, Path, Query, Reply, Write, infallible, json};
use crate::translate::{flag_data, show_definition, show_flag};

pub(super) async fn list(app: App) -> Reply<FlagOverview> {
    let defined = DEFINITIONS.map(|it| (it.id.clone(), show_definition(it))).into();
    json(&FlagOverview { defined, flags: app.engine.zone().control().flags.iter().map(show_flag).collect() })
}

pub(crate) fn check_defined(id: &FlagId, force: bool) -> Result<(), ApiError> {
    Ok(if force { Ok(()) } else { flags::definition(id).map(drop) }?)
}

pub(crate) async fn set(
    write: Write,
    Path(id): Path<FlagId>,
    Query(Force { force }): Query<Force>,
    Json(NewFlag { rules, attributes }): Json<NewFlag>,
) -> Answer<Outcome> {
    let (id, data) = flag_data(FlagData { id, rules, attributes })?;
    check_defined(&id, force)?;
    let what = format!("set the flag {id}");
    write.outcome(what, move |draft| flags::set(draft, &id, data, force, rules::jobs::Job::exists)).await
}

pub(crate) async fn unset(write: Write, Path(id): Path<FlagId>, Query(query): Query<Force>) -> Answer<Outcome> {
    check_defined(&id, query.force)?;
    write.outcome(format!("unset the flag {id}"), infallible(move |draft| flags::unset(draft, &id))).await
}
