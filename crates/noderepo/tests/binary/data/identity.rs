//! Hosts and folders that are not the ones that the zone knows by their names.

use serde_json::json;

use super::*;

#[test]
fn a_member_whose_disk_is_blank_is_replaced_and_never_starts_as_the_member_that_it_was() {
    let home = home_with("grace = '2s'");
    let database = Database::new(&home);
    let mut fleet = Fleet::new(&home, 4);
    let hooks = json!({"join": ["touch", "{{folder.data}}/has-joined"]});
    let document =
        with(database.replicated(3), json!({"quorum": true, "replace_after": "10m", "run": {"hooks": hooks}}));
    let first = deploy(&fleet, &document);
    await_that("all have started", || database.starts(), |starts| starts.len() == 3);

    fleet.replace_disk(text(&first[0]["host"]));

    eventually("its data is reported lost", || {
        assert_eq!(database.starts().len(), 3, "the old member was started again");
        let copy = fleet.server.get("/zone/v1/data").ok()["copies"][0].take();
        if copy["lost"] == true { Ok(()) } else { Err(copy.to_string()) }
    });
    fleet.server.put(SHOP, &with(document, json!({"replace_after": "5s"}))).ok();
    let fourth = await_that("a fourth start", || database.starts(), |starts| starts.len() > 3).remove(3);
    assert_eq!(fourth.index, 3, "the old member was started again");
    assert!(fourth.folder.join("has-joined").exists());
    fleet.settled(SHOP_ID, 3, |node| node["index"] != first[0]["index"]);
    assert_eq!(database.empty_starts(), [0, 1, 2, 3]);
}

#[test]
fn the_clone_of_a_host_runs_nothing_and_is_named_in_the_status() {
    let home = Home::patient();
    let database = Database::new(&home);
    let mut fleet = Fleet::new(&home, 1);
    deploy(&fleet, &database.sharded(1));
    let rows = database.served();
    fleet.kill_host("h1");
    copy_folder(&home.path("h1"), &home.path("h2"));
    fleet.start("h1");
    await_that("the original runs again", || database.starts(), |starts| starts.len() == 2);
    fleet.settled(SHOP_ID, 1, |_| true);
    let original = database.running();

    fleet.start_as("h2", "h1");

    eventually("the status names the host", || {
        assert_eq!(database.running(), original);
        let status = fleet.server.cli(&["status"]).succeeded();
        if status.contains("a second agent has the identity of h1") { Ok(()) } else { Err(status) }
    });
    throughout(4, || assert_eq!(database.running(), original));
    assert_eq!((database.starts().len(), database.served()), (2, rows));
}
