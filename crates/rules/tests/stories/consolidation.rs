//! Consolidation: which hosts are bought, which are emptied, and why a host stays.

use rules::consolidation::{host_status, moves_left, propose};
use rules::{explain, operations};
use serde_json::json;
use types::{NodeType, State};

use crate::harness::*;

/// Half of a `small`.
const HALF: &str = "12/32/50";

fn app(number: usize) -> String {
    format!("shop.app{number}.default")
}

/// Hosts that each had two applications' nodes. One of the two has left, and the other has stayed for a week.
fn half_empty(hosts: usize, cluster: Cluster) -> World {
    let mut world = World::buying();
    for number in 0..2 * hosts {
        world.deploy(&app(number), [cluster.clone().of(HALF).managed()]);
        world.work();
    }
    (0..hosts).for_each(|host| world.remove_application(&app(2 * host + 1)));
    world.work_for(7, 86_400);
    world
}

fn consolidate(world: &mut World) {
    world.pass(job("HostConsolidator"));
    world.work_for(6, 600);
}

fn status(world: &World, host: &str) -> String {
    host_status(&world.zone, &world.node(host), world.now).unwrap().to_string()
}

fn retired(world: &World) -> usize {
    world.zone.nodes_of_type(NodeType::Tenant).filter(|node| node.is_active() && node.is_retired()).count()
}

#[test]
fn two_half_empty_hosts_become_one() {
    let mut world = half_empty(2, container(1));
    assert_eq!(world.fleet(), "2 small");
    let [repack] = propose(&world.zone, world.now).repacks.try_into().unwrap();
    assert_eq!((repack.emptied.len(), repack.nodes().count(), repack.saving_per_hour), (1, 1, quantity(1.0)));

    consolidate(&mut world);
    assert_eq!((world.fleet(), world.census(NodeType::Tenant)), ("1 small".into(), "2 active".into()));
    world.assert_bill_matches();
}

#[test]
fn an_expensive_host_is_split_into_cheap_ones_which_are_in_service_before_anything_moves() {
    let mut world = World::buying().configured(|it| drop(it.flavors.remove(&the::<types::FlavorName>("small"))));
    world.deploy(SHOP, [content(1).of("4/16/40").managed()]);
    world.work();
    world.deploy(BANK, [content(1).of("4/16/40").managed()]);
    let mut world = world.configured(|it| it.flavors.extend([flavor("tiny", "4/16/40/10", 0.25)]));
    world.work_for(7, 86_400);

    world.pass(job("HostConsolidator"));
    world.pass(job("HostRepacker"));
    assert_eq!((world.fleet(), retired(&world)), ("1 large, 2 tiny".into(), 0));
    assert_says(world.obstacle(job("HostRepacker"), HOST), "once the new hosts are in service");
    world.work_for(6, 600);
    assert_eq!(world.fleet(), "2 tiny");
    world.assert_bill_matches();
}

#[test]
fn while_demand_stands_still_each_consolidation_lowers_the_cost_and_then_nothing_moves() {
    let mut world = half_empty(7, container(1));
    let mut costs = vec![world.zone.cost_per_hour()];
    let mut last_change = 0;
    for hour in 0..7 * 24 {
        let before = world.names(NodeType::Tenant);
        world.pass(job("HostConsolidator"));
        world.work_for(3, 1200);
        if world.names(NodeType::Tenant) != before {
            costs.push(world.zone.cost_per_hour());
            last_change = hour;
        }
    }
    assert!(costs.is_sorted_by(|before, after| before > after), "{costs:?}");
    assert_eq!(world.fleet(), "4 small");
    assert!(last_change < 24, "a node moved in hour {last_change}");
}

#[test]
fn the_one_host_among_ten_thousand_that_is_too_large_is_found_wherever_it_is() {
    let mut world = World::buying();
    world.is_large = true;
    world.set_flag("max-hosts-per-hour", json!(100_000));
    (0..20).for_each(|number| drop(world.deploy(&app(number), [container(500).of("24/64/100")])));
    world.work();
    world.skip_minutes(7 * DAY);
    let hosts = Vec::from_iter(world.zone.nodes_in(State::Active, NodeType::Host).map(|it| it.hostname.clone()));
    assert_eq!((hosts.len(), propose(&world.zone, world.now).repacks), (10_000, vec![]));

    for host in [&hosts[0], &hosts[4321], &hosts[9999]] {
        let mut world = world.clone();
        world.rewrite(host.as_str(), |host| {
            let (name, large) = flavor("large", "48/128/1000/10", 2.0);
            host.flavor = Some(name);
            host.resources = large.resources;
        });
        let [repack] = propose(&world.zone, world.now).repacks.try_into().unwrap();
        assert_eq!(repack.emptied, std::slice::from_ref(host));
    }
}

