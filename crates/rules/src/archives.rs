//! Where a node's logs go before it is wiped.

use types::{CloudAccount, Location};
use zone::{ArchiveOwner, Draft, Node, Zone};

#[derive(Debug, thiserror::Error)]
#[error("{0} is not an account with a network of its own, so its nodes use their tenant's archive; set that")]
pub struct NoExclave(CloudAccount);

/// Sets the location of an archive. `None` removes the archive.
pub fn set(draft: &mut Draft, whose: ArchiveOwner, location: Option<Location>) -> Result<(), NoExclave> {
    match (whose, location) {
        (ArchiveOwner::Account(account), _) if !draft.settings().cloud.is_exclave(Some(&account)) => {
            return Err(NoExclave(account));
        }
        (whose, Some(location)) => draft.control_mut().archives.insert(whose, location),
        (whose, None) => draft.control_mut().archives.remove(&whose),
    };
    Ok(())
}

/// Returns a node's archive, and the node's folder in it. The logs of a node in an account of its own never leave that
/// account.
pub fn of<'a>(zone: &'a Zone, node: &Node) -> Option<(&'a Location, String)> {
    let cluster = node.cluster().filter(|_| !zone.control().archives.is_empty())?;
    let whose = match node.account.clone().filter(|account| zone.settings().cloud.is_exclave(Some(account))) {
        Some(account) => ArchiveOwner::Account(account),
        None => ArchiveOwner::Tenant(cluster.owner.tenant()),
    };
    let owner = cluster.owner.parts().join("/");
    let name = node.hostname.as_str().split('.').next()?;
    Some((zone.control().archives.get(&whose)?, format!("{owner}/{}/{name}/", cluster.id)))
}
