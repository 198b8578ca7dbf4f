//! Choosing hosts for new nodes.
//!
//! Hard constraints are exact: placement falls short only when no further host could take a node. Among the hosts that
//! can, placement prefers, in this order:
//!
//! 1. one on which no node fails to start, then one that is active, and then one that is not a spare;
//! 2. one that is reserved to the tenant;
//! 3. the failure domain that has fewest of the cluster's nodes;
//! 4. a switch that has none of them;
//! 5. cheaper storage;
//! 6. the fewest slots lost, where no host can be bought, and then the least left over;
//! 7. among hosts with the same room, the newest OS, and then the first hostname.
//!
//! The zone's index yields hosts by 2, 5, 6 and 7, and `shortlist` draws only as many as 3 and 4 need, so the cost
//! follows the request and not the fleet. The module `deployment` decides which nodes a cluster keeps.

mod demand;
mod exclusivity;
mod score;
mod sharing;
mod shortage;
mod shortlist;
mod spread;

use std::collections::BTreeMap;

use types::{FailureDomain, Spread};
use zone::Offer;

pub use self::demand::Rejection;
pub(crate) use self::demand::{Demand, has_port_taken};
pub(crate) use self::exclusivity::Exclusivity;
pub(crate) use self::score::storage_rank;
pub use self::score::{Slots, leftover_score};
pub(crate) use self::sharing::{SharingLimit, expected_stay};
pub use self::shortage::{Miss, Shortage};
pub(crate) use self::shortlist::Candidate;
use self::shortlist::shortlist;
pub(crate) use self::spread::{Footprint, Placeable, count_each, homes_of_groups};

/// The failure domains that a cluster's groups are in already, with the number of nodes in each.
pub(crate) type GroupDomains<'a> = BTreeMap<(u32, &'a FailureDomain), usize>;

/// The failure domain of each group.
pub(crate) type Homes<'a> = BTreeMap<u32, &'a FailureDomain>;

/// Chooses a host for each new node, or `None` if one is to be bought. The nodes are given as the groups that they are
/// to join, in ascending order.
pub(crate) fn place<'a>(
    demand: &Demand<'a>,
    footprint: &mut Footprint<'a>,
    groups: &[u32],
    homes: &Homes<'a>,
) -> Result<Vec<Option<Candidate<'a>>>, Shortage> {
    let candidates = shortlist(demand, footprint, groups.len());
    let can_buy = demand.zone.settings().is_dynamic();
    let mut chosen = match demand.spread {
        Spread::PerGroup => footprint.take_by_group(candidates, groups, homes.clone(), can_buy),
        Spread::Preferred | Spread::Required => {
            footprint.take_best(candidates, groups.len(), demand.domain_limit).into_iter().map(Some).collect()
        }
    };
    chosen.resize_with(groups.len(), || None);
    if !can_buy && chosen.iter().any(Option::is_none) {
        let found = Vec::from_iter(chosen.into_iter().flatten());
        return Err(Shortage::explain(demand, footprint, &found, groups.len()));
    }
    Ok(chosen)
}

/// The host that one more node would get.
pub(crate) fn best_host<'a>(demand: &Demand<'a>, footprint: &Footprint<'a>) -> Option<Candidate<'a>> {
    footprint.clone().take_best(shortlist(demand, footprint, 1), 1, demand.domain_limit).pop()
}

/// Hosts that could take one more node, which include the best `count`.
pub(crate) fn good_hosts<'a>(
    demand: &Demand<'a>,
    footprint: &Footprint<'a>,
    count: usize,
) -> impl Iterator<Item = &'a Offer> + use<'a> {
    shortlist(demand, footprint, count).into_iter().map(|candidate| candidate.offer)
}
