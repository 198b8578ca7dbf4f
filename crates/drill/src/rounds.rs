//! The course of a drill: a fault, the recovery, and a count of what is lost, again and again.

use std::collections::BTreeSet;
use std::time::Duration;

use api::Client;
use api::zone_v1::Node;
use tokio::time::{Instant, sleep};
use types::{ClusterId, Copies, Hostname};

use crate::Error;
use crate::director::Director;
use crate::load::Clients;
use crate::plan::{Fault, Load, Plan};
use crate::report::{Report, Round};
use crate::site::Site;

/// A record counts as lost once it has been missed this many times in a row, so that a replica may lag a little.
const READINGS: u32 = 10;
const BETWEEN_READINGS: Duration = Duration::from_secs(1);

/// Acknowledged records that are gone, and the nodes that lack them.
#[derive(Default)]
struct Losses {
    records: BTreeSet<u64>,
    nodes: Vec<Hostname>,
}

/// Drills an application that has just been deployed. `show` is given each round, with its number, when that is over.
pub async fn run(plan: &Plan, client: &Client, site: &mut Site, show: impl Fn(usize, &Round)) -> Result<Report, Error> {
    let clients = &Clients::new(plan, site.hosts.clone());
    let mut director = Director { plan, client, site, clients, document: plan.document.clone(), copies: [].into() };
    tokio::select! {
        report = director.direct(show) => report,
        never = clients.write() => match never {},
    }
}

impl Director<'_> {
    async fn direct(&mut self, show: impl Fn(usize, &Round)) -> Result<Report, Error> {
        self.settle("it has not come up", |_| false).await?;
        let copies = self.client.data(Some(&self.plan.id)).await?.copies;
        self.copies = copies.into_iter().filter_map(|copy| Some((copy.cluster, copy.copies?))).collect();
        if !self.find_losses().await?.records.is_empty() {
            return Err(Error::NotReadBack);
        }
        let (kinds, notes) = self.possible_faults();
        if kinds.is_empty() {
            return Err(Error::NoFault(notes.join(" ")));
        }
        let Plan { id, seed, .. } = self.plan;
        let mut rng = fastrand::Rng::with_seed(*seed);
        let mut report = Report {
            application: id.clone(),
            seed: *seed,
            rounds: Vec::new(),
            failure: None,
            notes,
            writes_per_second: Vec::new(),
        };
        let start = Instant::now();
        for fault in self.plan.schedule(kinds, &mut rng) {
            let Some(victim) = rng.choice(self.victims(fault)) else { continue };
            let (round, failure) = self.play(fault, &victim, start, report.acknowledged()).await;
            show(report.rounds.len() + 1, &round);
            report.failure = failure.map(|error| format!("When {round}, {error}"));
            report.rounds.push(round);
            if report.failure.is_some() {
                break;
            }
        }
        report.writes_per_second = vec![0; start.elapsed().as_secs() as usize + 1];
        for &time in self.clients.ledgers.borrow().values().flat_map(|ledger| &ledger.times).filter(|&&it| it > start) {
            report.writes_per_second.get_mut((time - start).as_secs() as usize).into_iter().for_each(|it| *it += 1);
        }
        Ok(report)
    }

    /// Plays one round. An error is why the drill cannot go on.
    async fn play(
        &mut self,
        fault: Fault,
        victim: &Node,
        start: Instant,
        earlier_writes: usize,
    ) -> (Round, Option<Error>) {
        let began = Instant::now();
        let recovery = self.inflict(fault, victim).await;
        let ended = Instant::now();
        let writes: usize = self.clients.ledgers.borrow().values().map(|ledger| ledger.acknowledged).sum();
        let lost = match recovery {
            Ok(()) => self.find_losses().await,
            Err(error) => Err(error),
        };
        let outage = self.clients.ledgers.borrow().values().map(|ledger| ledger.longest_gap(began, ended)).max();
        let name = match fault {
            Fault::Crash | Fault::Blank => Some(victim.hostname.to_string()),
            Fault::Resize | Fault::Scale => victim.cluster.as_ref().map(ToString::to_string),
            Fault::PowerCut | Fault::Restart => Some(self.plan.id.to_string()),
            _ => victim.host.as_ref().map(ToString::to_string),
        };
        let round = Round {
            fault,
            victim: name.unwrap_or_default(),
            began_s: (began - start).as_secs_f64(),
            seconds: (ended - began).as_secs_f64(),
            acknowledged: writes - earlier_writes,
            lost: lost.as_ref().map_or(0, |losses| losses.records.len()),
            missing_on: lost.as_ref().map(|losses| losses.nodes.clone()).unwrap_or_default(),
            longest_outage_s: outage.unwrap_or_default().as_secs_f64(),
        };
        (round, lost.err())
    }

    /// Finds the acknowledged records that are gone, and takes them off the ledgers.
    async fn find_losses(&self) -> Result<Losses, Error> {
        let mut all = Losses::default();
        for (cluster, load) in &self.plan.loads {
            let expected = self.clients.ledgers.borrow().get(cluster).map(|it| it.records.clone()).unwrap_or_default();
            let mut missing = self.missing(cluster, load, &expected).await;
            for _ in 1..READINGS {
                if missing.as_ref().is_ok_and(|losses| losses.records.is_empty()) {
                    break;
                }
                sleep(BETWEEN_READINGS).await;
                missing = self.missing(cluster, load, &expected).await;
            }
            let Losses { records, nodes } = missing?;
            self.clients.ledgers.borrow_mut().entry(cluster).or_default().records.retain(|it| !records.contains(it));
            all.records.extend(records);
            all.nodes.extend(nodes);
        }
        Ok(all)
    }

    /// Where every node is to have everything, a record is missing if any node lacks it. Otherwise one node is enough.
    async fn missing(&self, cluster: &ClusterId, load: &Load, expected: &BTreeSet<u64>) -> Result<Losses, Error> {
        let mut found = Vec::new();
        for node in self.nodes().iter().filter(|node| node.cluster.as_ref() == Some(cluster)) {
            let unreadable = |cause| Error::Unreadable { node: node.hostname.clone(), cause };
            found.push((node.hostname.clone(), self.clients.read(node, load).await.map_err(unreadable)?));
        }
        let has_all = self.copies.get(cluster) == Some(&Copies::All);
        let is_missing = |record: &&u64| {
            let holders = found.iter().filter(|(_, records)| records.contains(record)).count();
            holders == 0 || (has_all && holders < found.len())
        };
        let records = BTreeSet::from_iter(expected.iter().filter(is_missing).copied());
        let lacking = found.iter().filter(|(_, held)| !records.is_subset(held));
        Ok(Losses { nodes: lacking.map(|(node, _)| node.clone()).collect(), records })
    }
}
