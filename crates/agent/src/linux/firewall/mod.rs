//! Enforcing access control lists with nftables.
//!
//! There is one table on the host, and one in each container that has a network of its own. A table is replaced in one
//! transaction, so the old rules stay if that fails. A table judges only what is sent to a node. It judges every packet
//! of a connection, so a peer that is struck off loses the connections that it has.

mod ownership;
mod sockets;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::net::IpAddr;

use api::zone_v1::{AclSource, AssignedNode, NodeAcl};
use ipnet::IpNet;
use tokio::process::Command;

use self::ownership::Ownership;
use self::sockets::{Listener, Protocol};
use crate::command::{CommandError, run_on_host};
use crate::runtime::Runtimes;
use crate::store::Store;

/// Declaring the table first lets it be deleted whether or not it exists.
const CLEAR: &str = "table inet noderepo\ndelete table inet noderepo\n";

/// This file is in the data folder while the host may have the table.
const MARK: &str = "firewall";

#[derive(Default)]
pub(crate) struct Firewall {
    /// The scripts that are in force, by the process whose namespace they are in. The host's script has no process.
    scripts: BTreeMap<Option<i64>, String>,
    sockets: Ownership,
    /// The ids of the nodes that the host's table has rules for.
    pub(crate) guarded: BTreeSet<String>,
}

impl Firewall {
    /// Whether the sockets that the rules were made for have changed.
    pub(crate) fn is_stale(&self) -> bool {
        self.sockets.is_stale()
    }

    pub(crate) async fn enforce(
        &mut self,
        store: &Store,
        runtime: &Runtimes,
        nodes: &[AssignedNode],
    ) -> Result<(), CommandError> {
        let mark = store.root().join(MARK);
        let is_first = !mark.exists();
        if is_first {
            store.disk.save(&mark, b"")?;
        }
        let acls = || nodes.iter().filter_map(|node| Some((node, node.acl.as_ref()?)));
        self.sockets.update(store, runtime, &Vec::from_iter(acls())).await;
        let mut wanted = vec![(None, for_host(acls().map(|(_, acl)| acl).collect(), &self.sockets))];
        for (node, acl) in acls() {
            let process = runtime.own_network(&store.node(&node.member.id)).await;
            wanted.extend(process.map(|process| (Some(process), for_container(acl))));
        }
        let before = std::mem::take(&mut self.scripts);
        let mut outcome = Ok(());
        for (process, script) in wanted {
            match if before.get(&process) == Some(&script) { Ok(()) } else { apply(process, &script).await } {
                Ok(()) => drop(self.scripts.insert(process, script)),
                failure => outcome = failure,
            }
        }
        self.guarded.clear();
        if self.scripts.contains_key(&None) {
            self.guarded = acls().map(|(node, _)| node.member.id.clone()).collect();
        } else if is_first && self.scripts.is_empty() {
            std::fs::remove_file(mark)?;
        }
        outcome
    }
}

/// Removes the rules of an earlier run, since rules that nobody updates would shut out every new peer.
pub(crate) async fn remove(store: &Store, runtime: &Runtimes) -> Result<(), CommandError> {
    let mark = store.root().join(MARK);
    if !mark.exists() {
        return Ok(());
    }
    for folder in store.nodes() {
        if let Some(process) = runtime.own_network(&folder).await {
            apply(Some(process), CLEAR).await?;
        }
    }
    apply(None, CLEAR).await?;
    Ok(std::fs::remove_file(mark)?)
}

async fn apply(process: Option<i64>, script: &str) -> Result<(), CommandError> {
    let mut command = Command::new(if process.is_some() { "nsenter" } else { "nft" });
    command
        .args(process.iter().flat_map(|process| [format!("--net=/proc/{process}/ns/net"), "nft".into()]))
        .args(["-f", "-"]);
    run_on_host(command, script).await.map(drop)
}

