//! Deploying over HTTP: the steps, and the status and code of each refusal.

use serde_json::{Value, json};

use crate::harness::*;

fn activate(server: &Server) -> Value {
    server.post(&format!("{SHOP}/activate"), &Value::Null).ok()
}

#[test]
fn what_is_prepared_stays_reserved_across_a_crash_until_it_is_activated() {
    let home = Home::new();
    let server = home.serve().with_hosts(4);
    let prepared = server.put(&format!("{SHOP}?activate=false"), &content(3)).ok();
    assert_eq!(prepared["status"], "reserved");
    assert_eq!(each(&prepared["nodes"], "state"), ["reserved"; 3]);

    server.kill();
    let server = home.serve();
    assert_eq!(server.get(SHOP).ok()["status"], "reserved");
    let activated = activate(&server);

    assert_eq!(activated["status"], "active");
    assert_eq!(each(&activated["nodes"], "state"), ["active"; 3]);
    assert_eq!(each(&activated["nodes"], "hostname"), each(&prepared["nodes"], "hostname"));
}

#[test]
fn activation_is_a_conflict_until_the_hosts_are_in_service() {
    let home = Home::configured("[zone]\nspare_hosts = 0");
    let server = home.serve().with_hosts(2);
    let prepared = server.put(&format!("{SHOP}?activate=false"), &content(2)).ok();
    let node = text(&prepared["nodes"][0]["hostname"]);
    server.post("/zone/v1/hosts", &hosts([3], false)).ok();
    server.patch_node(node, &json!({"parentHostname": "h3"})).ok();

    let answer = server.post(&format!("{SHOP}/activate"), &Value::Null);
    assert_says(answer.refused(409, "PARENT_HOST_NOT_READY"), "activate again once these are: h3");

    server.put("/nodes/v2/state/ready/h3", &Value::Null).ok();
    assert_eq!(activate(&server)["status"], "active");
}

#[test]
fn deploying_activating_or_removing_again_commits_nothing() {
    let home = Home::new();
    let server = home.serve().with_hosts(4);
    let first = server.put(SHOP, &content(3)).ok();
    for again in [server.put(SHOP, &content(3)).ok(), activate(&server)] {
        assert_eq!((&again["revision"], &again["nodes"]), (&first["revision"], &first["nodes"]));
        assert_eq!(again["changes"], json!([]));
    }

    let [removed, again] = [(); 2].map(|()| server.call("DELETE", SHOP, &Value::Null).ok());
    assert_eq!(again, json!({"revision": removed["revision"], "changes": [], "warnings": []}));
    server.get(SHOP).refused(404, "NOT_FOUND");
}

#[test]
fn each_kind_of_refusal_has_its_own_code_and_changes_nothing() {
    let home =
        Home::configured("[quota.tenants.shop]\nmax_cluster_size = 3\n[quota.tenants.poor]\nbudget_per_hour = 0.1");
    let server = home.serve().with_hosts(6);
    let revision = server.revision();

    server.put(SHOP, &content(4)).refused(400, "QUOTA_EXCEEDED");
    server.put("/zone/v1/application/poor.search.default", &content(3)).refused(400, "QUOTA_EXCEEDED");
    server.put(BANK, &content(7)).refused(400, "NODE_ALLOCATION_FAILURE");
    server.put("/zone/v1/application/shop", &content(3)).refused(400, "BAD_REQUEST");
    server.put(SHOP, &json!({"id": "shop.cart.default"})).refused(400, "BAD_REQUEST");
    server.post(&format!("{SHOP}/activate"), &Value::Null).refused(404, "NOT_FOUND");

    assert_eq!(server.revision(), revision);
    server.put(SHOP, &content(3)).ok();
}

#[test]
fn clients_that_race_for_the_last_room_are_never_given_the_same() {
    let home = Home::configured("[zone]\nspare_hosts = 0");
    let server = home.serve().with_hosts(2);
    let api = Api::clone(&server);
    let mut document = content(2);
    document["clusters"]["db"]["resources"]["vcpu"] = json!(20);

    let deploy = |client| api.put(&format!("/zone/v1/application/shop.app{client}.default"), &document).status;
    let mut statuses = std::thread::scope(|scope| {
        [1, 2, 3, 4, 5, 6].map(|client| scope.spawn(move || deploy(client))).map(|client| client.join().unwrap())
    });

    statuses.sort_unstable();
    assert_eq!(statuses, [200, 200, 200, 400, 400, 400]);
    server.assert_sound();
}
