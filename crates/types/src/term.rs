//! The state of a cluster's elections. The zone commits it, and each member's agent stores it before acting on it.
//!
//! Two things hold at all times. Every confirmer's data is a prefix of its primary's, so positions can be compared among
//! confirmers. And every acknowledged write is either below the term's `floor`, or on `synchronous` confirmers of one of
//! the term's quorums.

use std::net::{IpAddr, SocketAddr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Hostname, Span};

/// Orders the states of one cluster's elections. A restored zone has a later epoch.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct TermVersion {
    pub epoch: u32,
    pub serial: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Term {
    /// A term has at most one primary.
    pub number: u64,
    pub version: TermVersion,
    /// The version at which the election began, or at which the primary was chosen.
    pub began: TermVersion,
    pub failover_after: Span,
    pub phase: Phase,
    /// The quorum that the primary is to go by. During an election it is that of the previous primary.
    pub quorum: Quorum,
    /// The quorums that the primary may still go by, or that have writes which the latest one may lack.
    pub earlier_quorums: Vec<Quorum>,
    /// No node with a lower position may become the primary, since the confirmers may not have come this far yet.
    pub floor: u64,
    /// The primary's position once it had taken in the last change. Replicas say when they have reached it.
    pub target: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// The members follow no node, and give their positions. A cluster's first election has no previous primary.
    Election {
        previous: Option<Replica>,
        force: Option<Force>,
    },
    Led {
        primary: Replica,
        switchover: Option<Switchover>,
    },
}

/// An operator accepts the loss of what only the members that do not answer have.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Force {
    pub to: Option<Hostname>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Switchover {
    /// The primary takes writes until an heir has reached the target. If no operator has asked, it is about to stop.
    Preparing { to: Option<Hostname>, is_requested: bool },
    /// The primary is demoted, and the heir takes over once it has the primary's last write.
    Demoting { heir: Replica },
}

/// A member of the cluster. It is described in full, since a restored zone may have no record of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Replica {
    pub id: String,
    pub hostname: Hostname,
    pub index: u32,
    pub address: IpAddr,
    /// Where the member's agent answers probes.
    pub agent: SocketAddr,
}

/// The replicas that may confirm a write, and how many of them must.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Quorum {
    pub confirmers: Vec<Replica>,
    pub synchronous: u32,
}

impl Quorum {
    pub fn has(&self, id: &str) -> bool {
        self.confirmers.iter().any(|confirmer| confirmer.id == id)
    }

    /// How many confirmers must grant the primary its lease.
    pub fn grants_needed(&self) -> usize {
        let all = self.confirmers.len();
        if self.synchronous == 0 { all } else { all.min(self.synchronous as usize) }
    }

    /// Whether the confirmers that fail a test are too few to keep the lease, or to have confirmed a write alone.
    pub fn is_blocked_by(&self, test: impl Fn(&Replica) -> bool) -> bool {
        self.confirmers.iter().filter(|confirmer| !test(confirmer)).count() < self.grants_needed()
    }
}

impl Term {
    pub fn primary(&self) -> Option<&Replica> {
        if let Phase::Led { primary, .. } = &self.phase { Some(primary) } else { None }
    }

    pub fn is_primary(&self, id: &str) -> bool {
        self.primary().is_some_and(|primary| primary.id == id)
    }

    /// The primary, or during an election the previous one.
    pub fn last_primary(&self) -> Option<&Replica> {
        if let Phase::Election { previous, .. } = &self.phase { previous.as_ref() } else { self.primary() }
    }

    pub fn switchover(&self) -> Option<&Switchover> {
        if let Phase::Led { switchover, .. } = &self.phase { switchover.as_ref() } else { None }
    }

    /// The node that is about to take over from a primary that is being demoted.
    pub fn heir(&self) -> Option<&Replica> {
        if let Switchover::Demoting { heir } = self.switchover()? { Some(heir) } else { None }
    }

    pub fn quorums(&self) -> impl Iterator<Item = &Quorum> {
        [&self.quorum].into_iter().chain(&self.earlier_quorums)
    }

    /// The confirmers of all the term's quorums, each once.
    pub fn confirmers(&self) -> Vec<&Replica> {
        let mut all = Vec::from_iter(self.quorums().flat_map(|quorum| &quorum.confirmers));
        all.sort_by_key(|confirmer| (confirmer.index, &confirmer.id));
        all.dedup_by_key(|confirmer| &confirmer.id);
        all
    }

    /// Begins with a first election again, for a cluster whose data is all gone.
    pub fn begin_again(&mut self) {
        self.number = self.number.saturating_add(1);
        self.version.serial = self.version.serial.saturating_add(1);
        self.began = self.version;
        self.phase = Phase::Election { previous: None, force: None };
        (self.quorum, self.earlier_quorums, self.floor, self.target) = Default::default();
    }

    /// Whether a member may be needed to find the last acknowledged write.
    pub fn counts_on(&self, id: &str) -> bool {
        self.last_primary().is_some_and(|primary| primary.id == id) || self.quorums().any(|quorum| quorum.has(id))
    }
}

/// What a member's agent says of its part in the term that it has stored.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReplicaReport {
    pub version: TermVersion,
    /// The node's position, taken after it had done all that this version asks of it.
    pub position: Option<u64>,
    /// How far the node's position is behind its primary's.
    pub lag: Option<u64>,
    /// The last term in which the node has led or has caught up.
    pub data_term: u64,
    /// The node leads, or it follows the term's primary and has caught up with it.
    pub is_in_step: bool,
    /// The node's service is known not to be a primary.
    pub is_demoted: bool,
    /// A replica has had no good probe for most of `failover_after`, or the primary has lost its lease.
    pub is_primary_lost: bool,
    /// No lease that this member has granted is still running.
    pub is_lease_over: bool,
    /// The member has known of the election for `failover_after`, in which time every other has had its chance to answer.
    pub has_waited: bool,
    /// The ids of the members that grant a primary its lease.
    pub granting: Vec<String>,
    /// The ids of the primary's confirmers that have ceased to grant it.
    pub silent: Vec<String>,
    /// The stored term, if the zone has sent an earlier one.
    pub later_term: Option<Term>,
}
