//! Records in which nothing has its default. The records need make no sense, since the journal does not judge them.
//!
//! Every field is spelled out, so that a new one cannot be forgotten here. Within a record no two values are the same,
//! and over `0..COUNT` each word is used and each flag is set alone, so that fields cannot be mixed up unnoticed.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use types::balancer::{Exposure, Instance, Real};
use types::{
    Agent, AllowedUrn, Architecture, ClusterType, Copies, DiskSpeed, Endpoint, EventKind, Folder, NodeType, PortChoice,
    Quantity, Range, RetireCause, Spread, State, StorageType, SuspensionKind, Timestamp, Uptime,
};
use zone::*;

use crate::harness::the;

pub(crate) const COUNT: usize = 32;

fn word<T: Copy>(all: &[T], n: usize) -> T {
    assert!(all.len() <= COUNT);
    all[n % all.len()]
}

/// Up to seven flags: each by itself, and then all together.
fn flags<const N: usize>(n: usize) -> [bool; N] {
    std::array::from_fn(|position| [position, 7].contains(&(n % 8)))
}

fn quantity(n: usize) -> Quantity {
    Quantity::from_millionths(1_000_001 * (n as i64 + 1))
}

fn time(n: usize) -> Timestamp {
    Timestamp::from_millis(1_700_000_000_001 + n as i64)
}

fn amounts(n: usize) -> Amounts {
    let [vcpu, memory_gb, disk_gb, bandwidth_gbps, gpus] = [1, 2, 3, 4, 5].map(|offset| quantity(10 * n + offset));
    Amounts { vcpu, memory_gb, disk_gb, bandwidth_gbps, gpus }
}

fn hardware(n: usize) -> Hardware {
    Hardware {
        disk_speed: word(DiskSpeed::ALL, n),
        storage_type: word(StorageType::ALL, n + 1),
        architecture: word(Architecture::ALL, n + 2),
        market: word(types::Market::ALL, n),
        gpu_type: Some(the("L40S")),
        gpu_memory_gb: quantity(10 * n + 6),
    }
}

fn resources(n: usize) -> Resources {
    Resources { amounts: amounts(n), hardware: hardware(n) }
}

fn run() -> types::Run {
    let run = json!({"image": "registry.example/search:8.1", "ports": {"http": 8080, "rpc": 65535}, "lease": "2m",
        "command": ["serve", "{{port.http}}"], "env": {"A": "å"}, "health": {"tcp": "rpc"}, "hooks": {"drain": ["true"]},
        "a_key_of_a_newer_version": [1]});
    types::Run::from_stored(&run.to_string()).unwrap()
}

fn disruption(n: usize) -> DisruptionPolicy {
    let [quorum, reports_health] = flags(n);
    let [replace_after, keep_data, drain_timeout] = ["never", "3d", "90s"].map(|span| Some(the(span)));
    DisruptionPolicy {
        copies: Some(word(&[Copies::All, Copies::NONE, Copies::Count(2)], n)),
        quorum,
        reports_health,
        max_down: Some(6),
        replace_after,
        keep_data,
        drain_timeout,
    }
}

fn health(n: usize) -> Health {
    let [up, caught_up, safe_to_stop, drained, has_release] = flags(n);
    Health {
        blame: word(&[types::Blame::Node, types::Blame::Release, types::Blame::Agent, types::Blame::Nobody], n),
        release: has_release.then_some(types::ReleaseId(u64::MAX)),
        up,
        since: time(106),
        error: Some("no answer".into()),
        is_silent: !safe_to_stop,
        caught_up,
        safe_to_stop,
        drained,
        role: Some(the("primary")),
    }
}

fn flag() -> FlagData {
    let tests = [Test::OneOf(vec!["a".into()]), Test::NoneOf(vec!["b".into()]), Test::Version(the("<="), the("8.1"))];
    let conditions =
        tests.into_iter().zip(types::FlagDimension::ALL).map(|(test, &dimension)| Condition { dimension, test });
    let rules = vec![
        FlagRule { conditions: conditions.collect(), value: None },
        FlagRule { conditions: Vec::new(), value: Some(json!([1.5])) },
    ];
    FlagData { rules, attributes: [(the("zone"), "prod.north".into())].into() }
}

fn labels() -> Labels {
    [(the("disk"), the("nvme")), (the("room"), the("blå sal"))].into()
}

fn cluster(n: usize) -> Arc<ClusterSpec> {
    let [exclusive, stateful] = flags(n);
    Arc::new(ClusterSpec {
        owner: the(&format!("shop.app{n}.blue")),
        id: the("db"),
        cluster_type: word(ClusterType::ALL, n),
        version: the("8.1.2.rc1"),
        exclusive,
        stateful,
        requested: resources(n + 100),
        run: Some(run()),
        disruption: disruption(n + 2),
    })
}

