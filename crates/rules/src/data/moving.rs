//! How a node that holds data gets to another host.

use types::{Copies, RetireCause};
use zone::{ClusterSpec, Node, Settings};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// The new node catches up, and then the old node leaves.
    Replace,
    /// The new node catches up, and then the old node hands over its data and leaves.
    Drain,
    /// The node's folder is copied. The zone cannot do that yet, so the node stays where it is.
    Relocate,
    /// The new node is placed, and the old one stays until someone says that it is drained.
    ByHand,
}

/// Why a node stays although it ought to move.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error(
    "it should move, since {}, but a new node would not get its data, and the zone cannot copy a data folder yet; \
     give its cluster a drain hook, or a caught_up hook with copies = \"all\", or withdraw the change",
    .0.explanation()
)]
pub struct AwaitsRelocation(pub RetireCause);

pub(crate) fn method(settings: &Settings, cluster: &ClusterSpec) -> Method {
    let is_replicated = cluster.copies(1) == Copies::All && cluster.reports_catching_up();
    if !cluster.holds_data() || cluster.is_trusted(settings) || (is_replicated && !cluster.has_drain_hook()) {
        Method::Replace
    } else if cluster.reports_draining() {
        Method::Drain
    } else if cluster.is_run_by_agents() {
        Method::Relocate
    } else {
        Method::ByHand
    }
}

/// Whether a node of a cluster may be moved merely because there is a better place for it.
pub(crate) fn is_movable(settings: &Settings, cluster: &ClusterSpec) -> bool {
    matches!(method(settings, cluster), Method::Replace | Method::Drain)
}

/// Whether a node of this cluster has data that a replacement would never get.
pub(crate) fn needs_relocation(settings: &Settings, cluster: &ClusterSpec, node: &Node) -> bool {
    node.is_holder() && method(settings, cluster) == Method::Relocate
}
