//! What the zone pays for, and what it has on order.

use imbl::{OrdMap, OrdSet};
use types::{FlavorName, Hostname, MachineId, NodeType, State, Timestamp};

use super::{recount, replace};
use crate::{Node, Resources};

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Fleet {
    pub(crate) on_order: OrdSet<Hostname>,
    /// The hosts that were bought, by the time of purchase. The set includes hosts that have since been returned.
    pub(crate) bought: OrdSet<(Timestamp, Option<Hostname>)>,
    /// The machines that were bought and are not gone.
    pub(crate) machines: OrdSet<MachineId>,
    /// The number of hosts of each flavor.
    pub(crate) flavors: OrdMap<FlavorName, usize>,
    /// The number of tenant hosts of each size.
    pub(crate) sizes: OrdMap<Resources, usize>,
}

impl Fleet {
    pub(super) fn update(&mut self, before: Option<&Node>, after: Option<&Node>) {
        let hosts = [before, after].map(|node| node.filter(|node| node.is_host()));
        replace(&mut self.on_order, hosts.map(|host| host.filter(|it| it.is_on_order()).map(|it| it.hostname.clone())));
        replace(&mut self.bought, hosts.map(|it| Some((it?.site.purchase.as_ref()?.at, Some(it?.hostname.clone())))));

        let living = hosts.map(|host| host.filter(|host| host.state != State::Deprovisioned));
        replace(&mut self.machines, living.map(|host| host.filter(|it| it.stage().is_some())?.machine_id()));
        recount(&mut self.flavors, living.map(|host| host?.flavor.as_ref()));
        let tenant_hosts = living.map(|host| host.filter(|it| it.node_type == NodeType::Host));
        recount(&mut self.sizes, tenant_hosts.map(|host| Some(&host?.resources)));
    }
}
