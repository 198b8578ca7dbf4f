//! Where logs are kept.

use api::nodes_v2::{Archive, Archives};
use api::read_object;
use axum::extract::State;
use axum::response::Response;
use types::{Location, abridged};
use zone::{ArchiveOwner, Draft};

use super::message;
use crate::App;
use crate::http::{Answer, Body, Refusal, Segments, Write, json};

pub(super) async fn all(State(app): State<App>) -> Response {
    let show = |(whose, uri)| match whose {
        ArchiveOwner::Tenant(tenant) => Archive { tenant: Some(tenant), account: None, uri },
        ArchiveOwner::Account(account) => Archive { tenant: None, account: Some(account), uri },
    };
    json(&Archives { archives: app.engine.zone().control().archives.clone().into_iter().map(show).collect() })
}

pub(super) async fn set(write: Write, Segments(path): Segments<(String, String)>, Body(body): Body) -> Answer {
    change(write, path, Some(read_object::<Archive>(&body)?.uri)).await
}

pub(super) async fn remove(write: Write, Segments(path): Segments<(String, String)>) -> Answer {
    change(write, path, None).await
}

async fn change(write: Write, (kind, key): (String, String), location: Option<Location>) -> Answer {
    let whose = match kind.as_str() {
        "tenant" => ArchiveOwner::Tenant(key.parse()?),
        "account" => ArchiveOwner::Account(key.parse()?),
        _ => return Err(Refusal::not_found(format!("'{}' has no archives; use tenant or account", abridged(&kind)))),
    };
    let (verb, done) = if location.is_some() { ("set", "Updated") } else { ("remove", "Removed") };
    let what = format!("{verb} the archive of {whose}");
    let rule = move |draft: &mut Draft| {
        rules::archives::set(draft, whose, location).map(|()| format!("{done} archive URI for {key}"))
    };
    Ok(message(&write, write.apply(what, rule).await?))
}
