//! A client that creates, grows and removes one tenant's applications, and remembers what it was told.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::Dice;
use crate::harness::*;

const CLUSTERS: [(&str, &str); 3] = [("db", "content"), ("log", "content"), ("web", "container")];

pub(super) struct Deployer {
    tenant: &'static str,
    dice: Dice,
    /// The applications by id. The last is the one that is being worked on.
    acknowledged: BTreeMap<String, Known>,
    /// What was asked for and never answered.
    in_flight: Option<(String, Shape)>,
    /// The latest that it has been told of.
    pub(super) revision: u64,
}

#[derive(Default)]
struct Known {
    shape: Shape,
    hostnames: BTreeSet<String>,
}

/// The default is that of an application that was never deployed.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Shape {
    /// The number of nodes in each of `CLUSTERS`.
    sizes: [u64; 3],
    /// Whether the application is removed, and its nodes are left to be wiped.
    is_removed: bool,
}

/// All that the zone shows of an application, by cluster.
#[derive(Debug, Default, PartialEq)]
struct Picture {
    wanted: BTreeMap<String, u64>,
    /// The index and state of each node.
    nodes: BTreeMap<String, Vec<(u64, String)>>,
}

impl Deployer {
    pub(super) fn new(tenant: &'static str, dice: Dice) -> Self {
        Self { tenant, dice, acknowledged: BTreeMap::new(), in_flight: None, revision: 0 }
    }

    pub(super) fn write_until_cut_off(&mut self, api: &Api) {
        loop {
            let (id, shape) = self.next_step();
            let (method, body) = if shape.is_removed { ("DELETE", Value::Null) } else { ("PUT", shape.document()) };
            let known = self.acknowledged.entry(id.clone()).or_default();
            let Ok(answer) = api.try_call(method, &format!("/zone/v1/application/{id}"), &body) else {
                self.in_flight = Some((id, shape));
                return;
            };
            let answer = answer.ok();
            known.shape = shape;
            if !shape.is_removed {
                known.hostnames = each(&answer["nodes"], "hostname").into_iter().map(String::from).collect();
            }
            assert!(number(&answer["revision"]) > self.revision, "a revision was given out twice");
            self.revision = number(&answer["revision"]);
        }
    }

    /// Holds the zone's lists against what was acknowledged, and learns what became of the request in flight.
    pub(super) fn verify(&mut self, applications: &Value, nodes: &Value) {
        let in_flight = self.in_flight.take();
        for (id, known) in &mut self.acknowledged {
            let nodes = Vec::from_iter(items(nodes).iter().filter(|node| node["application"] == *id));
            let found = Picture::of(items(applications).iter().find(|it| it["id"] == *id), &nodes);
            let hostnames = BTreeSet::from_iter(nodes.iter().map(|node| text(&node["hostname"]).to_owned()));
            match &in_flight {
                Some((subject, shape)) if subject == id && found == shape.picture() => known.shape = *shape,
                _ => assert_eq!(found, known.shape.picture(), "{id}, with {in_flight:?} in flight"),
            }
            assert!(hostnames.is_superset(&known.hostnames), "{id} had {:?}, and has {hostnames:?}", known.hostnames);
            known.hostnames = hostnames;
        }
    }

    pub(super) fn has_removed_one(&self) -> bool {
        self.acknowledged.values().any(|known| known.shape.is_removed)
    }

    fn next_step(&mut self) -> (String, Shape) {
        let fresh = (format!("{}.app{:04}.default", self.tenant, self.acknowledged.len()), Shape::default());
        let current = self.acknowledged.last_key_value().map(|(id, known)| (id.clone(), known.shape));
        let (id, shape) = match (current.filter(|(_, shape)| !shape.is_removed), self.dice.roll(4)) {
            (Some((id, shape)), 1) if shape != Shape::default() => return (id, Shape { is_removed: true, ..shape }),
            (Some((id, shape)), _) if shape.sizes.iter().all(|&size| size < 5) => (id, shape),
            _ => fresh,
        };
        (id, Shape { sizes: shape.sizes.map(|size| size + self.dice.roll(2)), is_removed: false })
    }
}

impl Shape {
    fn document(self) -> Value {
        let resources = json!({"vcpu": 0.1, "memory_gb": 0.5, "disk_gb": 5, "bandwidth_gbps": 0.01});
        let cluster = |((id, kind), nodes)| (id, json!({"type": kind, "nodes": nodes, "resources": resources}));
        json!({"clusters": Value::from_iter(CLUSTERS.into_iter().zip(self.sizes).map(cluster))})
    }

    fn picture(self) -> Picture {
        let mut picture = Picture::default();
        let state = if self.is_removed { "dirty" } else { "active" };
        for ((cluster, _), size) in CLUSTERS.into_iter().zip(self.sizes).filter(|&(_, size)| size > 0) {
            picture.wanted.extend((!self.is_removed).then(|| (cluster.into(), size)));
            picture.nodes.insert(cluster.into(), (0..size).map(|index| (index, state.into())).collect());
        }
        picture
    }
}

impl Picture {
    fn of(application: Option<&Value>, nodes: &[&Value]) -> Self {
        let mut picture = Self::default();
        for cluster in application.into_iter().flat_map(|application| items(&application["clusters"])) {
            picture.wanted.insert(text(&cluster["id"]).into(), number(&cluster["wanted"]));
        }
        for node in nodes {
            let state = if node["retired"] == true { "retired" } else { text(&node["state"]) };
            let members = picture.nodes.entry(text(&node["cluster"]).into()).or_default();
            members.push((number(&node["index"]), state.into()));
            members.sort();
        }
        picture
    }
}
