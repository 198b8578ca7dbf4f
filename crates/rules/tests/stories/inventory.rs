//! Bringing in a fleet from an operator's tables.

use rules::inventory::{EntryError, EntryProblem, RunningNode, StatedHost, adopt, enter_hosts};
use types::{Agent, Architecture, ClusterType, Environment, Profile};
use zone::Amounts;

use crate::harness::*;

fn sized(size: &str) -> StatedHost {
    let Amounts { vcpu, memory_gb, disk_gb, .. } = amounts(size);
    StatedHost { vcpu: Some(vcpu), memory_gb: Some(memory_gb), disk_gb: Some(disk_gb), ..StatedHost::default() }
}

/// A node of the shop's `db`.
fn running_on(host: &str) -> RunningNode {
    RunningNode {
        application: the(SHOP),
        cluster: the("db"),
        cluster_type: ClusterType::Content,
        host: the(host),
        amounts: amounts("4/16/100"),
        group: 0,
        index: None,
        hostname: None,
        addresses: None,
        version: the("1"),
    }
}

impl World {
    /// Enters hosts as ready.
    fn enter(&mut self, table: &[(&str, StatedHost)]) -> Result<(), EntryError> {
        let entries: Vec<_> = table.iter().map(|(hostname, facts)| (the(hostname), facts.clone())).collect();
        self.attempt(|draft| enter_hosts(draft, &entries, true, Agent::Operator))
    }

    fn adopt(&mut self, table: &[RunningNode]) -> Result<(), EntryError> {
        self.attempt(|draft| adopt(draft, table, Agent::Operator))
    }
}

#[test]
fn a_table_of_sizes_is_enough_to_deploy_on_and_entering_it_again_changes_nothing() {
    let mut world = World::new();
    let table = [("alpha", sized("8/32/500")), ("beta", sized("8/32/500"))];
    world.enter(&table).unwrap();
    world.deploy(SHOP, [content(2)]);

    world.enter(&table).unwrap();
    assert!(world.changes.is_empty());
}

#[test]
fn a_table_changes_only_what_it_states_and_leaves_a_parked_host_parked() {
    let mut world = World::new().and_hosts(1, host().in_domain("a").on_switch("s1").labelled("pci", "yes"));
    world.must(Park, "h01");
    let mut expected = zone::Node::clone(&world.node("h01"));
    expected.site.failure_domain = Some(the("b"));
    expected.site.switch = None;

    let moved = StatedHost { failure_domain: Some(Some(the("b"))), switch: Some(None), ..StatedHost::default() };
    world.enter(&[("h01", moved)]).unwrap();
    assert_eq!(*world.node("h01"), expected);
}

#[test]
fn one_bad_row_is_pointed_out_and_keeps_the_whole_table_out() {
    let mut world = World::with_hosts(1);
    world.deploy(SHOP, [content(1)]);
    for (row, words) in [
        (("new", StatedHost::default()), "needs a flavor, or vcpu"),
        (("good", sized("8/32/500")), "listed twice"),
        (("h01", sized("8/6/500")), "h01 would be 2 GB memory short"),
        (("h01-1", sized("8/32/500")), "as another type of node"),
        (("new", StatedHost { addresses: Some(addresses("10.0.1.1")), ..sized("8/32/500") }), "belongs to h01"),
    ] {
        let refusal = world.enter(&[("good", sized("8/32/500")), row]).unwrap_err();
        assert_eq!((refusal.position, world.states("good").as_str()), (1, "gone"));
        assert_says(refusal, words);
    }
}

#[test]
fn running_nodes_are_adopted_where_they_are_and_a_redeployment_moves_none() {
    for environment in [Environment::Prod, Environment::Dev] {
        let mut world = World::of(Profile::Generic, environment).and_hosts(4, host()).and_hosts(1, host().slow());
        let table = [running_on("h05"), RunningNode { group: 1, ..running_on("h03") }];
        world.adopt(&table).unwrap();
        assert_eq!(world.hosts("db"), "h05 | h03");

        world.adopt(&table).unwrap();
        assert!(world.changes.is_empty());
        world.redeploy(SHOP);
        assert!(world.changes.is_empty(), "{:#?}", world.changes.notes());
    }
}

#[test]
fn an_adopted_admin_cluster_stays_on_the_architecture_that_it_was_found_on() {
    let arm = host().with(|it| it.resources.hardware.architecture = Architecture::Arm64);
    let mut world = World::vespa().and_hosts(1, arm).and_hosts(1, host());
    world.adopt(&[RunningNode { cluster_type: ClusterType::Admin, ..running_on("h01") }]).unwrap();
    world.redeploy(SHOP);
    assert_eq!(world.hosts("db"), "h01");
}

