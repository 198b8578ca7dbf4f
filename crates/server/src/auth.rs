//! Who is calling.
//!
//! The zone keeps only the hash of a token. Looking a hash up takes a time that tells nothing about any token.

use std::convert::Infallible;

use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use engine::{Engine, EngineError, Failure};
use journal::Cause;
use sha2::{Digest, Sha256};
use zone::{Draft, Role, Token, TokenHash, Zone};

use crate::http::Refusal;

fn hash(token: &str) -> TokenHash {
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

pub(crate) fn authenticate(zone: &Zone, headers: &HeaderMap) -> Result<Token, Refusal> {
    let header = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let Some((_, token)) = header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) else {
        let message = "this needs a token; set NODEREPO_TOKEN, or send the header 'Authorization: Bearer TOKEN'";
        return Err(Refusal::unauthorized(message));
    };
    zone.control().tokens.get(&hash(token)).cloned().ok_or_else(|| {
        Refusal::unauthorized(
            "this zone does not know that token; set NODEREPO_TOKEN to the one that the zone first started with, \
             which is in the file admin-token of its data folder if the server chose it",
        )
    })
}