pub(crate) fn node(n: usize) -> Node {
    let [retire, deprovision, rebuild, booting_after_rebuild, upgrade_flavor, prefer_to_retire, want_to_fail] =
        flags(n);
    Node {
        hostname: the(&format!("node{n}.example")),
        id: format!("i-{n}").into(),
        node_type: word(NodeType::ALL, n),
        state: word(State::ALL, n),
        since: uptime(3),
        parent: Some(the("parent.example")),
        flavor: Some(the("large")),
        resources: resources(n),
        addresses: [the(&format!("192.0.2.{n}")), the(&format!("2001:db8::{n}"))].into(),
        account: Some(the("aws:111222333444")),
        allocation: Some(allocation(n)),
        retirement: Retirement { retire, deprovision, rebuild, booting_after_rebuild, upgrade_flavor },
        prefer_to_retire,
        want_to_fail,
        reboot: Generation { wanted: u64::MAX, current: 11 },
        provenance: Provenance {
            retired_by: word(&[Initiator::Operator, Initiator::Consolidation, Initiator::Other], n),
            marked_to_fail_by: word(&[Initiator::Failer, Initiator::System], n),
            moved_by: word(&[Initiator::Deployment, Initiator::ProvisioningTimeout], n),
            has_been_active: n.is_multiple_of(2),
        },
        fail_count: 12,
        history: history(n),
        health: Some(Arc::new(health(n))),
        site: site(n).into(),
        status: status().into(),
    }
}

fn allocation(n: usize) -> Allocation {
    Allocation {
        cluster: cluster(n),
        group: 13,
        index: 14,
        retired: Some(word(RetireCause::ALL, n)),
        removal: Some(word(&[Removal::KeepData, Removal::Reusable], n)),
        suspension: Some(Suspension { kind: word(SuspensionKind::ALL, n + 1), since: time(100) }),
        data: data(n),
        join_order: 18,
        awaits_relocation: Some(word(RetireCause::ALL, n + 1)),
        relocation: Some(Arc::new(match n % 5 {
            0 => Relocation::HandedOver("successor".into()),
            2 => Relocation::Stopping,
            1 => Relocation::Aborted(Abort {
                at: uptime(5),
                reason: "no room".into(),
                hosts: vec!["h".parse().unwrap()],
            }),
            _ => Relocation::Arriving(Arrival {
                source: "source".into(),
                key: TransferKey([7; 32]),
                step: word(&[ArrivalStep::Queued, ArrivalStep::Preparing, ArrivalStep::Copying], n),
                since: uptime(6),
            }),
        })),
        is_forced_out: n.is_multiple_of(2),
        lease_until: Some(uptime(4)),
        earlier_needs: [types::Need { application: Some(the("a.b.c")), cluster: the("db"), role: None }].into(),
        earlier_lease: Some(types::Span::from_secs(19)),
        lost_voter: n.is_multiple_of(3),
        restart: Generation { wanted: 16, current: 15 },
        network_ports: vec![NetworkPort {
            port: 19100,
            service_type: "searchnode".into(),
            config_id: "db/search/0".into(),
            suffix: "rpc".into(),
        }],
    }
}

/// The log has an event that is among the latest, one that differs from such a one in each field, and a repeat.
fn history(n: usize) -> History {
    let event = |(position, &kind)| Event {
        kind,
        agent: word(Agent::ALL, n + position),
        at: time(position),
        reason: Some(format!("reason {position}").into()),
    };
    let latest = Vec::from_iter(EventKind::ALL.iter().enumerate().map(event));
    let shared = &latest[n % latest.len()];
    let log = vec![
        shared.clone(),
        Event { at: Timestamp::from_millis(-1), ..shared.clone() },
        Event { agent: word(Agent::ALL, shared.agent as usize + 1), ..shared.clone() },
        Event { reason: None, ..shared.clone() },
        Event { reason: Some("".into()), ..shared.clone() },
        shared.clone(),
    ];
    History::restored(latest, log)
}

