//! Keeping a container from the ports of other tenants' containers on its host, and from the cloud's metadata service.
//!
//! Containers on the host's network share all their addresses, so nftables knows them by their control groups. Each has
//! a parent group, which is made before the container is, so the rules hold from its first packet. A container on a
//! network of its own is known by its address. A new connection to something on this host carries its application in the
//! packet's mark, by which the rules of its target judge it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::fs;
use std::net::IpAddr;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use api::zone_v1::AssignedNode;
use tokio::process::Command;
use tokio::sync::Mutex;
use types::{ApplicationId, Port, Visitors};

use crate::command::run_on_host;
use crate::runtime::cgroups::{MOUNTS, unique_name};
use crate::runtime::ownership::Owner;
use crate::store::{NodeFolder, Store};

/// systemd's driver wants a slice as a container's parent, and puts it in the slice that its name begins with.
const TOP_SLICE: &str = "noderepo.slice";

/// The marks have this upper half, which is "NR" in ASCII.
const MARKS: usize = 0x4e52_0000;

/// The metadata services of AWS, Google Cloud, Azure and OpenStack. Google's also answers DNS, which stays open.
const METADATA: [&str; 3] = ["ip daddr 169.254.169.254", "ip6 daddr fd00:ec2::254", "ip6 daddr fd20:ce::254"];

pub(super) fn slice(folder: &NodeFolder) -> String {
    format!("noderepo-{}.slice", unique_name(folder.path()))
}

/// The path of a container's parent group, from the top of a hierarchy.
pub(super) fn parent_group(folder: &NodeFolder) -> String {
    format!("{TOP_SLICE}/{}", slice(folder))
}

/// A node that runs as a container.
struct Neighbour {
    application: ApplicationId,
    ports: Vec<Port>,
    /// The node's parent group in the hierarchy of version 2.
    group: PathBuf,
    /// The node's address, if it has a network of its own.
    address: Option<IpAddr>,
}

pub(super) struct Separation {
    store: Store,
    has_own_networks: bool,
    allows_metadata: bool,
    pub(super) is_possible: bool,
    has_failed: Cell<bool>,
    neighbours: RefCell<Vec<Neighbour>>,
    /// The script that is in force, and the inodes of the groups that it names.
    applied: Mutex<Option<(String, Vec<u64>)>>,
}

impl Separation {
    pub(super) fn new(store: &Store, has_own_networks: bool, allows_metadata: bool) -> Self {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let has_nft = std::env::split_paths(&path).any(|folder| folder.join("nft").exists());
        let separation = Self {
            store: Store::unlocked(store.root().into()),
            has_own_networks,
            allows_metadata,
            is_possible: has_nft && Owner::of_agent().is_root() && MOUNTS.unified.is_some(),
            has_failed: false.into(),
            neighbours: RefCell::default(),
            applied: Mutex::default(),
        };
        store.orders().inspect(|orders| separation.set_nodes(&orders.assignment.nodes));
        separation
    }

    pub(super) fn is_lacking(&self) -> bool {
        !self.is_possible || self.has_failed.get()
    }

    /// A node whose wanted release has no image may still run an earlier one that has, so every node is listed.
    pub(super) fn set_nodes(&self, nodes: &[AssignedNode]) {
        let neighbour = |node: &AssignedNode| {
            Some(Neighbour {
                application: node.application.clone(),
                ports: node.run.iter().flat_map(|run| run.ports.values().cloned()).collect(),
                group: MOUNTS.unified.as_ref()?.join(parent_group(&self.store.node(&node.member.id))),
                address: node.member.address.filter(|_| self.has_own_networks && node.has_own_address),
            })
        };
        self.neighbours.replace(nodes.iter().filter_map(neighbour).collect());
    }

    /// Makes a node's parent group, and puts the rules for it in force.
    pub(super) async fn admit(&self, folder: &NodeFolder) {
        if let Some(top) = MOUNTS.unified.as_ref().filter(|_| self.is_possible) {
            let outcome = fs::create_dir_all(top.join(parent_group(folder)));
            self.apply(false).await;
            self.has_failed.set(self.has_failed.get() || outcome.is_err());
        }
    }

    /// Removes a node's parent group from every hierarchy. That fails while a container is in it.
    pub(super) async fn dismiss(&self, folder: &NodeFolder) {
        let group = parent_group(folder);
        if MOUNTS.all().filter(|top| fs::remove_dir(top.join(&group)).is_ok()).count() > 0 {
            self.applied.lock().await.get_or_insert_default();
            self.apply(true).await;
        }
    }

