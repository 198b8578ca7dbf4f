//! `/openapi.json`, and requests that are generated from it.

use crate::harness::*;

/// Only `POST /nodes/v2/node` may answer with 500, and a stream of events must end.
const CONFIGURATION: &str = r#"
[parameters]
follow = "false"

[[operations]]
include-name = "POST /nodes/v2/node"
checks.not_a_server_error.expected-statuses = ["2xx", "4xx", 500]
"#;

#[test]
#[ignore = "needs schemathesis: scripts/test-services api"]
fn no_generated_request_breaks_the_server_and_every_answer_is_as_described() {
    let home = Home::new();
    let server = home.serve().with_example_application();
    home.write("schemathesis.toml", CONFIGURATION);
    let mut command = home.program(&std::env::var("SCHEMATHESIS").unwrap());
    command.args(["run", &format!("http://{}/openapi.json", server.address), "--seed", "1", "--no-color"]);
    command.args(["--header", &format!("Authorization: Bearer {}", home.token.as_ref().unwrap())]);
    command.args(["--checks", "not_a_server_error,content_type_conformance,response_schema_conformance"]);
    command.args(["--phases", "examples,fuzzing", "--max-examples", "20", "--suppress-health-check", "all"]);
    assert!(command.status().unwrap().success());

    server.assert_sound();
    let log = server.stop();
    assert_eq!(log.iter().find(|entry| entry["level"] == "ERROR"), None);
    home.serve().assert_sound();
}
