//! The figures behind a cluster's size, in sentences.

use samples::Samples;
use types::{ApplicationId, Span, Timestamp};
use zone::{Decision, Zone};

use super::search::Candidate;
use super::{Cluster, Model, Traffic};

/// Describes each of an application's clusters that has a range or samples.
pub(crate) fn figures(zone: &Zone, samples: &Samples, id: &ApplicationId, now: Timestamp) -> Vec<String> {
    let Some(application) = zone.application(id) else { return Vec::new() };
    let clusters = application.clusters.keys().filter_map(|cluster| Cluster::of(zone, application, cluster));
    let shown = clusters.filter(|cluster| !cluster.limits.is_fixed() || samples.of(id, cluster.id).is_some());
    let about = |cluster| {
        let model = Model::new(cluster, samples, now);
        let facts = [model.limits(), model.loads(), model.headroom(), model.verdict(samples), model.suggestion()];
        facts.into_iter().flatten()
    };
    shown.flat_map(about).collect()
}

impl Model<'_> {
    fn limits(&self) -> Option<String> {
        let Cluster { id, current, limits, .. } = &self.cluster;
        let range = format!("Cluster {id} has {current}, and may have from {} to {}.", limits.min(), limits.max());
        (!limits.is_fixed()).then_some(range)
    }

    fn loads(&self) -> Option<String> {
        let window = Span::from(self.times.scaling);
        let id = self.cluster.id;
        let loads = format!("In the last {window:.2}, {id} has peaked at {}. Ideal is {}.", self.peak, self.ideal);
        self.is_measured.then_some(loads)
    }

    fn headroom(&self) -> Option<String> {
        let Traffic { queries, writes, .. } = self.traffic;
        let unit = if self.cluster.current.groups > 1 { "group" } else { "node" };
        let headroom = format!(
            "At {queries:.0} queries and {writes:.0} writes a second, the ideal cpu leaves room for {:.2} times the \
             queries by growth, {:.2} times by the loss of another zone, and {:.2} times the load with one {unit} down.",
            self.growth_headroom,
            self.shift_headroom,
            self.layout.redundancy().cpu,
        );
        self.is_measured.then_some(headroom)
    }

    fn verdict(&self, samples: &Samples) -> Option<String> {
        let Cluster { zone, application, id, limits, .. } = &self.cluster;
        let series = samples.of(&application.id, id);
        let told = |Decision { status, description, at, .. }: &Decision| {
            format!("Autoscaling found {id} {status} {:.2} ago: {description}.", Span::from(self.now.since(*at)))
        };
        let last = zone.decision(&application.id, id).map(|decision| told(decision));
        let obstacle = match self.cluster.open_event().and_then(|event| self.cluster.unfinished_change(event, series)) {
            _ if zone.settings().environment.is_for_tests() => Some("nothing is in this environment".into()),
            _ if series.is_none() => {
                Some("no sample has come; its nodes need an agent, or POST /zone/v1/samples".into())
            }
            Some(pending_change) => Some(pending_change.to_string()),
            None if !self.is_measured => {
                let warm_up = zone.settings().autoscaling.warm_up;
                Some(format!("no sample counts: each is old, not steady, or within {warm_up} of a start or a new size"))
            }
            None => None,
        };
        let present = obstacle.map(|obstacle| format!("{id} is not scaled now, since {obstacle}."));
        last.into_iter().chain(present).reduce(|a, b| format!("{a} {b}")).filter(|_| !limits.is_fixed())
    }

    fn suggestion(&self) -> Option<String> {
        let size = self.cluster.suggestions().first()?.target.as_ref()?;
        Some(format!("Without limits, the last week's peak would give {} {size}.", self.cluster.id))
    }

    /// Returns lines for the log, with the figures and every size that is considered.
    pub(super) fn details(&self) -> Vec<String> {
        let Self { cluster: Cluster { id, .. }, traffic, times, adjustment, .. } = self;
        let candidate = |it: &Candidate| {
            let fulfilment = f64::from(it.fulfilment()) / 1e4;
            format!("{id}: {} meets {fulfilment} % of {}, for ${:.2}", it.size, it.wanted, it.cost)
        };
        let model = format!("{id}: {traffic:?}, {times:?}, needs {adjustment} of what it has");
        let ranked = self.search(&self.cluster.limits).ranked();
        [self.loads(), self.headroom(), Some(model)].into_iter().flatten().chain(ranked.iter().map(candidate)).collect()
    }
}