    /// Brings the rules up to date. A host that has never had a container gets no table.
    pub(super) async fn apply(&self, from_scratch: bool) {
        let mut applied = self.applied.lock().await;
        let wanted = {
            let neighbours = self.neighbours.borrow();
            let (present, inodes): (Vec<_>, Vec<_>) =
                neighbours.iter().filter_map(|it| Some((it, fs::metadata(&it.group).ok()?.ino()))).unzip();
            (script(&format!("noderepo_{}", unique_name(self.store.root())), &present, self.allows_metadata), inodes)
        };
        let is_current = applied.as_ref().map_or(wanted.1.is_empty(), |applied| *applied == wanted && !from_scratch);
        if self.is_possible && !is_current {
            let mut nft = Command::new("nft");
            nft.args(["-f", "-"]);
            let outcome = run_on_host(nft, &wanted.0).await;
            if let Some(error) = outcome.as_ref().err().filter(|_| !self.has_failed.get()) {
                tracing::warn!(%error, "cannot keep the containers of different tenants apart");
            }
            self.has_failed.set(outcome.is_err());
            *applied = Some(wanted).filter(|wanted| !wanted.1.is_empty() || outcome.is_err());
        }
    }
}

fn family(address: &IpAddr) -> &'static str {
    if address.is_ipv4() { "ip" } else { "ip6" }
}

impl Neighbour {
    /// The match for a packet whose socket is in the container. nftables reads the path from `/sys/fs/cgroup` on.
    fn socket(&self) -> String {
        format!(
            "socket cgroupv2 level 2 \"{}\"",
            self.group.strip_prefix("/sys/fs/cgroup").unwrap_or(&self.group).display()
        )
    }

    /// The rules for a connection to this node. `marks` has the mark of each application on the host.
    fn admission(&self, marks: &[(&ApplicationId, usize)]) -> Vec<String> {
        let own = marks.iter().filter(|(id, _)| id.tenant() == self.application.tenant());
        let own = Vec::from_iter(own.map(|(_, mark)| format!("{mark:#x}"))).join(", ");
        let guest = |port: &Port, visitors: &Visitors| {
            let source = match visitors {
                Visitors::Anyone => String::new(),
                Visitors::Application(id) => format!("meta mark {:#x} ", marks.iter().find(|(it, _)| *it == id)?.1),
                Visitors::Network(network) => format!("{} saddr {network} ", family(&network.addr())),
            };
            Some(format!("{source}meta l4proto {{ tcp, udp }} th dport {} accept", port.number))
        };
        let guests = self.ports.iter().flat_map(|port| port.from.iter().filter_map(move |it| guest(port, it)));
        let refusal = ["meta l4proto tcp reject with tcp reset".into(), "reject".into()];
        [format!("meta mark {{ {own} }} accept")].into_iter().chain(guests).chain(refusal).collect()
    }
}

/// The script that replaces the table, or removes it if there is no container.
fn script(table: &str, nodes: &[&Neighbour], allows_metadata: bool) -> String {
    let clear = format!("table inet {table}\ndelete table inet {table}\n");
    if nodes.is_empty() {
        return clear;
    }
    let applications = BTreeSet::from_iter(nodes.iter().map(|node| &node.application));
    let marks = Vec::from_iter(applications.into_iter().zip(MARKS..));
    let is_marked = format!("meta mark and 0xffff0000 == {MARKS:#x}");
    let chain = |name: &str, rules: Vec<String>| format!("  chain {name} {{\n    {}\n  }}\n", rules.join("\n    "));
    let to_own_address = |node: &Neighbour| node.address.map(|it| format!("{} daddr {it}", family(&it)));
    let mut chains = String::new();
    let [mut by_socket, mut by_source, mut to_socket, mut to_address] = [const { Vec::new() }; 4];
    let nearby = nodes.iter().filter_map(|node| to_own_address(node)).chain(["fib daddr type local".into()]);
    chains += &chain("nearby", nearby.map(|target| format!("{target} return")).chain(["accept".into()]).collect());
    for (number, node) in nodes.iter().enumerate() {
        let mark = marks.iter().find(|(id, _)| **id == node.application).map_or(MARKS, |(_, mark)| *mark);
        let metadata = METADATA
            .iter()
            .filter(|_| !allows_metadata)
            .map(|it| format!("{it} tcp dport != 53 reject with tcp reset"));
        chains += &chain(
            &format!("from{number}"),
            metadata.chain(["jump nearby".into(), format!("meta mark set {mark:#x}")]).collect(),
        );
        chains += &chain(&format!("to{number}"), node.admission(&marks));
        match node.address {
            Some(address) => by_source.push(format!("{} saddr {address} jump from{number}", family(&address))),
            None => by_socket.push(format!("{} jump from{number}", node.socket())),
        }
        match to_own_address(node) {
            Some(target) => to_address.push(format!("{is_marked} {target} goto to{number}")),
            None => to_socket.push(format!("{is_marked} {} goto to{number}", node.socket())),
        }
    }
    for (hook, sources, targets) in
        [("output", &by_socket, &to_address), ("forward", &by_source, &to_address), ("input", &by_source, &to_socket)]
    {
        let head =
            [format!("type filter hook {hook} priority filter; policy accept;"), "ct state != new accept".into()];
        chains += &chain(hook, [&head, &sources[..], targets].concat());
    }
    format!("{clear}table inet {table} {{\n{chains}}}\n")
}
