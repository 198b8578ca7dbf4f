//! Generated fleets, whose plans are held against plain arithmetic.

#![allow(clippy::indexing_slicing, clippy::unwrap_used)]

use std::collections::BTreeSet;
use std::rc::Rc;

use packing::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const FREE: Budget = Budget { moves_left: 1e9, most: 1e9, move_penalty: 0.0 };

fn size(vcpu: i64, memory: i64) -> Size {
    Size([vcpu, memory, 0, 0, 0])
}

fn flavors() -> Vec<Flavor> {
    let table = [(4, 8, 0.2), (4, 32, 0.3), (16, 32, 0.7), (16, 64, 0.8), (16, 128, 1.1), (64, 256, 3.0)];
    table.map(|(vcpu, memory, price)| Flavor { size: size(vcpu, memory), price }).into()
}

/// Every node alone on the cheapest flavor that has room for it.
fn fleet(clusters: &[(i64, i64, usize)]) -> Vec<Host> {
    let mut hosts = Vec::new();
    let flavors = flavors();
    for (id, &(vcpu, memory, nodes)) in clusters.iter().enumerate() {
        let kind = Rc::new(Kind { id, size: size(vcpu, memory), seats: vec![usize::MAX; flavors.len()] });
        let cluster = Rc::new(Cluster { id, ports: Vec::new(), most_moves: 2, overlap: 0.1 });
        let flavor = flavors.iter().find(|flavor| covers(flavor.size, kind.size)).unwrap();
        for _ in 0..nodes {
            let nodes = vec![Node { id: hosts.len(), kind: kind.clone(), cluster: cluster.clone(), stay: 100.0 }];
            let room = flavor.size - kind.size;
            hosts.push(Host { id: hosts.len(), price: flavor.price, room, seats: 8, stay: 100.0, nodes });
        }
    }
    hosts
}

fn covers(room: Size, load: Size) -> bool {
    (room - load).0.iter().all(|&left| left >= 0)
}

fn plan(hosts: &[Host], budget: Budget, work: u64) -> RepackPlan {
    let admits = |host: &Host, node: &Node| host.nodes.iter().all(|other| other.cluster.id != node.cluster.id);
    let mut planner = Planner::new(budget);
    planner.consider(&Partition { flavors: &flavors(), hosts, admits: &admits }, &mut Work(work));
    planner.finish()
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_plan_fits_saves_what_it_says_and_keeps_its_limits(
        clusters in vec((1..20i64, 1..100i64, 1..6usize), 1..12),
        moves in 1..30usize,
        work in prop_oneof![0..5000u64, Just(1_000_000)],
    ) {
        let hosts = fleet(&clusters);
        let flavors = flavors();
        let budget = Budget { moves_left: moves as f64, most: 100.0, move_penalty: 0.0 };
        let repacks = plan(&hosts, budget, work).repacks;
        let mut used = BTreeSet::new();
        let mut moved = vec![0; clusters.len()];
        prop_assert_eq!(&repacks, &plan(&hosts, budget, work).repacks);
        for Repack { emptied, loads, saving } in &repacks {
            let mut saved = emptied.iter().map(|&id| hosts[id].price).sum::<f64>();
            let mut placed = Vec::new();
            prop_assert!(emptied.iter().all(|&host| used.insert(host)));
            for (destination, ids) in loads {
                let nodes = Vec::from_iter(ids.iter().map(|&id| &hosts[id].nodes[0]));
                let (room, price) = match *destination {
                    Destination::Host(host) => (used.insert(host).then_some(hosts[host].room).unwrap(), 0.0),
                    Destination::New(flavor) => (flavors[flavor].size, flavors[flavor].price),
                };
                prop_assert!(covers(room, nodes.iter().fold(Size::default(), |load, node| load + node.kind.size)));
                prop_assert_eq!(BTreeSet::from_iter(nodes.iter().map(|node| node.cluster.id)).len(), nodes.len());
                nodes.iter().for_each(|node| moved[node.cluster.id] += 1);
                placed.extend(ids);
                saved -= price;
            }
            prop_assert_eq!((placed.len(), BTreeSet::<&usize>::from_iter(placed)), (emptied.len(), emptied.iter().collect()));
            prop_assert!(*saving > 0.0 && (saved - saving).abs() < 1e-9);
        }
        prop_assert!(moved.iter().all(|&nodes| nodes <= 2) && moved.iter().sum::<usize>() <= moves);

        let totals = hosts.iter().fold(Size::default(), |totals, host| totals + host.nodes[0].kind.size);
        let cost = hosts.iter().map(|host| host.price).sum::<f64>() - repacks.iter().map(|it| it.saving).sum::<f64>();
        prop_assert!(lower_bound(&flavors, totals) <= cost + 1e-9);
    }
}

#[test]
fn nodes_that_lack_opposite_things_are_brought_together() {
    let [repack] = plan(&fleet(&[(13, 4, 1), (3, 100, 1), (4, 8, 1)]), FREE, 1_000_000).repacks.try_into().unwrap();
    assert_eq!((repack.emptied, repack.loads), (vec![0], vec![(Destination::Host(1), vec![0])]));

    let [repack] = plan(&fleet(&[(33, 8, 1), (17, 130, 1)]), FREE, 1_000_000).repacks.try_into().unwrap();
    assert_eq!((repack.loads.len(), repack.saving), (1, 3.0));
}

#[test]
fn the_lower_bound_is_the_cheapest_mix_of_fractions() {
    assert!((lower_bound(&flavors(), size(32, 64)) - 1.4).abs() < 1e-9);
    assert!((lower_bound(&flavors(), size(8, 64)) - 0.55).abs() < 1e-9);
    assert_eq!(lower_bound(&flavors(), Size::default()), 0.0);
}
