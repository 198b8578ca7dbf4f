//! Starting a zone again in another way than it was started before.

use serde_json::json;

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
fn a_misspelt_dry_run_is_not_a_real_one_even_where_unknown_parameters_are_ignored() {
    let home = Home::new();
    let server = home.serve().with_hosts(1);
    let refusal = server.post("/nodes/v2/command/reboot?dryRun=true", &json!({})).refused(400, "BAD_REQUEST");
    assert_says(refusal, "did you mean 'dry_run'?");
}
