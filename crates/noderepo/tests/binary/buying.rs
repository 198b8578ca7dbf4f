//! Zones that buy their hosts, from the command line.

use serde_json::{Value, json};

use crate::harness::*;

fn buying_from(provider: &str) -> Home {
    Home::configured(&format!("[cloud]\ncatalog = {:?}\n{provider}\n", example("cloud/flavors.csv")))
}

fn with_ledger(ledger: &Value) -> Home {
    let home = buying_from(&format!("provider = 'exec'\ncommand = [{:?}]", example("cloud/provider.py")));
    home.write("ledger.json", ledger.to_string());
    home
}

#[test]
fn a_plan_shows_what_would_be_bought_and_a_deployment_waits_until_it_has_come() {
    let home = buying_from("provider = 'simulated'");
    let server = home.serve();
    let file = example("cloud/search.toml");
    let plan = server.cli(&["plan", &file]).succeeded();
    assert_says(&plan, "+ buy 3 hosts small $0.2 an hour each");
    assert_says(&plan, "Cost: +$0.60 an hour");
    assert_eq!(server.status()["hosts"], json!({}));

    assert_says(server.cli(&["deploy", &file]).succeeded(), "with 3 nodes.");
    assert_eq!(each(&server.get(SHOP).ok()["nodes"], "state"), ["active"; 3]);
    assert_says(server.cli(&["status"]).succeeded(), "Cost $0.60 an hour");
}

#[test]
fn a_deployment_that_waits_is_answered_with_202_and_explains_itself() {
    let home = with_ledger(&json!({}));
    let server = home.serve();
    let answer = server.put(SHOP, &content(2));
    assert_eq!((answer.status, text(&answer.body["status"])), (202, "waiting"));
    assert_says(server.cli(&["explain", "shop.search.default"]).succeeded(), "waits for 2 hosts");
    assert_says(server.cli(&["apps"]).succeeded(), "waiting");
}

#[test]
fn a_final_refusal_ends_the_command_with_1_and_shows_on_the_application() {
    let home = with_ledger(&json!({"sold_out": ["small", "medium", "large", "huge"]}));
    let server = home.serve();
    assert_says(server.cli(&["deploy", &example("cloud/search.toml")]).failed(), "every flavor that fits is sold out");
    assert_eq!(server.get(SHOP).ok()["status"], "refused");
    assert_says(server.cli(&["status"]).succeeded(), "a deployment of shop.search.default was given up");
}

#[test]
fn a_rehearsal_never_runs_the_provider() {
    let home = with_ledger(&json!({}));
    let server = home.rehearse();
    server.put(SHOP, &content(1));
    server.cli(&["jobs", "run", "HostResumeProvisioner"]).succeeded();
    assert_eq!(items(&server.node("host100.zone.internal")["ipAddresses"]).len(), 1);
    assert_eq!(std::fs::read_to_string(home.path("ledger.json")).unwrap(), "{}");
}

#[test]
fn a_zone_that_has_hosts_does_not_start_with_another_provider() {
    let home = with_ledger(&json!({}));
    let server = home.serve();
    server.put(SHOP, &content(1));
    server.stop();
    home.write("zone.toml", "");
    assert_says(home.refusal_to_serve(), "provider exec, and would now have");
}

#[test]
fn a_machine_of_another_epoch_is_listed_and_can_be_adopted() {
    let home = with_ledger(&json!({}));
    let mut server = home.serve();
    let mut events = server.events("");
    server.put(SHOP, &content(1));
    events.find(|event| event["changes"].to_string().contains("delivered")).unwrap();
    server.stop();
    let mut ledger: Value = serde_json::from_slice(&std::fs::read(home.path("ledger.json")).unwrap()).unwrap();
    let mut stray = ledger["machines"][0].clone();
    stray["id"] = "m-9".into();
    stray["token"] = "t".into();
    stray["hostname"] = "old".into();
    stray["epoch"] = 0.into();
    ledger["machines"].as_array_mut().unwrap().push(stray);
    home.write("ledger.json", ledger.to_string());

    server = home.serve();
    server.cli(&["jobs", "run", "MachineSweeper"]).succeeded();
    assert_says(server.cli(&["machines"]).succeeded(), "m-9 old small");
    assert_says(server.cli(&["status"]).succeeded(), "adopt or release it");
    assert_says(server.cli(&["machines", "release", "m-1"]).failed(), "no stray machine m-1");
    server.cli(&["machines", "adopt", "m-9"]).succeeded();
    assert_eq!(server.node("old")["state"], "parked");
}
