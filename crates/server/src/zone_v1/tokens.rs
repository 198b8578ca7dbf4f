//! Making, listing and ending tokens.

use api::zone_v1::{self as wire, NewToken, Outcome};
use rules::tokens;
use types::{Hostname, RoleName, Slug, Span, Tenant, Timestamp};
use zone::{Draft, Role, Token};

use crate::auth::{Caller, hash};
use crate::http::{Answer, ApiError, App, Path, Query, Write, json, query};

query! { NewTokenQuery:
    /// What the token may do
    role: RoleName = required,
    /// The tenant that the token is for
    tenant: Option<Tenant> = first,
    /// The host that the token is for
    host: Option<Hostname> = first,
    /// For how long the token lasts
    expires_in: Option<Span> = first,
}

query! { ExpiryQuery:
    /// For how much longer the token lasts
    expires_in: Span = required,
}

fn parts(role: Role) -> (RoleName, Option<Tenant>, Option<Hostname>) {
    match role {
        Role::Admin => (RoleName::Admin, None, None),
        Role::Reader => (RoleName::Reader, None, None),
        Role::Tenant(tenant) => (RoleName::Tenant, Some(tenant), None),
        Role::Host(host) => (RoleName::Host, None, Some(host)),
        Role::Enrol => (RoleName::Enrol, None, None),
    }
}

pub(super) async fn list(app: App) -> Answer<wire::Tokens> {
    let show = |Token { name, role, expires }: Token| {
        let (role, tenant, host) = parts(role);
        let expired = expires.is_some_and(|at| at <= app.engine.clock().wall());
        wire::Token { name, role, tenant, host, expires: expires.map(Into::into), expired }
    };
    let mut tokens = Vec::from_iter(app.engine.zone().control().tokens.values().cloned().map(show));
    tokens.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(json(&wire::Tokens { tokens }))
}

pub(super) async fn create(
    write: Write,
    Path(name): Path<Slug>,
    Query(query): Query<NewTokenQuery>,
) -> Answer<NewToken> {
    let lifetime = query.expires_in.unwrap_or(Span::NEVER);
    let role = role(query)?;
    let mut secret = [0; 32];
    getrandom::fill(&mut secret).map_err(ApiError::internal)?;
    let token = hex::encode(secret);
    let what = format!("create the token {name}");
    let hash = hash(&token);
    let rule = move |draft: &mut Draft| {
        let expires = after(draft.wall_clock(draft.now()), lifetime);
        tokens::create(draft, hash, Token { name: name.to_string(), role, expires })
    };
    // A request that is sent again must not be answered with a token that was never stored.
    write.apply(what, rule).await?.unless_repeated()?;
    Ok(json(&NewToken { token: if write.dry_run { String::new() } else { token } }))
}

fn role(NewTokenQuery { role, tenant, host, .. }: NewTokenQuery) -> Result<Role, ApiError> {
    match (role, tenant, host) {
        (RoleName::Admin, None, None) => Ok(Role::Admin),
        (RoleName::Reader, None, None) => Ok(Role::Reader),
        (RoleName::Enrol, None, None) => Ok(Role::Enrol),
        (RoleName::Tenant, Some(tenant), None) => Ok(Role::Tenant(tenant)),
        (RoleName::Host, None, Some(host)) => Ok(Role::Host(host)),
        _ => Err(ApiError::bad_request(
            "name a tenant with the role tenant, a host with the role host, and neither with another",
        )),
    }
}

fn after(now: Timestamp, lifetime: Span) -> Option<Timestamp> {
    lifetime.duration().map(|lifetime| now + lifetime)
}

pub(super) async fn expire(write: Write, Path(name): Path<Slug>, Query(query): Query<ExpiryQuery>) -> Answer<Outcome> {
    let lifetime = query.expires_in;
    let what = format!("set when the token {name} expires");
    let rule =
        move |draft: &mut Draft| tokens::set_expiry(draft, &name, after(draft.wall_clock(draft.now()), lifetime));
    write.outcome(what, rule).await
}

pub(super) async fn revoke(write: Write, Path(name): Path<Slug>) -> Answer<Outcome> {
    write.outcome(format!("revoke the token {name}"), move |draft| tokens::revoke(draft, &name)).await
}

pub(super) async fn revoke_agent(write: Write, Path(host): Path<Hostname>) -> Answer<Outcome> {
    let what = format!("revoke the token of the agent of {host}");
    write.outcome(what, move |draft| tokens::revoke_agent(draft, &host)).await
}

pub(super) async fn bearer(Caller { name, role, .. }: Caller) -> Answer<wire::Bearer> {
    Ok(json(&wire::Bearer { name, role: parts(role).0 }))
}
