//! Taking hosts to a new OS, and stopping if it is bad.

use rules::health::Report;
use rules::upgrades::{self, RollOut, UpgradeError};
use serde_json::json;
use types::{NodeType, State, StorageType};

use crate::harness::*;

impl World {
    fn aim_at(&mut self, version: &str) -> Result<(), UpgradeError> {
        self.attempt(|draft| upgrades::set_os(draft, NodeType::Host, Some(the(version)), false))
    }

    /// One step of the upgrade, and the hosts that are then under way.
    fn step(&mut self) -> String {
        self.pass(job("OsUpgradeActivator"));
        let all = RollOut::all(&self.zone, self.now).flat_map(|it| Vec::from_iter(it.hosts_under_way()));
        let mut names = Vec::from_iter(all.filter_map(|(host, _)| host.hostname.as_str().split('.').next()));
        names.sort_unstable();
        spaced(names)
    }

    fn roll_out(&self) -> RollOut<'_> {
        RollOut::of(&self.zone, NodeType::Host, self.now).unwrap()
    }

    fn halt(&self) -> String {
        spaced(self.roll_out().halt())
    }
}

/// Hosts on 7.0 that are past their first day, of which so many may be upgraded at a time.
fn fleet(count: u32, limit: usize) -> World {
    let mut world = World::with_hosts(count as usize);
    world.has_os(&hosts(1..=count), "7.0");
    world.set_flag("max-os-upgrades", json!(limit));
    world.skip_minutes(DAY + 1);
    world
}

/// Seven bought hosts on 7.0. The first two have a cluster of two groups, and the next two one of one group.
fn bought_fleet() -> World {
    let mut world = World::buying();
    world.aim_at("7.0").unwrap();
    let clusters = [(SHOP, content(2).in_groups(2)), (CART, content(2).named("cart")), (BANK, container(3))];
    for (id, cluster) in clusters {
        world.deploy(id, [cluster.of("20/60/100")]);
        world.work();
    }
    world.skip_minutes(DAY + 1);
    world
}

#[test]
fn hosts_with_the_lowest_versions_go_first_a_few_at_a_time_and_none_is_taken_back() {
    let mut world = World::with_hosts(20);
    (1..=14).for_each(|number| world.has_os(&hosts([number]), &format!("7.0.{}", 20 - number)));
    world.has_os("h15", "8.1");
    world.set_flag("max-os-upgrades", json!(5));
    world.aim_at("7.1").unwrap();
    assert_eq!(world.step(), "");

    world.skip_minutes(DAY);
    assert_eq!((world.step(), world.step()), (hosts(16..=20), hosts(16..=20)));
    world.aim_at("7.2").unwrap();
    assert_says(world.aim_at("7.1").unwrap_err(), "use force");
    for batch in [16..=20, 10..=14, 5..=9, 1..=4].map(hosts) {
        assert_eq!(world.step(), batch);
        assert!(batch.split(' ').all(|host| world.node(host).status.wanted_os_version == Some(the("7.2"))));
        world.has_os(&batch, "7.2");
    }
    assert_eq!((world.step(), world.node("h15").status.wanted_os_version.clone()), (String::new(), None));
}

#[test]
fn an_upgrade_is_taken_back_while_hosts_lack_their_own_software_and_when_its_target_goes() {
    let mut world = fleet(3, 2);
    world.aim_at("7.1").unwrap();
    assert_eq!(world.step(), "h01 h02");
    world.patch("h03", |it| it.version = Some(Some(the("0.0.1")))).unwrap();
    assert_eq!(world.step(), "");
    assert_says(spaced(world.roll_out().progress().brakes), "h03 does not run the agent's version");

    world.must(Fail, "h03");
    assert_eq!(world.step(), "h01 h02");
    world.attempt(|draft| upgrades::set_os(draft, NodeType::Host, None, false)).unwrap();
    assert_eq!(world.node("h01").status.wanted_os_version, None);
}

#[test]
fn hosts_are_retired_one_group_of_a_cluster_at_a_time_and_their_replacements_have_the_new_os() {
    let mut world = bought_fleet();
    world.aim_at("8.0").unwrap();
    assert_eq!(world.step(), "host100 host102 host103 host104 host105 host106");
    world.work_for(10, 300);
    assert_eq!(world.fleet(), "7 small");
    assert!(world.cloud.running().all(|machine| machine.order.os_version == Some(the("8.0"))));
    assert_eq!(world.roll_out().progress().done, 7);
}

#[test]
fn no_host_is_given_up_for_an_os_that_the_provider_lacks() {
    let mut world = bought_fleet();
    world.cloud.conditions.os_versions = Some(all("7.0"));
    world.aim_at("8.0").unwrap();
    assert_eq!(world.step(), "");
    world.cloud.conditions.os_versions = Some(all("7.0 8.0"));
    assert_eq!(world.step(), "");
    world.skip_minutes(10);
    assert_says(world.step(), "host100");
}

