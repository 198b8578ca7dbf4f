//! TLS, and the refusal to go without it.

use crate::harness::*;

const ZONE: &str = "[server]\ntls_cert_file = 'server.pem'\ntls_key_file = 'server.key'\n";

#[test]
fn a_server_is_trusted_by_its_authority_and_takes_up_a_new_certificate_once_it_fits_its_key() {
    let home = Home::configured(ZONE);
    let old = Authority::new(&home, "old");
    let new = Authority::new(&home, "new");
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

fn serve_for_days(home: &Home, days: std::ops::Range<i64>) -> (Authority<'_>, Server<'_>) {
    let authority = Authority::new(home, "ca");
    authority.issue_for_days("server", days);
    (authority, home.serve())
}

fn status(home: &Home, server: &Server) -> Ran {
    home.run(&["status", "--server", &format!("https://{}", server.address), "--ca-file", "ca.pem"])
}

fn metrics(home: &Home, server: &Server) -> String {
    let api = Api::over_tls(server, &std::fs::read(home.path("ca.pem")).unwrap());
    api.request("GET", "/metrics").send().unwrap().text().unwrap()
}

/// The metrics of a server that has a certificate.
pub(crate) fn page() -> String {
    let home = Home::configured(ZONE);
    metrics(&home, &serve_for_days(&home, -1..90).1)
}

#[test]
fn a_certificate_that_is_about_to_expire_is_in_status_and_the_metrics_until_it_is_renewed() {
    let home = Home::configured(ZONE);
    let (authority, mut server) = serve_for_days(&home, -80..5);
    let days_left = |server: &Server| {
        let page = metrics(&home, server);
        let series = "noderepo_certificate_expiry_timestamp_seconds{purpose=\"server\"} ";
        let expiry: i64 = page.lines().find_map(|line| line.strip_prefix(series)).unwrap().parse().unwrap();
        (expiry - jiff::Timestamp::now().as_second()) / 86_400
    };
    assert_says(status(&home, &server).succeeded(), "renew server.tls_cert_file");
    assert!((3..=5).contains(&days_left(&server)));

    // A date after 2049 has another form in a certificate.
    authority.issue_for_days("server", -1..20_000);
    server.wait_for_log("certificate reloaded");

    assert!(!status(&home, &server).succeeded().contains("certificate"));
    assert!((19_998..=20_000).contains(&days_left(&server)));
}

#[test]
fn a_client_says_to_renew_an_expired_certificate_and_to_check_its_clock_for_an_early_one() {
    for (days, advice) in [(-90..-1, "renew the server's certificate"), (2..90, "correct this machine's clock")] {
        let home = Home::configured(ZONE);
        let (_, server) = serve_for_days(&home, days);
        let complaint = status(&home, &server).failed();
        assert!(!complaint.contains("--ca-file"), "{complaint}");
        assert_says(complaint, advice);
    }
}

#[test]
fn sighup_reloads_the_certificate() {
    let home = Home::configured(ZONE);
    let (_, mut server) = serve_for_days(&home, -1..90);
    status(&home, &server).succeeded();

    signal("HUP", server.pid());

    server.wait_for_log("certificate reloaded");
    status(&home, &server).succeeded();
}

#[test]
fn sighup_ends_neither_an_agent_nor_a_server_without_tls() {
    let home = Home::patient();
    let fleet = Fleet::new(&home, 1);

    [fleet.server.pid(), fleet.agent_pid("h1")].into_iter().for_each(|pid| signal("HUP", pid));

    let mut document = content(1);
    document["clusters"]["db"]["run"] = serde_json::json!({"command": ["sleep", "300"], "settle": "0s"});
    fleet.server.put(SHOP, &document).ok();
    fleet.settled(SHOP_ID, 1, |node| fleet.pid(text(&node["hostname"])).is_some());
}
