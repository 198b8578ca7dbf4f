//! What an operator can do with nodes' folders while the agent is stopped.

use std::path::Path;

use api::Client;
use types::Hostname;

use crate::runtime::{Runtime, Runtimes};
use crate::{AgentError, Identity, Means, Store, launch};

/// Gives a node the data that a service on this machine has already. The name is looked up now and never again,
/// so a later node of that name gets nothing.
pub async fn adopt(
    store: &Store,
    client: Client,
    identity: &Identity,
    hostname: &Hostname,
    folder: &Path,
) -> Result<(), AgentError> {
    let nodes = client.with_token(&identity.token())?.assignment(&identity.hostname).await?.nodes;
    let node = nodes.iter().find(|node| node.member.hostname == *hostname && node.state != types::State::Dirty);
    let node = node.ok_or_else(|| AgentError::NoNode { node: hostname.clone(), host: identity.hostname.clone() })?;
    store.node(&node.member.id).adopt(folder).map_err(|cause| AgentError::File { path: folder.into(), cause })
}

/// Stops and wipes a node that the zone does not have.
pub async fn discard(
    store: &Store,
    client: Client,
    identity: &Identity,
    means: Means,
    id: &str,
) -> Result<(), AgentError> {
    let nodes = client.with_token(&identity.token())?.assignment(&identity.hostname).await?.nodes;
    let folder = store.strays(&nodes).into_iter().find(|folder| folder.name().to_string() == id);
    let folder = folder.ok_or_else(|| AgentError::NoStray(types::abridged(id)))?;
    let stopped = Runtimes::new(means).stop(&folder, launch::timeout(None)).await;
    stopped.and_then(|()| folder.wipe(id)).map_err(|cause| AgentError::File { path: store.root().into(), cause })
}
