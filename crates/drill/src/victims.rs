//! Which faults an application claims to survive, and which nodes they can hit.

use api::zone_v1::Node;
use clap::ValueEnum;
use types::Copies;

use crate::director::Director;
use crate::plan::Fault;

impl Director<'_> {
    fn copies_of(&self, node: &Node) -> Copies {
        node.cluster.as_ref().and_then(|cluster| self.copies.get(cluster)).copied().unwrap_or(Copies::NONE)
    }

    /// Whether the zone may replace a node that is gone.
    fn is_replaceable(&self, node: &Node) -> bool {
        let is_alone = self.nodes().iter().filter(|other| other.cluster == node.cluster).count() == 1;
        let cluster = node.cluster.as_ref().and_then(|id| self.document.clusters.get(id));
        let is_bare_majority =
            cluster.is_some_and(|it| it.shared.quorum && it.nodes.is_none_or(|nodes| nodes.min() < 3));
        self.copies_of(node) == Copies::NONE || (self.copies_of(node) > Copies::ONE && !is_alone && !is_bare_majority)
    }

    /// Whether a node's cluster can shrink with no data given up.
    fn can_shrink(&self, node: &Node) -> bool {
        let Some(cluster) = node.cluster.as_ref().and_then(|id| self.document.clusters.get(id)) else { return false };
        let hooks = cluster.run.as_ref().map(|run| run.hooks.clone()).unwrap_or_default();
        let has_all =
            cluster.shared.copies.map_or(cluster.shared.quorum || !hooks.role.is_empty(), |it| it == Copies::All);
        cluster.groups.is_none()
            && (cluster.primary.is_some() || !hooks.drain.is_empty() || (has_all && !hooks.caught_up.is_empty()))
    }

    /// The nodes that a fault can hit, by cluster and index.
    pub(crate) fn victims(&self, fault: Fault) -> Vec<Node> {
        let mut nodes = self.nodes();
        nodes.retain(|node| match fault {
            Fault::CutOff => self.site.can_cut_off(),
            Fault::Blank => self.is_replaceable(node) && self.copies_of(node) != Copies::NONE,
            Fault::Isolate if !self.site.can_cut_off() => false,
            Fault::Lose | Fault::Isolate => {
                self.nodes().iter().all(|other| other.host != node.host || self.is_replaceable(other))
            }
            Fault::Scale => self.can_shrink(node),
            _ => true,
        });
        nodes.sort_by_key(|node| (node.cluster.clone(), node.index));
        nodes
    }

    /// The kinds of fault that can be made, and a note on each of the others.
    pub(crate) fn possible_faults(&self) -> (Vec<Fault>, Vec<String>) {
        let asked =
            Fault::value_variants().iter().filter(|it| self.plan.only.is_empty() || self.plan.only.contains(it));
        let (possible, others): (Vec<Fault>, _) = asked.partition(|&&fault| !self.victims(fault).is_empty());
        let why = |fault| match fault {
            Fault::CutOff => "No host was cut off, which takes root, iproute2, and nodes that are plain processes.",
            Fault::Isolate => "No host was replaced and came back, which takes cutting one off that has no only copy.",
            Fault::Blank => "No disk came back blank, since no node's data has another copy.",
            Fault::Lose => "No host was lost for good, since each has the only copy of some data.",
            _ => "No cluster grew and shrank, since none can hand a node's data to the others.",
        };
        let is_gentle = !self.site.loses_unsynced_data()
            && possible.iter().any(|it| matches!(it, Fault::PowerCut | Fault::PowerCycle));
        let gentle = "Data that was not synced has survived the power cuts. To lose it takes root, iproute2, xfsprogs, loop \
                      devices, and nodes that are plain processes.";
        let nodes = self.nodes();
        let holders =
            nodes.iter().filter(|node| self.copies_of(node) != Copies::NONE).filter_map(|it| it.cluster.as_ref());
        let unloaded = std::collections::BTreeSet::from_iter(holders.filter(|id| !self.plan.loads.contains_key(id)));
        let unloaded = unloaded
            .into_iter()
            .map(|id| format!("No records were written to cluster {id}, which has no drill table."));
        (
            possible,
            others.into_iter().map(why).chain(is_gentle.then_some(gentle)).map(Into::into).chain(unloaded).collect(),
        )
    }
}
