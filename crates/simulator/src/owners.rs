//! The owners of applications, who deploy what the workload says.

use std::collections::BTreeSet;
use std::sync::Arc;

use rules::deployment::{self, Options};
use types::ClusterId;
use zone::Document;

use crate::Demand;
use crate::data::{Dataset, Replication};
use crate::events::Author;
use crate::simulation::Simulation;

impl Simulation {
    /// An owner gives up data only when the zone refuses the row otherwise. A row that is refused even then leaves the
    /// application as it was.
    pub(crate) fn deploy(&mut self, Demand { application, cluster, request, .. }: Demand) {
        let present = self.server.zone.application(&application).and_then(|it| it.accepted_document().cloned());
        let mut document: Document = present.map(Arc::unwrap_or_clone).unwrap_or_default();
        let key = (application.clone(), cluster.clone());
        let is_removal = request.is_none();
        let replication =
            request.as_ref().and_then(|it| Replication::of(it.copies(&it.size.min()), it.size.groups.min()));
        match request {
            Some(request) => document.clusters.insert(cluster.clone(), request.into()),
            None => document.clusters.remove(&cluster),
        };
        let document = Arc::new(document);
        let attempt = |this: &mut Self, give_up_data: BTreeSet<ClusterId>| {
            this.commit(Author::Owner, |draft| match document.clusters.is_empty() {
                true => deployment::remove(draft, &application, &give_up_data),
                false => {
                    let options = Options { give_up_data, ..Options::default() };
                    deployment::deploy(draft, &application, document.clone(), options).map(drop)
                }
            })
        };
        self.report.deployments += 1;
        let was_shrinking = self.world.shrinking.remove(&key);
        if is_removal || attempt(self, BTreeSet::new()).is_err() {
            self.world.shrinking.insert(key.clone());
            if let Err(error) = attempt(self, BTreeSet::from([cluster])) {
                self.world.shrinking.retain(|cluster| was_shrinking || *cluster != key);
                return self.report.refuse(self.now, error);
            }
        }
        if is_removal {
            self.world.data.consent_to_all(&key, self.now);
        }
        if let Some(replication) = replication {
            self.world.data.datasets.entry(key).or_insert(Dataset::new(replication)).replication = replication;
        }
    }
}