#[test]
fn when_half_the_demand_goes_unrelated_hosts_drain_together() {
    let mut world = half_empty(12, content(1));
    world.pass(job("HostConsolidator"));
    world.settle();
    assert_eq!((retired(&world), rules::consolidation::draining(&world.zone).count()), (6, 6));
    world.work_for(6, 600);
    assert_eq!(world.fleet(), "6 small");
}

#[test]
fn explain_names_what_keeps_an_underused_host_which_goes_once_that_is_gone() {
    let mut world = half_empty(2, container(1).with(|it| it.consolidate = false));
    consolidate(&mut world);
    let facts = explain::node(&world.zone, &world.node(HOST), world.now).facts.join(" ");
    assert_says(facts, "cluster web of shop.app0.default has consolidate = false");
    assert_eq!(world.fleet(), "2 small");

    world.deploy(&app(0), [container(1).of(HALF).managed()]);
    consolidate(&mut world);
    assert_eq!((world.fleet(), world.states(HOST)), ("1 small".into(), "deprovisioned".into()));
}

#[test]
fn capacity_that_is_to_stand_ready_is_left_alone() {
    let mut world = half_empty(2, container(1));
    world.set_flag("preprovision-capacity", json!([{"count": 2, "vcpu": 12, "memoryGb": 32, "diskGb": 50}]));
    consolidate(&mut world);
    assert_eq!(world.fleet(), "2 small");
    assert_says(status(&world, HOST), "preprovision-capacity counts on it");
}

#[test]
fn a_quorum_moves_one_member_at_a_time() {
    let mut world = half_empty(2, content(3).quorum());
    assert_eq!(world.fleet(), "6 small");
    for _ in 0..6 {
        world.pass(job("HostConsolidator"));
        world.settle();
        for id in [app(0), app(2)] {
            assert!(world.zone.nodes_of(&the(&id)).filter(|node| node.is_active()).count() <= 4);
        }
        world.work_for(12, 3600);
    }
    assert_eq!((world.fleet(), world.census(NodeType::Tenant)), ("3 small".into(), "6 active".into()));
}

#[test]
fn a_node_with_data_leaves_only_when_its_replacement_has_caught_up_and_it_has_drained() {
    let mut world = half_empty(2, content(1));
    world.pass(job("HostConsolidator"));
    world.settle();
    world.wait_minutes(30);
    assert_eq!((world.fleet(), retired(&world)), ("2 small".into(), 1));
    world.work_for(6, 600);
    assert_eq!((world.fleet(), retired(&world)), ("1 small".into(), 0));
}

#[test]
fn data_that_cannot_say_when_it_has_moved_stays_where_it_is() {
    let mut world = World::buying().configured(|it| it.gate.trust_unmanaged_content = false);
    (0..4).for_each(|number| drop(world.deploy(&app(number), [content(1).of(HALF)])));
    world.work();
    [1, 3].into_iter().for_each(|number| world.remove_application(&app(number)));
    world.work_for(7, 86_400);
    consolidate(&mut world);
    assert_eq!(world.fleet(), "2 small");
    assert_says(status(&world, HOST), "cannot say when a node has handed over its data");
}

#[test]
fn a_service_with_data_is_moved_only_if_it_has_a_hook_that_says_when_it_has_drained() {
    for (drain, fleet) in [("", "2 small"), ("hand-over", "1 small")] {
        let hooks = types::Hooks { drain: all(drain), ..Default::default() };
        let run = types::Run { image: Some(the("db:1")), hooks, ..Default::default() };
        let mut world = half_empty(2, content(1).with(|it| it.run = Some(run)))
            .configured(|it| it.gate.trust_unmanaged_content = false);
        world.work();
        consolidate(&mut world);
        assert_eq!(world.fleet(), fleet);
    }
}

#[test]
fn a_pause_drops_what_was_planned_and_nothing_is_planned_while_it_lasts() {
    let mut world = half_empty(2, container(1));
    world.pass(job("HostConsolidator"));
    world.run(|draft| operations::pause(draft, "a launch"));
    (0..2).for_each(|_| consolidate(&mut world));
    assert_eq!((world.fleet(), retired(&world)), ("2 small".into(), 0));
    assert_says(status(&world, HOST), "paused");

    world.run(operations::resume);
    consolidate(&mut world);
    assert_eq!(world.fleet(), "1 small");
}

