//! The numbered records that are written throughout a drill, and read back after each fault.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::io;
use std::time::Duration;

use api::zone_v1::Node;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::{Instant, sleep, timeout};
use types::{ClusterId, Hostname, Span, Template};

use crate::plan::{Load, Plan};
use crate::programs::{POLL, run};
use crate::site::Hosts;

const WRITE_TIMEOUT: Span = Span::from_secs(5);
const READ_TIMEOUT: Span = Span::from_secs(30);

/// The pause after a write leaves the cores to the service.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);

/// The output of `read` goes to this file in the node's logs folder, since it may be long.
const RECORDS: &str = "drill-records";

/// What one cluster has acknowledged.
#[derive(Default)]
pub(crate) struct Ledger {
    /// The records that have not been found to be lost.
    pub(crate) records: BTreeSet<u64>,
    pub(crate) acknowledged: usize,
    /// When each write was acknowledged, oldest first. The writes on a host that is cut off are left out, since no real
    /// client could have made them.
    pub(crate) times: Vec<Instant>,
    pub(crate) last_refusal: Option<String>,
}

impl Ledger {
    /// The longest time without an acknowledgement, between two moments.
    pub(crate) fn longest_gap(&self, from: Instant, until: Instant) -> Duration {
        let within = || self.times.iter().copied().filter(|time| (from..until).contains(time));
        [from].into_iter().chain(within()).zip(within().chain([until])).map(|(a, b)| b - a).max().unwrap_or_default()
    }
}

pub(crate) struct Clients<'a> {
    plan: &'a Plan,
    hosts: Hosts,
    /// The active nodes, as the zone last listed them.
    pub(crate) nodes: RefCell<Vec<Node>>,
    /// The first write waits until the application has come up, as a client that goes by its name does.
    pub(crate) may_write: Cell<bool>,
    pub(crate) cut_off: RefCell<Option<Hostname>>,
    pub(crate) ledgers: RefCell<BTreeMap<&'a ClusterId, Ledger>>,
}

impl<'a> Clients<'a> {
    pub(crate) fn new(plan: &'a Plan, hosts: Hosts) -> Self {
        let ledgers = BTreeMap::from_iter(plan.loads.keys().map(|cluster| (cluster, Ledger::default())));
        Self {
            plan,
            hosts,
            nodes: RefCell::default(),
            may_write: false.into(),
            cut_off: RefCell::default(),
            ledgers: ledgers.into(),
        }
    }

    /// Writes through every node at once, and through each one record at a time.
    pub(crate) async fn write(&self) -> Infallible {
        let mut writes = FuturesUnordered::new();
        let mut busy = BTreeSet::new();
        let mut record = 0;
        loop {
            for node in
                self.nodes.borrow().iter().filter(|node| self.may_write.get() && busy.insert(node.hostname.clone()))
            {
                record += 1;
                writes.push(self.write_one(node.clone(), record));
            }
            match timeout(POLL, writes.next()).await {
                Ok(Some(node)) => drop(busy.remove(&node)),
                Ok(None) => sleep(POLL).await,
                Err(_) => {}
            }
        }
    }

    async fn write_one(&self, node: Node, record: u64) -> Hostname {
        let began = Instant::now();
        let mut pause = SHORTEST_PAUSE;
        if let Some((cluster, load)) = node.cluster.as_ref().and_then(|id| self.plan.loads.get_key_value(id)) {
            let outcome = self.call(&node, &load.write, record, WRITE_TIMEOUT).await;
            let mut ledgers = self.ledgers.borrow_mut();
            let ledger = ledgers.entry(cluster).or_default();
            match outcome {
                Ok(()) => {
                    ledger.records.insert(record);
                    ledger.acknowledged += 1;
                    ledger.times.extend((node.host != *self.cut_off.borrow()).then(Instant::now));
                    pause = began.elapsed().clamp(SHORTEST_PAUSE, 5 * SHORTEST_PAUSE);
                }
                Err(error) => ledger.last_refusal = Some(format!("drill.write fails on {}: {error}", node.hostname)),
            }
        }
        sleep(pause).await;
        node.hostname
    }

    async fn call(&self, node: &Node, command: &[Template], record: u64, most: Span) -> io::Result<()> {
        let call = |host| self.hosts.peek(host, |host| host.call(&node.hostname, command, record, most));
        run(&mut node.host.as_ref().and_then(call).ok_or_else(|| io::Error::other("its host is off"))?).await
    }

    /// The records that a node has, or can fetch.
    pub(crate) async fn read(&self, node: &Node, load: &Load) -> io::Result<BTreeSet<u64>> {
        let script = format!(r#"exec "$@" >"$NODE_LOGS/{RECORDS}""#);
        let shell = ["sh", "-c", &script, "drill"].into_iter().filter_map(|word| word.parse().ok());
        self.call(node, &Vec::from_iter(shell.chain(load.read.iter().cloned())), 0, READ_TIMEOUT).await?;
        let logs = |host| self.hosts.peek(host, |host| host.services.log_folder(&node.hostname).ok());
        let text = std::fs::read(node.host.as_ref().and_then(logs).ok_or(io::ErrorKind::NotFound)?.join(RECORDS))?;
        let number = |word: &str| {
            word.parse()
                .map_err(|_| io::Error::other(format!("it printed '{}', which is no number", types::abridged(word))))
        };
        String::from_utf8_lossy(&text).split_whitespace().map(number).collect()
    }
}

#[test]
fn an_outage_counts_from_the_start_of_a_round_and_until_its_end() {
    let start = Instant::now();
    let at = |seconds| start + Duration::from_secs(seconds);
    let ledger = Ledger { times: [1, 12, 13, 17].map(at).into(), ..Ledger::default() };
    let gaps =
        [(10, 18), (5, 18), (12, 30), (20, 26)].map(|(from, until)| ledger.longest_gap(at(from), at(until)).as_secs());
    assert_eq!(gaps, [4, 7, 13, 6]);
}
