//! Creating and revoking tokens. The zone always keeps an admin token that does not expire, so it cannot lock everyone
//! out.

use types::{Agent, Hostname, Slug, Tenant, Timestamp};
use zone::{Draft, Role, Token, TokenHash};

use crate::lifecycle::{self, NodeError};

/// Tokens are limited because each makes every change of the zone's own state a little larger. Agents' tokens do not
/// count.
const MOST_TOKENS: usize = 10_000;

#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    #[error("there is a token {0} already; revoke it, or choose another name")]
    Exists(String),
    #[error("'{0}' is the name of the zone's own changes; choose another")]
    Reserved(String),
    #[error("there is no token {0}; `noderepo tokens` lists them")]
    NotFound(Slug),
    #[error("{0} is the last admin token that does not expire; create another first")]
    LastAdmin(Slug),
    #[error("{0} is the zone's own tenant, whose applications only an admin may change")]
    Infrastructure(Tenant),
    #[error("{0} is no host; name the host that it is on")]
    NotAHost(Hostname),
    #[error("a zone has at most {MOST_TOKENS} tokens; revoke some")]
    TooMany,
    #[error(transparent)]
    Node(#[from] NodeError),
}

pub fn create(draft: &mut Draft, hash: TokenHash, token: Token) -> Result<(), TokenError> {
    let tokens = &draft.control().tokens;
    match &token.role {
        _ if token.name == Agent::System.as_str() => Err(TokenError::Reserved(token.name)),
        _ if tokens.values().any(|other| other.name == token.name) => Err(TokenError::Exists(token.name)),
        _ if tokens.len() >= MOST_TOKENS => Err(TokenError::TooMany),
        Role::Tenant(tenant) if *tenant == draft.settings().infrastructure_tenant => {
            Err(TokenError::Infrastructure(tenant.clone()))
        }
        Role::Host(host) if !lifecycle::find(draft, host)?.is_host() => Err(TokenError::NotAHost(host.clone())),
        _ => {
            draft.control_mut().tokens.insert(hash, token);
            Ok(())
        }
    }
}

pub fn set_expiry(draft: &mut Draft, name: &Slug, expires: Option<Timestamp>) -> Result<(), TokenError> {
    change(draft, name, |token| Some(Token { expires, ..token }))
}

pub fn revoke(draft: &mut Draft, name: &Slug) -> Result<(), TokenError> {
    change(draft, name, |_| None)
}

fn change(draft: &mut Draft, name: &Slug, how: impl FnOnce(Token) -> Option<Token>) -> Result<(), TokenError> {
    let tokens = &mut draft.control_mut().tokens;
    let found = tokens.extract_if(.., |_, token| token.name == name.as_str()).next();
    let (hash, token) = found.ok_or_else(|| TokenError::NotFound(name.clone()))?;
    tokens.extend(how(token).map(|token| (hash, token)));
    match tokens.values().any(|token| token.role == Role::Admin && token.expires.is_none()) {
        true => Ok(()),
        false => Err(TokenError::LastAdmin(name.clone())),
    }
}

/// Shuts out a host's agent. The host can then be enrolled again.
pub fn revoke_agent(draft: &mut Draft, hostname: &Hostname) -> Result<(), NodeError> {
    let mut host = lifecycle::edit(draft, hostname)?;
    if host.site.agent_token.take().is_none() {
        return Err(NodeError::wrong_state("revoke the agent of", &host, "it has no agent; check the hostname"));
    }
    draft.put(host);
    Ok(())
}
