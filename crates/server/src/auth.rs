//! Who is calling.
//!
//! The zone keeps only the hash of a token. Looking a hash up takes a time that tells nothing about any token.

use std::convert::Infallible;

use api::ErrorCode;
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, StatusCode};
use engine::{Engine, EngineError, Failure};
use journal::Cause;
use sha2::{Digest, Sha256};
use terms::Hostname;
use zone::{Draft, Role, Token, TokenHash, Zone};

use crate::http::Refusal;

/// Who a request is from.
#[derive(Clone)]
pub(crate) enum Caller {
    Holder(Token),
    Agent(Hostname),
}

pub(crate) fn hash(token: &str) -> TokenHash {
    Sha256::digest(token.trim()).into()
}

pub fn is_known_token(zone: &Zone, token: &str) -> bool {
    zone.control().tokens.contains_key(&hash(token))
}

/// Records what zone this is. A token that is given becomes the admin's, in place of any that the admin had.
pub async fn take_charge(engine: &Engine, admin_token: Option<&str>) -> Result<(), EngineError> {
    let hash = admin_token.map(hash);
    let admit = move |draft: &mut Draft| {
        draft.control_mut().identity = Some(draft.settings().identity());
        if draft.settings().is_dynamic() {
            rules::buying::tag(draft);
        }
        if let Some(hash) = hash {
            let tokens = &mut draft.control_mut().tokens;
            tokens.retain(|_, token| token.name != "admin");
            tokens.insert(hash, Token { name: "admin".into(), role: Role::Admin });
        }
        Ok::<_, Infallible>(())
    };
    match engine.commit(Cause::new("system", "set up the zone"), admit).await {
        Ok(_) => Ok(()),
        Err(Failure::Engine(error)) => Err(error),
    }
}

/// Lets the agents of provider `local` enrol with a token, in place of the one of the last start.
pub async fn admit_local_agents(engine: &Engine, token: &str) -> Result<(), EngineError> {
    let (hash, holder) = (hash(token), Token { name: "provider local".into(), role: Role::Enrol });
    let admit = move |draft: &mut Draft| {
        let tokens = &mut draft.control_mut().tokens;
        tokens.retain(|_, token| *token != holder);
        tokens.insert(hash, holder);
        Ok::<_, Infallible>(())
    };
    let outcome = engine.commit(Cause::new("system", "admit the agents of local hosts"), admit).await;
    outcome.map(drop).map_err(|Failure::Engine(error)| error)
}

pub(crate) fn authenticate(zone: &Zone, headers: &HeaderMap) -> Result<Caller, Refusal> {
    let header = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let Some((_, token)) = header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) else {
        let message = "this needs a token; set NODEREPO_TOKEN, or send the header 'Authorization: Bearer TOKEN'";
        return Err(Refusal::unauthorized(message));
    };
    let of_agent = || {
        let (hostname, secret) = token.trim().split_once(':')?;
        let host = zone.node(&hostname.parse().ok()?).filter(|host| host.site.agent_token == Some(hash(secret)))?;
        Some(Caller::Agent(host.hostname.clone()))
    };
    zone.control().tokens.get(&hash(token)).cloned().map(Caller::Holder).or_else(of_agent).ok_or_else(|| {
        Refusal::unauthorized(
            "this zone does not know that token; set NODEREPO_TOKEN to the one that the zone first started with, \
             which is in the file admin-token of its data folder if the server chose it",
        )
    })
}

impl Caller {
    /// The author of its changes.
    pub(crate) fn name(&self) -> String {
        match self {
            Self::Holder(token) => token.name.clone(),
            Self::Agent(hostname) => format!("agent of {hostname}"),
        }
    }

    pub(crate) fn is_admin(&self) -> bool {
        matches!(self, Self::Holder(Token { role: Role::Admin, .. }))
    }

    /// An agent has one route, which is its own host's, and an enrolment token one.
    pub(crate) fn authorise(self, path: &str) -> Result<Self, Refusal> {
        let rest = path.strip_prefix("/zone/v1/agent/").map(|rest| Vec::from_iter(rest.split('/')));
        match (&self, rest.as_deref()) {
            _ if self.is_admin() => Ok(self),
            (Self::Holder(Token { role: Role::Enrol, .. }), Some([_, "enrol"])) => Ok(self),
            (Self::Agent(own), Some([hostname])) if own.as_str() == *hostname => Ok(self),
            _ => Err(Refusal::new(StatusCode::FORBIDDEN, ErrorCode::Forbidden, "this needs an admin token")),
        }
    }
}