#[test]
fn where_hosts_are_not_shared_an_adopted_node_claims_its_host_and_stays() {
    let mut world = World::new().configured(|it| it.cloud.host_sharing = false).and_hosts(2, host().of("4/16/100"));
    world.adopt(&[running_on("h02")]).unwrap();
    world.redeploy(SHOP);
    assert_eq!(world.hosts("db"), "h02");
    assert_eq!(world.node("h02").site.exclusive_to, Some(the(SHOP)));
}

#[test]
fn stated_indices_names_and_addresses_are_kept_and_the_rest_are_filled_in() {
    let mut world = World::with_hosts(3);
    let table = [
        RunningNode { hostname: Some(the("old-name")), ..running_on("h01") },
        RunningNode { index: Some(0), addresses: Some(addresses("10.0.2.4")), ..running_on("h02") },
    ];
    world.adopt(&table).unwrap();

    assert_eq!(world.hosts("db"), "h02 h01");
    assert_eq!(spaced(&world.node("old-name").addresses), "10.0.1.2");
    assert_eq!(spaced(&world.node("h02-3").addresses), "10.0.2.4");
}

#[test]
fn a_later_table_adds_to_a_cluster_and_its_document_asks_for_one_more() {
    let mut world = World::with_hosts(4);
    world.deploy(SHOP, [container(1)]);
    world.adopt(&[running_on("h01"), running_on("h02")]).unwrap();
    world.adopt(&[running_on("h04")]).unwrap();
    world.redeploy(SHOP);
    assert!(world.changes.is_empty());
    assert_eq!([world.hosts("db"), world.hosts("web")], ["h01 h02 h04", "h01"]);
}

#[test]
fn a_table_of_nodes_that_could_not_be_a_cluster_is_refused() {
    let mut world = World::with_hosts(3).and_hosts(1, host().of("2/8/50"));
    world.must(Park, "h03");
    let mut problem =
        |second| *world.adopt(&[RunningNode { index: Some(0), ..running_on("h01") }, second]).unwrap_err().problem;

    assert!(matches!(problem(running_on("h01")), EntryProblem::SharedHost { .. }));
    assert!(matches!(problem(running_on("h09")), EntryProblem::NoSuchHost(_)));
    assert!(matches!(problem(running_on("h03")), EntryProblem::HostNotActive(_)));
    assert!(matches!(problem(running_on("h04")), EntryProblem::Overcommitted { .. }));
    assert!(matches!(problem(RunningNode { index: Some(0), ..running_on("h02") }), EntryProblem::IndexTaken { .. }));
    assert!(matches!(problem(RunningNode { group: 2, ..running_on("h02") }), EntryProblem::Groups { .. }));
    let larger = RunningNode { amounts: amounts("8"), ..running_on("h02") };
    assert!(matches!(problem(larger), EntryProblem::UnlikePeers { what: "size", .. }));
}

#[test]
fn an_old_table_of_running_nodes_does_not_put_back_one_that_has_been_replaced() {
    let mut world = World::with_hosts(3);
    let table = [running_on("h01"), running_on("h02")];
    world.adopt(&table).unwrap();
    world.must(Fail, "h01-1");
    world.redeploy(SHOP);
    world.adopt(&table).unwrap();
    assert!(world.changes.is_empty());

    world.must(Wipe, "h01-1");
    world.must(Ready, "h01-1");
    assert_says(world.adopt(&table).unwrap_err(), "has placed the nodes of shop.search.default db since");
}

#[test]
fn no_running_node_is_stated_on_a_host_that_another_application_has_to_itself() {
    let mut world = World::with_hosts(1);
    world.deploy(BANK, [container(1).exclusive()]);
    assert_says(world.adopt(&[running_on("h01")]).unwrap_err(), "h01 is kept for another");
}

#[test]
fn a_host_changes_neither_its_hardware_nor_its_pool_under_a_node() {
    let mut world = World::with_hosts(1);
    world.deploy(SHOP, [container(1)]);
    let hardware = types::StatedHardware { architecture: Some(Architecture::Arm64), ..Default::default() };
    let arm = StatedHost { hardware, ..StatedHost::default() };
    assert_says(world.enter(&[("h01", arm)]).unwrap_err(), "cannot change its architecture under h01-1");
    let pool = StatedHost { pool: Some(addresses("10.9.9.9")), ..StatedHost::default() };
    assert_says(world.enter(&[("h01", pool)]).unwrap_err(), "cannot change its pool under h01-1");
}
