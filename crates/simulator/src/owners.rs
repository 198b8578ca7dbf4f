//! The people who use the zone well: owners who deploy, and an operator who repairs what is parked.

use std::collections::BTreeSet;
use std::sync::Arc;

use rules::deployment::{self, Options};
use rules::lifecycle;
use terms::{Agent, NodeType, State};
use zone::{Document, Retirement};

use crate::Demand;
use crate::simulation::{Author, Simulation};

impl Simulation {
    /// A row that is refused leaves the application as it was.
    pub(crate) fn deploy(&mut self, Demand { application, cluster, request, .. }: Demand) {
        let present =
            self.plane.zone.application(&application).and_then(|application| application.accepted_document().cloned());
        let mut document: Document = present.map(Arc::unwrap_or_clone).unwrap_or_default();
        let give_up_data = BTreeSet::from([cluster.clone()]);
        match request {
            Some(request) => document.clusters.insert(cluster, request.into()),
            None => document.clusters.remove(&cluster),
        };
        let outcome = self.commit(Author::Owner, |draft| match document.clusters.is_empty() {
            true => deployment::remove(draft, &application, &give_up_data),
            false => deployment::deploy(
                draft,
                &application,
                Arc::new(document),
                Options { give_up_data, ..Options::default() },
            )
            .map(drop),
        });
        self.ledger.deployments += 1;
        if let Err(error) = outcome {
            self.ledger.refuse(self.now, error);
        }
    }

    /// Sends what is parked to be wiped, which brings it back into use. A voter that is still counted is left alone.
    pub(crate) fn repair(&mut self) {
        self.see_to_upgrade();
        let zone = &self.plane.zone;
        let parked = NodeType::ALL.iter().flat_map(|&node_type| zone.nodes_in(State::Parked, node_type));
        // No job recycles these.
        let failed =
            [NodeType::ConfigHost, NodeType::Config].into_iter().flat_map(|it| zone.nodes_in(State::Failed, it));
        for node in parked
            .chain(failed)
            .filter(|node| !zone.host_of(node).unwrap_or(node).retirement.deprovision || !node.is_disposable())
            .filter(|node| self.upgrade.is_none() || node.retirement != Retirement::REBUILD)
            .filter(|node| !node.is_lost_voter())
            .cloned()
            .collect::<Vec<_>>()
        {
            self.operate(|draft| {
                lifecycle::park(draft, &node.hostname, Agent::Operator, "Repaired")?;
                lifecycle::dirty(draft, &node.hostname, Agent::Operator)
            });
        }
    }
}
