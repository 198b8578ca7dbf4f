//! The parameters that choose nodes, for lists and commands alike.

use std::collections::BTreeSet;

use rules::filter::Filter;
use types::{ApplicationId, ClusterId, ClusterType, Hostname, NodeType, State, Version};

use crate::http::{ApiError, Params, query};

query! { NodeQuery:
    /// Lists whole nodes, and not links
    recursive: bool = is_true,
    /// States. Unlike the other lists, an empty one matches nothing
    state: Option<BTreeSet<State>> = states,
    /// Includes hosts that are gone
    include_deprovisioned as "includeDeprovisioned": bool = is_true,
    /// Types of node
    types as "type": Option<BTreeSet<NodeType>> = set,
    /// Hostnames
    hostname: Option<BTreeSet<Hostname>> = names,
    /// The hosts that the nodes are on
    parents as "parentHost": Option<BTreeSet<Hostname>> = names,
    /// Flavors
    flavor: Option<BTreeSet<String>> = names,
    /// Applications
    application: Option<BTreeSet<ApplicationId>> = set,
    /// Types of cluster
    cluster_types as "clusterType": Option<BTreeSet<ClusterType>> = set,
    /// Names of clusters
    cluster_ids as "clusterId": Option<BTreeSet<ClusterId>> = names,
    /// Only nodes with this OS
    os_version as "osVersion": Option<Version> = first,
    /// Only nodes in other accounts than the zone's
    enclave: bool = is_true,
}

impl Params {
    fn states(&self, name: &str) -> Result<Option<BTreeSet<State>>, ApiError> {
        Ok(self.set(name)?.or(self.get(name).map(|_| BTreeSet::new())))
    }
}

impl From<NodeQuery> for Filter {
    fn from(query: NodeQuery) -> Self {
        Self {
            states: query.state.or(query.include_deprovisioned.then(|| State::ALL.iter().copied().collect())),
            types: query.types,
            hostnames: query.hostname,
            parents: query.parents,
            flavors: query.flavor,
            applications: query.application,
            cluster_types: query.cluster_types,
            cluster_ids: query.cluster_ids,
            os_version: query.os_version.and_then(Version::stated),
            enclave: query.enclave,
            ..Self::default()
        }
    }
}
