//! `/flags/v1`: feature flags. An id that is not defined is refused, unless the request has `force=true`.

use std::collections::BTreeMap;

use api::vespa::flags_v1 as wire;
use api::vespa::nodes_v2::Link;
use api::zone_v1::{FlagData, Flags, NewFlag};
use rules::flags::DEFINITIONS;
use types::FlagId;

use super::params::LenientForce;
use crate::access::Grant::*;
use crate::access::{ADMINS, READERS};
use crate::http::{Answer, ApiError, App, Base, Force, Json, Path, Query, Reply, Write, json, query};
use crate::route::{Route, delete, get, put, table};
use crate::translate::{show_definition, show_flag};
use crate::zone_v1::flags;

query! { ListQuery:
    /// Lists whole flags, and not links
    recursive: bool = is_true,
}

pub(crate) fn routes() -> Vec<Route> {
    table! {
        /// Links to the resources
        get("/flags/v1", index, READERS),
        /// The flags that are set
        get("/flags/v1/data", all, &[Readers, Hosts]),
        /// A flag's rules
        get("/flags/v1/data/{id}", show, &[Readers, Hosts]),
        /// Sets a flag
        put("/flags/v1/data/{id}", set, ADMINS),
        /// Unsets a flag
        delete("/flags/v1/data/{id}", unset, ADMINS),
        /// The flags that there are
        get("/flags/v1/defined", definitions, READERS),
        /// A flag's definition
        get("/flags/v1/defined/{id}", definition, READERS),
    }
}

async fn index(Base(base): Base) -> Reply<wire::Index> {
    let link = |name| Link { url: format!("{base}/flags/v1/{name}") };
    json(&wire::Index { data: link("data"), defined: link("defined") })
}

async fn all(app: App, Base(base): Base, Query(query): Query<ListQuery>) -> Reply<wire::FlagList> {
    let zone = app.engine.zone();
    let flags = &zone.control().flags;
    let link = |id: &FlagId| wire::FlagLink { id: id.clone(), url: format!("{base}/flags/v1/data/{id}") };
    json(&match query.recursive {
        true => wire::FlagList::Whole(Flags { flags: flags.iter().map(show_flag).collect() }),
        false => wire::FlagList::Linked { flags: flags.keys().map(link).collect() },
    })
}

async fn show(app: App, Path(id): Path<FlagId>, Query(query): Query<LenientForce>) -> Answer<FlagData> {
    flags::check_defined(&id, query.force)?;
    let data = app.engine.zone().control().flags.get_key_value(&id).map(show_flag);
    Ok(json(&data.ok_or_else(|| ApiError::not_found(format!("the flag {id} is not set")))?))
}

async fn set(
    write: Write,
    Path(path): Path<FlagId>,
    Query(LenientForce { force }): Query<LenientForce>,
    Json(FlagData { id, rules, attributes }): Json<FlagData>,
) -> Answer<wire::FlagWritten> {
    flags::check_defined(&path, force)?;
    if id != path {
        let message = format!("the body is for the flag {id}, and the path for {path}; make them agree");
        return Err(ApiError::bad_request(message));
    }
    flags::set(write, Path(id), Query(Force { force }), Json(NewFlag { rules, attributes })).await?;
    Ok(json(&wire::FlagWritten {}))
}

async fn unset(write: Write, id: Path<FlagId>, Query(query): Query<LenientForce>) -> Answer<wire::FlagWritten> {
    flags::unset(write, id, Query(Force { force: query.force })).await.map(|_| json(&wire::FlagWritten {}))
}

async fn definitions() -> Reply<BTreeMap<FlagId, wire::Definition>> {
    json(&DEFINITIONS.map(|it| (it.id.clone(), show_definition(it).into())).into())
}

async fn definition(Path(id): Path<FlagId>) -> Answer<wire::Definition> {
    Ok(json(&show_definition(rules::flags::definition(&id).map_err(ApiError::not_found)?).into()))
}
