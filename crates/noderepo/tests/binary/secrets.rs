//! Secrets: who is given them, and where they are not kept.

use serde_json::{Value, json};

use crate::harness::*;

#[test]
fn a_secret_reaches_only_the_agent_that_needs_it_and_a_new_value_restarts_the_node() {
    let home = Home::patient();
    let fleet = Fleet::new(&home, 2);
    let mut document = service(1, "{{secret.release}}");
    document["clusters"]["db"]["run"]["ulimits"] = json!({"nofile": 777});
    assert_says(fleet.server.put(SHOP, &document).body.to_string(), "noderepo secrets set shop.search.default release");
    fleet.server.set_secret(SHOP_ID, "release", "open-sesame\n").succeeded();
    fleet.server.put(SHOP, &document).ok();
    fleet.settled(SHOP_ID, 1, |_| true);
    assert_says(fleet.server.set_secret(SHOP_ID, "release", "open-sesame").succeeded(), "already");
    assert_says(fleet.server.cli(&["secrets", "remove", SHOP_ID, "release"]).failed(), "is in use");
    assert_says(
        std::fs::read_to_string(format!("/proc/{}/limits", fleet.pid("h1-1").unwrap())).unwrap(),
        "files 777 777",
    );

    let is_given =
        |host| fleet.as_agent(host).get(&format!("/zone/v1/agent/{host}")).ok().to_string().contains("sesame");
    assert_eq!(["h1", "h2"].map(is_given), [true, false]);
    let shown = ["agent/h1", "secrets", "application/shop.search.default"]
        .map(|it| fleet.server.get(&format!("/zone/v1/{it}")).ok());
    let events = Value::from_iter(fleet.server.events("since=0&follow=false"));
    let files = home.list("data").into_iter().map(|name| format!("data/{name}"));
    let files = files.chain(["h1/assignment.json".into(), "h2/assignment.json".into()]);
    let stored = files.map(|name| String::from_utf8_lossy(&std::fs::read(home.path(&name)).unwrap()).into_owned());
    assert!(!stored.chain(shown.iter().chain([&events]).map(Value::to_string)).any(|text| text.contains("sesame")));

    fleet.server.set_secret(SHOP_ID, "release", "swordfish").succeeded();
    fleet.settled(SHOP_ID, 1, |_| starts(&fleet, "h1-1") == "open-sesame 0; swordfish 0; ");
}

#[test]
fn secrets_outlive_a_restart_and_are_listed_as_unreadable_under_another_key() {
    let home = Home::new();
    let server = home.serve();
    ["kept", "dropped"].into_iter().for_each(|name| drop(server.set_secret(SHOP_ID, name, "value").succeeded()));
    server.cli(&["secrets", "remove", SHOP_ID, "dropped"]).succeeded();
    assert_says(server.set_secret(SHOP_ID, "large", &"x".repeat(70_000)).failed(), "64 kB");
    server.stop();
    let readable = || {
        Vec::from_iter(
            items(&home.serve().get("/zone/v1/secrets").ok()["secrets"]).iter().map(|it| it["readable"] == true),
        )
    };
    assert_eq!(readable(), [true]);
    home.write("data/secrets-key", "another key");
    assert_eq!(readable(), [false]);
}
