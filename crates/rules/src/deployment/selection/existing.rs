//! What is known of a cluster's present nodes before any is chosen.

use std::sync::Arc;

use types::{Quantity, RetireCause, State, Timestamp};
use zone::{HostClass, Node, Offer, Site, Zone};

use crate::placement::Placeable;

/// A node, with what is known of it before any is chosen.
#[derive(Clone, Copy)]
pub(super) struct ExistingNode<'a> {
    pub(super) node: &'a Arc<Node>,
    pub(super) host: Option<&'a Node>,
    pub(super) fit: Fit,
    /// The rank of the node's storage, and its host's packing score. Less is better.
    pub(super) rating: (u8, i64),
    /// In a zone that consolidates, this is what the node's leaving would save per hour.
    pub(super) host_price: Quantity,
    /// In a zone that consolidates, this is when the node was last activated.
    pub(super) since: Option<Timestamp>,
    pub(super) offer: Option<&'a Offer>,
    pub(super) on_spare: bool,
}

/// How a node can come to have the resources that are wanted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fit {
    AsItIs,
    Resized,
    None,
}

impl ExistingNode<'_> {
    pub(super) fn group(&self) -> u32 {
        self.node.allocation.as_ref().map_or(0, |allocation| allocation.group)
    }

    pub(super) fn index(&self) -> u32 {
        self.node.allocation.as_ref().map_or(0, |allocation| allocation.index)
    }

    pub(super) fn retired(&self) -> Option<RetireCause> {
        self.node.allocation.as_ref()?.retired
    }

    pub(super) fn join_order(&self) -> u64 {
        self.node.allocation.as_ref().map_or(0, |allocation| allocation.join_order)
    }

    /// Whether the node is of a managed cluster with data, and has never caught up.
    pub(super) fn is_unfilled(&self) -> bool {
        self.node.holding().is_some_and(|holding| holding.freshness == zone::Freshness::Unfilled)
    }

    /// Whether a retired node has caught up at some time, and has not drained since.
    pub(super) fn has_all_its_data(&self) -> bool {
        let has_drained = self.node.health.as_ref().is_some_and(|health| health.drained);
        self.node.holding().is_some_and(|holding| !holding.is_drained) && !self.is_unfilled() && !has_drained
    }

    pub(super) fn has_host_in_service(&self, zone: &Zone) -> bool {
        let offer = self.node.parent.as_ref().map(|host| zone.offer(host));
        let will_do =
            |class: &HostClass| if zone.settings().is_dynamic() { class.is_staying() } else { class.is_in_service() };
        offer.is_none_or(|offer| offer.is_some_and(|offer| will_do(&offer.class)))
    }
}

impl<'a> Placeable<'a> for ExistingNode<'a> {
    fn tier(&self) -> u8 {
        let is_unreserved = self.host.is_none_or(|host| host.site.reserved_to.is_none());
        let node = self.node;
        let flaws = [self.on_spare, node.state == State::Inactive, node.prefer_to_retire, is_unreserved];
        flaws.into_iter().fold(0, |tier, flaw| 2 * tier + u8::from(flaw))
    }

    fn site(&self) -> Option<&'a Site> {
        self.host.map(|host| &*host.site)
    }
}
