//! What a cluster gets of the clusters that it needs: their names, ports and secrets.
//!
//! Nothing here is stored. A grant is looked up at each use, so one that is taken back ends with that commit.

use std::borrow::Cow;
use std::sync::Arc;

use types::{ApplicationId, ClusterId, Fact, Grant, Need, NeedFact, Run, SecretRef, Slug};
use zone::{Allocation, ClusterRequest, ClusterSpec, Document, Node, Secret, Zone};

use crate::names;

/// The oldest needs are kept, since a node that takes no release runs the oldest table.
const MOST_EARLIER: usize = 100;

/// A cluster that is needed, and that the application in need has access to.
pub(crate) struct Access<'a> {
    pub(crate) application: &'a ApplicationId,
    pub(crate) need: &'a Need,
    request: &'a ClusterRequest,
    /// An application needs no grant for its own clusters.
    grant: Option<&'a Grant>,
}

impl<'a> Access<'a> {
    /// Looks a need up in the document of the application that has the cluster.
    pub(crate) fn in_document(owner: &'a ApplicationId, need: &'a Need, document: &'a Document) -> Option<Self> {
        let application = need.application_for(owner);
        let request = document.clusters.get(&need.cluster)?;
        let grant = if application == owner { None } else { Some(request.run.as_ref()?.grants.get(owner)?) };
        Some(Self { application, need, request, grant })
    }

    pub(crate) fn of(zone: &'a Zone, owner: &'a ApplicationId, need: &'a Need) -> Option<Self> {
        let application = zone.application(need.application_for(owner))?;
        let mut documents = [application.document.as_ref(), application.accepted_document()].into_iter().flatten();
        Self::in_document(owner, need, documents.find(|it| it.clusters.contains_key(&need.cluster))?)
    }

    pub(crate) fn port(&self, name: &Slug) -> Option<u16> {
        let port = self.request.run.as_ref()?.ports.get(name)?;
        self.grant.is_none_or(|grant| grant.ports.contains(name)).then_some(port.number)
    }

    /// Whether the cluster's nodes can report a role. Other tools than agents can report anything.
    pub(crate) fn has_roles(&self) -> bool {
        let run = self.request.run.as_ref().filter(|run| run.is_for_agents());
        run.map_or(self.request.is_managed(), |run| run.primary.is_some() || !run.hooks.role.is_empty())
    }

    pub(crate) fn has_secret(&self, name: &Slug) -> bool {
        self.grant.is_none_or(|grant| grant.secrets.contains(name))
    }

    fn fact(&self, zone: &Zone, fact: &NeedFact) -> Option<String> {
        let Need { cluster, role, .. } = self.need;
        match fact {
            NeedFact::Host => Some(names::of_cluster(zone, self.application, cluster, role.as_ref())),
            NeedFact::Port(name) => self.port(name).map(|port| port.to_string()),
            NeedFact::Addresses => {
                let first =
                    names::members(zone, self.application, cluster).filter_map(|it| zone.addresses_of(it).first());
                Some(Vec::from_iter(first.map(ToString::to_string)).join(",")).filter(|all| !all.is_empty())
            }
        }
    }
}

/// The needs of a node's run table, and those of earlier tables that the node may still run.
pub(crate) fn of(node: &Node) -> impl Iterator<Item = (&ApplicationId, &Need)> {
    node.allocation.iter().flat_map(|allocation| {
        let present = allocation.cluster.run.iter().flat_map(|run| run.needs.values());
        present.chain(&allocation.earlier_needs).map(|need| (&allocation.cluster.owner, need))
    })
}

/// Keeps the needs that a node's next run table lacks, since the node goes on using them until its turn has come.
pub(crate) fn follow_cluster(allocation: &mut Allocation, next: &ClusterSpec) {
    let Some(run) = next.run.as_ref().filter(|run| run.is_for_agents()) else {
        return allocation.earlier_needs = Box::default();
    };
    let mut earlier = Vec::from(std::mem::take(&mut allocation.earlier_needs));
    earlier.extend(allocation.cluster.run.iter().flat_map(|run| run.needs.values().cloned()));
    earlier.retain(|need| !run.needs.values().any(|kept| kept == need));
    earlier.truncate(MOST_EARLIER);
    allocation.earlier_needs = earlier.into();
}

/// The clusters that a node needs and has access to.
pub(crate) fn clusters<'a>(zone: &'a Zone, node: &'a Node) -> impl Iterator<Item = (&'a ApplicationId, &'a ClusterId)> {
    of(node).filter_map(|(owner, need)| Some((Access::of(zone, owner, need)?.application, &need.cluster)))
}

/// The secret that a run table refers to, if it is set and the table's application may read it.
pub(crate) fn secret<'a>(
    zone: &'a Zone,
    owner: &ApplicationId,
    run: &Run,
    reference: &SecretRef,
) -> Option<&'a Arc<Secret>> {
    let Some(need) = &reference.need else { return zone.secret(owner, &reference.name) };
    let access = Access::of(zone, owner, run.needs.get(need)?).filter(|access| access.has_secret(&reference.name))?;
    zone.secret(access.application, &reference.name)
}

/// A node's run table with the facts that only the zone knows. An agent starts nothing with a table that lacks one.
pub(crate) fn filled_in<'a>(zone: &Zone, node: &Node, run: &'a Run) -> Cow<'a, Run> {
    let is_of_zone = |fact: &Fact| matches!(fact, Fact::DnsName | Fact::DnsDomain | Fact::Need(..));
    let Some(owner) = node.owner().filter(|_| run.facts().any(is_of_zone)) else { return Cow::Borrowed(run) };
    let mut filled = run.clone();
    filled.fill_some(|fact| match fact {
        Fact::DnsName => names::of_node(zone, node),
        Fact::DnsDomain => Some(names::of_application(zone, owner)),
        Fact::Need(name, fact) => Access::of(zone, owner, run.needs.get(name)?)?.fact(zone, fact),
        _ => None,
    });
    Cow::Owned(filled)
}

/// The grants of an application's cluster, by its document.
pub(crate) fn grants<'a>(
    zone: &'a Zone,
    owner: &ApplicationId,
    cluster: &ClusterId,
) -> impl Iterator<Item = (&'a ApplicationId, &'a Grant)> + use<'a> {
    let request = zone.application(owner).and_then(|it| it.document.as_ref()?.clusters.get(cluster));
    request.and_then(|request| request.run.as_ref()).into_iter().flat_map(|run| &run.grants)
}

/// An application, and all those to which it grants anything.
pub(crate) fn with_grantees<'a>(zone: &'a Zone, owner: &'a ApplicationId) -> Vec<&'a ApplicationId> {
    let document = zone.application(owner).and_then(|it| it.document.as_ref());
    let runs = document.into_iter().flat_map(|it| it.requests()).filter_map(|(_, request)| request.run.as_ref());
    Vec::from_iter(std::collections::BTreeSet::from_iter(runs.flat_map(|run| run.grants.keys()).chain([owner])))
}
