//! What a cluster would get without limits, and what is wasted.

use rules::autoscaling::{self, Usage};

use super::*;

fn suggested(world: &mut World, share: f64) -> Vec<String> {
    world.bear(load(share, share, share));
    world.pass(job("ScalingSuggestionsMaintainer"));
    world.record().suggestions.iter().map(|it| it.target.as_ref().map_or("none".into(), rounded)).collect()
}

fn small_hosts() -> World {
    World::vespa().and_hosts(10, host().of("30/30/40"))
}

#[test]
fn a_suggestion_is_the_peak_need_of_a_week() {
    let mut world = small_hosts().running(container(5).of("4/4/10"), 5);
    assert_eq!(suggested(&mut world, 0.9)[..2], ["8 x 3.3/4.0/10.0", "9 x 2.9/4.0/10.0"]);
    let explanation = rules::explain::application(&world.zone, &world.samples, &the(SHOP), world.now).facts.join(" ");
    assert_says(explanation, "Without limits, the last week's peak would give web 8 nodes of 3.34 vcpu");

    world.skip_minutes(6 * DAY);
    assert_eq!(suggested(&mut world, 0.1)[0], "8 x 3.3/4.0/10.0");
    world.skip_minutes(DAY);
    assert_eq!(suggested(&mut world, 0.1)[0], "3 x 1.3/4.0/10.0");
}

#[test]
fn a_content_cluster_gets_a_disk_that_can_hold_a_dump_of_its_memory() {
    let mut world = small_hosts().running(content(5).of("4/4/10").up_to(10, 1, "6.5/5/15"), 5);
    assert_eq!(rounded(world.record().size().unwrap()), "5 x 4.0/4.0/12.0");
    assert_eq!(suggested(&mut world, 0.99)[..2], ["7 x 4.4/5.3/16.5", "8 x 3.8/4.7/14.2"]);
}

#[test]
fn suggestions_are_not_shown_if_the_limits_allow_one() {
    let mut world = small_hosts().running(container(5).of("4/4/10"), 5);
    suggested(&mut world, 0.9);
    let shown = |world: &World| {
        let application = world.zone.application(&the(SHOP)).unwrap();
        autoscaling::Cluster::of(&world.zone, application, &the("web")).unwrap().suggestions().len()
    };
    assert_eq!(shown(&world), 3);
    assert_eq!(shown(&world.limited_to(container(5).of("3/4/10").up_to(8, 1, "4/4/10"))), 0);
}

#[test]
fn applications_are_ranked_by_what_they_pay_for_and_do_not_use() {
    let mut world = roomy();
    world.deploy(BANK, [content(5).of("2/20/200")]);
    world.deploy(SHOP, [container(6).of("1/10/100"), content(4).of("2/20/200")]);
    world.deploy(CART, [content(2)]);
    world.sample_of(BANK, "db", reading(load(0.5, 0.45, 0.4)));
    world.sample_of(SHOP, "web", reading(load(0.2, 0.18, 0.16)));
    world.sample_of(SHOP, "db", reading(load(0.3, 0.27, 0.24)));

    let statistics = autoscaling::statistics(&world.zone, &world.samples, world.now);
    let show = |(id, usage): &(_, Usage)| format!("{id} wastes {} of {}", usage.unused_cost, usage.cost);
    let ranked = Vec::from_iter(statistics.most_wasteful.iter().map(show));
    assert_eq!(
        ranked,
        [
            format!("{SHOP} wastes 2.7724 of 3.64"),
            format!("{BANK} wastes 1.395 of 2.6"),
            format!("{CART} wastes 0 of 0")
        ]
    );
    let shop = statistics.most_wasteful[0].1.load();
    assert_eq!(format!("{:.4} {:.4} {:.4}", shop.cpu, shop.memory, shop.disk), "0.2571 0.2314 0.2057");
    assert_near(statistics.load_of_nodes.cpu, 8.6 / 24.0, 1e-9);
    assert_near(statistics.load_of_hosts.cpu, 8.6 / 1400.0, 1e-9);

    world.skip_minutes(61);
    assert_eq!(autoscaling::statistics(&world.zone, &world.samples, world.now).load_of_nodes.cpu, 0.0);
}
