//! Lists, which the server writes piece by piece.

use serde_json::{Value, json};

use crate::harness::*;

#[track_caller]
fn streamed(server: &Server, path: &str) -> Value {
    let response = server.request("GET", path).send().unwrap().error_for_status().unwrap();
    assert_eq!(response.content_length(), None, "{path} is too short to be streamed");
    response.json().unwrap()
}

#[test]
fn a_list_that_is_long_enough_to_be_streamed_is_whole_and_in_order() {
    let home = Home::new();
    let server = home.serve().with_hosts(400);
    let mut hostnames = Vec::from_iter((1..=400).map(|number| format!("h{number}")));
    hostnames.sort();

    assert_eq!(each(&streamed(&server, "/nodes/v2/node?recursive=true")["nodes"], "hostname"), hostnames);
    assert_eq!(each(&streamed(&server, "/zone/v1/hosts")["hosts"], "hostname"), hostnames);
}

#[test]
fn the_list_of_all_states_has_under_each_what_its_own_list_has() {
    let home = Home::new();
    let server = home.serve().with_hosts(100);
    server.post("/zone/v1/hosts", &hosts(101..=200, false)).ok();
    server.put("/nodes/v2/state/parked/h7", &Value::Null).ok();

    let all = streamed(&server, "/nodes/v2/state?recursive=true");

    let states = all["states"].as_object().unwrap();
    assert_eq!(
        Vec::from_iter(states.keys().cloned()).join(" "),
        "provisioned ready reserved active inactive dirty failed parked deprovisioned breakfixed"
    );
    for (state, listed) in states {
        assert_eq!(listed["url"], format!("http://{}/nodes/v2/state/{state}", server.address));
        assert_eq!(listed["nodes"], server.get(&format!("/nodes/v2/state/{state}?recursive=true")).ok()["nodes"]);
    }
    assert_eq!(["provisioned", "active", "parked"].map(|state| items(&states[state]["nodes"]).len()), [100, 99, 1]);
}

#[test]
fn the_lists_of_an_empty_zone_are_empty() {
    let home = Home::new();
    let server = home.serve();
    assert_eq!(server.get("/nodes/v2/node").ok(), json!({"nodes": []}));
    assert_eq!(server.get("/zone/v1/application").ok(), json!({"applications": []}));
    assert_eq!(server.get("/nodes/v2/state?recursive=true").ok()["states"]["breakfixed"]["nodes"], json!([]));
}

#[test]
fn pages_give_each_item_once_while_the_list_changes() {
    let home = Home::new();
    let server = home.serve().with_hosts(25);
    server.put("/nodes/v2/state/parked/h12", &Value::Null).ok();
    (0..3)
        .for_each(|number| drop(server.put(&format!("/zone/v1/application/shop.a{number}.default"), &content(9)).ok()));
    for (route, list, key) in
        [("nodes", "nodes", "hostname"), ("application", "applications", "id"), ("hosts", "hosts", "hostname")]
    {
        let whole = server.get(&format!("/zone/v1/{route}")).ok();
        let mut paged = Vec::new();
        let mut after = String::new();
        loop {
            let page = server.get(&format!("/zone/v1/{route}?limit=2&after={after}")).ok();
            paged.extend(each(&page[list], key).into_iter().map(String::from));
            let Some(next) = page["next"].as_str() else { break };
            after = next.into();
            if route == "hosts" {
                server.post("/zone/v1/hosts", &hosts([0], true)).ok();
            }
        }
        assert_eq!(paged, each(&whole[list], key));
    }
    assert_eq!(
        each(&server.get("/zone/v1/hosts?search=H2&limit=3&after=h20").ok()["hosts"], "hostname"),
        ["h21", "h22", "h23"]
    );
    assert_says(server.get("/zone/v1/hosts?limit=0").refused(400, "BAD_REQUEST"), "from 1 to 10000");
}