fn site(n: usize) -> Site {
    Site {
        pool: Pool {
            addresses: vec![the(&format!("2001:db8:1::{n}")), the(&format!("198.51.100.{n}"))],
            hostnames: vec![the("second.example"), the("first.example")],
        },
        extra_id: Some("extra".into()),
        model: Some("R740".into()),
        switch: Some(the("switch-1")),
        failure_domain: Some(the("rack-a")),
        labels: labels(),
        reserved_to: Some(the("bank")),
        exclusive_to: Some(the("bank.ledger.default")),
        provisioned_for: Some(the("bank.vault.default")),
        exclusive_to_cluster_type: Some(word(ClusterType::ALL, n + 1)),
        time_to_live: Some(Duration::from_millis(600_001)),
        empty_at: Some(time(101)),
        purchase: Some(Purchase {
            token: the("a-token"),
            stage: [Stage::Wanted, Stage::Sent, Stage::Accepted(the("i-1")), Stage::Delivered(the("i-2"))][n % 4]
                .clone(),
            at: time(108),
            sharing: word(types::Sharing::ALL, n),
            node_addresses: 7,
            disk_gb: quantity(1005),
            is_urgent: n.is_multiple_of(2),
        }),
        intent: Some(
            [
                Intent::Destroy(permit(n)),
                Intent::ReplaceRootDisk(the("a-request"), permit(n)),
                Intent::SaveData,
                Intent::StopNodes(time(109)),
            ][n % 4]
                .clone(),
        ),
        upgrade_to: Some(the("newer")),
        agent_token: Some([9; 32]),
        may_enrol_anew: true,
        agent_instance: Some("an-instance".into()),
        has_firewall: n.is_multiple_of(3),
        disk_refusal: Some(zone::DiskRefusal { os_version: Some(the("9.4")), cause: "the image is smaller".into() }),
        has_stray_folders: n.is_multiple_of(2),
        copied_instances: vec!["a-copy".into()],
        freed_names: vec![the("second.example"), the("first.example")],
    }
}

fn status() -> Status {
    let report = json!({"type": "SOFT_FAIL", "wear": 0.1 + 0.2, "sectors": [u64::MAX, -1, null], "by": {"å": "\n"}});
    Status {
        version: Some(the("8.1.1")),
        image: Some(the("registry.example/search:8.0")),
        os_version: Some(the("9.4")),
        upgrading_since: Some(time(121)),
        cannot_reboot: true,
        lacks_isolation: types::Isolation::ALL.into(),
        has_container_network: true,
        snapshot: Some(snapshot(0).name.id),
        wanted_os_version: Some(the("9.5")),
        firmware_checked_at: Some(time(102)),
        trust_store: vec![TrustedCertificate { fingerprint: "ab:cd".into(), expiry: time(103) }],
        wireguard: Some(WireguardKey { key: "a public key".into(), set_at: time(104) }),
        dropping: Some(Dropping::Readied),
        reports: [("disk".into(), Report(report.as_object().unwrap().clone()))].into(),
    }
}

pub(crate) fn application(n: usize) -> Application {
    let size = |n: usize| Size { nodes: n as u32 + 20, groups: n as u32 + 2, resources: resources(n) };
    let member = Member {
        hostname: the("member.example"),
        id: "i-member".into(),
        cluster: cluster(n + 1),
        group: 3,
        index: 4,
        awaits_relocation: Some(word(RetireCause::ALL, n + 1)),
        retired: Some(word(RetireCause::ALL, n)),
        resources: resources(n),
    };
    let traffic = |n| PeerTraffic {
        query_rate: quantity(n),
        growth_rate_headroom: quantity(n + 1),
        cpu_cost_per_query: quantity(n + 2),
    };
    let decision = |n: usize| Decision {
        status: word(types::ScalingStatus::ALL, n),
        description: "it is busy".into(),
        at: time(110),
        peak: types::Load::from_shares([0.1, 0.2, 0.3, 0.4, 0.5]),
        ideal: types::Load::from_shares([0.6, 0.7, 0.8, 0.9, 1.0]),
        traffic: traffic(1003),
        target: Some(size(n + 4)),
    };
    let from = size(n + 1);
    let to = size(n + 2);
    let replica = |index: u32| {
        json!({"id": format!("id{index}"), "hostname": format!("h{index}-1"), "index": index, "address": "10.0.0.7",
            "agent": "10.0.0.8:4081"})
    };
    let term = json!({
        "number": 21, "version": {"epoch": 22, "serial": 23}, "began": {"epoch": 24, "serial": 25}, "failover_after": "26s",
        "phase": {"led": {"primary": replica(1), "switchover": {"demoting": {"heir": replica(2)}}}},
        "quorum": {"confirmers": [replica(3)], "synchronous": 27},
        "earlier_quorums": [{"confirmers": [replica(4)], "synchronous": 28}], "floor": 29, "target": 30,
    });
    let election =
        Election { term: serde_json::from_value(term).unwrap(), key: TransferKey([31; 32]), since: time(132) };
    let record = ClusterRecord {
        election: Some(election.into()),
        awaits_init: true,
        trial: Some(zone::Trial { node: the("h1-1"), release: types::ReleaseId(20), is_repair: true }),
        scaling_events: vec![ScalingEvent { from, to, at: time(105), generation: 7, completed: Some(time(111)) }],
        unfinished: n.is_multiple_of(5),
        peer_traffic: Some(traffic(1000)),
        decision: Some(decision(n).into()),
        suggestions: vec![decision(n + 1)],
    };
    let plan = |n: usize| {
        Arc::new(Prepared {
            document: document(n + 1),
            members: vec![member.clone()],
            sizes: [(the("db"), PlannedSize { size: size(n + 3), unfinished: n.is_multiple_of(3) })].into(),
            stale: n.is_multiple_of(2),
            given_up: [the("old")].into(),
        })
    };
    Application {
        id: the(&format!("shop.app{n}.blue")),
        document: Some(document(n)),
        prepared: Some(plan(n)),
        pending: Some(Pending { plan: plan(n + 1), since: time(109) }),
        refusal: Some(Arc::new(Refusal { at: time(110), message: "sold out".into(), is_of_new_document: n > 1 })),
        clusters: [(the("db"), record)].into(),
        current_read_share: quantity(1003),
        max_read_share: quantity(1004),
    }
}

