//! Starting a zone again in another way than it was started before.

use crate::harness::*;

fn serve_with<'a>(home: &'a Home, flag: &str) -> Server<'a> {
    let mut command = home.serve_command();
    command.arg(flag);
    Server::start(home, command)
}

#[test]
fn a_zone_does_not_change_its_environment_unless_that_is_meant() {
    let home = Home::new();
    home.serve().with_hosts(2).stop();
    home.write("zone.toml", "[zone]\nenvironment = 'dev'");
    assert_says(
        home.refusal_to_serve(),
        "has environment prod, infrastructure tenant infrastructure and provider none, and",
    );

    serve_with(&home, "--change-zone").stop();
    assert_eq!(home.serve().status()["environment"], "dev");
}

#[test]
fn a_lost_token_is_replaced_by_whoever_has_the_data_folder() {
    let home = Home::new();
    let mut command = home.serve_command();
    command.env("NODEREPO_TOKEN", "lost");
    Server::start(&home, command).stop();

    let server = serve_with(&home, "--new-token");
    server.get("/zone/v1/status").ok();
    server.with_token(Some("lost")).get("/zone/v1/status").refused(401, "UNAUTHORIZED");
}

#[test]
fn a_write_that_is_sent_again_with_its_key_is_carried_out_once_even_after_a_crash() {
    let home = Home::new();
    let send = |server: &Server, method, path: &str, key| {
        let answer = server.request(method, path).header("Idempotency-Key", key).send().unwrap();
        (answer.status().as_u16(), answer.json::<serde_json::Value>().unwrap())
    };
    let restart = "/nodes/v2/command/restart?hostname=h1-1";
    let token = "/zone/v1/tokens/ci?role=reader";
    let server = home.serve().with_hosts(2);
    server.put(SHOP, &content(1)).ok();
    let first = [send(&server, "POST", restart, "a"), send(&server, "POST", "/zone/v1/pause", "a")];
    assert_eq!(send(&server, "POST", restart, "a"), first[0]);
    assert_eq!(send(&server, "POST", token, "b").0, 200);
    server.post("/zone/v1/resume", &serde_json::Value::Null).ok();
    server.kill();

    let server = home.serve();
    assert_eq!([send(&server, "POST", restart, "a"), send(&server, "POST", "/zone/v1/pause", "a")], first);
    assert_eq!((&server.node("h1-1")["restartGeneration"], &server.status()["paused"]), (&1.into(), &false.into()));
    assert_says(send(&server, "POST", token, "b").1.to_string(), "was carried out as revision");
    send(&server, "POST", restart, "c");
    assert_eq!(server.node("h1-1")["restartGeneration"], 2);
}
