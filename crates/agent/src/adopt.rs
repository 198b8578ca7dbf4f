//! Giving a node the data that a service on this machine has already.

use std::path::Path;

use api::Client;
use terms::Hostname;

use crate::{AgentError, Identity, Store};

/// The name is looked up now and never again, so a later node of that name gets nothing.
pub async fn adopt(
    store: &Store,
    client: Client,
    identity: &Identity,
    hostname: &Hostname,
    folder: &Path,
) -> Result<(), AgentError> {
    let nodes = client.with_token(&identity.token())?.assignment(&identity.hostname, "").await?.nodes;
    let node = nodes.iter().find(|node| node.member.hostname == *hostname && node.state != terms::State::Dirty);
    let node = node.ok_or_else(|| AgentError::NoNode { node: hostname.clone(), host: identity.hostname.clone() })?;
    store.node(&node.member.id).adopt(folder).map_err(|cause| AgentError::File { path: folder.into(), cause })
}