/// Nodes with addresses of their own come first, since any port is theirs there. The host's own services come next.
fn for_host(acls: Vec<&NodeAcl>, sockets: &Ownership) -> String {
    let mut by_address = Vec::new();
    let mut by_port = Vec::new();
    for (number, NodeAcl { addresses, ports, reserved_ports, .. }) in acls.iter().enumerate() {
        by_address.extend(addresses.iter().map(|it| format!("{} daddr {it} goto node{number}", family(it))));
        let in_use = reserved_ports.iter().filter(|&&port| sockets.of_nodes.iter().any(|it| it.port == port));
        let ports = set(ports.iter().chain(in_use)).filter(|_| addresses.is_empty());
        by_port.extend(ports.map(|ports| format!("meta l4proto {{ tcp, udp }} th dport {ports} goto node{number}")));
    }
    let of_host = BTreeSet::from_iter(sockets.of_host.iter().filter_map(|it| exemption(it, &sockets.of_nodes)));
    table([by_address, Vec::from_iter(of_host), by_port].concat(), &acls)
}

/// Accepts what is sent to a socket of the host's, and nothing that a node's socket on the same port would get.
fn exemption(&Listener { protocol, address, port, .. }: &Listener, of_nodes: &BTreeSet<Listener>) -> Option<String> {
    let rivals = || of_nodes.iter().filter(|it| (it.protocol, it.port) == (protocol, port));
    let target = match address {
        _ if !address.is_unspecified() => format!("{} daddr {address} ", family(&address)),
        _ if rivals().any(|it| it.address.is_ipv4() == address.is_ipv4()) => return None,
        IpAddr::V4(_) => "meta nfproto ipv4 ".into(),
        // A socket for every IPv6 address takes IPv4 too, unless another socket has that.
        IpAddr::V6(_) if rivals().next().is_some() => "meta nfproto ipv6 ".into(),
        IpAddr::V6(_) => String::new(),
    };
    Some(format!("{target}{} dport {port} accept", if protocol == Protocol::Tcp { "tcp" } else { "udp" }))
}

fn family(address: &IpAddr) -> &'static str {
    if address.is_ipv4() { "ip" } else { "ip6" }
}

fn for_container(acl: &NodeAcl) -> String {
    table(vec!["iif lo accept".into(), "goto node0".into()], &[acl])
}

fn table(sorting: Vec<String>, acls: &[&NodeAcl]) -> String {
    let always = [
        "type filter hook input priority filter; policy accept;",
        "ct direction reply accept",
        "ct state related accept",
        "meta l4proto { icmp, ipv6-icmp } accept",
        "iif lo ip saddr 127.0.0.1 accept",
        "iif lo ip6 saddr ::1 accept",
    ];
    let chain = |name: String, rules: Vec<String>| format!("  chain {name} {{\n    {}\n  }}\n", rules.join("\n    "));
    let nodes: String = acls.iter().enumerate().map(|(number, it)| chain(format!("node{number}"), rules(it))).collect();
    let input = chain("input".into(), always.map(String::from).into_iter().chain(sorting).collect());
    format!("{CLEAR}table inet noderepo {{\n{nodes}{input}}}\n")
}

/// The rules for one node. Whatever they do not accept is rejected and not dropped, so that a caller learns of it at
/// once.
fn rules(NodeAcl { sources, tcp_ports, udp_ports, .. }: &NodeAcl) -> Vec<String> {
    let mut groups = BTreeMap::<_, BTreeSet<&IpNet>>::new();
    for AclSource { network, ports } in sources {
        groups.entry((family(&network.addr()), ports)).or_default().insert(network);
    }
    let from = groups.into_iter().filter_map(|((family, ports), sources)| {
        let ports = ports.as_ref().map_or(Some(String::new()), |ports| Some(format!(" tcp dport {}", set(ports)?)))?;
        let networks = set(IpNet::aggregate(&sources.into_iter().copied().collect()))?;
        Some(format!("{family} saddr {networks}{ports} accept"))
    });
    let open = [("tcp", tcp_ports), ("udp", udp_ports)]
        .map(|(protocol, ports)| Some(format!("{protocol} dport {} accept", set(ports)?)));
    from.chain(open.into_iter().flatten())
        .chain(["meta l4proto tcp reject with tcp reset".into(), "reject".into()])
        .collect()
}

/// A set in the syntax of nftables, which has no empty set.
fn set(items: impl IntoIterator<Item: Display + Ord>) -> Option<String> {
    let items = Vec::from_iter(BTreeSet::from_iter(items).iter().map(ToString::to_string));
    (!items.is_empty()).then(|| format!("{{ {} }}", items.join(", ")))
}
