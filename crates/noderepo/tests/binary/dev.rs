//! `dev`, and provider `local` behind it.

use serde_json::Value;

use crate::harness::*;

const ID: &str = "demo.hello.default";

/// A `dev` that has come up, and its address.
pub(crate) fn start(home: &Home, arguments: &[&str]) -> (Process, String) {
    let mut dev = Process::start(home.command(&[&["dev", "--listen", "127.0.0.1:0"], arguments].concat()));
    let greeting = dev.stdout.wait_for("is serving at");
    let address = greeting.split_once("http://").unwrap().1.trim_end_matches('.').into();
    dev.stdout.wait_for("Ctrl-C");
    (dev, address)
}

fn visit(address: &str) -> Result<String, String> {
    let client = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    client.get(format!("http://{address}:8080")).send().and_then(|it| it.text()).map_err(|error| error.to_string())
}

#[track_caller]
fn await_silence(addresses: &[String]) {
    eventually("no node answers", || addresses.iter().find_map(|it| visit(it).ok()).map_or(Ok(()), Err));
}

#[test]
fn dev_runs_a_service_moves_it_off_a_host_with_its_data_and_leaves_nothing_behind() {
    let home = Home::new();
    let before = home.list("");
    let (dev, address) = start(&home, &[]);
    let api = Api::new(&address, home.token.clone());
    let first = api.addresses(ID);
    assert_says(eventually("it answers", || visit(&first[0])), "Hello from host100-1.dev.internal");

    home.run(&["--server", &address, "retire", "host100.dev.internal"]).succeeded();
    let greeting = eventually("its peer knows of the move", || {
        visit(&first[1]).and_then(|greeting| if greeting.contains("host100-1") { Err(greeting) } else { Ok(greeting) })
    });
    assert_says(greeting, "members are host103-1.dev.internal, host101-1.dev.internal, host102-1.dev.internal.");
    let moved = eventually("it answers on its new host", || visit(&api.addresses(ID)[0]));
    assert_says(moved, "Hello from host103-1.dev.internal. This is visit 2 to node 0.");
    let last = [api.addresses(ID), first].concat();

    assert_says(dev.signal("INT").succeeded(), &format!("--server {address} status"));
    assert!(last.iter().all(|address| visit(address).is_err()));
    assert!(home.list("tmp").is_empty());
    assert_eq!(home.list(""), before);
}

#[test]
fn local_hosts_go_off_with_a_server_that_is_killed_and_come_back_with_their_data() {
    let flavor = format!("vcpu = 8\nmemory_gb = 8\ndisk_gb = 100\narchitecture = '{}'", types::Architecture::OWN);
    let defaults = format!("run_architecture = '{}'", types::Architecture::OWN);
    let home =
        Home::configured(&format!("[cloud]\nprovider = 'local'\n[flavors.small]\n{flavor}\n[defaults]\n{defaults}"));
    let server = home.serve();
    server.cli(&["deploy", &example("hello.toml")]).succeeded();
    let addresses = server.addresses(ID);
    assert_says(eventually("it answers", || visit(&addresses[0])), "visit 1 to");
    addresses.iter().skip(1).for_each(|address| drop(eventually("it answers", || visit(address))));

    server.kill();
    await_silence(&addresses[1..]);
    let server = home.serve();
    assert_says(eventually("it answers", || visit(&addresses[0])), "visit 2 to");
    server.stop();
}

#[test]
fn commands_beside_dev_need_no_token_and_see_the_application_that_it_was_given() {
    let home = Home::without_token();
    home.write("app.toml", "id = \"bank.ledger.default\"\nclusters.db = { type = \"content\", nodes = 2 }");
    let (dev, address) = start(&home, &["app.toml"]);

    let listed: Value = home.run(&["--server", &address, "apps", "--json"]).json();
    assert_eq!(each(&listed["applications"], "id"), ["bank.ledger.default"]);
    dev.signal("TERM").succeeded();
}

#[test]
fn dev_with_an_application_that_does_not_fit_says_why_and_leaves_no_zone_behind() {
    let home = Home::new();
    home.write("app.toml", "id = \"bank.ledger.default\"\nclusters.db = { type = \"content\", nodes = 50 }");
    assert_says(home.run(&["dev", "--listen", "127.0.0.1:0", "app.toml"]).failed(), "app.toml, line 2");
    assert!(home.list("tmp").is_empty());
}
