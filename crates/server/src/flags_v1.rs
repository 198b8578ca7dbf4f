//! `/flags/v1`: feature flags. An id that is not defined is refused, unless the request has `force=true`.

use std::collections::BTreeMap;

use api::flags_v1 as wire;
use api::nodes_v2::Link;
use api::read_object;
use axum::extract::State;
use axum::response::Response;
use rules::flags::{self, DEFINITIONS, Definition};
use types::FlagId;
use zone::Draft;

use crate::App;
use crate::access::Grant::*;
use crate::access::{ADMINS, READERS};
use crate::http::{Answer, Base, Body, Params, Refusal, Segments, Write, json};
use crate::routes::{Route, delete, get, put};
use crate::translate::{flag_data, show_flag};

pub(crate) fn routes() -> Vec<Route> {
    let definitions = async || json(&BTreeMap::from(DEFINITIONS.map(|it| (&it.id, defined(it)))));
    vec![
        get("/flags/v1", index, READERS).gives::<wire::Index>("Links to the resources"),
        get("/flags/v1/data", all, &[Readers, Hosts])
            .with(&["recursive"])
            .gives::<wire::FlagList>("The flags that are set"),
        get("/flags/v1/data/{id}", show, &[Readers, Hosts]).with(&["force"]).gives::<wire::FlagData>("A flag's rules"),
        put("/flags/v1/data/{id}", set, ADMINS)
            .with(&["force"])
            .takes::<wire::FlagData>()
            .gives::<wire::FlagWritten>("Sets a flag"),
        delete("/flags/v1/data/{id}", unset, ADMINS).with(&["force"]).gives::<wire::FlagWritten>("Unsets a flag"),
        get("/flags/v1/defined", definitions, READERS)
            .gives::<BTreeMap<FlagId, wire::Definition>>("The flags that there are"),
        get("/flags/v1/defined/{id}", definition, READERS).gives::<wire::Definition>("A flag's definition"),
    ]
}

async fn index(Base(base): Base) -> Response {
    let link = |name| Link { url: format!("{base}/flags/v1/{name}") };
    json(&wire::Index { data: link("data"), defined: link("defined") })
}

async fn all(State(app): State<App>, Base(base): Base, params: Params) -> Response {
    let zone = app.engine.zone();
    let flags = &zone.control().flags;
    let link = |id: &FlagId| wire::FlagLink { id: id.clone(), url: format!("{base}/flags/v1/data/{id}") };
    json(&match params.is_true("recursive") {
        true => wire::FlagList::Whole(wire::Flags { flags: flags.iter().map(show_flag).collect() }),
        false => wire::FlagList::Linked { flags: flags.keys().map(link).collect() },
    })
}

fn known(id: &str, params: &Params) -> Result<FlagId, Refusal> {
    let id = id.parse()?;
    if !params.is_true("force") {
        flags::definition(&id)?;
    }
    Ok(id)
}

async fn show(State(app): State<App>, params: Params, Segments(id): Segments<String>) -> Answer {
    let (id, zone) = (known(&id, &params)?, app.engine.zone());
    let data = zone
        .control()
        .flags
        .get_key_value(&id)
        .ok_or_else(|| Refusal::not_found(format!("the flag {id} is not set")))?;
    Ok(json(&show_flag(data)))
}

async fn set(write: Write, Segments(path): Segments<String>, Body(body): Body) -> Answer {
    let ((id, data), force) = (flag_data(read_object(&body)?)?, write.params.is_true("force"));
    if id != known(&path, &write.params)? {
        return Err(Refusal::bad_request(format!(
            "the body is for the flag {id}, and the path for {path}; make them agree"
        )));
    }
    write
        .apply(format!("set the flag {id}"), move |draft| flags::set(draft, &id, data, force, rules::jobs::Job::exists))
        .await?;
    Ok(json(&wire::FlagWritten {}))
}

async fn unset(write: Write, Segments(id): Segments<String>) -> Answer {
    let id = known(&id, &write.params)?;
    let what = format!("unset the flag {id}");
    let rule = move |draft: &mut Draft| {
        flags::unset(draft, &id);
        Ok::<_, Refusal>(())
    };
    write.apply(what, rule).await?;
    Ok(json(&wire::FlagWritten {}))
}

async fn definition(Segments(id): Segments<String>) -> Answer {
    Ok(json(&defined(flags::definition(&id.parse()?).map_err(Refusal::not_found)?)))
}

/// Clients expect dates. These flags are part of the product, so theirs are the ends of time.
fn defined(definition: &Definition) -> wire::Definition {
    wire::Definition {
        description: definition.description.into(),
        modification_effect: definition.effect.into(),
        owners: vec!["noderepo".into()],
        created_at: "1970-01-01T00:00:00Z".into(),
        expires_at: "9999-01-01T00:00:00Z".into(),
        dimensions: definition.dimensions.into(),
    }
}
