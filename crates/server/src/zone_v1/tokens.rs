//! Tokens with which agents enrol.

use api::zone_v1::NewToken;
use terms::Slug;
use zone::{Draft, Role, Token};

use super::outcome;
use crate::auth::hash;
use crate::http::{Answer, Refusal, Segments, Write, json};

pub(super) async fn create(write: Write, Segments(name): Segments<String>) -> Answer {
    write.also_takes(&["role"])?;
    if write.params.get("role") != Some("enrol") {
        return Err(Refusal::bad_request("say what the token is for, with role=enrol"));
    }
    let (name, mut secret): (Slug, _) = (name.parse()?, [0; 32]);
    getrandom::fill(&mut secret).map_err(Refusal::internal)?;
    let token = hex::encode(secret);
    let (what, key) = (format!("create the token {name}"), hash(&token));
    let rule = move |draft: &mut Draft| {
        if draft.control().tokens.values().any(|token| token.name == name.as_str()) {
            return Err(Refusal::bad_request(format!(
                "there is a token {name} already; revoke it, or choose another name"
            )));
        }
        draft.control_mut().tokens.insert(key, Token { name: name.to_string(), role: Role::Enrol });
        Ok(())
    };
    write.apply(what, rule).await?;
    Ok(json(&NewToken { token }))
}

pub(super) async fn revoke(write: Write, Segments(name): Segments<String>) -> Answer {
    write.also_takes(&[])?;
    let name: Slug = name.parse()?;
    let what = format!("revoke the token {name}");
    let rule = move |draft: &mut Draft| {
        let is_it = |_: &_, token: &mut Token| token.role == Role::Enrol && token.name == name.as_str();
        match draft.control_mut().tokens.extract_if(.., is_it).count() {
            0 => Err(Refusal::not_found(format!("there is no enrolment token {name}"))),
            _ => Ok(()),
        }
    };
    Ok(outcome(write.apply(what, rule).await?, Vec::new()))
}
