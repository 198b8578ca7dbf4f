//! Members that join and leave a quorum.

use serde_json::json;

use super::*;

#[test]
fn a_member_that_is_not_forgotten_yet_still_counts_as_a_voter() {
    let home = Home::patient();
    let database = Database::new(&home);
    let fleet = Fleet::new(&home, 4);
    let hooks = json!({"forget": ["test", "-e", home.path("may-forget")], "drain": ["true"]});
    let first = deploy(&fleet, &with(database.replicated(3), json!({"quorum": true, "run": {"hooks": hooks}})));
    let leaving = text(&first[0]["host"]);

    fleet.server.cli(&["retire", leaving, "--deprovision"]).succeeded();
    await_that("a fourth member runs", || database.running(), |running| running.len() == 4);

    // A majority of four voters is three, even after the gate has let one more stop.
    throughout(6, || {
        fleet.server.run_jobs();
        let may_stop = fleet.server.nodes_in(SHOP_ID, "active").iter().any(|node| fleet.server.may_stop(node));
        let running = database.running().len();
        assert!(running - usize::from(may_stop) >= 3, "{running} voters run, and one more may stop: {may_stop}");
    });

    home.write("may-forget", "");
    fleet.settled(SHOP_ID, 3, |node| node["host"] != leaving && fleet.server.may_stop(node));
}

#[test]
fn shrinking_a_quorum_again_removes_the_new_member_that_never_caught_up() {
    let home = plain_home();
    let mut zone = Rehearsal::new(&home, 7);
    zone.put(SHOP, &quorum(3)).ok();
    zone.advance(2, MINUTE);
    let founders = members(&zone, SHOP_ID);
    zone.put(SHOP, &quorum(5)).ok();
    zone.lagging.insert(members(&zone, SHOP_ID).remove(3).1);
    zone.advance(3, MINUTE);
    assert_eq!(members(&zone, SHOP_ID).len(), 4);

    zone.put(SHOP, &quorum(3)).ok();
    zone.advance(4, HOUR);

    assert_eq!(members(&zone, SHOP_ID), founders);
    assert!(zone.nodes_in(SHOP_ID, "active").iter().all(|node| zone.may_stop(node)));
}
