//! Who is calling.
//!
//! The zone keeps only the hash of a token. Looking a hash up takes a time that tells nothing about any token.

use std::convert::Infallible;
use std::sync::Arc;

use api::ErrorCode;
use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use engine::{Engine, EngineError, Failure};
use journal::Cause;
use sha2::{Digest, Sha256};
use types::{ApplicationId, Hostname, State};
use zone::{Draft, Node, Role, Token, TokenHash, Zone};

use crate::app::App;
use crate::error::ApiError;

/// Who a request is from.
#[derive(Clone)]
pub(crate) struct Caller {
    /// The name that events show as the author of the caller's changes.
    pub(crate) name: String,
    pub(crate) role: Role,
    /// The one host that the caller may enrol, if its token came with a machine.
    pub(crate) bound_to: Option<Hostname>,
}

pub fn hash(token: &str) -> TokenHash {
    Sha256::digest(token.trim()).into()
}

pub fn token_name<'a>(zone: &'a Zone, token: &str) -> Option<&'a str> {
    zone.control().tokens.get(&hash(token)).map(|token| token.name.as_str())
}

/// Records what zone this is. A token that is given becomes the one named `admin`, in place of any that was.
pub async fn set_up_zone(engine: &Engine, admin_token: Option<&str>) -> Result<(), EngineError> {
    let hash = admin_token.map(hash);
    as_system(engine, "set up the zone", move |draft| {
        draft.control_mut().identity = Some(draft.settings().identity());
        draft.tag();
        hash.into_iter().for_each(|hash| replace_token(draft, "admin", Role::Admin, hash));
    })
    .await
}

/// Lets the agents of provider `local` enrol with a token, in place of the one of the last start.
pub async fn admit_local_agents(engine: &Engine, token: &str) -> Result<(), EngineError> {
    let hash = hash(token);
    as_system(engine, "admit the agents of local hosts", move |draft| {
        replace_token(draft, "local-hosts", Role::Enrol, hash)
    })
    .await
}

fn replace_token(draft: &mut Draft, name: &str, role: Role, hash: TokenHash) {
    let tokens = &mut draft.control_mut().tokens;
    tokens.retain(|_, token| token.name != name);
    tokens.insert(hash, Token { name: name.into(), role, expires: None });
}

async fn as_system(
    engine: &Engine,
    what: &str,
    change: impl FnOnce(&mut Draft) + Send + 'static,
) -> Result<(), EngineError> {
    let rule = |draft: &mut Draft| {
        change(draft);
        Ok::<_, Infallible>(())
    };
    engine.commit(Cause::new("system", what), rule).await.map(drop).map_err(|Failure::Engine(error)| error)
}

/// A new zone has no token until its first leader has given it one.
pub(crate) fn check_set_up(zone: &Zone) -> Result<(), ApiError> {
    match zone.control().tokens.is_empty() {
        true => Err(ApiError::unavailable("the zone is being set up; try again in a few seconds")),
        false => Ok(()),
    }
}

pub(crate) fn authenticate(app: &App, zone: &Zone, headers: &HeaderMap) -> Result<Caller, ApiError> {
    let header = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let Some((_, token)) = header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) else {
        let message = "this needs a token; set NODEREPO_TOKEN, or send the header 'Authorization: Bearer TOKEN'";
        return Err(ApiError::unauthorized(message));
    };
    check_set_up(zone)?;
    let of_agent = || {
        let (hostname, secret) = token.trim().split_once(':')?;
        let host = zone.node(&hostname.parse().ok()?)?;
        let secret = Some(hash(secret));
        let name = format!("agent of {}", host.hostname);
        let hostname = host.hostname.clone();
        if host.site.agent_token == secret {
            return Some(Caller { name, role: Role::Host(hostname), bound_to: None });
        }
        let first = app.vault.enrolment_secret(&host.site.purchase.as_ref()?.token);
        let is_due = host.state == State::Provisioned || host.site.may_enrol_anew;
        (is_due && first.as_deref().map(hash) == secret).then_some(Caller {
            name,
            role: Role::Enrol,
            bound_to: Some(hostname),
        })
    };
    match zone.control().tokens.get(&hash(token)).cloned() {
        Some(Token { name, expires: Some(at), .. }) if at <= app.engine.clock().wall() => {
            Err(ApiError::unauthorized(format!("the token {name} expired at {at}; ask an admin for another")))
        }
        Some(Token { name, role, .. }) => Ok(Caller { name, role, bound_to: None }),
        None => of_agent().ok_or_else(|| {
            ApiError::unauthorized(
                "this zone does not know that token; set NODEREPO_TOKEN to one that it has given out, or to the one \
                 that it first started with, which is in the file admin-token of its data folder if the server chose it",
            )
        }),
    }
}

impl Caller {
    pub(crate) fn is_admin(&self) -> bool {
        self.role == Role::Admin
    }

    /// Whether a list may show an application to the caller. A tenant sees only its own.
    pub(crate) fn may_see(&self, application: &ApplicationId) -> bool {
        !matches!(&self.role, Role::Tenant(tenant) if !application.belongs_to(tenant))
    }

    /// Whether the caller may speak for a node.
    pub(crate) fn answers_for(&self, node: &Node) -> bool {
        match &self.role {
            Role::Admin => true,
            Role::Tenant(tenant) => node.owner().is_some_and(|owner| owner.belongs_to(tenant)),
            Role::Host(host) => node.hostname == *host || node.parent.as_ref() == Some(host),
            Role::Reader | Role::Enrol => false,
        }
    }

    pub(crate) fn may_see_node(&self, node: &Node) -> bool {
        self.role == Role::Reader || self.answers_for(node)
    }

    /// Refuses to let the caller `act` on nodes that are not its own. A name that no node has is left to the rule.
    pub(crate) fn check_own<'a>(
        &self,
        act: &str,
        mut nodes: impl Iterator<Item = &'a Arc<Node>>,
    ) -> Result<(), ApiError> {
        let foreign = nodes.find(|node| !self.answers_for(node));
        foreign.map_or(Ok(()), |node| Err(self.refusal(&format!("{act} {}", node.hostname))))
    }

    pub(crate) fn refusal(&self, request: &str) -> ApiError {
        let scope = match &self.role {
            Role::Admin | Role::Reader => "reading".into(),
            Role::Tenant(tenant) => format!("the applications of {tenant}"),
            Role::Host(host) => format!("{host} and its nodes"),
            Role::Enrol => "enrolling agents".into(),
        };
        let message = format!("a token that is for {scope} may not {request}; ask an admin");
        ApiError::new(ErrorCode::Forbidden, message)
    }
}
