//! The zone that is measured, which the real rules make the same each time.
//!
//! The hosts are of three sizes, in ten failure domains and 40 on a switch. The zone has 7.5 nodes for each host, in
//! managed clusters of 3 to 17 that run an image, and those take about 60 % of the vcpu.

use std::net::{IpAddr, Ipv4Addr};
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use fastrand::Rng;
use journal::{Cause, Journal, SqliteStore};
use rules::deployment::Mode;
use rules::health::Report;
use rules::inventory::StatedHost;
use rules::{deployment, health_reports, inventory};
use serde_json::{Value, json};
use types::{Agent, Environment, Hostname, Profile, Quantity, Timestamp};
use zone::{Draft, Node, Records, Settings, Zone};

use crate::{BenchResult, wrong};

pub(crate) const HOSTS_ON_A_SWITCH: u32 = 40;

/// The number of addresses of a host: its own, and its pool.
const ADDRESSES: u32 = 32;

pub(crate) fn hostname(number: u32) -> String {
    format!("host{number:06}.bench.example")
}

/// The document of an application with one cluster, `main`, whose nodes have a random size.
pub(crate) fn document(nodes: u32, rng: &mut Rng) -> Value {
    let vcpu = rng.choice([1, 2, 2, 4, 4, 6, 8, 16]).unwrap_or(1);
    let resources = json!({"vcpu": vcpu, "memory_gb": vcpu * rng.u32(2..=6), "disk_gb": 50 * rng.u32(1..=6)});
    let run = json!({"image": "registry.example/service:1", "ports": {"http": 8080}});
    let kind = if rng.bool() { "content" } else { "container" };
    json!({"clusters": {"main": {"type": kind, "nodes": nodes, "resources": resources, "run": run}}})
}

fn facts(number: u32) -> BenchResult<(Hostname, StatedHost)> {
    let address = |offset| IpAddr::from(Ipv4Addr::from_bits((10 << 24) + number * ADDRESSES + offset));
    let vcpu = 32 * (1 + number % 3);
    let switch = number / HOSTS_ON_A_SWITCH;
    let facts = StatedHost {
        vcpu: Some(Quantity::whole(vcpu)),
        memory_gb: Some(Quantity::whole(5 * vcpu)),
        disk_gb: Some(Quantity::whole(80 * vcpu)),
        addresses: Some(vec![address(0)]),
        pool: Some((1..ADDRESSES).map(address).collect()),
        switch: Some(Some(format!("switch{switch}").parse()?)),
        failure_domain: Some(Some(format!("hall{}", switch % 10).parse()?)),
        ..StatedHost::default()
    };
    Ok((hostname(number).parse()?, facts))
}

/// Stores a zone whose agents all have one secret and have reported, and gives the number of nodes on its hosts.
pub(crate) fn store(hosts: u32, secret: &str, data: &Path) -> BenchResult<usize> {
    let now = Timestamp::from_millis(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64);
    let settings = Arc::new(Settings::new(Profile::Generic, Environment::Prod));
    let mut draft = Draft::new(&Zone::new(settings, Records::default()), now, Default::default());
    let mut rng = Rng::with_seed(1);
    let entries = (0..hosts).map(facts).collect::<BenchResult<Vec<_>>>()?;
    inventory::enter_hosts(&mut draft, &entries, true, Agent::Operator).map_err(wrong)?;
    for (hostname, _) in entries {
        let mut host = Node::clone(&*rules::lifecycle::find(&draft, &hostname).map_err(wrong)?);
        host.site.agent_token = Some(server::token_hash(secret));
        draft.put(host);
    }
    let mut nodes = 0;
    for number in 0.. {
        if 2 * nodes >= 15 * hosts {
            break;
        }
        let id = format!("tenant{}.app{number}.default", number % 500).parse()?;
        let count = rng.u32(3..=17);
        let document = server::document(serde_json::from_value(document(count, &mut rng)).map_err(wrong)?);
        deployment::deploy(&mut draft, &id, Arc::new(document), Mode::Converge).map_err(wrong)?;
        nodes += count;
    }
    for hostname in Vec::from_iter(draft.nodes().map(|node| node.hostname.clone())) {
        health_reports::report(&mut draft, &hostname, Report::HEALTHY, Timestamp::NEVER).map_err(wrong)?;
    }
    Journal::new(SqliteStore::open(data)?).found(&draft, now, Cause::new("system", "generate a zone"))?;
    Ok(nodes as usize)
}
