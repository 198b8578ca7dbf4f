//! Machines that are paid for and not on record.

use api::zone_v1 as wire;
use axum::extract::State;
use axum::response::Response;
use rules::balancing;
use rules::jobs::{self, Job, StrayError, Verdict};
use types::MachineId;
use zone::{Draft, Stray, Subject};

use super::outcome;
use crate::App;
use crate::http::{Answer, Segments, Write, json};

pub(super) async fn strays(State(app): State<App>) -> Response {
    let listed = app.engine.list_balancers().await;
    let (zone, now) = (app.engine.zone(), app.engine.now());
    let show = |Stray { machine, since }: &Stray| wire::Stray {
        id: machine.id.clone(),
        hostname: machine.hostname.clone(),
        flavor: machine.flavor.clone(),
        epoch: machine.epoch,
        since: (*since).into(),
        fate: match Job::named("MachineSweeper")
            .map_or(Verdict::Idle, |job| job.verdict(&zone, &Subject::Machine(machine.id.clone()), now))
        {
            Verdict::Waits(wait) => wait.obstacle.to_string(),
            Verdict::Due(_) | Verdict::Idle => "it is about to be destroyed".into(),
        },
    };
    json(&wire::Strays {
        machines: zone.memory().cloud.strays.values().map(show).collect(),
        warnings: listed
            .as_ref()
            .err()
            .map(|error| format!("load balancers cannot be listed: {error}"))
            .into_iter()
            .collect(),
        load_balancers: balancing::strays(&zone, listed.unwrap_or_default())
            .into_iter()
            .map(|it| (it.name, it.seed.trim_matches(':').into()))
            .collect(),
    })
}

pub(super) async fn adopt(write: Write, Segments(id): Segments<String>) -> Answer {
    settle(write, &id, "adopt", jobs::adopt).await
}

pub(super) async fn release(State(app): State<App>, write: Write, Segments(id): Segments<String>) -> Answer {
    let listed = app.engine.list_balancers().await.unwrap_or_default();
    let Some(stray) = balancing::strays(&app.engine.zone(), listed).into_iter().find(|it| it.name == id) else {
        return settle(write, &id, "release", jobs::release).await;
    };
    let rule = move |draft: &mut Draft| balancing::release(draft, stray);
    Ok(outcome(write.apply(format!("release the load balancer {id}"), rule).await?, Vec::new()))
}

async fn settle(
    write: Write,
    id: &str,
    verb: &str,
    rule: fn(&mut Draft, &MachineId) -> Result<(), StrayError>,
) -> Answer {
    let id: MachineId = id.parse()?;
    Ok(outcome(write.apply(format!("{verb} the machine {id}"), move |draft| rule(draft, &id)).await?, Vec::new()))
}
