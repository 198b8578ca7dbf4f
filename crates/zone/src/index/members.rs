//! The nodes of each application, by cluster and index.

use std::ops::RangeInclusive;

use imbl::{OrdMap, OrdSet};
use terms::{ApplicationId, ClusterId, Hostname};

use super::remove_nested;
use crate::Node;

/// The hostname is always present. `None` is where a search for an index begins.
type Seat = (ClusterId, u32, Option<Hostname>);

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Members(OrdMap<ApplicationId, OrdSet<Seat>>);

fn seat_of(node: Option<&Node>) -> Option<(&ApplicationId, Seat)> {
    let (node, allocation) = (node?, node?.allocation.as_ref()?);
    let cluster = &allocation.cluster;
    Some((&cluster.owner, (cluster.id.clone(), allocation.index, Some(node.hostname.clone()))))
}

impl Members {
    pub(crate) fn of<'a>(&'a self, owner: &ApplicationId) -> impl Iterator<Item = &'a Hostname> + use<'a> {
        self.0.get(owner).into_iter().flatten().filter_map(|(_, _, hostname)| hostname.as_ref())
    }

    pub(crate) fn of_cluster<'a>(
        &'a self,
        owner: &ApplicationId,
        cluster: &ClusterId,
        indices: RangeInclusive<u32>,
    ) -> impl Iterator<Item = &'a Hostname> + use<'a> {
        let cluster = cluster.clone();
        let from_first = self.0.get(owner).map(|seats| seats.range((cluster.clone(), *indices.start(), None)..));
        (from_first.into_iter().flatten())
            .take_while(move |(id, index, _)| *id == cluster && indices.contains(index))
            .filter_map(|(_, _, hostname)| hostname.as_ref())
    }

    pub(crate) fn lowest_free_index(&self, owner: &ApplicationId) -> u32 {
        let Some(seats) = self.0.get(owner) else { return 0 };
        let count = seats.len() as u32;
        // A fleet that only grows has no gaps, which its size shows without a search.
        if seats.get_max().is_some_and(|(_, last, _)| *last == count - 1) {
            return count;
        }
        let mut free = 0;
        for (_, index, _) in seats {
            if *index > free {
                break;
            }
            free = index + 1;
        }
        free
    }

    pub(super) fn update(&mut self, before: Option<&Node>, after: Option<&Node>) {
        let (before, after) = (seat_of(before), seat_of(after));
        if before == after {
            return;
        }
        if let Some((owner, seat)) = before {
            remove_nested(&mut self.0, owner, &seat);
        }
        if let Some((owner, seat)) = after {
            self.0.entry(owner.clone()).or_default().insert(seat);
        }
    }
}
