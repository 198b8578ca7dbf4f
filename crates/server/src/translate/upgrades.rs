//! Upgrades, as `/zone/v1` shows them.

use std::collections::BTreeMap;

use api::zone_v1 as wire;
use rules::explain;
use rules::upgrades::{self, RollOut, RollOutStatus};
use types::{NodeType, State, Timestamp};
use zone::{Node, Zone};

pub(crate) fn fleet_upgrade(zone: &Zone, host_type: NodeType, now: Timestamp) -> Option<wire::FleetUpgrade> {
    let hosts = || zone.nodes_in(State::Active, host_type);
    let roll_out = RollOut::of(zone, host_type, now);
    let count = |test: &dyn Fn(&Node) -> bool| hosts().filter(|host| test(host)).count();
    let mut os_versions = BTreeMap::<_, usize>::new();
    hosts().for_each(|host| *os_versions.entry(host.status.os_version.clone()).or_default() += 1);
    (!os_versions.is_empty() || roll_out.is_some()).then(|| wire::FleetUpgrade {
        host_type,
        os_versions: Vec::from_iter(os_versions),
        os: roll_out.map(|roll_out| os_upgrade(zone, &roll_out, now)),
        agent_version: zone.control().target_versions.get(&host_type).cloned(),
        agents_behind: count(&|host| upgrades::version_to_install(host).is_some()),
        firmware_unchecked: count(&|host| zone.control().firmware_check > host.status.firmware_checked_at),
        reboots_pending: count(&|host| host.reboot.is_pending()),
    })
}

fn os_upgrade(zone: &Zone, roll_out: &RollOut, now: Timestamp) -> wire::OsUpgrade {
    let RollOutStatus { done, under_way, waiting, brakes } = roll_out.progress();
    let show = |(host, strategy)| {
        // What concerns a node on the host, or that node's application, is mostly the cause of the host's own wait.
        let waits = explain::node(zone, host, now).waits.into_iter().filter(|it| it.wait.is_stuck());
        let cause = waits.min_by_key(|it| matches!(it.wait.obstacle, rules::jobs::Obstacle::Child { .. }));
        let obstacle = cause.map(|it| match it.subject == zone::Subject::Node(host.hostname.clone()) {
            true => it.wait.obstacle.to_string(),
            false => format!("{}: {}", it.subject, it.wait.obstacle),
        });
        wire::HostUpgrade {
            hostname: host.hostname.clone(),
            strategy,
            since: host.status.upgrading_since.map(Into::into),
            obstacle,
        }
    };
    let why = |delay: Option<upgrades::Delay>| delay.map_or("they are next".into(), |delay| delay.to_string());
    wire::OsUpgrade {
        target: roll_out.target.version.clone(),
        halted: roll_out.target.is_halted,
        done,
        under_way: under_way.into_iter().map(show).collect(),
        waiting: waiting.into_iter().map(|(delay, count)| (why(delay), count)).collect(),
        brakes,
    }
}
