//! Finding the moves that are worth making. Hosts are judged as placement judges them.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use types::{Spread, State, Timestamp};
use zone::{Application, Draft, Node, Offer, Site, Zone};

use crate::deployment::{self, Move};
use crate::health::absence;
use crate::placement::{self, Demand, Footprint, count_each, leftover_score};

/// An application is left alone for this long after a deployment, since its owner may be in the middle of a series.
const QUIET_PERIOD: Duration = Duration::from_mins(10);

/// The limits on the nodes that are tried in one cluster, the hosts that are tried for each node, and the moves that
/// are tried in a run.
const NODES: usize = 3;
const HOSTS: usize = 4;
const MOVES: usize = 10;

/// A packing move must gain at least the size of its old host divided by this, or it is not worth the copying.
const LEAST_GAIN: i64 = 10;

/// A node, and a host that could take it.
struct CandidateMove<'a> {
    demand: &'a Demand<'a>,
    from: &'a Offer,
    to: &'a Offer,
    /// How crowded the node is by the rest of its cluster on the old host, and would be on the new one.
    crowding: [(u32, bool); 2],
}

pub(crate) fn to_spread(zone: &Zone, now: Timestamp) -> Vec<Move> {
    let urgency = |_: &Offer, (in_domain, on_switch): (u32, usize)| {
        (in_domain > 1 || on_switch > 1).then_some((i64::from(in_domain), on_switch))
    };
    best(zone, now, urgency, |CandidateMove { to, crowding: [here, there], .. }| {
        // An unknown domain or switch may be the same as the present one.
        let is_known =
            if there.0 < here.0 { to.host.site.failure_domain.is_some() } else { to.host.site.switch.is_some() };
        (there < here && is_known).then(|| i64::from(here.0 - there.0))
    })
}

pub(crate) fn to_pack(zone: &Zone, now: Timestamp) -> Vec<Move> {
    let urgency = |from: &Offer, _| Some((leftover_score(from.room), 0));
    best(zone, now, urgency, |CandidateMove { demand, from, to, crowding: [here, there] }| {
        let gain = leftover_score(from.room).saturating_sub(leftover_score(to.room - demand.wanted()));
        let keeps_place = |known: fn(&Site) -> bool| known(&to.host.site) || !known(&from.host.site);
        let is_as_spread =
            there <= here && keeps_place(|it| it.failure_domain.is_some()) && keeps_place(|it| it.switch.is_some());
        let is_worth_it = gain >= leftover_score(from.host.resources.amounts) / LEAST_GAIN;
        (is_as_spread && is_worth_it && !demand.exclusivity.alone).then_some(gain)
    })
}

/// Finds the moves with the highest gain. `urgency` ranks a cluster's nodes, given the numbers of them in a node's
/// domain and on its switch.
fn best(
    zone: &Zone,
    now: Timestamp,
    urgency: impl Fn(&Offer, (u32, usize)) -> Option<(i64, usize)>,
    gain: impl Fn(CandidateMove) -> Option<i64>,
) -> Vec<Move> {
    let is_at_rest = |application: &&Arc<Application>| {
        let last = zone.memory().deployed.get(&application.id);
        !application.is_unfinished()
            && application.prepared.is_none()
            && last.is_none_or(|&at| now.since(at) >= QUIET_PERIOD)
    };
    let draft = Draft::new(zone, now, Default::default());
    let mut found = Vec::new();
    for application in zone.applications().filter(is_at_rest) {
        deployment::with_demands(&draft, [&**application], |demands| {
            for (demand, _) in demands {
                for (node, from, others) in sources(demand, &urgency) {
                    for to in targets(demand, from, &others) {
                        let crowding = [from, to].map(|offer| crowding(demand, &others, &offer.host.site));
                        let one = || Move { node: node.hostname.clone(), to: to.host.hostname.clone() };
                        found.extend(gain(CandidateMove { demand, from, to, crowding }).map(|gain| (gain, one())));
                    }
                }
            }
        });
    }
    found.sort_by_key(|(gain, _)| Reverse(*gain));
    found.into_iter().take(MOVES).map(|(_, one)| one).collect()
}

/// The crowding of a site. The domain is ignored for a cluster that is spread per group, whose groups are meant to fill
/// one domain each.
fn crowding(demand: &Demand, others: &Footprint, site: &Site) -> (u32, bool) {
    let (in_domain, shares_switch) = others.crowding(site);
    (if demand.spread == Spread::PerGroup { 0 } else { in_domain }, shares_switch)
}

/// The nodes of a cluster that most need to move, each with the footprint of the other nodes. Only a healthy cluster
/// has any.
fn sources<'a>(
    demand: &Demand<'a>,
    urgency: impl Fn(&Offer, (u32, usize)) -> Option<(i64, usize)>,
) -> Vec<(&'a Arc<Node>, &'a Offer, Footprint<'a>)> {
    let Demand { zone, cluster, .. } = *demand;
    let holds_its_place =
        |node: &&Arc<Node>| matches!(node.state, State::Reserved | State::Active | State::Failed | State::Parked);
    let placed =
        zone.peers(cluster).filter(holds_its_place).filter_map(|it| Some((it, zone.offer(it.parent.as_ref()?)?)));
    let placed = Vec::from_iter(placed);
    let is_unhealthy = |node: &Node| node.is_active() && absence(zone, node).is_some();
    if !crate::data::is_movable(zone, cluster) || placed.iter().any(|(node, _)| is_unhealthy(node)) {
        return Vec::new();
    }
    let footprint = |without: Option<&Arc<Node>>| {
        let others = placed.iter().filter(|(node, _)| without.is_none_or(|it| it.hostname != node.hostname));
        Footprint::of(others.map(|(_, offer)| &*offer.host.site))
    };
    let all = footprint(None);
    let switches = count_each(placed.iter().filter_map(|(_, offer)| offer.host.site.switch.as_ref()));
    let neighbours = |site: &Site| {
        (crowding(demand, &all, site).0, site.switch.as_ref().and_then(|it| switches.get(it)).copied().unwrap_or(0))
    };
    let serving = placed.iter().filter(|(node, _)| node.is_serving());
    let ranked =
        serving.filter_map(|&(node, offer)| Some((urgency(offer, neighbours(&offer.host.site))?, node, offer)));
    let mut ranked = Vec::from_iter(ranked);
    ranked.sort_by_key(|&(urgency, node, _)| (node.is_primary(), Reverse(urgency)));
    ranked.into_iter().take(NODES).map(|(_, node, offer)| (node, offer, footprint(Some(node)))).collect()
}

/// The hosts that a node could move to. Where hosts are bought, an empty host is a spare. A node stays on hosts that
/// are kept for its tenant.
fn targets<'a>(demand: &Demand<'a>, from: &Offer, others: &Footprint<'a>) -> Vec<&'a Offer> {
    let is_fit = |to: &&Offer| {
        let old = &from.host.site;
        let new = &to.host.site;
        to.class.is_in_service()
            && !(to.class.vacant && demand.zone.settings().is_dynamic())
            && (old.reserved_to.is_none() || new.reserved_to.is_some())
            && (demand.spread != Spread::PerGroup || old.failure_domain == new.failure_domain)
    };
    let demand = Demand { is_repair: false, ..demand.clone() };
    placement::good_hosts(&demand, others, HOSTS).filter(is_fit).collect()
}
