//! Random things to do to a zone.
//!
//! An operation is drawn before the zone is known, so it names its subject by position among the nodes that suit it.
//! Most operations therefore succeed, and a history gets far.

use proptest::bool::weighted;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use rules::deployment::{self, Deployment, Mode};
use rules::lifecycle::{self, HostOrder, Patch};
use serde_json::json;
use types::{ClusterType, NodeType, State};
use zone::{Node, Removal};

use super::strategies::{any_application, any_cluster, any_domain, any_host, any_label, sometimes};
use crate::harness::*;

#[derive(Debug, Clone)]
pub(super) enum Operation {
    AddHost {
        host: Box<Host>,
        ready: bool,
    },
    /// Adds a removed host again.
    AddAgain(Index),
    /// Adds a tenant node that nobody owns.
    AddStray(Index),
    AddConfigServer,
    /// Applies a verb to a node that suits it, or with `blindly` to any node.
    Do {
        verb: Verb,
        subject: Index,
        blindly: bool,
    },
    Describe {
        host: Index,
        patch: Box<Patch>,
    },
    Provision,
    Deploy(&'static str, Vec<Cluster>),
    Prepare(&'static str, Vec<Cluster>),
    Activate(Index),
    Redeploy(Index, Mode),
    RemoveApplication(&'static str),
}

pub(super) fn any_operation() -> impl Strategy<Value = Operation> {
    let index = any::<Index>;
    let mode = prop_oneof![5 => Just(Mode::Converge), 1 => Just(Mode::Bootstrap)];
    prop_oneof![
        6 => (any_host(), weighted(0.8)).prop_map(|(host, ready)| Operation::AddHost { host: host.into(), ready }),
        1 => index().prop_map(Operation::AddAgain),
        1 => index().prop_map(Operation::AddStray),
        1 => Just(Operation::AddConfigServer),
        40 => (any_verb(), index(), weighted(0.1))
            .prop_map(|(verb, subject, blindly)| Operation::Do { verb, subject, blindly }),
        6 => (index(), any_patch()).prop_map(|(host, patch)| Operation::Describe { host, patch: patch.into() }),
        4 => Just(Operation::Provision),
        14 => (any_application(), any_clusters()).prop_map(|(id, clusters)| Operation::Deploy(id, clusters)),
        6 => (any_application(), any_clusters()).prop_map(|(id, clusters)| Operation::Prepare(id, clusters)),
        5 => index().prop_map(Operation::Activate),
        12 => (index(), mode).prop_map(|(application, mode)| Operation::Redeploy(application, mode)),
        1 => any_application().prop_map(Operation::RemoveApplication),
    ]
}

fn any_verb() -> impl Strategy<Value = Verb> {
    use HostOrder::*;
    prop_oneof![
        6 => Just(Ready),
        5 => select(&[LetGo(Removal::KeepData), LetGo(Removal::Reusable), Expire]),
        12 => select(&[Fail, Fail, Park, Wipe, Reactivate, Breakfix, Remove, Retire, RetireQuietly, PreferToRetire]),
        1 => Just(Suspend),
        1 => select(&[Deprovision, Rebuild, SoftRebuild, UpgradeFlavor, Cancel]).prop_map(Order),
    ]
}

fn any_clusters() -> impl Strategy<Value = Vec<Cluster>> {
    let web = option::weighted(0.6, any_cluster("web", ClusterType::Container, 1, 3));
    (any_cluster("db", ClusterType::Content, 2, 2), web).prop_map(|(db, web)| web.into_iter().chain([db]).collect())
}

/// A patch that can break no invariant.
fn any_patch() -> impl Strategy<Value = Patch> {
    let report = |severity: &str| [("disk".to_owned(), json!({"type": severity}).as_object().cloned())].into();
    let site = (option::of(any_domain()), option::of(any_label()), option::of(sometimes(0.3, &["shop"])));
    let health = (option::weighted(0.3, weighted(0.3)), option::weighted(0.2, sometimes(0.5, &["HARD_FAIL"])));
    (site, health, sometimes(0.3, &["8.2", "8.3"])).prop_map(move |((domain, label, tenant), (retire, fault), os)| {
        Patch {
            failure_domain: domain.map(|domain| domain.map(the)),
            labels: label.map(|value| value.map(|value| (the("tier"), the(value))).into_iter().collect()),
            reserved_to: tenant.map(|tenant| tenant.map(the)),
            want_to_retire: retire,
            reports: fault.map(|severity| severity.map(report)),
            os_version: os.map(|version| Some(the(version))),
            ..Patch::default()
        }
    })
}

/// Whether this is the kind of node that the verb is meant for.
fn suits(verb: Verb, node: &Node) -> bool {
    use State::*;
    match verb {
        Verb::Ready => node.state == Dirty || (node.state == Provisioned && node.node_type != NodeType::Tenant),
        Wipe => matches!(node.state, Failed | Parked | Breakfixed),
        Reactivate => matches!(node.state, Failed | Parked | Inactive) && node.allocation.is_some(),
        Breakfix => node.node_type == NodeType::Host && matches!(node.state, Failed | Parked),
        Remove => node.is_host() && matches!(node.state, Provisioned | Failed | Parked | Deprovisioned),
        LetGo(_) => node.is_active() && node.is_retired(),
        Expire => matches!(node.state, Reserved | Inactive | Failed),
        Order(_) | Suspend => node.is_host() && node.is_active(),
        PreferToRetire => !node.is_host() && node.is_active(),
        Fail | Park | Retire | RetireQuietly => node.state != Deprovisioned,
    }
}

fn pick<T>(position: Index, items: impl Iterator<Item = T>) -> Option<T> {
    let mut items = Vec::from_iter(items);
    (!items.is_empty()).then(|| items.swap_remove(position.index(items.len())))
}

fn pick_node(world: &World, position: Index, suits: impl Fn(&Node) -> bool) -> Option<Node> {
    pick(position, world.zone.nodes().filter(|node| suits(node))).map(|node| Node::clone(node))
}

/// What came of an operation that had something to work on.
pub(super) enum OperationResult {
    Refused,
    Done,
    /// An application was deployed in full.
    Converged(Deployment),
}

impl Operation {
    pub(super) fn apply(self, world: &mut World) -> Option<OperationResult> {
        let name = |prefix| format!("{prefix}{}", world.now.millis());
        let is_done = match self {
            Self::AddHost { host, ready } => {
                let host = world.next_host(&host);
                if ready {
                    world.commission([host])
                } else {
                    world.add([host]).unwrap()
                }
                true
            }
            Self::AddAgain(position) => {
                let past = pick_node(world, position, |node| node.state == State::Deprovisioned)?;
                world.add([machine(past.hostname.as_str(), past.node_type, "")]).is_ok()
            }
            Self::AddStray(position) => {
                let has_room = |host: &Node| world.zone.room_on(host).covers(&amounts("2/8/50/0.3"));
                let host = pick_node(world, position, |it| it.node_type == NodeType::Host && has_room(it))?;
                world.add([child(&name("stray"), NodeType::Tenant, host.hostname.as_str(), "")]).is_ok()
            }
            Self::AddConfigServer => {
                let host = name("box");
                let server = name("cfg");
                world
                    .add([machine(&host, NodeType::ConfigHost, ""), child(&server, NodeType::Config, &host, "")])
                    .is_ok()
            }
            Self::Do { verb, subject, blindly } => {
                let node = pick_node(world, subject, |node| blindly || suits(verb, node))?;
                world.attempt(|draft| verb.apply(draft, &node.hostname)).is_ok()
            }
            Self::Describe { host, patch } => {
                let host = pick_node(world, host, |node| node.node_type == NodeType::Host)?;
                world.attempt(|draft| lifecycle::patch(draft, &host.hostname, &patch)).is_ok()
            }
            Self::Provision => {
                world.provision_infrastructure();
                true
            }
            Self::Deploy(id, clusters) => {
                return Some(
                    world.try_deploy(id, clusters).map_or(OperationResult::Refused, OperationResult::Converged),
                );
            }
            Self::Prepare(id, clusters) => {
                world.attempt(|draft| deployment::prepare(draft, &the(id), document(clusters), Mode::Converge)).is_ok()
            }
            Self::Activate(position) => {
                let id = pick(position, world.zone.applications().filter(|it| it.prepared.is_some()))?.id.clone();
                world.activate(id.as_str()).is_ok()
            }
            Self::Redeploy(position, mode) => {
                let id = pick(position, world.zone.applications().filter(|it| it.document.is_some()))?.id.clone();
                match world.redeploy_in(mode, id.as_str()) {
                    Ok(deployment) if mode == Mode::Converge => return Some(OperationResult::Converged(deployment)),
                    outcome => outcome.is_ok(),
                }
            }
            Self::RemoveApplication(id) => {
                world.remove_application(id);
                true
            }
        };
        Some(if is_done { OperationResult::Done } else { OperationResult::Refused })
    }
}
