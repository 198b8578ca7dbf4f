//! Machines that are paid for and not on record.

use api::zone_v1 as wire;
use api::zone_v1::Outcome;
use rules::balancing;
use rules::jobs::{self, Job, Verdict};
use types::MachineId;
use zone::{Stray, Subject};

use crate::http::{Answer, App, Path, Reply, Write, json};

pub(super) async fn strays(app: App) -> Reply<wire::Strays> {
    let listed = app.engine.list_balancers().await;
    let zone = app.engine.zone();
    let now = app.engine.now();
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
    let warnings =
        Vec::from_iter(listed.as_ref().err().map(|error| format!("load balancers cannot be listed: {error}")));
    let balancers = balancing::strays(&zone, listed.unwrap_or_default()).into_iter();
    let load_balancers = balancers.map(|it| (it.name, it.seed.trim_matches(':').into())).collect();
    json(&wire::Strays { machines: zone.memory().cloud.strays.values().map(show).collect(), warnings, load_balancers })
}

pub(super) async fn adopt(write: Write, Path(id): Path<MachineId>) -> Answer<Outcome> {
    write.outcome(format!("adopt the machine {id}"), move |draft| jobs::adopt(draft, &id)).await
}

/// The path names either a machine or a load balancer.
pub(super) async fn release(app: App, write: Write, Path(name): Path<String>) -> Answer<Outcome> {
    let listed = app.engine.list_balancers().await.unwrap_or_default();
    if let Some(stray) = balancing::strays(&app.engine.zone(), listed).into_iter().find(|it| it.name == name) {
        let what = format!("release the load balancer {name}");
        return write.outcome(what, move |draft| balancing::release(draft, stray)).await;
    }
    let id: MachineId = name.parse()?;
    write.outcome(format!("release the machine {id}"), move |draft| jobs::release(draft, &id)).await
}
