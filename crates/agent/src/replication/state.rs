//! All that a member knows, and what follows from that at a given time.
//!
//! Times are since the machine started. A grant lasts `failover_after`. The primary is demoted, and then killed, a few
//! sixteenths of that before its lease ends, which leaves room for clocks that run at different rates.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use api::zone_v1::{AssignedNode, SecretValue};
use serde::{Deserialize, Serialize};
use types::{ReplicaReport, Span, Term, TermVersion};

use super::duty::{Duty, Role};
use crate::launch::term_variables;

const DEMOTED_AT_SIXTEENTH: u32 = 13;
const KILLED_AT_SIXTEENTH: u32 = 15;

/// A primary reports a confirmer as silent once its last grant is this many sixteenths old.
const SILENT_AT_SIXTEENTH: u32 = 4;

/// What a member keeps on its disk.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Stored {
    pub(super) term: Term,
    pub(super) key: SecretValue,
    pub(super) data_term: u64,
    /// No lease that the member has granted runs for longer, even if `failover_after` has just been lowered.
    pub(super) longest_grant: Span,
}

impl Stored {
    /// When the leases end that the member may have granted until now.
    fn grants_end(&self, now: Duration) -> Duration {
        now + Duration::from(self.longest_grant.min(types::Primary::LATEST_FAILOVER))
    }
}

/// Why a node does not count as caught up.
pub(crate) enum Gap {
    OutOfStep(String),
    /// The node is in step, and the zone has yet to let it confirm writes.
    NoConfirmer,
}

pub(super) struct State {
    pub(super) node: Rc<AssignedNode>,
    pub(super) stored: Option<Stored>,
    /// The version that the zone has last sent.
    pub(super) offered: TermVersion,
    /// The node has left its cluster, whatever the stored term says.
    pub(super) has_left: bool,
    /// When the member learnt of the present election or primary, or when its agent started.
    pub(super) began_at: Duration,

    /// When the last lease that this member has granted ends.
    pub(super) promised_until: Duration,
    /// When the last probe was sent that found the primary serving.
    pub(super) last_good_probe: Option<Duration>,
    pub(super) primary_position: Option<u64>,
    /// The position that a replica must reach to have caught up.
    pub(super) goal: Option<u64>,

    /// When each member's grant to this primary ends.
    pub(super) grants: BTreeMap<String, Duration>,
    /// When the lease ends that an earlier run of the agent had.
    pub(super) inherited_lease: Duration,

    /// The service may be a primary.
    pub(super) may_lead: bool,
    pub(super) is_running: bool,
    pub(super) is_healthy: bool,
    /// The duty whose hook has succeeded since the service was started.
    pub(super) done: Option<Duty>,
    /// The service's position, and the version whose duty was done by then.
    pub(super) position: Option<(TermVersion, u64)>,
    /// The last position that the service has had since it was started, whatever its duty.
    pub(super) measured: Option<u64>,
    pub(super) lag: Option<u64>,
    pub(super) is_in_step: bool,
    /// Why the last hook has failed.
    pub(super) failure: Option<String>,
    pub(super) has_failed_promotion: bool,
}

impl State {
    /// An earlier run of the agent may have granted a lease just before this one began.
    pub(super) fn new(
        node: Rc<AssignedNode>,
        stored: Option<Stored>,
        kill_at: Option<Duration>,
        now: Duration,
    ) -> Self {
        let mut state = Self {
            node,
            offered: stored.as_ref().map(|it| it.term.version).unwrap_or_default(),
            has_left: false,
            began_at: now,
            promised_until: stored.as_ref().map_or(now, |stored| stored.grants_end(now)),
            stored,
            last_good_probe: None,
            primary_position: None,
            goal: None,
            grants: BTreeMap::new(),
            inherited_lease: Duration::ZERO,
            may_lead: kill_at.is_some(),
            is_running: kill_at.is_some(),
            is_healthy: true,
            done: None,
            position: None,
            measured: None,
            lag: None,
            is_in_step: false,
            failure: None,
            has_failed_promotion: false,
        };
        let margin = state.sixteenths(16 - KILLED_AT_SIXTEENTH);
        let kill_at = kill_at.filter(|&at| at < now + state.sixteenths(16));
        state.inherited_lease = kill_at.map(|at| at + margin).unwrap_or_default();
        state
    }

    pub(super) fn id(&self) -> &str {
        &self.node.member.id
    }

    pub(super) fn term(&self) -> Option<&Term> {
        Some(&self.stored.as_ref()?.term)
    }

    /// So many sixteenths of `failover_after`.
    pub(super) fn sixteenths(&self, count: u32) -> Duration {
        let length = self.term().map_or(types::Primary::default().failover_after(), |term| term.failover_after);
        length.min(types::Primary::LATEST_FAILOVER).duration().unwrap_or_default() / 16 * count
    }

    pub(super) fn holds_term(&self) -> bool {
        !self.has_left && self.term().is_some_and(|term| term.is_primary(self.id()))
    }

    /// Goes on to a later term, which has been stored.
    pub(super) fn adopt(&mut self, next: Stored, now: Duration) {
        // The record of an earlier term may have been damaged, so a first one counts as a restart does.
        if self.stored.is_none() && next.term.last_primary().is_some() {
            self.promised_until = next.grants_end(now);
        }
        if self.term().is_none_or(|term| term.quorum != next.term.quorum) {
            self.inherited_lease = Duration::ZERO;
        }
        if self.term().is_none_or(|term| term.began != next.term.began) {
            self.began_at = now;
            self.grants.clear();
            self.inherited_lease = Duration::ZERO;
            (self.last_good_probe, self.primary_position, self.goal, self.lag) = Default::default();
            (self.is_in_step, self.has_failed_promotion, self.failure) = Default::default();
        }
        self.stored = Some(next);
    }

