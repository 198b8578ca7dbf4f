//! What a drill is to do.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};

use api::zone_v1::Document;
use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use types::{ApplicationId, ClusterId, Span, Template};

use crate::Error;

const MOST_NODES: u32 = 30;

pub struct Plan {
    pub id: ApplicationId,
    pub document: Document,
    pub loads: BTreeMap<ClusterId, Load>,
    pub faults: usize,
    /// The kinds of fault to choose from. With none, all are chosen from.
    pub only: Vec<Fault>,
    pub seed: u64,
    /// The time in which the application must start, and must recover from each fault.
    pub timeout: Span,
}

/// The commands by which a drill writes records and reads them back. Both run beside a node, as its hooks do.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Load {
    /// Stores the number in the variable `RECORD`, and exits with 0 if the service has acknowledged that. Required.
    pub write: Vec<Template>,
    /// Prints all the stored numbers, one on each line. Required.
    pub read: Vec<Template>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Fault {
    /// A node's service is killed
    Crash,
    /// All that runs on a host stands still for ten seconds
    Freeze,
    /// A host is off the network for ten seconds
    CutOff,
    /// A host loses its power, and comes back
    PowerCycle,
    /// All hosts lose their power at once, and come back
    PowerCut,
    /// A host comes back with a node's data gone
    Blank,
    /// A host is gone for good
    Lose,
    /// A host is off the network until its nodes are replaced, and then comes back
    Isolate,
    /// A host is retired
    Move,
    /// A cluster's nodes get more memory, or what they had before
    Resize,
    /// A cluster gets more nodes, and then gives them up
    Scale,
    /// All nodes are restarted, as the gate allows
    Restart,
}

impl Plan {
    pub fn check(&self) -> Result<(), Error> {
        let is_run = |id: &&ClusterId| {
            self.document.clusters.get(*id).and_then(|it| it.run.as_ref()).is_some_and(|it| it.is_for_agents())
        };
        match self.loads.keys().find(|id| !is_run(id)) {
            _ if self.loads.is_empty() => Err(Error::NoLoad(self.id.clone())),
            _ if self.nodes() > MOST_NODES => Err(Error::TooLarge(MOST_NODES)),
            Some(cluster) => Err(Error::NotRun(cluster.clone())),
            None => Ok(()),
        }
    }

    pub(crate) fn nodes(&self) -> u32 {
        self.document
            .clusters
            .values()
            .map(|cluster| cluster.nodes.map_or(1, |it| it.min()))
            .fold(0, u32::saturating_add)
    }

    /// Whether this user may make namespaces and a bridge. Containers would stay in the Docker engine's namespaces.
    pub fn can_use_namespaces(&self) -> bool {
        let has_image = self.document.clusters.values().flat_map(|cluster| &cluster.run).any(|run| run.image.is_some());
        let mut trial = Command::new("unshare");
        trial.args(["--net", "--mount", "ip", "link", "add", "hosts", "type", "bridge"]).stderr(Stdio::null());
        !has_image && trial.status().is_ok_and(|status| status.success())
    }

    /// The faults in their order. Every kind comes once before any comes again.
    pub(crate) fn schedule(&self, mut kinds: Vec<Fault>, rng: &mut fastrand::Rng) -> Vec<Fault> {
        let decks = (0..self.faults).flat_map(|_| {
            rng.shuffle(&mut kinds);
            kinds.clone()
        });
        decks.take(self.faults).collect()
    }
}

#[test]
fn a_seed_gives_one_order_in_which_no_kind_is_left_out() {
    let (id, timeout) = ("a.b.c".parse().unwrap(), Span::NEVER);
    let plan =
        Plan { id, document: Document::default(), loads: [].into(), faults: 30, only: Vec::new(), seed: 0, timeout };
    let order = |seed| plan.schedule(Fault::value_variants().into(), &mut fastrand::Rng::with_seed(seed));
    assert_eq!(order(1), order(1));
    assert_ne!(order(1), order(2));
    assert!(Fault::value_variants().iter().all(|kind| order(1).iter().filter(|it| *it == kind).count() >= 2));
}
