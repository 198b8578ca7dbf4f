//! Zones that go on from a backup, or from an old copy of their store.

use serde_json::json;

use super::*;

#[test]
fn a_restored_zone_neither_starts_a_node_whose_data_has_moved_nor_wipes_the_folder_that_has_it() {
    let home = home_with("grace = '3s'\nkeep_data = '1s'");
    let database = Database::new(&home);
    let mut fleet = Fleet::new(&home, 2);
    let old = deploy(&fleet, &with(database.replicated(1), json!({"run": {"hooks": {"drain": ["true"]}}}))).remove(0);
    let old_folder = fleet.folder(text(&old["hostname"]));
    fleet.server.cli(&["backup", "zone.backup"]).succeeded();
    fleet.server.cli(&["retire", text(&old["host"]), "--deprovision"]).succeeded();
    fleet.settled(SHOP_ID, 1, |node| node["host"] != old["host"]);
    await_that("the old folder is wiped", || old_folder.exists(), |exists| !exists);
    let rows = database.served();
    let starts = database.starts();

    fleet.restart_server(|| {
        std::fs::rename(home.path("data"), home.path("lost")).unwrap();
        home.run(&["restore", "zone.backup", "--config", "zone.toml", "--data", "data"]).succeeded();
        std::fs::copy(home.path("lost/secrets-key"), home.path("data/secrets-key")).unwrap();
    });
    database.assert_keeps(&fleet.server, &rows, 5);
    assert_eq!(database.starts(), starts, "a node was started while the zone was paused");

    fleet.server.cli(&["resume"]).succeeded();
    database.assert_keeps(&fleet.server, &rows, 6);
    assert_eq!(database.empty_starts(), [0, 1]);
}

#[test]
fn an_old_copy_of_the_store_destroys_none_of_the_machines_that_were_bought_since() {
    let home = Home::configured(&format!(
        "timing = {{ silence = '1s', grace = '1s' }}\n[cloud]\nprovider = 'exec'\ncommand = [{:?}]\ncatalog = {:?}",
        example("cloud/provider.py"),
        example("cloud/flavors.csv"),
    ));
    let buy = |application: &str, nodes: usize, machines: usize| {
        let server = home.serve();
        server.put(application, &with(content(nodes), json!({"resources": {"vcpu": 4}})));
        await_that("the machines are bought", || ledger(&home), |ledger| ledger.len() == machines);
        server.stop();
    };
    buy(SHOP, 1, 1);
    copy_folder(&home.path("data"), &home.path("old-copy"));
    buy(BANK, 2, 3);

    std::fs::remove_dir_all(home.path("data")).unwrap();
    std::fs::rename(home.path("old-copy"), home.path("data")).unwrap();
    let server = home.serve();

    throughout(5, || {
        server.cli(&["jobs", "run", "MachineSweeper"]).succeeded();
        assert_eq!(each(&ledger(&home).into(), "state"), ["running"; 3]);
    });
    let listed = server.cli(&["machines"]).succeeded();
    assert!(listed.contains("m-2") && listed.contains("m-3"), "{listed}");
}
