//! Showing what may connect to a child.

use std::sync::Arc;

use api::vespa::nodes_v2::{Acl, TrustedNetwork, TrustedNode, TrustedPort};
use rules::lifecycle;
use types::NodeType;
use zone::{Node, Zone};

use super::name::NodeName;
use crate::http::{Answer, ApiError, App, Path, Query, json, query};

query! { AclQuery:
    /// Answers for the nodes on this host
    children: bool = is_true,
}

pub(super) async fn show(
    app: App,
    Query(query): Query<AclQuery>,
    Path(NodeName(hostname)): Path<NodeName>,
) -> Answer<Acl> {
    let zone = app.engine.zone();
    let node = lifecycle::find(&zone, &hostname)?;
    let children = match (node.is_host(), query.children) {
        (true, true) => zone.children_of(&node.hostname).to_vec(),
        (false, false) => vec![node],
        (true, false) => {
            return Err(ApiError::bad_request(format!("{hostname} is a host; add ?children=true for its nodes")));
        }
        (false, true) => {
            return Err(ApiError::bad_request(format!("{hostname} is not a host; leave out children=true")));
        }
    };
    // A config server trusts the whole zone, which takes too long to list on a thread that serves.
    if children.iter().any(|child| child.node_type == NodeType::Config) {
        return app.compute(move |_| json(&rules_for(&zone, &children))).await;
    }
    Ok(json(&rules_for(&zone, &children)))
}

fn rules_for(zone: &Zone, children: &[Arc<Node>]) -> Acl {
    let mut shown = Acl::default();
    for child in children {
        let acl = rules::acl::acl(zone, child);
        let open = |&port: &u16| TrustedPort { port, trusted_by: child.hostname.clone() };
        shown.trusted_ports.extend(acl.tcp_ports.iter().map(open));
        shown.trusted_udp_ports.extend(acl.udp_ports.iter().map(open));
        shown.trusted_networks.extend(acl.networks.into_iter().map(|(network, ports)| TrustedNetwork {
            network: network.to_string(),
            ports: Some(ports),
            trusted_by: child.hostname.clone(),
        }));
        for peer in &acl.peers {
            shown.trusted_nodes.extend(peer.addresses.iter().map(|&ip_address| TrustedNode {
                hostname: peer.node.hostname.clone(),
                node_type: peer.node.node_type,
                ip_address,
                ports: peer.ports.clone(),
                trusted_by: child.hostname.clone(),
            }));
        }
    }
    shown
}
