//! The CPU that a node's container is given.

use rules::agents::{Cpu, cpu};
use types::{Machine, Quantity, Span};
use zone::Flavor;

use crate::harness::*;

#[test]
fn five_vcpu_on_faster_cores_are_four_of_those_and_the_cap_is_a_multiple_of_that() {
    let fast = Flavor::new(host().numbered(1).resources, Machine::BareMetal, Quantity::hundredths(125), Quantity::ZERO);
    let world = World::vespa().configured(|settings| drop(settings.flavors.insert(the("fast"), fast)));
    let mut world = world.and_hosts(2, host().with(|host| host.flavor = Some(the("fast"))));
    let five = |cluster: Cluster| {
        cluster.with(|it| (it.size.least.vcpu, it.size.most.vcpu) = (Quantity::whole(5), Quantity::whole(5)))
    };
    world.deploy(SHOP, [five(container(2))]);
    world.deploy(BANK, [five(content(2))]);
    let cores = Quantity::whole(4);
    assert_eq!(cpu(&world.zone, &world.node("h01-1")), Cpu { cores, cap: None, warm_up: Span::from_secs(89) });

    world.set_flag("container-cpu-cap", 2.3.into());
    let cap = Some(Quantity::hundredths(920));
    assert_eq!(cpu(&world.zone, &world.node("h01-2")), Cpu { cores, cap, warm_up: Span::from_secs(0) });
}
