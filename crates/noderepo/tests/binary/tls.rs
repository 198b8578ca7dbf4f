//! TLS, and the refusal to go without it.

use crate::harness::*;

const ZONE: &str = "[server]\ntls_cert_file = 'server.pem'\ntls_key_file = 'server.key'\n";

#[test]
fn a_server_is_trusted_by_its_authority_and_takes_up_a_new_certificate_once_it_fits_its_key() {
    let home = Home::configured(ZONE);
    let (old, new) = (Authority::new(&home, "old"), Authority::new(&home, "new"));
    old.issue("server");
    let mut server = home.serve();
    let url = format!("https://{}", server.address);
    let status = |authority: &str| home.run(&["status", "--server", &url, "--ca-file", authority]);
    status("old.pem").succeeded();
    assert_says(status("new.pem").failed(), "cannot trust");
    assert_says(status("zone.toml").failed(), "name a file in PEM format");
    assert_says(server.cli(&["status"]).failed(), "https://");

    new.issue("next");
    std::fs::rename(home.path("next.pem"), home.path("server.pem")).unwrap();
    server.wait_for_log("the new certificate and key cannot be used, so the old ones are");
    status("old.pem").succeeded();
    std::fs::rename(home.path("next.key"), home.path("server.key")).unwrap();
    server.wait_for_log("certificate reloaded");
    status("new.pem").succeeded();
    status("old.pem").failed();
}

#[test]
fn a_server_does_not_listen_beyond_loopback_in_clear_text_or_start_with_half_a_pair() {
    let home = Home::configured(ZONE);
    assert_says(home.refusal_to_serve(), "server.pem");
    home.write("zone.toml", "[server]\ntls_cert_file = 'server.pem'\n");
    assert_says(home.refusal_to_serve(), "line 2: a certificate needs its key");

    // No machine has this address, so the server could not listen there even if it were willing.
    let serve = || home.run(&["serve", "--config", "zone.toml", "--data", "data", "--listen", "192.0.2.1:0"]).failed();
    home.write("zone.toml", "");
    assert_says(serve(), "in clear text");
    home.write("zone.toml", "server.behind_proxy = true");
    assert_says(serve(), "cannot listen on");
}