fn document(n: usize) -> Arc<Document> {
    let [exclusive, stateful, required] = flags(n);
    let request = ClusterRequest {
        endpoints: [(the("reads"), types::Endpoint { role: Some(the("replica")), ..Default::default() })].into(),
        cluster_type: word(ClusterType::ALL, n),
        size: SizeRange {
            nodes: Range::between(12, 24),
            groups: Range::between(2, 3),
            group_size: Some(Range::between(4, 8)),
            least: amounts(n + 200),
            most: amounts(n + 300),
            hardware: hardware(n),
        },
        version: the("8.2.3"),
        exclusive,
        stateful,
        disruption: disruption(n),
        required,
        host_labels: labels(),
        spread: word(Spread::ALL, n),
        max_per_domain: Some(5),
        bcp_deadline: Some(types::Span::from_secs(77)),
        consolidate: false,
        run: Some(run()),
        endpoint: Some(endpoint(n)),
    };
    Arc::new(Document {
        account: Some(the("gcp:my-project")),
        host_ttl: Some(the("90m")),
        clusters: [(the("db"), Box::new(request))].into(),
    })
}

fn exposure(n: usize) -> Exposure {
    let [public, private] = flags(n);
    let urn = AllowedUrn { urn_type: word(types::UrnType::ALL, n), urn: the("arn:aws:iam::111222333444:root") };
    Exposure { public, private, auth_methods: [word(types::AuthMethod::ALL, n)].into(), allowed_urns: [urn].into() }
}

fn endpoint(n: usize) -> Endpoint {
    let Exposure { public, private, auth_methods, allowed_urns } = exposure(n);
    Endpoint {
        port: Some([PortChoice::Number(the("8080")), PortChoice::Name(the("http"))][n % 2].clone()),
        listen: Some(the("443")),
        name: Some(the("front")),
        role: Some(the("primary")),
        public: Some(public),
        private: Some(private),
        auth_methods: Some(auth_methods),
        allowed_urns: Some(allowed_urns),
    }
}

pub(crate) fn balancer(n: usize) -> Balancer {
    let real = |name: &str, address| Real { hostname: the(name), address: the(address) };
    Balancer {
        id: the(&format!("shop:app{n}:blue:front")),
        seed: "a seed".into(),
        state: word(types::BalancerState::ALL, n),
        changed_at: time(125),
        account: Some(the("aws:111222333444")),
        port: 443,
        exposure: exposure(n),
        backing: Some(Backing { cluster: the("db"), port: 8080, role: Some(the("primary")) }),
        instance: Some(Instance {
            front: the(["lb.example", "192.0.2.7"][n % 2]),
            ipv6: Some(the("2001:db8::7")),
            dns_zone: Some("Z1".into()),
            networks: [the("192.0.2.0/24"), the("2001:db8::/64")].into(),
            service_ids: vec!["second".into(), "first".into()],
        }),
        refusal: Some("it is invalid".into()),
        reals: [real("h1-1", "10.0.0.1:8080"), real("h1-1", "[2001:db8::1]:8080")].into(),
        leaving: [(real("h2-1", "10.0.0.2:8081"), time(126)), (real("h3-1", "10.0.0.3:8081"), Timestamp::NEVER)].into(),
        is_settled: n.is_multiple_of(3),
    }
}

