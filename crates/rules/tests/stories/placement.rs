//! Which hosts new nodes get, and what is said when there are too few.

use rules::deployment::{self, DeployError, Mode};
use rules::placement::{Miss, Rejection};
use types::{DiskSpeed, RetireCause, StorageType};
use zone::{Dimension, Document};

use crate::harness::*;

#[test]
fn a_cluster_has_one_node_on_a_host_whatever_state_that_is_in() {
    let mut world = World::with_hosts(2);
    world.deploy(SHOP, [content(2)]);
    world.must(Fail, "h01-1");
    assert_eq!(
        world.shortage(SHOP, [content(2)]).ruled_out,
        [(Rejection::HasMember, 1), (Rejection::HasFormerMember, 1)].into()
    );
}

#[test]
fn a_suspended_host_takes_no_new_node_and_keeps_those_it_has() {
    let mut world = World::with_hosts(4);
    world.must(Suspend, "h04");
    assert_eq!(world.shortage(SHOP, [content(4)]).ruled_out, [(Rejection::Suspended, 1)].into());

    world.deploy(SHOP, [content(2)]);
    world.must(Suspend, "h01");
    world.redeploy(SHOP);
    assert!(world.changes.is_empty());
}

#[test]
fn hosts_reserved_to_a_tenant_go_to_it_first_and_are_free_once_it_has_used_them() {
    let mut world = World::with_hosts(10).and_hosts(10, host().reserved_to("shop"));
    assert_eq!(world.shortage(BANK, [container(11)]).ruled_out, [(Rejection::ReservedToAnother, 10)].into());

    world.prepare(SHOP, [content(10)]);
    assert_eq!(world.node("h11").site.reserved_to, Some(the("shop")));
    world.activate(SHOP).unwrap();
    assert_eq!(world.hosts("db"), "h11 h12 h13 h14 h15 h16 h17 h18 h19 h20");
    world.deploy(BANK, [container(20)]);
}

#[test]
fn a_node_takes_the_tightest_host_so_that_large_free_blocks_are_not_fragmented() {
    let mut world = World::new().and_hosts(1, host().of("32/128/2000")).and_hosts(1, host().of("8/32/500"));
    world.deploy(SHOP, [content(1).of("4/16/250")]);
    world.deploy(BANK, [container(1).of("32/128/2000")]);
    assert_eq!([world.hosts("db"), world.hosts("web")], ["h02", "h01"]);
}

#[test]
fn the_largest_nodes_of_an_application_choose_first() {
    let mut world = World::new().and_hosts(1, host().of("8/32/100")).and_hosts(1, host().of("2/512/9000"));
    world.deploy(SHOP, [container(1).named("a-small"), container(1).named("b-large").of("8/32/100")]);
    assert_eq!([world.hosts("b-large"), world.hosts("a-small")], ["h01", "h02"]);
}

#[test]
fn cheaper_storage_is_used_first_by_clusters_that_accept_any() {
    let remote = host().with(|it| it.resources.hardware.storage_type = StorageType::Remote);
    let mut world = World::with_hosts(1).and_hosts(1, remote).and_hosts(1, host().slow());
    world.deploy(SHOP, [content(3).with(|it| it.size.hardware.disk_speed = DiskSpeed::Any)]);

    assert_eq!(world.hosts("db"), "h03 h02 h01");
    assert_eq!(world.node("h03-1").resources.hardware, world.node("h03").resources.hardware);
}

#[test]
fn of_hosts_that_are_otherwise_alike_the_one_with_the_newest_os_is_taken() {
    let running = |version| host().with(|it| it.status.os_version = Some(the(version)));
    let mut world = World::with_hosts(1).and_hosts(1, running("8.9")).and_hosts(1, running("8.10"));
    world.deploy(SHOP, [content(3)]);
    assert_eq!(world.hosts("db"), "h03 h02 h01");
}

#[test]
fn the_gpus_of_a_host_are_shared_out_one_by_one() {
    let mut world = World::new().and_hosts(1, host().gpus(4, "H100", 80));
    world.deploy(SHOP, [container(1).gpus(3)]);
    assert_eq!(world.node("h01-1").resources.hardware.gpu_type, Some(the("H100")));

    let two = world.shortage(BANK, [content(1).gpus(2)]);
    assert_eq!(two.ruled_out, [(Rejection::Short(Dimension::Gpus), 1)].into());
    world.deploy(BANK, [content(1).gpus(1)]);
}

#[test]
fn a_request_that_names_a_gpu_type_gets_no_other() {
    let mut world = World::new().and_hosts(1, host().gpus(1, "L40S", 48)).and_hosts(1, host().gpus(8, "T4", 16));
    let t4 = |nodes| container(nodes).gpus(1).with(|it| it.size.hardware.gpu_type = Some(the("t4")));
    assert_eq!(world.shortage(SHOP, [t4(2)]).ruled_out, [(Rejection::Hardware("GPU type"), 1)].into());
}

