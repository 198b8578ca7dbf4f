//! Setting up a run, and playing it from its first demand until the zone is at rest.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem::take;
use std::panic::resume_unwind;
use std::thread;
use std::time::Duration;

use cloud::{SimulatedBalancers, SimulatedCloud};
use rules::inventory::EntryError;
use rules::lifecycle::NodeError;
use rules::{inventory, lifecycle};
use types::{Agent, FlagId, Hostname, NodeType, Span};
use zone::{Draft, Node, Resources, Timing};

use crate::driver::Driver;
use crate::events::{Author, Event};
use crate::report::Totals;
use crate::rng::SeededRng;
use crate::scenario::flag;
use crate::server::Server;
use crate::simulation::Simulation;
use crate::time::BEGINNING;
use crate::world::World;
use crate::{CostBaselines, Report, Scenario};

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("host {row} of the table: {0}", row = .0.position + 1)]
    Hosts(#[from] EntryError),
    #[error("with a time of \"never\" in [timing], the zone could not recover from faults; give each a length")]
    Never,
    #[error(transparent)]
    ConfigServers(#[from] NodeError),
    #[error("the application is refused {0}")]
    Refused(String),
    #[error("cannot start the agents' runtime: {0}")]
    Runtime(#[from] std::io::Error),
}

/// Plays a scenario, and stops at the first violation. `progress` is told the share of the workload that is played.
pub fn run(scenario: Scenario, faults: bool, seed: u64, progress: impl Fn(f64) + Send) -> Result<Report, SetupError> {
    // A run has a runtime and a random generator of its own, and both belong to a thread.
    let outcome = thread::scope(|scope| scope.spawn(move || play(scenario, faults, seed, progress)).join());
    outcome.unwrap_or_else(|panic| resume_unwind(panic))
}

fn play(scenario: Scenario, faults: bool, seed: u64, progress: impl Fn(f64)) -> Result<Report, SetupError> {
    let Scenario { mut settings, hosts, config_servers, workload, upgrade, traffic } = scenario;
    settings.flag_overrides.entry(FlagId::fixed("max-hosts-per-hour")).or_insert(flag(u32::MAX.into()));
    let Timing { silence, grace, inactive, dirty, failed_stateless, failed_stateful, keep_data, .. } = settings.timing;
    if faults && [silence, grace, inactive, dirty, failed_stateless, failed_stateful, keep_data].contains(&Span::NEVER)
    {
        return Err(SetupError::Never);
    }
    let [first, last] = [workload.first(), workload.last()].map(|demand| demand.map_or(Duration::ZERO, |it| it.at));
    let start = BEGINNING + first;
    let workload_end = BEGINNING + last;
    let has_agents = workload.iter().filter_map(|it| it.request.as_ref()).any(|request| request.run.is_some());
    let mut simulation = Simulation {
        now: start,
        report: Report { baselines: CostBaselines::of(&settings, &workload), ..Report::default() },
        server: Server::new(settings, start),
        world: World { has_agents, ..World::default() },
        cloud: SimulatedCloud::new(seed),
        balancers: SimulatedBalancers::new(seed),
        stray_balancers: BTreeSet::new(),
        backups: VecDeque::new(),
        disk_events: Default::default(),
        starts: Vec::new(),
        calls_per_crash: 20 + workload.len() as u64 / 4,
        rng: SeededRng::new(seed),
        totals: Totals::default(),
        faults_end: if faults { workload_end } else { start },
        upgrade: upgrade.clone(),
        workload_end,
        workload: workload.into(),
        events: BTreeMap::new(),
        scheduled: 0,
        due_ticks: BTreeSet::new(),
        due_writes: BTreeSet::new(),
        last_commit: start,
        next_check: 0,
    };
    simulation.commit(Author::Operator, |draft| {
        inventory::enter_hosts(draft, &hosts, true, Agent::Operator)?;
        if config_servers { add_config_servers(draft) } else { Ok(()) }
    })?;
    let machines = simulation.server.zone.nodes().filter(|node| node.is_host());
    simulation.world.machines = machines.map(|host| (host.hostname.clone(), Default::default())).collect();
    for event in [Event::ResetCloud, Event::Deploy, Event::Fault, Event::Repair, Event::Backup] {
        simulation.schedule(start, event);
    }
    simulation.schedule(simulation.faults_end, Event::ResetCloud);
    if has_agents {
        simulation.schedule(start, Event::AgentFault);
    }
    upgrade.inspect(|(after, _)| simulation.schedule(start + *after, Event::Upgrade));
    traffic.into_iter().for_each(|traffic| simulation.schedule(start, Event::Measure(traffic.into())));

    let driver = Driver::new(simulation, seed)?;
    for step in 1..=100 {
        driver.run_until(start + (last - first) * step / 100);
        progress(f64::from(step) / 100.0);
    }
    settle(&driver);
    let Simulation { totals, report, server, cloud, .. } = &mut *driver.simulation();
    Ok(take(totals).close(take(report), &server.zone, cloud, start..workload_end))
}

/// Goes on without faults until the zone is at rest.
fn settle(driver: &Driver) {
    let run_for = |time: Duration| {
        let end = driver.simulation().now + time;
        driver.run_until(end);
    };
    while !driver.simulation().server.is_up && driver.simulation().report.violations.is_empty() {
        run_for(Duration::from_mins(1));
    }
    let deadline = driver.simulation().begin_settling();
    loop {
        run_for(Duration::from_hours(1));
        if driver.simulation().is_over(deadline) {
            break;
        }
    }
}

fn add_config_servers(draft: &mut Draft) -> Result<(), SetupError> {
    for (host, server) in [("cfghost1", "cfg1"), ("cfghost2", "cfg2"), ("cfghost3", "cfg3")] {
        let host = Node::new(Hostname::fixed(host), NodeType::ConfigHost, Resources::of_usual_host());
        let server = Node::new(Hostname::fixed(server), NodeType::Config, Resources::default());
        // As if an operator had bought it, so that the zone can give it back.
        let host = Node { id: host.hostname.as_str().into(), ..host };
        let server = Node { parent: Some(host.hostname.clone()), ..server };
        lifecycle::add(draft, vec![host, server], Agent::Operator)?;
    }
    Ok(())
}
