//! How holders move, and what a change says of them beforehand.

use rules::deployment;
use rules::deployment::Options;
use rules::forecast::{Reach, forecast};
use types::Fate;

use super::*;

#[test]
fn a_holder_whose_folder_cannot_be_copied_yet_stays_and_says_why() {
    for hooks in ["", "caught_up"] {
        let mut world = World::holding(content(2).run_with(hooks));
        world.retire("h01");
        world.wait_minutes(30 * DAY);
        assert_eq!(world.hosts("db"), "h01 h02");
        assert_says(world.stuck(), "is to be relocated, but its agent has not reported its data folder");
    }
}

#[test]
fn a_resize_that_does_not_fit_moves_no_such_holder_either() {
    let mut world = World::holding(content(1).run_with(""));
    world.add_hosts(1, host().of("64/256/4000"));
    world.deploy(SHOP, [content(1).run_with("").of("32/128/50")]);
    world.wait_minutes(30 * DAY);
    assert_eq!(world.hosts("db"), "h01");
}

#[test]
fn a_full_copy_goes_once_its_replacement_has_caught_up() {
    let mut world = World::holding(content(2).run_with("caught_up role"));
    world.retire("h01-1");
    world.hear("h03-1", BEHIND);
    world.wait_minutes(30 * DAY);
    assert_eq!(world.hosts("db"), "(h01) h02 h03");
    world.hear("h03-1", Report::HEALTHY);
    world.settle();
    assert_eq!((world.hosts("db"), world.grounds("h01-1")), ("h02 h03".into(), Ok(Grounds::Replicated)));
}

#[test]
fn a_node_drains_only_once_its_replacement_has_caught_up() {
    let mut world = World::holding(content(2).run_with("caught_up drain"));
    world.retire("h01-1");
    world.hear("h03-1", BEHIND);
    assert!(!rules::agents::may_drain(&world.zone, &world.node("h01-1")));
    world.hear("h03-1", Report::HEALTHY);
    assert!(rules::agents::may_drain(&world.zone, &world.node("h01-1")));
}

#[test]
fn a_node_that_is_only_allocated_stays_until_someone_says_that_it_is_drained() {
    let mut world = World::holding(content(2));
    let say = |world: &mut World| world.attempt(|draft| operations::mark_drained(draft, &[the("h01-1")]));
    assert_says(say(&mut world).unwrap_err(), "retire it first");
    world.retire("h01-1");
    world.wait_minutes(365 * DAY);
    assert_says(world.obstacle(job("RetiredExpirer"), "h01-1"), "data drained h01-1");
    say(&mut world).unwrap();
    world.settle();
    assert_eq!(world.grounds("h01-1"), Ok(Grounds::Drained));
}

#[test]
fn shrinking_or_declaring_data_disposable_needs_consent_and_the_data_is_still_kept_for_a_while() {
    let mut world = World::holding(content(3).run_with(""));
    assert_says(world.try_deploy(SHOP, [content(3).run_with("").copies("0")]).unwrap_err(), "give-up-data");
    assert_says(world.try_deploy(SHOP, [content(2).run_with("")]).unwrap_err(), "give-up-data");
    let options = Options { give_up_data: all("db"), ..Options::default() };
    world.attempt(|draft| deployment::deploy(draft, &the(SHOP), document([content(2).run_with("")]), options)).unwrap();
    world.settle();
    world.wait_minutes(3 * DAY);
    assert_eq!(world.states("h03-1"), "inactive");
    world.skip_minutes(DAY + HOUR);
    assert_eq!(world.grounds("h03-1"), Ok(Grounds::Consent));
}

#[test]
fn a_cluster_that_is_left_out_of_its_document_is_kept_until_it_is_discarded() {
    let mut world = World::holding(content(1));
    world.deploy(SHOP, [container(1)]);
    world.wait_minutes(365 * DAY);
    assert_eq!(world.states("h01-1"), "inactive");
    world.attempt(|draft| operations::discard(draft, &[the("h01-1")])).unwrap();
    assert_eq!((world.states("h01-1"), world.grounds("h01-1")), ("dirty".into(), Ok(Grounds::Consent)));
}

#[test]
fn a_retirement_says_how_each_holder_will_move_even_while_the_zone_is_paused() {
    let cases = [
        (content(2).run_with("caught_up role"), vec![Fate::Replace]),
        (content(2).run_with("drain"), vec![Fate::Drain]),
        (content(2).run_with(""), vec![Fate::Relocate]),
        (content(2), vec![Fate::Drain]),
        (content(2).run_with("").copies("0"), vec![]),
    ];
    for (cluster, expected) in cases {
        let mut world = World::holding(cluster);
        world.run(|draft| operations::pause(draft, "an audit"));
        let fates = |world: &mut World, change: fn(&mut zone::Draft)| {
            let before = world.zone.clone();
            world.run(change);
            let found = forecast(&before, &world.zone, &world.changes.notes(), Reach::Trial, world.now);
            Vec::from_iter(found.iter().map(|it| it.fate))
        };
        assert_eq!(fates(&mut world, |draft| drop(operations::retire(draft, &[the("h01")], true))), expected);
        assert_eq!(fates(&mut world, operations::resume), expected);
    }
}

#[test]
fn replicas_in_groups_are_not_taken_for_full_copies() {
    let mut world = World::holding(content(4).in_groups(2).run_with("caught_up role"));
    world.retire("h01");
    assert_says(world.stuck(), "is to be relocated");
}

#[test]
fn a_node_that_leaves_as_its_data_is_declared_disposable_is_still_kept_for_keep_data() {
    let mut world = World::holding(content(2).run_with(""));
    let (options, smaller) =
        (Options { give_up_data: all("db"), ..Options::default() }, content(1).run_with("").copies("0"));
    world.attempt(|draft| deployment::deploy(draft, &the(SHOP), document([smaller]), options)).unwrap();
    world.wait_minutes(1);
    world.wait_minutes(3 * DAY);
    assert_eq!(world.states("h02-1"), "inactive");
}

#[test]
fn a_change_that_makes_a_host_the_spare_lists_the_holders_on_it() {
    let mut world = World::holding(content(2).managed()).configured(|it| it.spare_hosts = 1);
    world.hear("h01-1 h02-1", Report::HEALTHY);
    let before = world.zone.clone();
    world.rewrite("h01", |host| host.resources.amounts = amounts("64/256/4000/10"));
    assert_eq!(spaced(world.zone.spare_hosts()), "h01");
    let found = forecast(&before, &world.zone, &[], Reach::Trial, world.now);
    assert_eq!(spaced(found.iter().map(|it| &it.node.hostname)), "h01-1");
}
