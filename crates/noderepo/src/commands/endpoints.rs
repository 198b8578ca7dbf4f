//! `endpoints`.

use std::process::ExitCode;

use api::Client;
use api::zone_v1::{Availability, EndpointCheck, EndpointChecks, EndpointSummary, Endpoints};
use cloud::Haproxy;
use types::{ApplicationId, BalancerState, EndpointStatus, listed};

use crate::arguments::{self, EndpointsAction};
use crate::files::ZoneFile;
use crate::output::{Output, cell, table};
use crate::problem::Problem;

pub(super) async fn run(
    client: impl Fn() -> Result<Client, Problem>,
    arguments: arguments::Endpoints,
    output: &Output,
) -> Result<ExitCode, Problem> {
    match arguments.action {
        Some(EndpointsAction::Check { application }) => return check(&client()?, &application, output).await,
        Some(EndpointsAction::Haproxy { config, servers }) => {
            let absent = || Problem::new(format!("{} has no load_balancers.ports; add those first", config.display()));
            let balancing = ZoneFile::read(Some(&config))?.settings.balancing;
            let ports = balancing.ports.ok_or_else(absent)?;
            let ports = (ports.min()..=ports.max()).filter_map(|port| port.try_into().ok());
            let sections = Vec::from_iter(ports.map(|port| Haproxy::section(port, servers))).join("\n");
            let sections = format!("{}\n{sections}", Haproxy::global_section(balancing.drain));
            output.show(&serde_json::json!({"configuration": sections}), |_| sections.clone());
        }
        None => list(&client()?, arguments.application.as_ref(), output).await?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn list(client: &Client, application: Option<&ApplicationId>, output: &Output) -> Result<(), Problem> {
    let row = |EndpointSummary { application, name, state, address, role, nodes, leaving, .. }: &EndpointSummary| {
        [
            application.to_string(),
            name.to_string(),
            state.to_string(),
            cell(address),
            cell(role),
            listed(nodes),
            listed(leaving),
        ]
    };
    let found = client.endpoints(application).await?;
    if let Some(id) = application.filter(|_| found.endpoints.is_empty()) {
        client.application(id).await?;
    }
    output.show(&found, |Endpoints { endpoints }| match endpoints.is_empty() {
        true => "There are no endpoints. A cluster asks for one with an `endpoint` table.".into(),
        false => {
            table(["APPLICATION", "NAME", "STATE", "ADDRESS", "ROLE", "NODES", "LEAVING"], endpoints.iter().map(row))
        }
    });
    Ok(())
}

async fn check(client: &Client, application: &ApplicationId, output: &Output) -> Result<ExitCode, Problem> {
    let active =
        client.endpoints(Some(application)).await?.endpoints.into_iter().filter(|it| it.state == BalancerState::Active);
    let endpoints =
        active.map(|it| EndpointCheck { name: it.name, url: None, address: None, canonical_name: None }).collect();
    let answer = client.check_endpoints(application, &EndpointChecks { endpoints }).await?;
    output.show(&answer, |Availability { status, message }| format!("{status}: {message}."));
    Ok(super::exit_code(answer.status == EndpointStatus::Available))
}