#[test]
fn a_host_whose_data_lies_apart_gets_a_new_root_disk_and_any_other_is_retired() {
    let mut world = bought_fleet().with_terms(|types| types.replaces_root_disks = true);
    world.rewrite("host100.zone.internal", |host| host.resources.hardware.storage_type = StorageType::Remote);
    world.aim_at("8.0").unwrap();
    world.step();
    let way = |number: u32| spaced(world.roll_out().under_way(&world.node(&format!("host{number}.zone.internal"))));
    assert_eq!([100, 102, 104].map(way), ["soft-rebuilding", "retiring", "soft-rebuilding"]);
}

#[test]
fn a_new_major_version_rebuilds_one_host_of_each_stateful_cluster_at_a_time() {
    let mut world = fleet(5, 3);
    world.deploy(SHOP, [content(2).of("7/8/50")]);
    world.must(Park, "h01 h02");
    world.deploy(BANK, [content(2).named("ledger").of("7/8/50")]);
    ["h01", "h01-1", "h02", "h02-1"].into_iter().for_each(|it| world.must(Reactivate, it));
    world.aim_at("8.0").unwrap();
    assert_eq!(world.step(), "h01 h03 h05");

    world.work();
    assert_eq!((world.states("h05"), world.step()), ("parked".into(), "h01 h03 h05".into()));
    assert_says(world.stuck(), "remove it, install that OS, and add it again");
    world.must(Remove, "h05");
    assert_says(world.step(), "h05");
    world.commission([host().numbered(5)]);
    world.has_os("h05", "8.0");
    assert_eq!((world.hosts("db"), world.step()), ("h02 h04".into(), "h01 h02 h03".into()));
}

#[test]
fn other_types_of_host_go_one_at_a_time_and_a_host_that_returns_from_an_older_major_is_rebuilt() {
    let mut world = fleet(2, 30);
    world.commission((1..=3).map(|it| machine(&format!("p{it}"), NodeType::ProxyHost, &format!("10.2.0.{it}"))));
    world.skip_minutes(DAY + 1);
    world.attempt(|draft| upgrades::set_os(draft, NodeType::ProxyHost, Some(the("8.1")), false)).unwrap();
    world.must(Fail, "h01");
    world.has_os("h02", "8.1");
    world.aim_at("8.1").unwrap();
    assert_eq!(world.step(), "p1");
    world.must(Reactivate, "h01");
    assert_eq!(world.step(), "h01 p1");
    assert!(world.node("h01").retirement.rebuild);
}

#[test]
fn an_os_that_never_boots_halts_the_upgrade_after_its_first_batch_until_an_operator_says_otherwise() {
    let mut world = fleet(30, 3);
    world.hear(&hosts(1..=30), Report::HEALTHY);
    world.aim_at("7.1").unwrap();
    assert_eq!(world.step(), "h01 h02 h03");
    ["h01", "h02"].into_iter().for_each(|host| world.ask(host).unwrap());
    world.hear("h01 h02", Report::DOWN);
    (0..10).for_each(|_| world.wait_minutes(5));
    assert_eq!((world.states("h01 h02"), world.step()), ("failed failed".into(), String::new()));
    assert_says(world.halt(), "halted, since h01, h02 did not come up with it");

    world.restart();
    world.hear(&hosts(3..=30), Report::HEALTHY);
    world.wait_minutes(DAY);
    assert_eq!(world.step(), "");
    world.attempt(|draft| upgrades::resume_os(draft, NodeType::Host)).unwrap();
    assert_eq!(world.step(), "h03 h04 h05");
}

#[test]
fn an_os_on_which_the_nodes_do_not_come_up_halts_the_upgrade_until_they_do() {
    let mut world = fleet(4, 1);
    world.deploy(SHOP, [content(3).managed()]);
    world.hear("h01 h01-1 h02-1 h03-1", Report::HEALTHY);
    world.aim_at("7.1").unwrap();
    world.step();
    world.ask("h01-1 h01").unwrap();
    world.hear("h01-1", Report::DOWN);
    world.has_os("h01", "7.1");
    world.resume("h01");
    assert_eq!(world.step(), "h01");
    world.wait_minutes(21);
    assert_says(world.halt(), "since h01-1 did not come up");

    world.hear("h01-1", Report::HEALTHY);
    world.resume("h01-1");
    assert_eq!((world.step(), world.halt()), ("h02".into(), String::new()));
}

#[test]
fn bought_hosts_that_never_report_halt_it_and_the_next_are_bought_with_the_providers_default() {
    let mut world = bought_fleet();
    world.set_flag("max-os-upgrades", json!(1));
    world.aim_at("8.0").unwrap();
    (0..3).for_each(|_| world.wait_minutes(21));
    assert_says(world.halt(), "host107.zone.internal did not come up");
    world.work_for(10, 300);
    let systems = Vec::from_iter(world.cloud.running().map(|it| spaced(&it.order.os_version)));
    assert_eq!((systems.iter().filter(|it| *it == "7.0.0").count(), systems.len()), (6, 7));
    assert_eq!(world.zone.count(State::Active, NodeType::Tenant), 7);
}

