//! Load and traffic, and what the zone makes of them. All of it is about `SHOP`.

use std::sync::Arc;
use std::time::Duration;

use rules::autoscaling::{self, Model, Reading};
use rules::metrics::{self, Detail};
use samples::Rates;
use types::{ClusterId, Load};
use zone::{ClusterRecord, Decision, Document, Size};

use super::{Cluster, DAY, SHOP, World, the};

pub(crate) fn load(cpu: f64, memory: f64, disk: f64) -> Load {
    Load { cpu, memory, disk, ..Load::default() }
}

pub(crate) fn reading(load: Load) -> Reading {
    let at = Default::default();
    Reading { at, load, generation: None, in_service: true, stable: true, query_rate: 0.0, write_rate: 0.0 }
}

/// Formats a size, as in `5 x 7.6/12.8/60.0`.
pub(crate) fn rounded(size: &Size) -> String {
    let amounts = size.resources.amounts;
    format!("{} x {:.1}/{:.1}/{:.1}", size.nodes, amounts.vcpu, amounts.memory_gb, amounts.disk_gb)
}

impl World {
    /// Deploys a cluster that then takes `scaling_minutes` to settle, and lets three days pass.
    pub(crate) fn running(mut self, cluster: Cluster, scaling_minutes: u64) -> Self {
        self = self.configured(|settings| settings.gate.trust_unmanaged_content = true);
        self.skip_minutes(10 * DAY);
        self.deploy(SHOP, [cluster]);
        if self.zone.settings().is_dynamic() {
            self.work();
        }
        self.change_record(|record| {
            let event = &mut record.scaling_events[0];
            event.completed = Some(event.at + Duration::from_mins(scaling_minutes));
        });
        self.skip_minutes(3 * DAY);
        self
    }

    /// Gives the cluster other limits, and leaves its nodes as they are.
    pub(crate) fn limited_to(mut self, limits: Cluster) -> Self {
        let mut application = Arc::unwrap_or_clone(self.application(SHOP));
        let clusters = [(limits.id, Box::new(limits.request))].into();
        application.document = Some(Arc::new(Document { clusters, ..Document::default() }));
        self.run(|draft| draft.put_application(application));
        self
    }

    fn only_cluster(&self) -> ClusterId {
        self.application(SHOP).clusters.keys().next().unwrap().clone()
    }

    pub(crate) fn record(&self) -> ClusterRecord {
        self.application(SHOP).clusters[&self.only_cluster()].clone()
    }

    pub(crate) fn change_record(&mut self, change: impl FnOnce(&mut ClusterRecord)) {
        let mut application = Arc::unwrap_or_clone(self.application(SHOP));
        change(application.clusters.values_mut().next().unwrap());
        self.run(|draft| draft.put_application(application));
    }

    /// Each active node of a cluster sends this, now.
    pub(crate) fn sample_of(&mut self, id: &str, cluster: &str, reading: Reading) {
        for node in self.zone.nodes_of_cluster(&the(id), &the(cluster)).filter(|node| node.is_active()) {
            let sent = (&node.hostname, Reading { at: self.now, ..reading });
            autoscaling::take(&self.zone, &mut self.samples, sent, self.now).unwrap();
        }
        self.run(|draft| autoscaling::watch(draft, &the(id)));
    }

    pub(crate) fn sample(&mut self, reading: Reading) {
        self.sample_of(SHOP, self.only_cluster().as_str(), reading);
    }

    /// The nodes warm up, and then send one sample that counts.
    pub(crate) fn bear(&mut self, load: Load) {
        self.sample(reading(load));
        self.skip_minutes(8);
        self.sample(reading(load));
    }

    /// Query rates, each so many minutes ago.
    pub(crate) fn had_traffic(&mut self, points: &[(u64, f32)]) {
        let traffic = &mut self.samples.edit((the(SHOP), self.only_cluster())).traffic;
        for &(minutes, queries) in points {
            traffic.record(self.now - Duration::from_mins(minutes), Rates { queries, writes: 0.0 });
        }
    }

    /// The cluster has this load and 100 queries a second, which is half its peak.
    pub(crate) fn busy_at(mut self, load: Load) -> Self {
        self.bear(load);
        self.had_traffic(&[(20 * 60, 200.0), (0, 100.0)]);
        self
    }

    pub(crate) fn model(&self) -> Model<'_> {
        let application = self.zone.application(&the(SHOP)).unwrap();
        let cluster = autoscaling::Cluster::of(&self.zone, application, &self.only_cluster()).unwrap();
        Model::new(cluster, &self.samples, self.now)
    }

    /// The size that autoscaling would choose now, or else its status.
    pub(crate) fn choice(&self) -> String {
        let decision = self.model().decide();
        decision.target.as_ref().map_or(decision.status.to_string(), rounded)
    }

    /// Runs one pass of the autoscaling job, and returns the size that the cluster then has.
    pub(crate) fn autoscale(&mut self) -> String {
        self.pass(super::job("AutoscalingMaintainer"));
        rounded(self.record().size().unwrap())
    }

    pub(crate) fn decision(&self) -> Decision {
        self.zone.decision(&the(SHOP), &self.only_cluster()).map(|it| Decision::clone(it)).unwrap_or_default()
    }

    /// The sum of the series that have this name.
    #[track_caller]
    pub(crate) fn metric(&self, name: &str) -> f64 {
        let mut found = None;
        metrics::report(&self.zone, self.now, Detail::Nodes, &mut |family| {
            if family.name == format!("noderepo_{name}") {
                found = Some(family.series.iter().map(|(_, value)| value).sum());
            }
        });
        found.unwrap()
    }
}
