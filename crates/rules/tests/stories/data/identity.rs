//! Folders that are lost or unknown, and agents that are copies.

use rules::agents::{self, Heartbeat, Strays};
use types::{FolderReport, Timestamp};
use zone::{MemberId, StrayFolder};

use super::*;

#[test]
fn a_blank_disk_is_replaced_only_while_another_copy_is_up() {
    for (cluster, fate) in [(content(2).run_with("caught_up role"), "dirty"), (content(2).run_with(""), "active")] {
        let mut world = World::holding(cluster);
        world.finds("h01-1", FolderReport::Present(the("1")));
        world.finds("h01-1", FolderReport::Absent);
        world.hear("h01-1", Report::DOWN);
        world.wait_minutes(5 * DAY);
        assert_eq!(world.states("h01-1"), fate);
    }
}

#[test]
fn a_peer_on_a_blank_disk_is_no_copy_whatever_it_reports() {
    let mut world = World::holding(content(2).run_with("caught_up role"));
    world.finds("h02-1", FolderReport::Missing);
    world.hear("h01-1", Report::DOWN);
    world.wait_minutes(DAY);
    assert_eq!(world.states("h01-1"), "active");
}

#[test]
fn a_folder_that_is_not_on_record_holds_its_host_and_can_be_taken_back() {
    let mut world = World::holding(content(1).run_with(""));
    let member = MemberId { application: the(SHOP), cluster: the("db"), index: 0 };
    let stray = StrayFolder { node: "later".into(), folder: the("7"), hostname: the("h05-1"), member, group: 0 };
    let strays = Some(Strays { has_any: true, folders: vec![stray] });
    let heartbeat = Heartbeat { host: the("h05"), status_message: None, nodes: Vec::new(), strays };
    world.attempt(|draft| heartbeat.take(draft, Timestamp::NEVER)).unwrap();
    assert!(guard::machine(&world.zone, &world.node("h05"), world.now).is_err());

    world.attempt(|draft| operations::recover(draft, &[the("later")])).unwrap();
    assert_eq!(world.states("h01-1 h05-1"), "inactive active");
    assert_eq!(world.node("h05-1").id, "later");
}

#[test]
fn a_second_agent_takes_over_only_once_the_first_has_fallen_silent() {
    let mut world = World::holding(content(1));
    let claim =
        |world: &mut World, instance: &str| world.run(|draft| agents::claim(draft, &the("h01"), &instance.into()));
    claim(&mut world, "first").unwrap();
    claim(&mut world, "second").unwrap_err();
    assert_eq!(spaced(agents::cloned_hosts(&world.zone, world.now)), "h01");
    world.skip_minutes(2);
    claim(&mut world, "second").unwrap();
    claim(&mut world, "first").unwrap_err();
}

#[test]
fn freed_names_are_used_again_oldest_first() {
    let mut world = World::new().and_hosts(1, host().pool(3));
    let names = [(); 5].map(|()| {
        let name = world.deploy(SHOP, [container(1)]).members[0].hostname.clone();
        world.remove_application(SHOP);
        world.must(Ready, name.as_str());
        name
    });
    assert_eq!(spaced(names), "h01-1 h01-2 h01-3 h01-1 h01-2");
}

#[test]
fn an_agent_that_has_run_beside_the_first_never_takes_over() {
    let mut world = World::holding(content(1));
    let claim = |world: &mut World, name: &str| world.run(|draft| agents::claim(draft, &the("h01"), &name.into()));
    claim(&mut world, "first").unwrap();
    claim(&mut world, "copy").unwrap_err();
    world.now = world.now + std::time::Duration::from_secs(15);
    let heartbeat = Heartbeat { host: the("h01"), status_message: None, nodes: Vec::new(), strays: None };
    world.attempt(|draft| heartbeat.take(draft, draft.now() + draft.settings().timing.silence)).unwrap();
    claim(&mut world, "copy").unwrap_err();
    world.restart();
    world.skip_minutes(HOUR);
    claim(&mut world, "copy").unwrap_err();
    claim(&mut world, "rebooted").unwrap();
}
