//! Explaining why there are too few hosts.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use types::{Hostname, Quantity, counted};
use zone::{Amounts, Dimension, Envelope, Offer, Search};

use super::{Candidate, Demand, Footprint, Rejection};

/// An account of every tenant host: each could take a node, or is counted under the first thing that rules it out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Shortage {
    /// The new nodes that were to be placed.
    pub needed: usize,
    pub found: usize,
    pub ruled_out: BTreeMap<Rejection, usize>,
    pub nearest_miss: Option<Miss>,
}

/// The host that came closest.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Miss {
    /// The host has the room, and is ruled out for another reason.
    Barred { host: Hostname, rejection: Rejection },
    /// The host lacks nothing but room.
    Short { host: Hostname, lacking: Amounts },
}

impl Shortage {
    pub(super) fn explain(demand: &Demand, footprint: &Footprint, chosen: &[Candidate], needed: usize) -> Self {
        let wanted = demand.wanted();
        let mut ruled_out = BTreeMap::new();
        let mut shortages = BTreeMap::new();
        let mut search = Search::default();
        for (tenancy, class, capacity_index) in demand.zone.capacity_indexes() {
            match demand.class_rejection(tenancy, class) {
                Some(rejection) => *ruled_out.entry(rejection).or_default() += capacity_index.hosts(),
                None => {
                    capacity_index.count_shortages(&wanted, &mut shortages);
                    search.add_index(0, capacity_index);
                }
            }
        }
        ruled_out.extend(shortages.into_iter().map(|(dimension, hosts)| (Rejection::Short(dimension), hosts)));

        // The hosts with room come first, and are all counted. The search then goes on only to find a near miss.
        let chosen: BTreeSet<_> = chosen.iter().map(|candidate| &candidate.offer.host.hostname).collect();
        let mut barred: Option<(Rejection, &Offer)> = None;
        let mut short = None;
        while let Some(offer) = search.next(|envelope| Some(least_lack(envelope, wanted))) {
            if chosen.contains(&offer.host.hostname) {
                continue;
            }
            let rejection = demand.host_rejection(offer, footprint);
            if offer.room.covers(&wanted) {
                let rejection = rejection.unwrap_or(Rejection::NoAddress);
                *ruled_out.entry(rejection).or_default() += 1;
                // The later a rejection is listed, the more of the other checks the host has passed.
                if rejection != Rejection::HasMember && barred.is_none_or(|(best, _)| rejection > best) {
                    barred = Some((rejection, offer));
                }
            } else if barred.is_some() || rejection.is_none() {
                short = Some(offer);
                break;
            }
        }
        let name = |offer: &Offer| offer.host.hostname.clone();
        let nearest_miss = (barred.map(|(rejection, offer)| Miss::Barred { host: name(offer), rejection }))
            .or(short.map(|offer| Miss::Short { host: name(offer), lacking: lack(offer.room, wanted) }));
        Self { needed, found: chosen.len(), ruled_out, nearest_miss }
    }
}

fn lack(room: Amounts, wanted: Amounts) -> Amounts {
    (wanted - room).zip(Amounts::default(), Ord::max)
}

/// The least that a host within `envelope` can lack, as the sum of its shares of what is wanted. The result is 0 only
/// if a host there may have room.
fn least_lack(envelope: &Envelope, wanted: Amounts) -> i64 {
    let lacking = lack(envelope.most, wanted);
    let share = |dimension| Quantity::whole(1).share(lacking.get(dimension), wanted.get(dimension));
    let sum: Quantity = Dimension::ALL.into_iter().map(share).sum();
    sum.millionths().max(i64::from(lacking != Amounts::default()))
}

impl fmt::Display for Shortage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts = self.found + self.ruled_out.values().sum::<usize>();
        if hosts == 0 {
            return f.write_str("the zone has no hosts. Add some with `noderepo hosts add FILE --ready`");
        }
        write!(f, "it needs {}, each on a host of its own, ", counted(self.needed, "new node"))?;
        write!(f, "and {} of the zone's {} can take one", self.found, counted(hosts, "host"))?;
        let mut rejections: Vec<_> = self.ruled_out.iter().collect();
        rejections.sort_by_key(|&(_, hosts)| std::cmp::Reverse(hosts));
        for (position, (rejection, hosts)) in rejections.into_iter().enumerate() {
            write!(f, "{} {hosts} {rejection}", if position == 0 { ". Ruled out:" } else { ";" })?;
        }
        match &self.nearest_miss {
            Some(Miss::Barred { host, rejection }) => {
                write!(f, ". Nearest miss: {host}, which has the room, {rejection}")?
            }
            Some(Miss::Short { host, lacking }) => {
                let lacked = Dimension::ALL.into_iter().filter(|&dimension| !lacking.get(dimension).is_zero());
                let amounts: Vec<_> = lacked.map(|it| format!("{} {}", lacking.get(it), it.unit())).collect();
                write!(f, ". Nearest miss: {host}, which lacks {}", amounts.join(" and "))?;
            }
            None => {}
        }
        f.write_str(match self.ruled_out.get(&Rejection::NotActive) {
            Some(&all) if all == hosts => ". Put hosts in service with `noderepo hosts add FILE --ready`",
            _ => ". Add hosts, free some, or ask for less",
        })
    }
}
