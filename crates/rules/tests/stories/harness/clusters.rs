//! Asking for clusters.

use std::sync::Arc;

use serde_json::json;
use types::{ClusterId, ClusterType, Quantity, Range, Spread};
use zone::{ClusterRequest, Document, Resources, Size};

use super::{amounts, the};

/// A cluster of a document. Its nodes are 2/8/50 unless the story says otherwise.
#[derive(Debug, Clone)]
pub(crate) struct Cluster {
    pub(crate) id: ClusterId,
    pub(crate) request: ClusterRequest,
}

/// A cluster named `db`, which holds data.
pub(crate) fn content(nodes: u32) -> Cluster {
    Cluster::new("db", ClusterType::Content, nodes)
}

/// A cluster named `web`, which holds none.
pub(crate) fn container(nodes: u32) -> Cluster {
    Cluster::new("web", ClusterType::Container, nodes)
}

/// A cluster named `admin`.
pub(crate) fn admin(nodes: u32) -> Cluster {
    Cluster::new("admin", ClusterType::Admin, nodes)
}

pub(crate) fn document(clusters: impl IntoIterator<Item = Cluster>) -> Arc<Document> {
    Arc::new(Document {
        account: None,
        host_ttl: None,
        clusters: clusters.into_iter().map(|it| (it.id, it.request.into())).collect(),
    })
}

impl Cluster {
    pub(crate) fn new(id: &str, cluster_type: ClusterType, nodes: u32) -> Self {
        let size = Size { nodes, groups: 1, resources: Resources::new(amounts("2/8/50"), Default::default()) };
        Self { id: the(id), request: ClusterRequest::new(cluster_type, size.into()) }
    }

    pub(crate) fn with(mut self, change: impl FnOnce(&mut ClusterRequest)) -> Self {
        change(&mut self.request);
        self
    }

    pub(crate) fn named(self, id: &str) -> Self {
        Self { id: the(id), ..self }
    }

    pub(crate) fn of(self, size: &str) -> Self {
        self.with(|it| (it.size.least, it.size.most) = (amounts(size), amounts(size)))
    }

    pub(crate) fn of_default_size(self) -> Self {
        self.of("0")
    }

    pub(crate) fn in_groups(self, groups: u32) -> Self {
        self.with(|it| it.size.groups = Range::exactly(groups))
    }

    /// Makes what has been said so far the low end of a range.
    pub(crate) fn up_to(self, nodes: u32, groups: u32, size: &str) -> Self {
        self.with(|it| {
            it.size.nodes = Range::between(it.size.nodes.min(), nodes);
            it.size.groups = Range::between(it.size.groups.min(), groups);
            it.size.most = amounts(size);
        })
    }

    pub(crate) fn gpus(self, count: u32) -> Self {
        self.with(|it| (it.size.least.gpus, it.size.most.gpus) = (Quantity::whole(count), Quantity::whole(count)))
    }

    pub(crate) fn exclusive(self) -> Self {
        self.with(|it| it.exclusive = true)
    }

    pub(crate) fn required(self) -> Self {
        self.with(|it| it.required = true)
    }

    pub(crate) fn version(self, version: &str) -> Self {
        self.with(|it| it.version = the(version))
    }

    pub(crate) fn on_hosts_labelled(self, key: &str, value: &str) -> Self {
        self.with(|it| it.host_labels.extend([(the(key), the(value))]))
    }

    pub(crate) fn at_most_per_domain(self, nodes: u32) -> Self {
        self.with(|it| (it.spread, it.max_per_domain) = (Spread::Required, Some(nodes)))
    }

    pub(crate) fn a_domain_per_group(self) -> Self {
        self.with(|it| it.spread = Spread::PerGroup)
    }

    pub(crate) fn listening_on(self, port: u16) -> Self {
        self.with(|it| it.run.get_or_insert_default().ports.extend([(the("http"), port.into())]))
    }
}

impl Cluster {
    /// A cluster that agents run, with these hooks.
    pub(crate) fn run_with(self, hooks: &str) -> Self {
        let hooks = serde_json::Map::from_iter(hooks.split_whitespace().map(|hook| (hook.into(), json!(["true"]))));
        self.with(|it| it.run = serde_json::from_value(json!({"command": ["serve"], "hooks": hooks})).unwrap())
    }
}
