//! How a service spreads its data over its members.
//!
//! A service knows what its members have, including those that are down. The service knows nothing of a node that has
//! left, so an empty replacement catches up at once if no member has anything for it.

use std::collections::BTreeSet;

use types::{Copies, Timestamp};

use super::ReplicaId;

/// Which members a service stores each piece on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Replication {
    /// Every member has every piece.
    All,
    /// This many members have each piece.
    Count(usize),
    /// One member of each group has each piece.
    PerGroup,
}

impl Replication {
    /// A service keeps the copies that its document says. A service that keeps none has no data to check.
    pub(crate) fn of(copies: Copies, groups: u32) -> Option<Self> {
        match copies {
            Copies::All => Some(Self::All),
            Copies::Count(0) => None,
            Copies::Count(count) if groups > 1 && count == groups => Some(Self::PerGroup),
            Copies::Count(count) => Some(Self::Count(count as usize)),
        }
    }

    /// Whether a piece that these members have needs another copy, and this member is a place for it.
    fn wants_copy_on(self, member: &Member, holders: &[&Member]) -> bool {
        let mut lasting = holders.iter().filter(|holder| !holder.is_draining);
        !member.is_draining
            && match self {
                Self::All => true,
                Self::Count(copies) => lasting.count() < copies,
                Self::PerGroup => !lasting.any(|holder| holder.group == member.group),
            }
            && !holders.iter().any(|holder| holder.folder == member.folder)
    }
}

/// The data of one cluster.
pub(crate) struct Dataset {
    pub(crate) replication: Replication,
    pub(super) pieces: Vec<Piece>,
}

pub(super) struct Piece {
    pub(super) written_at: Timestamp,
    pub(super) replicas: BTreeSet<ReplicaId>,
}

/// An active node that has a folder.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Member {
    pub(crate) folder: ReplicaId,
    pub(crate) group: u32,
    /// The member's service runs, and its peers can reach it.
    pub(crate) is_up: bool,
    pub(crate) is_caught_up: bool,
    /// The member takes no new data, since it is handing over what it has.
    pub(crate) is_draining: bool,
}

impl Member {
    fn takes_writes(&self) -> bool {
        self.is_up && self.is_caught_up && !self.is_draining
    }
}

impl Piece {
    fn holders<'a>(&self, members: &'a [Member]) -> Vec<&'a Member> {
        members.iter().filter(|member| self.replicas.contains(&member.folder)).collect()
    }

    /// Copies the piece to those of the targets that need it, provided that a member which has it is up. Returns the
    /// members that have the piece then.
    fn spread<'a>(
        &mut self,
        targets: impl IntoIterator<Item = &'a Member>,
        members: &'a [Member],
        replication: Replication,
    ) -> Vec<&'a Member> {
        let mut holders = self.holders(members);
        if holders.iter().any(|holder| holder.is_up) {
            for target in targets {
                if replication.wants_copy_on(target, &holders) {
                    self.replicas.insert(target.folder);
                    holders.push(target);
                }
            }
        }
        holders
    }
}

impl Dataset {
    pub(crate) fn new(replication: Replication) -> Self {
        Self { replication, pieces: Vec::new() }
    }

    pub(super) fn pieces_in(&self, replica: ReplicaId) -> impl Iterator<Item = &Piece> {
        self.pieces.iter().filter(move |piece| piece.replicas.contains(&replica))
    }

    /// Clients write a piece through each member that takes writes. A write needs at least `fewest` copies, and all of
    /// them if the service keeps a fixed count.
    pub(crate) fn write(&mut self, members: &[Member], fewest: usize, now: Timestamp) {
        let writers = Vec::from_iter(members.iter().filter(|member| member.takes_writes()));
        let lasting = || members.iter().filter(|member| !member.is_draining);
        let copies = match self.replication {
            Replication::All => writers.len().max(fewest),
            Replication::Count(copies) => copies.min(lasting().count()),
            Replication::PerGroup => BTreeSet::from_iter(lasting().map(|member| member.group)).len(),
        };
        for first in 0..writers.len() {
            let mut groups = BTreeSet::new();
            let rotated = writers.iter().cycle().skip(first).take(writers.len());
            let chosen = rotated.filter(|it| self.replication != Replication::PerGroup || groups.insert(it.group));
            let replicas = BTreeSet::from_iter(chosen.take(copies).map(|member| member.folder));
            if replicas.len() == copies {
                self.pieces.push(Piece { written_at: now, replicas });
            }
        }
        // Pieces that are in the same replicas share their fate, so the oldest stands for them all.
        self.pieces.sort_by(|a, b| a.replicas.cmp(&b.replicas));
        self.pieces.dedup_by(|a, b| a.replicas == b.replicas);
    }

    /// A member fetches what it should have from the peers that are up, and says whether that was all of it.
    pub(crate) fn catch_up(&mut self, member: &Member, members: &[Member]) -> bool {
        // A member that drains fetches nothing, but does not claim to have caught up with what is out of reach.
        let staying = Member { is_draining: false, ..*member };
        let mut has_all = true;
        for piece in &mut self.pieces {
            let holders = piece.spread([member], members, self.replication);
            let is_out_of_reach = !holders.is_empty() && !holders.iter().any(|holder| holder.is_up);
            has_all &= !(is_out_of_reach && self.replication.wants_copy_on(&staying, &holders));
        }
        has_all
    }

    /// A member moves its pieces to the members that stay, and says whether it has none left.
    pub(crate) fn drain(&mut self, member: &Member, members: &[Member]) -> bool {
        let replication = self.replication;
        for piece in self.pieces.iter_mut().filter(|piece| piece.replicas.contains(&member.folder)) {
            let holders = piece.spread(members.iter().filter(|it| it.is_up), members, replication);
            let is_placed = holders.iter().any(|holder| !holder.is_draining && holder.is_up)
                && !members.iter().any(|other| replication.wants_copy_on(other, &holders));
            if is_placed {
                piece.replicas.remove(&member.folder);
            }
        }
        self.pieces_in(member.folder).next().is_none()
    }

    /// The members restore the copies that left with a former member. If a member is catching up, the others leave the
    /// work to it.
    pub(crate) fn re_replicate(&mut self, members: &[Member]) {
        let is_refilling = |member: &Member| member.is_up && !member.is_caught_up && !member.is_draining;
        if self.replication == Replication::All || !members.iter().any(is_refilling) {
            for piece in &mut self.pieces {
                piece.spread(members.iter().filter(|it| it.takes_writes()), members, self.replication);
            }
        }
    }
}