pub(crate) fn snapshot(n: usize) -> zone::Snapshot {
    let [is_trusted, fills_only] = flags(n);
    zone::Snapshot {
        name: zone::SnapshotName { hostname: the("h1-1"), id: the(&format!("{n:032}")) },
        state: types::SnapshotState::ALL[n % 4],
        member: zone::MemberId { application: the("shop.search.default"), cluster: the("db"), index: 3 },
        account: Some(the("aws:111222333444")),
        history: types::SnapshotState::ALL.iter().map(|&state| (state, time(124))).collect(),
        store: the("file:///srv/snapshots"),
        key: Some(zone::SealedKey { text: "sealed".into(), version: 2 }),
        fault: Some("its file is missing".into()),
        discarded: n.is_multiple_of(3).then(|| permit(n)),
        since: uptime(5),
        sequence: 19,
        is_trusted,
        node: String::from("its-id").into(),
        fills_only,
    }
}

pub(crate) fn secret(n: usize) -> Secret {
    let id = SecretId { application: application(n).id, name: the("password") };
    Secret {
        id,
        sealed: vec![n as u8; 40],
        set_at: time(127),
        rotation: Some(zone::Rotation { earlier: vec![7; 40], is_accepted: true }),
    }
}

pub(crate) fn control() -> Control {
    let roles = [Role::Admin, Role::Enrol, Role::Reader, Role::Tenant(the("shop")), Role::Host(the("h1"))];
    let token = |(byte, role): (u8, _)| {
        ([byte; 32], Token { name: format!("token {byte}"), role, expires: (byte > 1).then(|| time(108)) })
    };
    let target = |(position, &node_type)| (node_type, the(&format!("8.{position}.1")));
    let stray =
        types::provider::Handle { token: Some(the("t-1")), id: Some(the("i-3")), account: Some(the("gcp:my-project")) };
    Control {
        tag: Some(Tag { zone: the("a-zone"), epoch: 3 }),
        hosts_named: 12,
        balancers_pooled: 13,
        moves_spent_until: types::Timestamp::from_millis(14),
        os_targets: [(
            NodeType::Host,
            zone::OsTarget { version: the("9.5"), since: time(122), lost: [the("h1")].into(), is_halted: true },
        )]
        .into(),
        firmware_check: Some(time(123)),
        archives: [zone::ArchiveOwner::Tenant(the("shop")), zone::ArchiveOwner::Account(the("aws:111222333444"))]
            .map(|whose| (whose, the("s3://logs")))
            .into(),
        condemned: [(the("i-3"), (stray, permit(1)))].into(),
        refused_orders: [the("t-2")].into(),
        retention_from: uptime(6),
        uptime_saved: uptime(7),
        pause: Some(Pause { since: time(107), reason: "a storm".into(), is_after_restore: true }),
        suspended: [the("shop.app1.blue")].into(),
        flags: [(the("some-flag"), flag())].into(),
        identity: Some(Identity {
            environment: the("perf"),
            infrastructure_tenant: the("platform"),
            provider: the("exec"),
        }),
        tokens: (1..).zip(roles).map(token).collect(),
        target_versions: NodeType::ALL.iter().enumerate().map(target).collect(),
    }
}

#[expect(clippy::disallowed_methods, reason = "these tests are of the store, which judges nothing")]
pub(crate) fn permit(n: usize) -> Permit {
    Permit::issue(word(types::Grounds::ALL, n))
}

fn uptime(n: u64) -> Uptime {
    Uptime::default() + Duration::from_millis(1_000_001 + n)
}

fn data(n: usize) -> Data {
    let id = the("123456789abcdef0");
    let folders = [Folder::Unreported, Folder::Unused, Folder::External, Folder::Unnamed, Folder::Present(id)];
    let folder = word(&[&folders[..], &[Folder::Lost(None), Folder::Lost(Some(id))]].concat(), n);
    match n % 3 {
        0 if n == 0 => Data::None,
        0 => Data::Released { permit: permit(n / 3), folder },
        _ => Data::Held(Holding {
            folder,
            copies: word(&[Copies::All, Copies::NONE, Copies::Count(17), Copies::ONE], n),
            freshness: word(&[Freshness::Unfilled, Freshness::Until(uptime(1)), Freshness::Current], n / 3),
            departure: word(&[Departure::Unproven, Departure::Planned, Departure::Refilling, Departure::Refilled], n),
            is_drained: n.is_multiple_of(5),
            given_up: Some(uptime(2)),
            may_have_more: n.is_multiple_of(4),
        }),
    }
}
