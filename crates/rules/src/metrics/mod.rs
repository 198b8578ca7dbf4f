//! The zone in numbers, for monitoring. Metrics are worked out when asked for, so none outlives what it is about.

mod clusters;
mod fleet;
mod nodes;

use std::rc::Rc;

use types::{ApplicationId, Timestamp};
use zone::{Amounts, ClusterSpec, Zone};

/// How much is reported. Each level includes the one before.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Zone,
    #[default]
    Clusters,
    Nodes,
}

pub type Labels = Rc<[(&'static str, String)]>;

/// The series that have one name. A family is a counter if its name ends in `_total`, and otherwise a gauge.
pub struct Family {
    pub name: String,
    pub help: &'static str,
    pub series: Vec<(Labels, f64)>,
}

/// Hands each family to `take` as soon as it is made, since the families of a large zone are large. No family is empty.
pub fn report(zone: &Zone, now: Timestamp, detail: Detail, take: &mut dyn FnMut(Family)) {
    let mut report = Collector(take);
    fleet::report(zone, now, &mut report);
    if detail >= Detail::Clusters {
        clusters::report(zone, &mut report);
        report_endpoints(zone, &mut report);
    }
    if detail >= Detail::Nodes {
        nodes::report(zone, now, &mut report);
    }
}

fn report_endpoints(zone: &Zone, report: &mut Collector) {
    let in_use = zone.balancers().filter(|it| it.state == types::BalancerState::Active && it.backing.is_some());
    let series = in_use.map(|balancer| {
        let labels = application_labels(&balancer.id.application).into_iter();
        let reals = crate::balancing::reals(zone, balancer);
        let nodes = std::collections::BTreeSet::from_iter(reals.iter().map(|real| &real.hostname)).len();
        (labels.chain([("endpoint", balancer.id.name.to_string())]).collect(), nodes as f64)
    });
    report.series("endpoint_nodes", "The nodes that an endpoint routes to", series);
}

struct Collector<'a>(&'a mut dyn FnMut(Family));

impl Collector<'_> {
    fn series(&mut self, name: &str, help: &'static str, series: impl IntoIterator<Item = (Labels, f64)>) {
        let family = Family { name: format!("noderepo_{name}"), help, series: Vec::from_iter(series) };
        if !family.series.is_empty() {
            self.0(family);
        }
    }

    fn single(&mut self, name: &str, help: &'static str, value: impl Into<Option<f64>>) {
        self.series(name, help, value.into().map(|value| (Labels::default(), value)));
    }

    /// Reports a series for each item that has a value.
    fn each<T>(&mut self, name: &str, help: &'static str, items: &[(Labels, T)], value: impl Fn(&T) -> Option<f64>) {
        self.series(name, help, items.iter().filter_map(|(labels, item)| Some((labels.clone(), value(item)?))));
    }

    fn capacity(&mut self, kind: &str, help: &'static str, items: &[(Labels, Amounts)]) {
        self.each(&format!("{kind}_capacity_cpu"), help, items, |amounts| Some(amounts.vcpu.as_f64()));
        self.each(&format!("{kind}_capacity_mem"), help, items, |amounts| Some(amounts.memory_gb.as_f64()));
        self.each(&format!("{kind}_capacity_disk"), help, items, |amounts| Some(amounts.disk_gb.as_f64()));
    }
}

fn truth(holds: bool) -> Option<f64> {
    Some(holds.into())
}

fn application_labels(id: &ApplicationId) -> [(&'static str, String); 3] {
    let app = id.as_str().split_once('.').map_or("", |(_, app)| app);
    [("tenant_name", id.tenant().to_string()), ("application_id", id.to_string()), ("app", app.into())]
}

fn cluster_labels(cluster: &ClusterSpec) -> impl Iterator<Item = (&'static str, String)> {
    let own = [("clusterid", cluster.id.to_string()), ("clustertype", cluster.cluster_type.to_string())];
    application_labels(&cluster.owner).into_iter().chain(own)
}
