//! Telling the sockets of nodes from those of the host's own services.
//!
//! A node that shares its host's address is known only by the ports that its tenant has declared. A tenant can declare
//! any number, so that alone must not put a service of the host behind the node's rules.

use std::collections::BTreeSet;

use api::zone_v1::{AssignedNode, NodeAcl};

use super::sockets::{self, Listener};
use crate::runtime::Runtimes;
use crate::store::Store;

/// The sockets that listen on the ports of nodes without an address of their own.
#[derive(Default)]
pub(super) struct Ownership {
    pub(super) of_nodes: BTreeSet<Listener>,
    pub(super) of_host: BTreeSet<Listener>,
    ports: BTreeSet<u16>,
}

impl Ownership {
    /// Whether a socket has been opened or closed on one of the ports since the last update.
    pub(super) fn is_stale(&self) -> bool {
        self.listeners() != &self.of_nodes | &self.of_host
    }

    fn listeners(&self) -> BTreeSet<Listener> {
        let all = if self.ports.is_empty() { BTreeSet::new() } else { sockets::listeners() };
        all.into_iter().filter(|listener| self.ports.contains(&listener.port)).collect()
    }

    /// Finding a socket's owner is slow, so that is done only for sockets that are new since the last time.
    pub(super) async fn update(&mut self, store: &Store, runtime: &Runtimes, nodes: &[(&AssignedNode, &NodeAcl)]) {
        let sharing = Vec::from_iter(nodes.iter().filter(|(_, acl)| acl.addresses.is_empty()));
        let declaring = |port: u16| {
            sharing.iter().filter(move |(_, it)| it.ports.contains(&port) || it.reserved_ports.contains(&port))
        };
        let known = std::mem::take(self);
        self.ports = sharing.iter().flat_map(|(_, it)| it.ports.iter().chain(&it.reserved_ports)).copied().collect();
        for listener in self.listeners() {
            let mut is_of_node = known.of_nodes.contains(&listener);
            for (node, acl) in declaring(listener.port) {
                is_of_node = is_of_node
                    || match node.run {
                        // The agent does not know the processes of a service that other tools run.
                        None => acl.ports.contains(&listener.port),
                        Some(_) => !known.of_host.contains(&listener) && holds(store, runtime, node, listener).await,
                    };
            }
            let owned = if is_of_node { &mut self.of_nodes } else { &mut self.of_host };
            owned.insert(listener);
        }
        // A socket that a node has closed meanwhile was found in none of its processes.
        if !self.of_host.is_empty() {
            self.of_host = &self.of_host & &self.listeners();
        }
    }
}

/// While the runtime cannot say, any port but a reserved one stays guarded.
async fn holds(store: &Store, runtime: &Runtimes, node: &AssignedNode, listener: Listener) -> bool {
    match runtime.processes(&store.node(&node.member.id)).await {
        Ok(processes) => processes.into_iter().flat_map(sockets::held_by).any(|inode| inode == listener.inode),
        Err(_) => node.acl.as_ref().is_some_and(|it| it.ports.contains(&listener.port)),
    }
}
