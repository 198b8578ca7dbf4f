//! Setting, listing and removing secrets.

use std::collections::BTreeSet;

use api::zone_v1::{self as wire, LARGEST_SECRET, NewSecret, Outcome};
use types::{ApplicationId, Slug};
use zone::{Draft, Secret, SecretId};

use crate::access;
use crate::http::{Answer, ApiError, App, Caller, Json, Path, Write, json};

const _: () = assert!(LARGEST_SECRET == rules::secrets::LARGEST_SECRET);

const NO_KEY: &str = "servers that share a store need one key for secrets; give each the same server.secrets_key_file";

pub(super) async fn list(app: App, caller: Caller) -> Answer<wire::Secrets> {
    let zone = app.engine.zone();
    let show = |secret: &Secret| wire::Secret {
        application: secret.id.application.clone(),
        name: secret.id.name.clone(),
        set_at: secret.set_at.into(),
        readable: app.vault.open(secret).is_some(),
        nodes: rules::rotation::readers(&zone, &secret.id, |_| true).len(),
        rotation: rules::rotation::awaited(&zone, secret).map(|awaited| awaited.to_string()),
    };
    let shown = zone.secrets().filter(|it| caller.may_see(&it.id.application));
    Ok(json(&wire::Secrets { secrets: shown.map(|secret| show(secret)).collect() }))
}

pub(super) async fn set(
    app: App,
    write: Write,
    Path((application, name)): Path<(ApplicationId, Slug)>,
    Json(NewSecret { value, at_once }): Json<NewSecret>,
) -> Answer<Outcome> {
    let id = SecretId { application, name };
    if !(1..=LARGEST_SECRET).contains(&value.0.len()) || value.0.contains('\0') {
        let most = LARGEST_SECRET >> 10;
        return Err(ApiError::bad_request(format!(
            "a secret is text of 1 byte to {most} kB; encode other data as Base64"
        )));
    }
    let sealed = app.vault.seal(&id, &value).ok_or_else(|| ApiError::bad_request(NO_KEY))?;
    let what = format!("set the {id}");
    let caller = write.caller.clone();
    let rule = move |draft: &mut Draft| {
        access::check_secret(draft, &caller, &id.application)?;
        let present = draft.secret(&id.application, &id.name);
        let ends_rotation = at_once && present.is_some_and(|present| present.rotation.is_some());
        let present = present.and_then(|present| app.vault.open(present));
        // A value that cannot be read cannot stay valid either.
        if present.as_ref() != Some(&value) || ends_rotation {
            rules::secrets::set(draft, id, sealed, at_once || present.is_none())?;
        }
        Ok::<_, ApiError>(())
    };
    write.outcome(what, rule).await
}

/// Random values for these secrets, sealed. They have only letters and digits, so no file or shell needs them quoted.
pub(super) fn generate(
    app: &App,
    application: &ApplicationId,
    names: &BTreeSet<Slug>,
) -> Result<Vec<(SecretId, Vec<u8>)>, ApiError> {
    const MOST: usize = 100;
    if names.len() > MOST {
        let message =
            format!("a deployment generates {MOST} secrets at most; set the others with `noderepo secrets set`");
        return Err(ApiError::bad_request(message).at(vec!["generate_secrets".into()]));
    }
    let generate = |name: &Slug| {
        let id = SecretId { application: application.clone(), name: name.clone() };
        let mut bytes = [0; 24];
        getrandom::fill(&mut bytes).map_err(ApiError::internal)?;
        let sealed = app.vault.seal(&id, &wire::SecretValue(hex::encode(bytes)));
        Ok((id, sealed.ok_or_else(|| ApiError::bad_request(NO_KEY))?))
    };
    names.iter().map(generate).collect()
}

pub(super) fn set_missing(
    draft: &mut Draft,
    caller: &Caller,
    generated: Vec<(SecretId, Vec<u8>)>,
) -> Result<(), ApiError> {
    for (id, sealed) in generated {
        if draft.secret(&id.application, &id.name).is_none() {
            access::check_secret(draft, caller, &id.application)?;
            rules::secrets::set(draft, id, sealed, true)?;
        }
    }
    Ok(())
}

pub(super) async fn remove(write: Write, Path((application, name)): Path<(ApplicationId, Slug)>) -> Answer<Outcome> {
    let id = SecretId { application, name };
    write.outcome(format!("remove the {id}"), move |draft| rules::secrets::remove(draft, &id)).await
}
