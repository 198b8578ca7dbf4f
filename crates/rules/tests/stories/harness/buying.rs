//! Zones that have a provider.

use std::collections::BTreeMap;

use types::{FlavorName, Machine, NodeType, ProviderKind, Span, State};
use zone::{Buying, Flavor, Resources};

use super::{World, amounts, quantity, spaced, the};

pub(crate) fn flavor(name: &str, size: &str, cost_per_hour: f64) -> (FlavorName, Flavor) {
    let resources = Resources { amounts: amounts(size), ..Resources::of_usual_host() };
    (the(name), Flavor::new(resources, Machine::Virtual, quantity(1.0), quantity(cost_per_hour)))
}

impl World {
    /// An empty zone that can buy `small`, which is 24/64/100 for $1 an hour, and `large`, 48/128/1000 for $2.
    pub(crate) fn buying() -> Self {
        Self::new().configured(|settings| {
            *settings = settings.clone().with_provider(ProviderKind::Simulated);
            settings.cloud.account = Some(the("000000000000"));
            settings.flavors.extend([flavor("small", "24/64/100/10", 1.0), flavor("large", "48/128/1000/10", 2.0)]);
        })
    }

    pub(crate) fn with_terms(self, change: impl FnOnce(&mut Buying)) -> Self {
        self.configured(|settings| change(settings.cloud.buying.as_mut().unwrap()))
    }

    pub(crate) fn in_domains(self, domains: &str) -> Self {
        self.with_terms(|buying| buying.failure_domains = super::all(domains))
    }

    /// Runs the jobs that buy, mark and return hosts, once each.
    #[track_caller]
    pub(crate) fn run_cloud_jobs(&mut self) {
        for job in ["HostResumeProvisioner", "HostCapacityMaintainer", "InfrastructureProvisioner", "HostDeprovisioner"]
            .map(super::job)
        {
            self.pass(job);
        }
    }

    /// The jobs run, and every host's agent does at once what it should, until nothing more happens.
    #[track_caller]
    pub(crate) fn work(&mut self) {
        for _ in 0..1000 {
            self.settle();
            let reporters = rules::stand_in::reporters(&self.zone);
            self.run(|draft| rules::stand_in::act(draft, &reporters));
            if self.changes.is_empty() {
                return;
            }
        }
        panic!("the jobs and agents never come to rest");
    }

    /// Runs the jobs and the agents as time passes in steps.
    #[track_caller]
    pub(crate) fn work_for(&mut self, steps: u32, seconds: u64) {
        for _ in 0..steps {
            self.work();
            self.now = self.now + Span::from_secs(seconds);
        }
    }

    /// The tenant hosts that are not gone, as in `2 large, 1 small`.
    pub(crate) fn fleet(&self) -> String {
        let mut counts = BTreeMap::<_, usize>::new();
        for host in self.zone.nodes_of_type(NodeType::Host).filter(|host| host.state != State::Deprovisioned) {
            *counts.entry(host.flavor_name()).or_default() += 1;
        }
        Vec::from_iter(counts.into_iter().map(|(flavor, count)| format!("{count} {flavor}"))).join(", ")
    }

    /// The first labels of the nodes that are not gone.
    pub(crate) fn names(&self, node_type: NodeType) -> String {
        let nodes = self.zone.nodes().filter(|node| node.node_type == node_type && node.state != State::Deprovisioned);
        spaced(nodes.filter_map(|node| node.hostname.as_str().split('.').next()))
    }

    /// Every machine that is paid for is on record, and every host that was bought has one.
    #[track_caller]
    pub(crate) fn assert_bill_matches(&self) {
        let zone = self.zone.control().tag.as_ref().map(|tag| &tag.zone);
        let paid = self.cloud.running().filter(|it| Some(&it.order.zone) == zone).map(|it| it.id.clone());
        let hosts = self.zone.nodes().filter(|node| node.site.purchase.is_some() && node.state != State::Deprovisioned);
        let mut recorded = Vec::from_iter(hosts.map(|host| host.machine_id().unwrap()));
        recorded.sort();
        assert_eq!(Vec::from_iter(paid), recorded);
        assert_eq!(zone::violations(&self.zone), []);
    }
}
