//! Describing machines.

use std::net::IpAddr;

use types::{DiskSpeed, NodeType, Quantity};
use zone::{Amounts, Node, Resources};

use super::{all, amounts, the};

/// A tenant host that is yet to be given its number, from which its name and addresses follow.
#[derive(Debug, Clone)]
pub(crate) struct Host {
    node: Node,
    pool_size: u8,
}

/// A host of 16/64/1000 with fast local disks and a pool of 8 addresses.
pub(crate) fn host() -> Host {
    Host { node: machine("unnamed", NodeType::Host, ""), pool_size: 8 }
}

/// A node of any type with these addresses, and no pool.
pub(crate) fn machine(hostname: &str, node_type: NodeType, addresses: &str) -> Node {
    let resources = Resources { amounts: amounts("16/64/1000/10"), ..Resources::of_usual_host() };
    Node { addresses: all(addresses), ..Node::new(the(hostname), node_type, resources) }
}

/// A small node on a host.
pub(crate) fn child(hostname: &str, node_type: NodeType, parent: &str, addresses: &str) -> Node {
    let mut node = Node { parent: Some(the(parent)), ..machine(hostname, node_type, addresses) };
    node.resources.amounts = amounts("2/8/50/0.3");
    node
}

impl Host {
    /// Host 7 is `h07` at 10.0.7.1, and its pool starts at 10.0.7.2.
    pub(crate) fn numbered(&self, number: u8) -> Node {
        let address = |last| IpAddr::from([10, 0, number, last]);
        let mut node = Node { hostname: the(&format!("h{number:02}")), ..self.node.clone() };
        node.addresses.push(address(1));
        node.site.pool.addresses.extend((0..self.pool_size).map(|position| address(2 + position)));
        node
    }

    pub(crate) fn with(mut self, change: impl FnOnce(&mut Node)) -> Self {
        change(&mut self.node);
        self
    }

    pub(crate) fn of(self, size: &str) -> Self {
        self.with(|it| {
            let Amounts { bandwidth_gbps, gpus, .. } = it.resources.amounts;
            it.resources.amounts = Amounts { bandwidth_gbps, gpus, ..amounts(size) };
        })
    }

    pub(crate) fn pool(self, pool_size: u8) -> Self {
        Self { pool_size, ..self }
    }

    pub(crate) fn without_pool(self) -> Self {
        self.pool(0)
    }

    pub(crate) fn gpus(self, count: u32, gpu_type: &str, memory_gb: u32) -> Self {
        self.with(|it| {
            it.resources.amounts.gpus = Quantity::whole(count);
            it.resources.hardware.gpu_type = Some(the(gpu_type));
            it.resources.hardware.gpu_memory_gb = Quantity::whole(memory_gb);
        })
    }

    pub(crate) fn slow(self) -> Self {
        self.with(|it| it.resources.hardware.disk_speed = DiskSpeed::Slow)
    }

    pub(crate) fn in_domain(self, domain: &str) -> Self {
        self.with(|it| it.site.failure_domain = Some(the(domain)))
    }

    pub(crate) fn on_switch(self, switch: &str) -> Self {
        self.with(|it| it.site.switch = Some(the(switch)))
    }

    pub(crate) fn labelled(self, key: &str, value: &str) -> Self {
        self.with(|it| it.site.labels.extend([(the(key), the(value))]))
    }

    pub(crate) fn reserved_to(self, tenant: &str) -> Self {
        self.with(|it| it.site.reserved_to = Some(the(tenant)))
    }
}