#[test]
fn a_node_without_a_gpu_may_use_a_gpu_host_but_prefers_its_plain_twin() {
    let mut world = World::new().and_hosts(1, host().gpus(1, "T4", 16)).and_hosts(1, host());
    world.deploy(SHOP, [content(2)]);
    assert_eq!(world.hosts("db"), "h02 h01");
    assert_eq!(world.node("h01-1").resources.hardware.gpu_type, None);
}

#[test]
fn a_cluster_gets_only_hosts_with_all_the_labels_that_it_demands() {
    let pci = host().labelled("PCI", "Yes");
    let mut world = World::with_hosts(1).and_hosts(1, pci.clone()).and_hosts(1, pci.labelled("room", "cage"));
    let caged = |nodes| content(nodes).on_hosts_labelled("pci", "yes").on_hosts_labelled("room", "cage");
    assert_eq!(world.shortage(SHOP, [caged(2)]).ruled_out, [(Rejection::Labels, 2)].into());

    world.deploy(SHOP, [caged(1), container(3)]);
    assert_eq!(world.hosts("db"), "h03");
}

#[test]
fn a_node_whose_host_loses_its_label_must_move_even_if_there_is_no_room() {
    let pci = || host().labelled("pci", "yes");
    let cluster = || [content(1).on_hosts_labelled("pci", "yes")];
    let mut world = World::new().and_hosts(1, pci());
    world.deploy(SHOP, cluster());
    world.patch("h01", |it| it.labels = Some([].into())).unwrap();
    assert_eq!(world.shortage(SHOP, cluster()).needed, 1);

    world.add_hosts(1, pci());
    world.redeploy(SHOP);
    assert_eq!(world.why_retired("h01-1"), Some(RetireCause::Labels));
}

#[test]
fn an_application_in_its_own_account_gets_hosts_there_and_cannot_change_account() {
    let account = Some(the("aws:111222333444"));
    let own = Document { account: account.clone(), ..Document::clone(&document([content(1)])) };
    let deploy = |world: &mut World| {
        world.attempt(|draft| deployment::deploy(draft, &the(SHOP), own.clone().into(), Mode::Converge))
    };
    let mut world = World::with_hosts(2);
    world.rewrite("h02", |host| host.account = account.clone());
    assert!(matches!(deploy(&mut world), Err(DeployError::NoEnclaves(_))));
    assert_eq!(world.shortage(BANK, [container(2)]).ruled_out, [(Rejection::OtherAccount, 1)].into());

    world = world.configured(|it| it.cloud.allow_enclave = true);
    deploy(&mut world).unwrap();
    assert!(world.node("h02-1").account == account && world.allocation("h02-1").cluster.exclusive);
    assert_eq!(world.try_deploy(SHOP, [content(1)]), Err(DeployError::OtherAccount(the("h02-1"))));
}

#[test]
fn a_refusal_counts_the_hosts_that_each_constraint_ruled_out_and_names_the_nearest_miss() {
    let mut world = World::with_hosts(2)
        .and_hosts(2, host().slow())
        .and_hosts(2, host().of("16/16/1000"))
        .and_hosts(1, host().of("16/30/1000"));
    world.must(Park, "h02");
    assert_eq!(
        world.try_deploy(SHOP, [content(2).of("4/32/100")]).unwrap_err().to_string(),
        "cannot give cluster db of shop.search.default 2 nodes of 4 vcpu, 32 GB memory, 100 GB disk: \
         it needs 2 new nodes, each on a host of its own, and 1 of the zone's 7 hosts can take one. \
         Ruled out: 3 short of memory; 2 with the wrong disk speed; 1 not active. \
         Nearest miss: h07, which lacks 2 GB memory. Add hosts, free some, or ask for less"
    );
}

#[test]
fn a_host_with_the_room_is_a_nearer_miss_than_one_without() {
    let mut world =
        World::new().configured(|it| it.spare_hosts = 1).and_hosts(1, host().of("2/7/50")).and_hosts(1, host());
    let shortage = world.shortage(SHOP, [content(1)]);
    assert_eq!(shortage.nearest_miss, Some(Miss::Barred { host: the("h02"), rejection: Rejection::Spare }));
}

#[test]
fn a_zone_without_usable_hosts_says_how_to_get_some() {
    let mut world = World::new();
    assert_says(world.shortage(SHOP, [content(1)]), "the zone has no hosts");
    world.add([host().numbered(1)]).unwrap();
    assert_says(world.shortage(SHOP, [content(1)]), "Put hosts in service");
}

#[test]
fn the_last_room_for_a_size_in_demand_is_not_cut_up_although_it_is_the_tightest_fit() {
    let mut world = World::new().and_hosts(3, host().of("8/32/200"));
    world.deploy(SHOP, [content(2).of("8/32/200")]);
    world.add_hosts(1, host().of("12/48/300"));
    world.deploy(BANK, [container(1).of("4/16/100")]);
    assert_eq!(world.hosts("web"), "h04");
    world.deploy(SHOP, [content(4).of("8/32/200")]);
}
