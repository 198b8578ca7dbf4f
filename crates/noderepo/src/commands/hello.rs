//! `hello`: the service that `dev` runs, so that there is one on a machine where nothing is installed.
//!
//! The service uses only what any service is given: its address, its data folder and the list of its peers.

use std::io::Write;
use std::path::Path;

use api::zone_v1::Member;
use axum::Router;
use axum::routing::get;

use crate::problem::Problem;

pub(super) async fn run(port: u16) -> Result<(), Problem> {
    let address = variable("NODE_ADDRESS").parse::<std::net::IpAddr>();
    let address = address.map_err(|_| Problem::new("this is for an agent to run; try `noderepo dev`"))?;
    let routes =
        Router::new().route("/", get(async || greet().map_err(|error| error.to_string()))).route("/health", get(()));
    axum::serve(tokio::net::TcpListener::bind((address, port)).await.map_err(Problem::new)?, routes)
        .await
        .map_err(Problem::new)
}

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_default()
}

fn greet() -> std::io::Result<String> {
    let mut visits =
        std::fs::File::options().create(true).append(true).open(Path::new(&variable("NODE_DATA")).join("visits"))?;
    visits.write_all(b"|")?;
    let members: Vec<Member> = serde_json::from_slice(&std::fs::read(variable("NODE_MEMBERS_FILE"))?)?;
    let members = Vec::from_iter(members.into_iter().map(|member| member.hostname));
    let greeting = variable("GREETING");
    let own = variable("NODE_HOSTNAME");
    let index = variable("NODE_INDEX");
    let count = visits.metadata()?.len();
    Ok(format!(
        "{greeting} from {own}. This is visit {count} to node {index}. The members are {}.\n",
        types::listed(members)
    ))
}
