//! What an operator can do with nodes' folders while the agent is stopped.

use std::io;
use std::path::Path;

use api::Client;
use types::{Hostname, State};

use crate::launch::stop_timeout;
use crate::orders::Orders;
use crate::runtime::{Runtime, Runtimes};
use crate::store::NodeFolder;
use crate::{AgentError, Identity, RuntimeOptions, Store};

/// Gives a node the data that a service on this machine has already. The name is looked up now and never again,
/// so a later node of that name gets nothing.
pub async fn adopt(
    store: &Store,
    client: Client,
    identity: &Identity,
    hostname: &Hostname,
    folder: &Path,
) -> Result<(), AgentError> {
    let nodes = fetch_orders(client, identity).await?.assignment.nodes;
    let node = nodes.iter().find(|node| node.member.hostname == *hostname && node.state != State::Dirty);
    let node = node.ok_or_else(|| AgentError::NoNode { node: hostname.clone(), host: identity.hostname.clone() })?;
    store.node(&node.member.id).adopt(folder).map_err(|cause| AgentError::File { path: folder.into(), cause })
}

/// Stops and wipes a node that the zone does not have.
pub async fn discard(
    store: &Store,
    client: Client,
    identity: &Identity,
    options: RuntimeOptions,
    id: &str,
) -> Result<(), AgentError> {
    let orders = fetch_orders(client, identity).await?;
    let folder = store.strays(orders.node_ids()).into_iter().find(|folder| folder.name() == id);
    let folder = folder.ok_or_else(|| AgentError::NoStray(types::abridged(id)))?;
    let runtime = Runtimes::new(options, store);
    let stopped = runtime.stop(&folder, stop_timeout(None)).await;
    runtime.release(&folder).await;
    stopped.and_then(|()| folder.wipe(id)).map_err(|cause| store.error(cause))
}

async fn fetch_orders(client: Client, identity: &Identity) -> Result<Orders, AgentError> {
    let orders = Orders::decode(client.with_token(&identity.token())?.assignment(&identity.hostname).await?, &[]);
    if orders.not_understood.is_empty() { Ok(orders) } else { Err(AgentError::NotUnderstood) }
}

/// Stops every service that was started from this folder, keeps its data, and returns how many services there were.
pub async fn stop_nodes(store: &Store, options: RuntimeOptions) -> Result<usize, AgentError> {
    stop_all(store, &Runtimes::new(options, store)).await.map_err(|cause| store.error(cause))
}

pub(crate) async fn stop_all(store: &Store, runtime: &impl Runtime) -> io::Result<usize> {
    let nodes = store.orders().map(|orders| orders.assignment.nodes).unwrap_or_default();
    let stop = async |folder: NodeFolder| {
        let node = nodes.iter().find(|node| store.node(&node.member.id) == folder);
        let was_running = runtime.find(&folder).await?.is_some();
        runtime.stop(&folder, stop_timeout(node.and_then(|node| node.run.as_ref()))).await?;
        runtime.release(&folder).await;
        crate::leases::dismiss_watchdog(&folder).map(|()| usize::from(was_running))
    };
    futures_util::future::join_all(store.nodes().into_iter().map(stop)).await.into_iter().sum()
}
