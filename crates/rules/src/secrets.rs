//! Removing a secret. It stays for as long as anything names it, so that no node is left unable to start.

use terms::{ApplicationId, Run};
use zone::{Draft, SecretId, Zone};

#[derive(Debug, thiserror::Error)]
pub enum SecretError {
    #[error("there is no {0}; `noderepo secrets` lists them")]
    NotFound(SecretId),
    #[error("the {0} is in use; deploy the application without it first")]
    InUse(SecretId),
}

pub fn remove(draft: &mut Draft, id: &SecretId) -> Result<(), SecretError> {
    draft.secret(&id.application, &id.name).ok_or_else(|| SecretError::NotFound(id.clone()))?;
    if runs_of(draft, &id.application).flat_map(Run::named_secrets).any(|name| *name == id.name) {
        return Err(SecretError::InUse(id.clone()));
    }
    draft.delete_secret(id);
    Ok(())
}

/// Every run table that an application's nodes have, or may come to have.
pub fn runs_of<'a>(zone: &'a Zone, id: &ApplicationId) -> impl Iterator<Item = &'a Run> {
    let application = zone.application(id).into_iter();
    let documents = application.flat_map(|it| [it.document.as_ref(), it.accepted_document(), it.latest_document()]);
    let asked = documents.flatten().flat_map(|document| document.clusters.values()).map(|cluster| &cluster.run);
    // A retired node may still run what an earlier document said.
    let running = zone.nodes_of(id).filter(|node| node.is_active()).filter_map(|node| node.cluster());
    asked.chain(running.map(|cluster| &cluster.run)).flatten()
}
