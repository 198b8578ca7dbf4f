//! The end of a run: the faults have stopped, and the zone must come to rest.

use std::sync::Arc;
use std::time::Duration;

use rules::jobs::Job;
use rules::{explain, flags};
use types::{FlagId, Span, State, Timestamp};
use zone::Node;

use crate::hosts::Release;
use crate::report::is_short;
use crate::scenario::flag;
use crate::simulation::Simulation;

/// Once a zone is at full strength, it must commit nothing for this long. The time is long enough for a routine
/// deployment of everything.
const QUIET: Duration = Duration::from_hours(2);

/// The time to settle, beyond that for which data is kept.
const TIMEOUT: Duration = Duration::from_hours(10 * 24);

impl Simulation {
    /// Describes something that is not yet as it should be at the end of a run, if there is anything.
    fn unsettled(&self) -> Option<String> {
        let zone = &self.server.zone;
        let keeps_spares = zone.settings().flag_overrides.contains_key(&FlagId::fixed("shared-host"));
        let is_left_over = |node: &&Arc<Node>| {
            let is_marked = node.retirement.retire || node.want_to_fail || node.suspension().is_some();
            let is_idle = zone.settings().is_dynamic() && node.site.empty_at.is_some();
            !node.is_serving()
                || is_idle && !keeps_spares
                || node.retirement.rebuild
                || is_marked
                || node.is_down()
                || node.reboot.is_pending() && node.is_host()
        };
        let is_kept_for_ever = |node: &Node| {
            let timing = &zone.settings().timing;
            let time = if node.is_holder() { timing.keep_data } else { timing.inactive };
            node.state == State::Inactive && time == Span::NEVER
        };
        if let Some(application) = zone.applications().find(|it| is_short(zone, &it.id) || it.is_unfinished()) {
            return Some(format!("{} is not at full strength", application.id));
        }
        let mut nodes = zone.nodes().filter(|node| node.state != State::Deprovisioned && !is_kept_for_ever(node));
        nodes
            .find(is_left_over)
            .map(|node| format!("{node} is left over"))
            .or_else(|| self.unsettled_service())
            .or_else(|| self.unsettled_balancer())
            .or_else(|| {
                self.world.strays.keys().next().map(|token| format!("the machine of the order {token} is a stray"))
            })
            .or_else(|| self.straggler().map(|host| format!("{host} has its old OS")))
            .or_else(|| (self.now.since(self.last_commit) < QUIET).then(|| "the commits go on".into()))
    }

    /// Describes a node whose agent does not run what its owner has deployed, if there is one.
    fn unsettled_service(&self) -> Option<String> {
        let differs = |node: &&Arc<Node>| {
            let wanted = node.cluster().and_then(|cluster| cluster.run.as_ref()).map(Release::of);
            let running = self.world.process_of(node).filter(|it| it.is_serving()).map(|it| it.release);
            running != wanted || node.allocation.as_ref().is_some_and(|it| it.restart.is_pending())
        };
        let mut supervised = self.server.zone.nodes().filter(|node| node.is_active() && self.world.is_supervised(node));
        supervised.find(differs).map(|node| format!("{node} does not run what it should"))
    }

    /// Switches off the jobs that would go on for ever, or in a large zone for months, and returns the time by which the
    /// zone must have settled.
    pub(crate) fn begin_settling(&mut self) -> Timestamp {
        let routines = ["NodeRebooter", "Rebalancer", "SwitchRebalancer", "HostConsolidator"];
        self.as_operator(|draft| {
            flags::set(draft, &FlagId::fixed("inactive-maintenance-jobs"), flag(routines.into()), false, Job::exists)
        });
        self.now + TIMEOUT + self.server.zone.settings().timing.keep_data.duration().unwrap_or_default()
    }

    /// Whether the run is over, because the zone has settled or has failed to by the deadline.
    pub(crate) fn is_over(&mut self, deadline: Timestamp) -> bool {
        match self.unsettled() {
            None if self.workload.is_empty() => {}
            Some(unsettled) if self.now > deadline => {
                let mut stuck = explain::stuck(&self.server.zone, self.server.clock(self.now));
                stuck.sort_by_key(|it| !unsettled.contains(&it.subject.to_string()));
                let stuck = stuck.into_iter().take(5);
                let stuck: String = stuck.map(|it| format!("; {}: {}", it.subject, it.wait.obstacle)).collect();
                self.violate([format!("the zone does not settle: {unsettled}{stuck}")]);
            }
            _ => return !self.report.violations.is_empty(),
        }
        let violations = zone::violations(&self.server.zone);
        self.violate(violations.iter().map(ToString::to_string));
        true
    }
}
