//! What a node costs for an hour.

use types::Quantity;
use zone::{Node, Zone};

/// The price of a host's flavor, if it has one.
fn price_of_host(zone: &Zone, host: &Node) -> Option<Quantity> {
    zone.settings().price(host.flavor.as_ref()).stated()
}

fn list_price(zone: &Zone, node: &Node) -> Quantity {
    zone.settings().prices.of(&node.resources)
}

/// A node's share of its host's price, if that is known. The nodes on a host share all of it, since any one of them
/// keeps the host from being given back.
pub fn share_of_host(zone: &Zone, node: &Node) -> Option<Quantity> {
    let host = zone.host_of(node)?;
    let price = price_of_host(zone, host)?;
    let all = zone.children_of(&host.hostname).iter().map(|child| list_price(zone, child)).sum();
    Some(price.share(list_price(zone, node), all))
}

/// A node's share of its host's price, or else the node's list price.
pub fn of_node(zone: &Zone, node: &Node) -> Quantity {
    share_of_host(zone, node).unwrap_or_else(|| list_price(zone, node))
}

/// The price of a host's flavor, or else the list price of all its resources.
pub(crate) fn of_host(zone: &Zone, host: &Node) -> Quantity {
    price_of_host(zone, host).unwrap_or_else(|| list_price(zone, host))
}