#[test]
fn nodes_that_must_be_apart_are_not_brought_together() {
    let mut world = World::buying();
    world.deploy(SHOP, [container(2).of(HALF).managed()]);
    world.deploy(BANK, [container(1).of(HALF).managed().exclusive()]);
    world.work_for(7, 86_400);
    consolidate(&mut world);
    assert_eq!(world.fleet(), "3 small");
    assert_says(status(&world, HOST), "no cheaper hosts were found");
}

#[test]
fn no_node_leaves_its_failure_domain() {
    let mut world = World::buying().in_domains("east west");
    world.deploy(SHOP, [container(2).of(HALF).managed()]);
    world.work();
    world.deploy(BANK, [container(2).of(HALF).managed()]);
    world.deploy(CART, [container(2).named("front").of(HALF).managed()]);
    world.work();
    world.remove_application(BANK);
    world.work_for(7, 86_400);
    (0..4).for_each(|_| consolidate(&mut world));
    assert_eq!(world.fleet(), "2 small");
    for cluster in ["web", "front"] {
        assert!(["east west", "west east"].contains(&world.domains(cluster).as_str()));
    }
}

#[test]
fn new_nodes_are_not_moved_since_most_leave_before_it_pays() {
    let mut world = World::buying();
    world.skip_minutes(DAY);
    for number in 0..4 {
        world.deploy(&app(number), [container(1).of(HALF).managed()]);
        world.work();
    }
    [1, 3].into_iter().for_each(|number| world.remove_application(&app(number)));
    world.work_for(3, 300);
    world.pass(job("HostConsolidator"));
    assert_says(status(&world, HOST), "does not repay the moves");
    world.work_for(1, 86_400);
    consolidate(&mut world);
    assert_eq!(world.fleet(), "1 small");
}

#[test]
fn moves_keep_to_their_budget_which_a_restart_does_not_refill() {
    let mut world = half_empty(10, container(1)).configured(|it| it.consolidation.moves_per_node_day = quantity(0.03));
    world.work();
    assert_eq!(moves_left(&world.zone, world.now), 2);
    (0..3).for_each(|_| consolidate(&mut world));
    assert_eq!(world.fleet(), "8 small");
    world.restart();
    assert_eq!(moves_left(&world.zone, world.now), 0);
    world.work_for(7, 86_400);
    consolidate(&mut world);
    assert_eq!(world.fleet(), "6 small");
}

#[test]
fn a_repack_whose_nodes_have_changed_is_dropped() {
    let mut world = half_empty(2, container(1));
    world.pass(job("HostConsolidator"));
    let (host, _) = world.zone.memory().repacks.all().next().unwrap();
    let owner = world.zone.children_of(host)[0].owner().unwrap().to_string();
    world.remove_application(&owner);
    world.work_for(6, 600);
    assert_eq!((world.fleet(), world.zone.memory().repacks.all().len()), ("1 small".into(), 0));
    assert_eq!(world.zone.control().moves_spent_until, types::Timestamp::default());
}

#[test]
fn clusters_that_begin_together_get_the_hosts_that_are_cheapest_for_all_of_them() {
    let flavors =
        [flavor("cpu", "16/16/100/10", 0.8), flavor("memory", "2/64/100/10", 0.6), flavor("both", "16/80/200/10", 1.0)];
    let mut world = World::buying().configured(|it| it.flavors = flavors.into_iter().collect());
    world.deploy(SHOP, [container(2).of("14/16/50"), content(2).of("2/64/100")]);
    assert_eq!(world.fleet(), "2 both");
    world.work();
    assert_eq!(world.census(NodeType::Tenant), "4 active");
    world.assert_bill_matches();
}

#[test]
fn a_small_node_gets_a_cheap_host_rather_than_room_beside_a_large_one_that_may_soon_leave() {
    let with_tiny = || World::buying().configured(|it| it.flavors.extend([flavor("tiny", "4/16/50/10", 0.2)]));
    let frugal = with_tiny().configured(|it| it.consolidation.buy_despite_room = false);
    for (mut world, age, fleet) in
        [(with_tiny(), 0, "1 large, 1 tiny"), (with_tiny(), DAY, "1 large"), (frugal, 0, "1 large")]
    {
        world.deploy(SHOP, [container(1).of("40/100/500")]);
        world.work();
        world.wait_minutes(age);
        world.deploy(BANK, [container(1)]);
        assert_eq!(world.fleet(), fleet);
    }
}
