//! Setting and removing secrets. A secret stays for as long as anything names it, so that no node is left unable to
//! start.

use types::{ApplicationId, Run};
use zone::{Draft, Secret, SecretId, Zone};

use crate::{needs, rotation};

pub const LARGEST_SECRET: usize = 64 << 10;

/// The most bytes of secrets for an application and for a tenant. An agent is sent the secrets of each of its nodes,
/// and the zone holds the secrets of all tenants in memory.
const MOST_OF_APPLICATION: usize = 1 << 20;
const MOST_OF_TENANT: usize = 32 << 20;

/// The bytes that the record of a secret is assumed to take beside its value.
const OVERHEAD: usize = 1024;

#[derive(Debug, thiserror::Error)]
pub enum SecretError {
    #[error("there is no {0}; `noderepo secrets` lists them")]
    NotFound(SecretId),
    #[error("the {0} is in use; deploy the application without it first")]
    InUse(SecretId),
    #[error("the secrets of {owner} may have {} MB in all, with 1 kB counted for each name; remove some", most >> 20)]
    TooMany { owner: String, most: usize },
    #[error(
        "nodes are still changing over to the last value of the {0}; wait until `noderepo secrets` shows no rotation, \
         or drop the earlier values with --at-once"
    )]
    Rotating(SecretId),
}

/// Gives a secret a value. It rotates where nodes can accept two values, unless the change is to be made `at_once`.
pub fn set(draft: &mut Draft, id: SecretId, sealed: Vec<u8>, at_once: bool) -> Result<(), SecretError> {
    let present = draft.secret(&id.application, &id.name).filter(|_| !at_once);
    if present.is_some_and(|it| it.rotation.as_ref().is_some_and(|rotation| rotation.is_accepted)) {
        return Err(SecretError::Rotating(id));
    }
    let rotation = present.and_then(|present| rotation::begin(draft, present));
    let secret = Secret { id, sealed, set_at: draft.wall_clock(draft.now()), rotation };
    let application = &secret.id.application;
    let tenant = application.tenant();
    let size = |secret: &Secret| secret.sealed.len() + OVERHEAD;
    let present = draft.secret(application, &secret.id.name).map_or(0, |it| size(it));
    let of_application = draft.secrets_of(application).map(|it| size(it)).sum::<usize>();
    let of_tenant = draft.secrets().filter(|it| it.id.application.belongs_to(&tenant)).map(|it| size(it)).sum();
    let growth = size(&secret).saturating_sub(present);
    let limits = [
        (application.to_string(), of_application, MOST_OF_APPLICATION),
        (tenant.to_string(), of_tenant, MOST_OF_TENANT),
    ];
    if let Some((owner, _, most)) = limits.into_iter().find(|&(_, used, most)| growth > 0 && used + growth > most) {
        return Err(SecretError::TooMany { owner, most });
    }
    draft.put_secret(secret);
    Ok(())
}

pub fn remove(draft: &mut Draft, id: &SecretId) -> Result<(), SecretError> {
    draft.secret(&id.application, &id.name).ok_or_else(|| SecretError::NotFound(id.clone()))?;
    if runs_of(draft, &id.application).any(|run| run.own_secrets(&id.application).contains(&id.name)) {
        return Err(SecretError::InUse(id.clone()));
    }
    draft.delete_secret(id);
    Ok(())
}

/// Every run table into which an application's secrets may be filled: its own, and those that use a grant of its.
pub fn runs_reached_by<'a>(zone: &'a Zone, id: &'a ApplicationId) -> impl Iterator<Item = &'a Run> {
    needs::with_grantees(zone, id).into_iter().flat_map(move |owner| {
        let is_from_it = move |run: &Run, need| run.needs.get(&need).is_some_and(|it| it.application_for(owner) == id);
        let reads =
            move |run: &Run| run.named_secrets().into_iter().filter_map(|it| it.need).any(|it| is_from_it(run, it));
        runs_of(zone, owner).filter(move |run| owner == id || reads(run))
    })
}

/// Every run table that an application's nodes have, or may come to have.
fn runs_of<'a>(zone: &'a Zone, id: &ApplicationId) -> impl Iterator<Item = &'a Run> {
    let application = zone.application(id).into_iter();
    let documents = application.flat_map(|it| [it.document.as_ref(), it.accepted_document(), it.latest_document()]);
    let asked = documents.flatten().flat_map(|document| document.clusters.values()).map(|cluster| &cluster.run);
    // A retired node may still run what an earlier document said.
    let running = zone.nodes_of(id).filter(|node| node.is_active()).filter_map(|node| node.cluster());
    asked.chain(running.map(|cluster| &cluster.run)).flatten()
}
