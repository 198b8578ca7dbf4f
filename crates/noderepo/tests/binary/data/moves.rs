//! Moves of nodes whose services cannot hand their data over.

use serde_json::json;

use super::*;

#[test]
fn a_database_whose_host_becomes_the_spare_goes_on_with_its_data() {
    let home = Home::configured("zone.spare_hosts = 1\n[timing]\ngrace = '3s'\nredeploy = '2s'\nkeep_data = '1s'");
    let database = Database::new(&home);
    let fleet = Fleet::new(&home, 3);
    let node = deploy(&fleet, &database.sharded(1)).remove(0);
    let rows = database.served();
    let host = text(&node["host"]);
    let deploy_web = |name: &str, vcpu: u32| {
        let resources = json!({"vcpu": vcpu, "memory_gb": 2 * vcpu, "disk_gb": 10 * vcpu});
        let document = with(content(1), json!({"type": "container", "resources": resources}));
        let answer = fleet.server.put(&format!("/zone/v1/application/other.{name}.default"), &document).ok();
        text(&answer["nodes"][0]["host"]).to_owned()
    };
    assert_eq!(deploy_web("neighbour", 14), host);
    let busy = deploy_web("other", 8);
    let empty = ["h1", "h2", "h3"].into_iter().find(|&it| it != host && it != busy).unwrap();
    fleet.server.cli(&["retire", empty]).succeeded();
    await_that("the empty host is gone", || fleet.server.status(), |status| status["hosts"]["active"] == 2);

    // The database's host is now the emptiest, which makes it the spare.
    fleet.server.cli(&["remove", "other.neighbour.default"]).succeeded();

    database.assert_keeps(&fleet.server, &rows, 8);
    database.await_served(&rows);
    assert_eq!(database.empty_starts(), [0]);
}

#[test]
fn retire_status_and_explain_show_how_far_a_copy_has_come() {
    let home = Home::configured("zone.spare_hosts = 0\nrelocation.mb_per_second = 1");
    let database = Database::new(&home);
    let fleet = Fleet::new(&home, 2);
    deploy(&fleet, &database.sharded(1));
    let rows = database.served();
    let noise = Vec::from_iter(std::iter::repeat_with(|| fastrand::u8(..)).take(8_000_000));
    std::fs::write(fleet.folder("h1-1").join("data/noise"), noise).unwrap();

    let mut retire = Process::start(fleet.server.command(&["retire", "h1", "--wait"]));

    let progress = retire.stderr.wait_for("pass 1");
    ["being copied to h2", "% of 8 MB", "MB/s", "left"].iter().for_each(|words| assert_says(&progress, words));
    assert_says(fleet.server.cli(&["status"]).succeeded(), "% of 8 MB");
    assert_says(fleet.server.cli(&["explain", SHOP_ID]).succeeded(), "% of 8 MB");
    retire.stderr.wait_for("h1-1 has handed over its work");
    retire.finish().succeeded();
    database.await_served(&rows);
    assert_eq!(database.empty_starts(), [0]);
}

#[test]
fn a_node_stays_where_it_is_while_another_program_can_write_to_its_folder_or_the_new_host_lacks_its_program() {
    let home = Home::configured("zone.spare_hosts = 0");
    let database = Database::new(&home);
    let mut fleet = Fleet::new(&home, 2);
    deploy(&fleet, &database.sharded(1));
    let rows = database.served();
    let path = std::env::var("PATH").unwrap();
    fleet.restart_agent("h2", &[], "/nowhere");
    let log = std::fs::File::create(fleet.folder("h1-1").join("data/log")).unwrap();

    fleet.server.cli(&["retire", "h1"]).succeeded();
    fleet.explains("h1-1", "its host has no program sh");
    assert_eq!(database.starts().len(), 1);
    fleet.restart_agent("h2", &[], &path);
    fleet.explains("h1-1", "data/log open for writing although the service has stopped");
    database.await_served(&rows);
    drop(log);

    fleet.settled(SHOP_ID, 1, |node| node["host"] == "h2");
    database.await_served(&rows);
}

#[test]
fn a_database_that_was_started_by_hand_is_not_moved_off_the_spare() {
    let home = Home::configured("zone.spare_hosts = 1");
    let zone = Rehearsal::new(&home, 3);
    let small = |name| json!({"hostname": name, "vcpu": 16, "memory_gb": 64, "disk_gb": 1000});
    let recorded = |host| {
        json!({
            "application": SHOP_ID, "cluster": "db", "type": "content", "host": host,
            "vcpu": 2, "memory_gb": 8, "disk_gb": 50,
        })
    };
    zone.post("/zone/v1/hosts", &json!({"hosts": (["h4", "h5"].map(small)), "ready": true})).ok();
    zone.post("/zone/v1/hosts", &json!({"nodes": (["h1", "h2", "h3"].map(recorded))})).ok();
    assert!(["h1", "h2", "h3"].contains(&text(&zone.status()["spare_hosts"][0])));

    zone.advance(12, 2 * HOUR);

    let nodes = zone.get(&format!("/zone/v1/nodes?application={SHOP_ID}")).ok()["nodes"].take();
    assert_eq!((each(&nodes, "host"), each(&nodes, "state")), (vec!["h1", "h2", "h3"], vec!["active"; 3]));
    assert!(items(&nodes).iter().all(|node| node["retired"] == false), "{nodes}");
}

#[test]
fn a_resize_that_does_not_fit_on_the_hosts_loses_no_shard() {
    let home = Home::configured("zone.spare_hosts = 0\n[timing]\ngrace = '3s'\nkeep_data = '1s'");
    let database = Database::new(&home);
    let mut fleet = Fleet::new(&home, 2);
    deploy(&fleet, &database.sharded(2));
    let rows = database.served();
    // These records make the new hosts four times as large as the first two.
    fleet.server.post("/zone/v1/hosts", &hosts(3..=4, false)).ok();
    fleet.grow_to(4);

    // The zone may refuse the resize, put it off, or move the nodes with their data.
    let answer = fleet.server.put(SHOP, &with(database.sharded(2), json!({"resources": {"memory_gb": 128}})));
    assert!(answer.status < 500, "{answer:?}");

    database.assert_keeps(&fleet.server, &rows, 8);
    database.await_served(&rows);
    assert_eq!(database.empty_starts(), [0, 1]);
}
