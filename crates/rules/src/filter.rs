//! Choosing nodes by their traits.

use std::collections::BTreeSet;
use std::sync::Arc;

use types::{ApplicationId, ClusterId, ClusterType, FailureDomain, Hostname, NodeType, State, Switch, Version};
use zone::{Node, Zone};

/// A node matches if it meets every condition that is given, and a set is met by any of its members.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    /// The states that match. With `None`, every state but `deprovisioned` matches.
    pub states: Option<BTreeSet<State>>,
    pub types: Option<BTreeSet<NodeType>>,
    pub hostnames: Option<BTreeSet<Hostname>>,
    pub parents: Option<BTreeSet<Hostname>>,
    pub flavors: Option<BTreeSet<String>>,
    pub applications: Option<BTreeSet<ApplicationId>>,
    pub cluster_types: Option<BTreeSet<ClusterType>>,
    pub cluster_ids: Option<BTreeSet<ClusterId>>,
    pub os_version: Option<Version>,
    /// Whether only nodes in an account other than the zone's match.
    pub enclave: bool,
    pub failure_domains: Option<BTreeSet<FailureDomain>>,
    pub switches: Option<BTreeSet<Switch>>,
    /// A part of the hostname, in lower case.
    pub name_has: Option<String>,
}

impl Filter {
    /// Whether the filter names hostnames, parents or applications, so that its cost does not grow with the zone.
    pub fn is_narrow(&self) -> bool {
        self.hostnames.is_some() || self.parents.is_some() || self.applications.is_some()
    }

    /// The matching nodes, ordered by hostname.
    pub fn select(&self, zone: &Zone) -> Vec<Arc<Node>> {
        self.page(zone, None, usize::MAX, |_| true)
    }

    /// The first `most` matching nodes that come after a hostname, and for which `is_shown` holds.
    pub fn page(
        &self,
        zone: &Zone,
        after: Option<&Hostname>,
        most: usize,
        is_shown: impl Fn(&Node) -> bool,
    ) -> Vec<Arc<Node>> {
        let lists = self.lists().map(|(state, node_type)| zone.nodes_after(state, node_type, after));
        let lists: Vec<Box<dyn Iterator<Item = _>>> = match self.is_narrow() {
            true => vec![Box::new(self.candidates(zone).filter(|node| Some(&node.hostname) > after))],
            false => lists.collect(),
        };
        let from_each = if self.is_narrow() { usize::MAX } else { most };
        let is_wanted = |node: &&Arc<Node>| self.matches(zone, node) && is_shown(node);
        let mut nodes = Vec::from_iter(lists.into_iter().flat_map(|list| list.filter(is_wanted).take(from_each)));
        nodes.sort_by_key(|node| &node.hostname);
        nodes.into_iter().take(most).cloned().collect()
    }

    fn lists(&self) -> impl Iterator<Item = (State, NodeType)> {
        let states = State::ALL.iter().filter(|state| allows(&self.states, Some(state)));
        states.flat_map(move |&state| {
            let types = NodeType::ALL.iter().filter(|node_type| allows(&self.types, Some(node_type)));
            types.map(move |&node_type| (state, node_type))
        })
    }

    /// The nodes that a narrow filter names, among which are all that match.
    fn candidates<'a>(&'a self, zone: &'a Zone) -> Box<dyn Iterator<Item = &'a Arc<Node>> + 'a> {
        if let Some(hostnames) = &self.hostnames {
            return Box::new(hostnames.iter().filter_map(|hostname| zone.node(hostname)));
        }
        if let Some(parents) = &self.parents {
            return Box::new(parents.iter().flat_map(|parent| zone.children_of(parent)));
        }
        Box::new(self.applications.iter().flatten().flat_map(|application| zone.nodes_of(application)))
    }

    fn matches(&self, zone: &Zone, node: &Node) -> bool {
        let cluster = node.cluster();
        self.states.as_ref().map_or(node.state != State::Deprovisioned, |states| states.contains(&node.state))
            && allows(&self.types, Some(&node.node_type))
            && allows(&self.hostnames, Some(&node.hostname))
            && allows(&self.parents, node.parent.as_ref())
            && allows(&self.applications, node.owner())
            && allows(&self.cluster_types, cluster.map(|cluster| &cluster.cluster_type))
            && allows(&self.cluster_ids, cluster.map(|cluster| &cluster.id))
            && allows(&self.failure_domains, node.site.failure_domain.as_ref())
            && allows(&self.switches, node.site.switch.as_ref())
            && self.name_has.as_ref().is_none_or(|part| node.hostname.as_str().contains(part))
            && self.flavors.as_ref().is_none_or(|flavors| flavors.contains(&node.flavor_name()))
            && (self.os_version.is_none() || self.os_version == node.status.os_version)
            && (!self.enclave || zone.settings().cloud.is_enclave(node.account.as_ref()))
    }
}

fn allows<T: Ord>(condition: &Option<BTreeSet<T>>, value: Option<&T>) -> bool {
    condition.as_ref().is_none_or(|allowed| value.is_some_and(|value| allowed.contains(value)))
}
