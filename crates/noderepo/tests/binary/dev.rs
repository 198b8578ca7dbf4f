//! `dev`: a zone to look around in.

use crate::harness::*;

/// A `dev` that has come up, and its address.
fn start(home: &Home, arguments: &[&str]) -> (Process, String) {
    let mut dev = Process::start(home.command(&[&["dev", "--listen", "127.0.0.1:0"], arguments].concat()));
    let greeting = dev.stdout.wait_for("is serving at");
    let address = greeting.split_once("http://").unwrap().1.trim_end_matches('.').into();
    dev.stdout.wait_for("Ctrl-C");
    (dev, address)
}

#[test]
fn dev_comes_up_with_hosts_and_an_application_and_leaves_no_zone_behind() {
    let home = Home::new();
    let before = home.list("");
    let (dev, address) = start(&home, &[]);

    let status = home.run(&["--server", &address, "status"]).succeeded();
    assert_says(&status, "Hosts 12 active");
    assert_says(&status, "Nodes 7 active");
    assert_eq!(home.list("tmp").len(), 1);

    assert_says(dev.signal("INT").succeeded(), &format!("--server {address} status"));
    assert!(home.list("tmp").is_empty());
    assert_eq!(home.list(""), before);
}

#[test]
fn commands_beside_dev_need_no_token_and_see_the_application_that_it_was_given() {
    let home = Home::without_token();
    home.write("app.toml", "id = \"bank.ledger.default\"\nclusters.db = { type = \"content\", nodes = 2 }");
    let (_dev, address) = start(&home, &["app.toml"]);

    let listed = home.run(&["--server", &address, "apps", "--json"]).json();
    assert_eq!(each(&listed["applications"], "id"), ["bank.ledger.default"]);
}

#[test]
fn dev_with_an_application_that_does_not_fit_says_why_and_leaves_no_zone_behind() {
    let home = Home::new();
    home.write("app.toml", "id = \"bank.ledger.default\"\nclusters.db = { type = \"content\", nodes = 50 }");
    assert_says(home.run(&["dev", "--listen", "127.0.0.1:0", "app.toml"]).failed(), "app.toml, line 2");
    assert!(home.list("tmp").is_empty());
}
