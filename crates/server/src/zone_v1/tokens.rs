//! Making, listing and ending tokens.

use api::zone_v1::{self as wire, NewToken};
use axum::Extension;
use axum::extract::State;
use rules::tokens;
use types::{Hostname, RoleName, Slug, Span, Tenant, Timestamp};
use zone::{Draft, Role, Token};

use super::outcome;
use crate::App;
use crate::auth::Caller;
use crate::auth::hash;
use crate::http::{Answer, Params, Refusal, Segments, Write, json};

fn parts(role: Role) -> (RoleName, Option<Tenant>, Option<Hostname>) {
    match role {
        Role::Admin => (RoleName::Admin, None, None),
        Role::Reader => (RoleName::Reader, None, None),
        Role::Tenant(tenant) => (RoleName::Tenant, Some(tenant), None),
        Role::Host(host) => (RoleName::Host, None, Some(host)),
        Role::Enrol => (RoleName::Enrol, None, None),
    }
}

pub(super) async fn list(State(app): State<App>) -> Answer {
    let show = |Token { name, role, expires }: Token| {
        let (role, tenant, host) = parts(role);
        let expired = expires.is_some_and(|at| at <= app.engine.clock().wall());
        wire::Token { name, role, tenant, host, expires: expires.map(Into::into), expired }
    };
    let mut tokens = Vec::from_iter(app.engine.zone().control().tokens.values().cloned().map(show));
    tokens.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(json(&wire::Tokens { tokens }))
}

pub(super) async fn create(write: Write, Segments(name): Segments<String>) -> Answer {
    let (name, role, mut secret): (Slug, _, _) = (name.parse()?, role(&write.params)?, [0; 32]);
    let lifetime = write.params.get("expires_in").map_or(Ok(Span::NEVER), str::parse)?;
    getrandom::fill(&mut secret).map_err(Refusal::internal)?;
    let token = hex::encode(secret);
    let (what, hash) = (format!("create the token {name}"), hash(&token));
    let rule = move |draft: &mut Draft| {
        tokens::create(
            draft,
            hash,
            Token { name: name.to_string(), role, expires: after(draft.wall_clock(draft.now()), lifetime) },
        )?;
        Ok::<_, Refusal>(())
    };
    let applied = write.apply(what, rule).await?;
    // A request that is sent again must not be answered with a token that was never stored.
    match applied.is_repeat {
        true => Err(engine::EngineError::Repeated(applied.revision).into()),
        false => Ok(json(&NewToken { token: if write.dry_run { String::new() } else { token } })),
    }
}

fn role(params: &Params) -> Result<Role, Refusal> {
    let role = params.get("role").unwrap_or_default().parse()?;
    match (role, params.get("tenant"), params.get("host")) {
        (RoleName::Admin, None, None) => Ok(Role::Admin),
        (RoleName::Reader, None, None) => Ok(Role::Reader),
        (RoleName::Enrol, None, None) => Ok(Role::Enrol),
        (RoleName::Tenant, Some(tenant), None) => Ok(Role::Tenant(tenant.parse()?)),
        (RoleName::Host, None, Some(host)) => Ok(Role::Host(host.parse()?)),
        _ => Err(Refusal::bad_request(
            "name a tenant with the role tenant, a host with the role host, and neither with another",
        )),
    }
}

fn after(now: Timestamp, lifetime: Span) -> Option<Timestamp> {
    lifetime.duration().map(|lifetime| now + lifetime)
}

pub(super) async fn expire(write: Write, Segments(name): Segments<String>) -> Answer {
    let (name, lifetime): (Slug, Span) = (name.parse()?, write.params.get("expires_in").unwrap_or_default().parse()?);
    let what = format!("set when the token {name} expires");
    let rule =
        move |draft: &mut Draft| tokens::set_expiry(draft, &name, after(draft.wall_clock(draft.now()), lifetime));
    Ok(outcome(write.apply(what, rule).await?, Vec::new()))
}

pub(super) async fn revoke(write: Write, Segments(name): Segments<String>) -> Answer {
    let name: Slug = name.parse()?;
    let applied = write.apply(format!("revoke the token {name}"), move |draft| tokens::revoke(draft, &name)).await?;
    Ok(outcome(applied, Vec::new()))
}

pub(super) async fn revoke_agent(write: Write, Segments(name): Segments<String>) -> Answer {
    let host: Hostname = name.parse()?;
    let what = format!("revoke the token of the agent of {host}");
    Ok(outcome(write.apply(what, move |draft| tokens::revoke_agent(draft, &host)).await?, Vec::new()))
}

pub(super) async fn bearer(Extension(Caller { name, role, .. }): Extension<Caller>) -> Answer {
    Ok(json(&wire::Bearer { name, role: parts(role).0 }))
}
