//! Checking whether an existing node can stay in its cluster.

use std::sync::Arc;

use types::{EventKind, RetireCause, State};
use zone::{Node, Offer};

use super::Selector;
use super::existing::{ExistingNode, Fit};
use crate::deployment::Mode;
use crate::deployment::goal::Goal;
use crate::placement::{Rejection, leftover_score, storage_rank};
use crate::{buying, data, placement};

impl<'a> Selector<'a> {
    pub(super) fn existing(&self, node: &'a Arc<Node>) -> ExistingNode<'a> {
        let zone = self.demand.zone;
        let offer = node.parent.as_ref().and_then(|host| zone.offer(host));
        let host = offer.map(|offer| &*offer.host);
        let fit = if node.reserves_only_disk() && !node.is_active() {
            if offer.is_some_and(|offer| self.can_return(node, offer)) { Fit::Resized } else { Fit::None }
        } else if self.goal.mode == Mode::Bootstrap || node.resources.is_compatible_with(&self.goal.size.resources) {
            Fit::AsItIs
        } else if offer.is_some_and(|offer| self.can_resize(node, offer)) {
            Fit::Resized
        } else {
            Fit::None
        };
        let rating = (storage_rank(&node.resources.hardware), offer.map_or(0, |offer| leftover_score(offer.room)));
        let consolidated_host = host.filter(|_| zone.settings().consolidates());
        let own_host = consolidated_host.filter(|host| zone.children_of(&host.hostname).len() == 1);
        let host_price = zone.settings().price(own_host.and_then(|host| host.flavor.as_ref()));
        let since = consolidated_host.and_then(|_| node.history.last(EventKind::Activated)).map(|event| event.at);
        let on_spare = host.is_some_and(|host| self.demand.is_spare(host));
        ExistingNode { node, host, fit, rating, host_price, since, offer, on_spare }
    }

    /// Whether a node's host has the hardware and the room for the wanted size, counting the room that the node has.
    fn host_fits(&self, node: &Node, offer: &Offer) -> bool {
        let wanted = &self.goal.size.resources;
        (offer.room + node.resources.amounts).covers(&wanted.amounts)
            && offer.host.resources.hardware.unlike(&wanted.hardware).is_none()
    }

    /// Whether the host of a kept copy still has room for its service, and its data fits the disk that is wanted.
    fn can_return(&self, node: &Node, offer: &Offer) -> bool {
        self.host_fits(node, offer) && self.goal.size.resources.amounts.disk_gb >= node.resources.amounts.disk_gb
    }

    /// Whether a deployment may take a node back without an operator's request.
    pub(super) fn may_take_back(&self, existing: &ExistingNode, has_members: bool) -> bool {
        let ExistingNode { node, host, .. } = existing;
        let cluster = &self.goal.cluster;
        if node.successor().is_some() {
            return false;
        }
        let Some(holding) = node.holding().filter(|_| node.state == State::Inactive && cluster.is_managed()) else {
            return true;
        };
        // A replica overwrites its data with that of its peers, and a quorum has forgotten a member that has left.
        let would_be_overwritten = self.goal.request.copies(&self.goal.size) > types::Copies::ONE
            && holding.departure == zone::Departure::Unproven
            && holding.given_up.is_none();
        let has_gone_on = has_members && (cluster.disruption.quorum || would_be_overwritten);
        !holding.folder.is_lost() && !has_gone_on && !host.is_some_and(Node::is_down)
    }

    fn can_resize(&self, node: &Node, offer: &Offer) -> bool {
        let fits = self.host_fits(node, offer);
        if fits && buying::lacks_only_disk(node, &offer.host, &self.goal.size.resources) {
            return true;
        }
        let has_room = fits && offer.host.site.exclusive_to.is_none();
        // A node that has never been active holds nothing, so any size that its host has room for will do.
        let is_unused = !node.provenance.has_been_active && node.state == State::Reserved;
        has_room && (is_unused || self.may_change_in_place(node))
    }

    fn may_change_in_place(&self, node: &Node) -> bool {
        let Goal { size, current, cluster, exclusivity, .. } = self.goal;
        let Some(current) = current else { return !exclusivity.granted };
        // Until the data has been spread over the new nodes, it would not fit the smaller size.
        let squeezes_data = cluster.cluster_type.is_content()
            && size.nodes > current.nodes
            && !size.resources.amounts.covers(&node.resources.amounts);
        !exclusivity.granted && size.groups == current.groups && size.nodes >= current.nodes && !squeezes_data
    }

    /// The reason why a node must move, or else the reason why it ought to.
    pub(super) fn reason_to_retire(&self, existing: &ExistingNode) -> Option<RetireCause> {
        self.required_retirement(existing).or_else(|| self.preferred_retirement(existing))
    }

    /// The reason why a node is not what the document asks for. Such a node must move even if room is short.
    pub(super) fn required_retirement(&self, existing: &ExistingNode) -> Option<RetireCause> {
        if existing.fit == Fit::None {
            return Some(RetireCause::WrongSize);
        }
        self.demand.objection_to(existing.host?, self.selected.footprint())
    }

    /// The reason why a node should move, once there is room.
    pub(super) fn preferred_retirement(&self, existing: &ExistingNode) -> Option<RetireCause> {
        let ExistingNode { node, host, .. } = *existing;
        let demand = self.demand;
        let settings = demand.zone.settings();
        let amounts = if existing.fit == Fit::Resized { demand.wanted() } else { node.resources.amounts };
        let real = settings.cloud.real(amounts, host.map_or(amounts, |host| host.resources.amounts));
        if !real.covers(&demand.floor) {
            Some(RetireCause::BelowLimits)
        } else if (settings.strict_spread || !node.is_active()) && self.selected.has_host_of(node) {
            Some(RetireCause::SharesHost)
        } else if host.is_some_and(|host| host.retirement.upgrade_flavor) {
            Some(RetireCause::FlavorUpgrade)
        } else if node.retirement.retire {
            Some(RetireCause::Wanted)
        } else if existing.offer.is_some_and(|offer| demand.breaks_exclusivity(offer)) {
            Some(RetireCause::Exclusivity)
        } else {
            // Emptying a spare is a mere preference, for which no data is put at risk.
            let is_movable = !node.is_holder() || data::hands_over(settings, &self.goal.cluster);
            (existing.on_spare && is_movable && (node.is_active() || !demand.is_repair)).then_some(RetireCause::OnSpare)
        }
    }

    /// Whether a reserved or new node would be better spread than this one, or equally spread and better packed.
    pub(super) fn has_better_place(&self, existing: &ExistingNode, others: &[ExistingNode]) -> bool {
        let footprint = self.selected.footprint();
        let rate = |it: &ExistingNode| Some((footprint.crowding(&it.host?.site), it.rating.1));
        let Some(own) = rate(existing) else { return false };
        let is_waiting = |it: &&ExistingNode| it.node.state == State::Reserved && it.fit != Fit::None;
        let new = placement::best_host(self.demand, footprint).map(|candidate| candidate.offer);
        let new = new.map(|it| (footprint.crowding(&it.host.site), leftover_score(it.room - self.demand.wanted())));
        others.iter().filter(is_waiting).filter_map(rate).chain(new).any(|other| other < own)
    }

    /// Whether the cluster may take a ready node. The node has its room and its address already, and otherwise its host
    /// is checked as for a new node.
    pub(super) fn may_take_ready(&self, existing: &ExistingNode) -> bool {
        let demand = self.demand;
        let is_host_fit = |host| {
            let rejection = demand.zone.offer(host).map(|offer| demand.class_rejection(&offer.tenancy, &offer.class));
            matches!(rejection, Some(None | Some(Rejection::NoAddress))) && !demand.occupied.contains(host)
        };
        existing.fit == Fit::AsItIs
            && (!existing.node.addresses.is_empty() || !demand.zone.settings().require_addresses)
            && existing.node.parent.as_ref().is_none_or(is_host_fit)
            && self.reason_to_retire(existing).is_none()
    }
}