    /// Forgets all that was known of a service that has ended.
    pub(super) fn forget_service(&mut self) {
        (self.done, self.position, self.measured, self.lag, self.goal, self.failure) = Default::default();
        (self.is_running, self.is_in_step, self.has_failed_promotion) = Default::default();
    }

    /// When the primary's lease ends. A primary with no confirmers needs no lease, since none could take its place.
    fn lease_ends_at(&self) -> Duration {
        let Some(quorum) = self.term().filter(|_| self.holds_term()).map(|term| &term.quorum) else {
            return Duration::ZERO;
        };
        let Some(last_needed) = quorum.grants_needed().checked_sub(1) else { return Duration::MAX };
        let mut ends = Vec::from_iter(quorum.confirmers.iter().filter_map(|it| self.grants.get(&it.id).copied()));
        ends.sort_by(|a, b| b.cmp(a));
        ends.get(last_needed).copied().unwrap_or_default().max(self.inherited_lease)
    }

    fn demotion_at(&self) -> Duration {
        self.lease_ends_at().saturating_sub(self.sixteenths(16 - DEMOTED_AT_SIXTEENTH))
    }

    pub(super) fn kill_at(&self) -> Duration {
        self.lease_ends_at().saturating_sub(self.sixteenths(16 - KILLED_AT_SIXTEENTH))
    }

    fn primary_lost_at(&self) -> Duration {
        match self.holds_term() {
            true => self.lease_ends_at().max(self.began_at + self.sixteenths(16)),
            false => self.last_good_probe.unwrap_or(self.began_at) + self.sixteenths(DEMOTED_AT_SIXTEENTH),
        }
    }

    /// The next moment at which the duty or the report changes with no news.
    pub(super) fn next_deadline(&self, now: Duration) -> Option<Duration> {
        let deadlines =
            [self.demotion_at(), self.primary_lost_at(), self.promised_until, self.began_at + self.sixteenths(16)];
        deadlines.into_iter().filter(|&at| at > now).min()
    }

    pub(super) fn duty(&self, now: Duration) -> Duty {
        let term = self.term();
        let primary = term.filter(|_| !self.has_left).and_then(Term::primary);
        let heir = term.and_then(Term::heir);
        let (role, named) = match primary {
            Some(_) if self.holds_term() && heir.is_some() => (Role::HandOver, heir),
            Some(_) if self.holds_term() && now < self.demotion_at() => (Role::Lead, primary),
            Some(_) if !self.holds_term() => (Role::Follow, primary),
            _ => (Role::Detach, None),
        };
        Duty { role, variables: term_variables(term, named) }
    }

    /// Whether a probe is to find the primary serving. That is so while it is being promoted or demoted by plan.
    pub(super) fn is_serving(&self) -> bool {
        let has_handed_over = !self.may_lead && self.term().is_some_and(|term| term.heir().is_some());
        self.is_running && self.is_healthy && !self.has_failed_promotion && !has_handed_over
    }

    pub(super) fn report(&self, now: Duration) -> Option<ReplicaReport> {
        let Stored { term, data_term, .. } = self.stored.as_ref()?;
        let is_election = term.primary().is_none();
        let recent = self.sixteenths(16 - SILENT_AT_SIXTEENTH);
        let is_granting = |id: &String| self.grants.get(id).is_some_and(|&end| end > now + recent);
        let may_be_silent = self.holds_term() && now > self.began_at + self.sixteenths(SILENT_AT_SIXTEENTH);
        let confirmers = term.quorum.confirmers.iter().map(|confirmer| &confirmer.id);
        let is_asked = is_election || !term.earlier_quorums.is_empty() || term.switchover().is_some();
        Some(ReplicaReport {
            version: term.version,
            position: self.position.filter(|(version, _)| is_asked && *version == term.version).map(|(_, at)| at),
            lag: self.lag,
            data_term: *data_term,
            is_in_step: self.is_in_step,
            is_demoted: !self.may_lead,
            is_primary_lost: !is_election && now >= self.primary_lost_at(),
            is_lease_over: is_election && now >= self.promised_until,
            has_waited: is_election && now >= self.began_at + self.sixteenths(16),
            granting: self.grants.keys().filter(|id| is_granting(id)).cloned().collect(),
            silent: confirmers.filter(|id| may_be_silent && !is_granting(id)).cloned().collect(),
            later_term: (term.version > self.offered).then(|| term.clone()),
        })
    }

    pub(super) fn gap(&self) -> Option<Gap> {
        let out_of_step = |cause: String| Some(Gap::OutOfStep(self.failure.clone().unwrap_or(cause)));
        let Some((term, primary)) = self.term().and_then(|term| Some((term, term.primary()?))) else {
            return out_of_step("its cluster is electing a primary".into());
        };
        let unreached =
            || format!("the agent of its primary {} does not answer it at {} (UDP)", primary.hostname, primary.agent);
        let cause = match (self.holds_term(), self.is_in_step) {
            (true, true) => return None,
            (true, false) if term.heir().is_some() => "it is handing over".into(),
            (true, false) => "it is promoted once its confirmers grant it the lease".into(),
            (false, true) if term.quorum.has(self.id()) || self.node.member.retired => return None,
            (false, true) => return Some(Gap::NoConfirmer),
            (false, false) if self.primary_position.is_none() && self.last_good_probe.is_none() => unreached(),
            (false, false) => format!("it is catching up with its primary {}", primary.hostname),
        };
        out_of_step(cause)
    }
}