#[test]
fn one_host_that_cannot_be_upgraded_holds_up_no_other_and_is_named_with_its_obstacle() {
    let mut world = fleet(6, 2);
    world.deploy(SHOP, [content(1).managed()]);
    world.hear(&hosts(1..=6), Report::HEALTHY);
    world.hear("h01-1", Report { safe_to_stop: false, ..Report::HEALTHY });
    world.aim_at("7.1").unwrap();
    let begun = world.now;
    for number in 2..=6 {
        assert_eq!(world.step(), hosts([1, number]));
        world.has_os(&hosts([number]), "7.1");
    }
    world.wait_minutes(DAY);
    let [stuck] = rules::explain::stuck(&world.zone, world.now).try_into().unwrap();
    assert_says(
        format!("{}: {}", stuck.subject, stuck.wait.obstacle),
        "h01: it is to have OS 7.1.0, but h01-1 must stay",
    );
    assert!(stuck.wait.since.since(begun).as_secs() < 10);
}

#[test]
fn a_hundred_hosts_that_fall_due_outside_the_window_wait_for_it() {
    let mut world = fleet(100, 100).configured(|it| it.gate.schedule.windows = vec![the("Sat 00:00-06:00")]);
    world.aim_at("7.1").unwrap();
    assert_eq!(world.step(), "");
    assert_says(spaced(world.roll_out().progress().brakes), "the maintenance window is closed");
    world.skip_minutes(DAY);
    assert_eq!(world.step().split(' ').count(), 100);
}

#[test]
fn the_hosts_of_a_quorum_are_retired_upgraded_and_rebooted_at_once_and_one_member_is_away_at_a_time() {
    let mut world = fleet(6, 30).configured(|it| it.gate.hosts_percent = 100);
    world.deploy(SHOP, [content(3).quorum()]);
    world.hear("h01-1 h02-1 h03-1", Report::HEALTHY);
    world.aim_at("7.1").unwrap();
    world.run(|draft| rules::lifecycle::reboot(draft, &Default::default()));
    world.ask("h01-1 h01").unwrap();
    world.retire("h01 h02 h03");
    assert_eq!(world.hosts("db"), "h01 h02 h03");
    assert_says(world.ask("h02-1 h02").unwrap_err(), "h01-1 is suspended");

    ["h01", "h01-1"].into_iter().for_each(|it| world.resume(it));
    world.settle();
    assert_eq!(world.hosts("db"), "(h01) h02 h03 h04");
    assert_says(world.ask("h02-1 h02").unwrap_err(), "h04-1 has not reported yet");
}

#[test]
fn a_target_version_is_lowered_only_by_force_and_tenants_have_none() {
    let mut world = World::with_hosts(1);
    let mut set = |of, version, force| world.attempt(|draft| upgrades::set_version(draft, of, the(version), force));
    set(NodeType::Host, "6.123.457", false).unwrap();
    assert!(set(NodeType::Host, "6.123.456", false).is_err() && set(NodeType::Tenant, "7", true).is_err());
    set(NodeType::Host, "6.123.456", true).unwrap();
    world.provision_infrastructure();
    assert_eq!(world.allocation("h01").cluster.version, the("6.123.456"));
}

#[test]
fn a_rebuild_whose_retirement_is_cancelled_is_cancelled_entirely_and_later_begins_again() {
    let mut world = fleet(1, 30);
    world.aim_at("8.0").unwrap();
    assert_eq!(world.step(), "h01");
    world.attempt(|draft| rules::operations::retire(draft, &[the("h01")], false)).unwrap();
    assert_eq!(world.node("h01").retirement, zone::Retirement::NONE);
    world.step();
    assert_eq!(world.node("h01").retirement, zone::Retirement::REBUILD);
}

#[test]
fn a_host_whose_provider_refuses_it_a_new_root_disk_is_replaced_instead() {
    let mut world = World::buying().configured(|settings| {
        settings.cloud.buying.iter_mut().for_each(|buying| buying.replaces_root_disks = true);
    });
    world.aim_at("7.0").unwrap();
    world.deploy(SHOP, [container(2)]);
    world.work();
    world.skip_minutes(DAY + 1);
    world.cloud.conditions.refuses_root_disks = true;
    world.aim_at("8.0").unwrap();
    world.work_for(20, 600);
    assert_eq!(Vec::from_iter(world.cloud.running().map(|it| spaced(&it.order.os_version))), ["8.0.0", "8.0.0"]);
    assert!(world.cloud.instances().all(|machine| machine.rebuilds.is_empty()));
}
