//! What speaks against a node that exists already.

use std::sync::Arc;

use types::{EventKind, RetireCause, State};
use zone::{Node, Offer};

use super::resident::{Fit, Resident};
use super::roster::Roster;
use crate::deployment::Mode;
use crate::deployment::goal::Goal;
use crate::placement::{Demand, Footprint, Obstacle, leftover_score, storage_rank};
use crate::{buying, data, placement};

#[derive(Clone, Copy)]
pub(super) struct Judge<'a> {
    pub(super) goal: &'a Goal<'a>,
    pub(super) demand: &'a Demand<'a>,
}

impl<'a> Judge<'a> {
    pub(super) fn resident(&self, node: &'a Arc<Node>) -> Resident<'a> {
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
        let thrifty = host.filter(|_| zone.settings().consolidates());
        let own_host = thrifty.filter(|host| zone.children_of(&host.hostname).len() == 1);
        let host_price = zone.settings().price(own_host.and_then(|host| host.flavor.as_ref()));
        let since = thrifty.and_then(|_| node.history.last(EventKind::Activated)).map(|event| event.at);
        Resident {
            node,
            host,
            fit,
            rating,
            host_price,
            since,
            offer,
            on_spare: host.is_some_and(|host| self.demand.is_spare(host)),
        }
    }

    /// Whether the host of a kept copy still has room for its service, and its data fits the disk that is wanted.
    fn can_return(&self, node: &Node, offer: &Offer) -> bool {
        let (wanted, own) = (&self.goal.size.resources, node.resources.amounts);
        (offer.room + own).covers(&wanted.amounts)
            && wanted.amounts.disk_gb >= own.disk_gb
            && offer.host.resources.hardware.unlike(&wanted.hardware).is_none()
    }

    /// Whether a deployment may take a node back unasked.
    pub(super) fn may_take_back(&self, resident: &Resident, has_members: bool) -> bool {
        let (node, cluster) = (resident.node, &self.goal.cluster);
        let Some(holding) = node.holding().filter(|_| node.state == State::Inactive && cluster.is_managed()) else {
            return true;
        };
        // A replica overwrites its data with that of its peers, and a quorum has forgotten a member that has left.
        let would_be_overwritten = self.goal.request.copies(&self.goal.size) > types::Copies::ONE
            && holding.departure == zone::Departure::Unproven
            && holding.given_up.is_none();
        let has_gone_on = has_members && (cluster.disruption.quorum || would_be_overwritten);
        !holding.folder.is_lost() && !has_gone_on && !resident.host.is_some_and(Node::is_down)
    }

    fn can_resize(&self, node: &Node, offer: &Offer) -> bool {
        let (wanted, own) = (&self.goal.size.resources, node.resources.amounts);
        let fits = (offer.room + own).covers(&wanted.amounts)
            && offer.host.resources.hardware.unlike(&wanted.hardware).is_none();
        if fits && buying::lacks_only_disk(node, &offer.host, wanted) {
            return true;
        }
        let has_room = fits && offer.host.site.exclusive_to.is_none();
        // A node that has never been active holds nothing, so any size that its host has room for will do.
        let is_unused = !node.provenance.has_been_active && node.state == State::Reserved;
        has_room && (is_unused || self.may_change_in_place(node))
    }

    fn may_change_in_place(&self, node: &Node) -> bool {
        let Goal { size, current, cluster, .. } = self.goal;
        let Some(current) = current else { return !self.goal.is_exclusive() };
        // Until it has been spread over the new nodes, the data would not fit the smaller size.
        let squeezes_data = cluster.cluster_type.is_content()
            && size.nodes > current.nodes
            && !size.resources.amounts.covers(&node.resources.amounts);
        !self.goal.is_exclusive() && size.groups == current.groups && size.nodes >= current.nodes && !squeezes_data
    }

    /// Why a node is not what the document asks for. No lack of room excuses these.
    pub(super) fn must_go(&self, resident: &Resident, footprint: &Footprint) -> Option<RetireCause> {
        if resident.fit == Fit::None {
            return Some(RetireCause::WrongSize);
        }
        self.demand.objection_to(resident.host?, footprint)
    }

    /// Why a node should move, once there is room.
    pub(super) fn ought_to_go(&self, resident: &Resident, roster: &Roster) -> Option<RetireCause> {
        let (demand, Resident { node, host, .. }) = (self.demand, *resident);
        let settings = demand.zone.settings();
        let amounts = if resident.fit == Fit::Resized { demand.wanted() } else { node.resources.amounts };
        let real = settings.cloud.real(amounts, host.map_or(amounts, |host| host.resources.amounts));
        if !real.covers(&demand.floor) {
            Some(RetireCause::BelowLimits)
        } else if (settings.strict_spread || !node.is_active()) && roster.has_host_of(node) {
            Some(RetireCause::SharesHost)
        } else if host.is_some_and(|host| host.retirement.upgrade_flavor) {
            Some(RetireCause::FlavorUpgrade)
        } else if node.retirement.retire {
            Some(RetireCause::Wanted)
        } else if resident.offer.is_some_and(|offer| demand.breaks_exclusivity(offer)) {
            Some(RetireCause::Exclusivity)
        } else {
            // Emptying a spare is a mere preference, for which no data is put at risk.
            let is_movable = !node.is_holder() || data::is_movable(settings, &self.goal.cluster);
            (resident.on_spare && is_movable && (node.is_active() || !demand.is_repair)).then_some(RetireCause::OnSpare)
        }
    }

    /// Whether a reserved or new node would be better spread than this one, or as well spread and better packed.
    pub(super) fn has_better_place(&self, resident: &Resident, others: &[Resident], footprint: &Footprint<'a>) -> bool {
        let rate = |it: &Resident| Some((footprint.crowding(&it.host?.site), it.rating.1));
        let Some(own) = rate(resident) else { return false };
        let is_waiting = |it: &&Resident| it.node.state == State::Reserved && it.fit != Fit::None;
        let new = placement::best_host(self.demand, footprint).map(|candidate| {
            let offer = candidate.offer;
            (footprint.crowding(&offer.host.site), leftover_score(offer.room - self.demand.wanted()))
        });
        others.iter().filter(is_waiting).filter_map(rate).chain(new).any(|other| other < own)
    }

    /// A ready node has its room and its address already. In all else its host is judged as for a new one.
    pub(super) fn may_take_ready(&self, resident: &Resident, roster: &Roster) -> bool {
        let demand = self.demand;
        let is_host_fit = |host| {
            let obstacle = demand.zone.offer(host).map(|offer| demand.class_obstacle(&offer.tenancy, &offer.class));
            matches!(obstacle, Some(None | Some(Obstacle::NoAddress))) && !demand.occupied.contains(host)
        };
        resident.fit == Fit::AsItIs
            && (!resident.node.addresses.is_empty() || !demand.zone.settings().require_addresses)
            && resident.node.parent.as_ref().is_none_or(is_host_fit)
            && self.must_go(resident, roster.footprint()).or(self.ought_to_go(resident, roster)).is_none()
    }
}
