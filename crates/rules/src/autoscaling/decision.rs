//! Whether a cluster is to change, and why.

use types::{Load, ScalingStatus};
use zone::{Decision, Dimension, Size};

use super::Model;
use super::search::{Candidate, Search};
use crate::flags;

pub(crate) struct Proposal {
    pub(crate) decision: Decision,
    /// Smaller sizes that would still help if there is no room for the decision's target, best first.
    pub(crate) fallbacks: Vec<Size>,
}

impl Model<'_> {
    pub fn decide(&self) -> Decision {
        self.propose().decision
    }

    pub(super) fn propose(&self) -> Proposal {
        let cluster = &self.cluster;
        let plain = |status, why: &str| Proposal { decision: self.decision(status, why.into()), fallbacks: Vec::new() };
        if !self.is_measured {
            return Proposal { decision: Decision::default(), fallbacks: Vec::new() };
        }
        if cluster.limits.is_fixed() {
            return plain(ScalingStatus::Unavailable, "its limits leave no range");
        }
        if !flags::autoscales(cluster.zone, &cluster.application.id) {
            return plain(ScalingStatus::Unavailable, "the flag autoscaling has switched it off");
        }
        if let Some(pending_change) = &self.pending_change {
            return plain(ScalingStatus::Waiting, &format!("it waits, since {pending_change}"));
        }
        let search = self.search(&cluster.limits);
        let ranked = search.ranked();
        let Some((best, rest)) = ranked.split_first() else {
            let why = "no host or flavor can carry a node within its limits; widen them";
            return plain(ScalingStatus::Insufficient, why);
        };
        // Each fallback is tried in the writer, so only the 1st, 2nd, 4th, 8th and so on are kept, and the last.
        let present = search.current_candidate().fulfilment();
        let asks_less = |it: &&Candidate| {
            let is_less = |&by| it.size.resources.amounts.get(by) < best.size.resources.amounts.get(by);
            it.size.nodes < best.size.nodes || Dimension::SCALED.iter().any(is_less)
        };
        let helps = |it: &&Candidate| it.fulfilment() > present && search.is_worthwhile(it);
        let helping = Vec::from_iter(rest.iter().filter(asks_less).filter(helps));
        let tried = (1_usize..).zip(&helping).filter(|(place, _)| place.is_power_of_two() || *place == helping.len());
        Proposal { decision: self.judge(&search, best), fallbacks: tried.map(|(_, it)| it.size.clone()).collect() }
    }

    pub(super) fn judge(&self, search: &Search, best: &Candidate) -> Decision {
        let scarcest = |candidate: &Candidate| {
            Dimension::SCALED.into_iter().min_by(|&a, &b| candidate.met(a).total_cmp(&candidate.met(b)))
        };
        if best.size.nodes == 1 {
            self.decision(ScalingStatus::Unavailable, "a lone node is never rescaled; allow 2 or more".into())
        } else if search.is_worthwhile(best) {
            let present = search.current_candidate();
            let relieved = Dimension::SCALED.into_iter().filter(|&it| best.met(it) > present.met(it));
            let cause = match relieved.min_by(|&a, &b| present.met(a).total_cmp(&present.met(b))) {
                Some(dimension) => self.excess(dimension),
                None => format!("its load of {} can be borne for less", self.peak),
            };
            let description = format!("{cause}, so it gets {}", best.size);
            Decision { target: Some(best.size.clone()), ..self.decision(ScalingStatus::Rescaling, description) }
        } else if let Some(dimension) = scarcest(best).filter(|_| !best.is_fulfilled()) {
            let limit = self.limit_on(best, dimension);
            self.decision(ScalingStatus::Insufficient, format!("{}, and {limit}", self.excess(dimension)))
        } else if let Some(blocker) = &self.scale_down_blocker {
            self.decision(ScalingStatus::Ideal, format!("it is large enough, and is not scaled down until {blocker}"))
        } else {
            self.decision(ScalingStatus::Ideal, "its size is right".into())
        }
    }

    fn excess(&self, dimension: Dimension) -> String {
        let (name, _, share) = describe_dimension(dimension);
        let [peak, ideal] = [self.peak, self.ideal].map(|load| 100.0 * share(load));
        format!("its {name} load peaks at {peak:.0} %, above the ideal {ideal:.0} %")
    }

    fn limit_on(&self, best: &Candidate, dimension: Dimension) -> String {
        let (_, key, share) = describe_dimension(dimension);
        let most = self.cluster.limits.most.get(dimension);
        let groups = best.size.groups;
        let on_more = share(self.layout.on_survivors(2 * best.size.nodes, groups));
        let nodes = if on_more < share(self.layout.on_survivors(best.size.nodes, groups)) { "nodes or " } else { "" };
        match best.size.resources.amounts.get(dimension) < most {
            true => format!("no host or flavor allows a larger node; raise {nodes}the size of the hosts"),
            false => format!("its limits allow no more; raise {nodes}the most {key}, now {most}"),
        }
    }

    fn decision(&self, status: ScalingStatus, description: String) -> Decision {
        let Self { now: at, peak, ideal, .. } = *self;
        Decision { status, description, at, peak, ideal, traffic: self.published(), target: None }
    }
}

/// Returns the name of a dimension's load, its key in the application file, and the function that reads it from a
/// `Load`.
pub(crate) fn describe_dimension(dimension: Dimension) -> (&'static str, &'static str, fn(Load) -> f64) {
    match dimension {
        Dimension::Memory => ("memory", "memory_gb", |load| load.memory),
        Dimension::Disk => ("disk", "disk_gb", |load| load.disk),
        _ => ("cpu", "vcpu", |load| load.cpu),
    }
}
