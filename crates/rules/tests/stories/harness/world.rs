//! A zone, a clock, and the things that can be done to them.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use cloud::{SimulatedBalancers, SimulatedCloud};
use rules::deployment::{self, DeployError, Deployment, Mode};
use rules::filter::Filter;
use rules::lifecycle::{self, HostOrder, NodeError, Patch};
use rules::placement::Shortage;
use samples::Samples;
use types::{Agent, Environment, Hostname, Profile, SuspensionKind, Timestamp};
use zone::{ChangeSet, Draft, Node, Records, Removal, Settings, Suspension, Zone, violations};

use super::{Cluster, Host, document, host, the};

#[derive(Clone)]
pub(crate) struct World {
    pub(crate) zone: Zone,
    /// The time of the last operation. Each takes a second.
    pub(crate) now: Timestamp,
    /// What the last commit changed.
    pub(crate) changes: ChangeSet,
    pub(crate) cloud: SimulatedCloud,
    pub(crate) balancers: SimulatedBalancers,
    pub(crate) dns: BTreeMap<Hostname, types::balancer::Records>,
    pub(crate) samples: Samples,
    /// A large zone is checked only when the story asks, and its operations take no time.
    pub(crate) is_large: bool,
    hosts: u8,
    drafts: u64,
}

/// Something that is done to one node, by the operator unless said otherwise.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Verb {
    /// The host's agent does this.
    Ready,
    Fail,
    Park,
    Wipe,
    Reactivate,
    Breakfix,
    Remove,
    Retire,
    Order(HostOrder),
    /// A job does this.
    RetireQuietly,
    /// A job does this.
    PreferToRetire,
    /// A job does this, once the node has handed over its data or has run out of time to.
    LetGo(Removal),
    /// A job does this.
    Expire,
    /// The orchestrator does this.
    Suspend,
}

impl Verb {
    pub(crate) fn apply(self, draft: &mut Draft, hostname: &Hostname) -> Result<(), NodeError> {
        let operator = Agent::Operator;
        let reason = "a story says so";
        let only = Filter { hostnames: Some([hostname.clone()].into()), ..Filter::default() };
        match self {
            Self::Ready => lifecycle::ready(draft, hostname, Agent::NodeAdmin, reason)?,
            Self::Fail => _ = lifecycle::fail_or_mark(draft, hostname, operator, reason)?,
            Self::Park => _ = lifecycle::park(draft, hostname, operator, reason)?,
            Self::Wipe => _ = lifecycle::dirty(draft, hostname, operator)?,
            Self::Reactivate => lifecycle::reactivate(draft, hostname, operator)?,
            Self::Breakfix => _ = lifecycle::breakfix(draft, hostname, operator)?,
            Self::Remove => _ = lifecycle::remove(draft, hostname)?,
            Self::Retire => _ = lifecycle::retire(draft, &only, operator),
            Self::Order(order) => lifecycle::order(draft, hostname, order, operator)?,
            Self::RetireQuietly => _ = lifecycle::retire(draft, &only, Agent::System),
            Self::PreferToRetire => lifecycle::prefer_to_retire(draft, hostname, Agent::Rebalancer)?,
            Self::LetGo(removal) => {
                let mut node = Node::clone(&*lifecycle::find(draft, hostname)?);
                node.allocation.as_mut().unwrap().removal = Some(removal);
                draft.put(node);
            }
            Self::Expire => lifecycle::deallocate(draft, hostname, Agent::InactiveExpirer)?,
            Self::Suspend => {
                let mut node = Node::clone(&*lifecycle::find(draft, hostname)?);
                let suspension =
                    node.is_active().then_some(Suspension { kind: SuspensionKind::Temporary, since: draft.now() });
                node.allocation.iter_mut().for_each(|allocation| allocation.suspension = suspension);
                draft.put(node);
            }
        }
        Ok(())
    }
}

impl World {
    /// An empty zone. It keeps no spare, so that a story needs only the hosts that it uses, and it trusts
    /// clusters that report nothing, so that a story about placement needs no reports.
    pub(crate) fn of(profile: Profile, environment: Environment) -> Self {
        let mut settings = Settings { spare_hosts: 0, ..Settings::new(profile, environment) };
        settings.gate.trust_unmanaged_content = true;
        // The figures of the stories about autoscaling are worked out with this headroom.
        settings.autoscaling.assumes_second_zone = true;
        Self::around(Zone::new(Arc::new(settings), Records::default()))
    }

    pub(crate) fn new() -> Self {
        Self::of(Profile::Generic, Environment::Prod)
    }

    pub(crate) fn vespa() -> Self {
        Self::of(Profile::Vespa, Environment::Prod)
    }

    pub(crate) fn with_hosts(count: usize) -> Self {
        Self::new().and_hosts(count, host())
    }

    pub(crate) fn around(zone: Zone) -> Self {
        assert_eq!(violations(&zone), []);
        Self {
            zone,
            now: Timestamp::from_millis(1_000_000),
            changes: ChangeSet::default(),
            cloud: SimulatedCloud::default(),
            balancers: SimulatedBalancers::default(),
            dns: BTreeMap::new(),
            samples: Samples::default(),
            is_large: false,
            hosts: 0,
            drafts: 0,
        }
    }

    /// The same records under other settings. The zone's memory is lost, but no grace period begins, as it does at a
    /// restart.
    pub(crate) fn configured(self, change: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = Settings::clone(self.zone.settings());
        change(&mut settings);
        Self { zone: Zone::new(Arc::new(settings), self.zone.records()), ..self }
    }

    pub(crate) fn and_hosts(mut self, count: usize, host: Host) -> Self {
        self.add_hosts(count, host);
        self
    }

    /// Runs a rule and commits what it did, unless it fails. No invariant may be broken by it.
    #[track_caller]
    pub(crate) fn attempt<T, E>(&mut self, rule: impl FnOnce(&mut Draft) -> Result<T, E>) -> Result<T, E> {
        let mut draft = self.draft();
        let answer = rule(&mut draft)?;
        (self.zone, self.changes) = draft.finish();
        if !self.is_large {
            assert_eq!(violations(&self.zone), []);
        }
        Ok(answer)
    }

    #[track_caller]
    pub(crate) fn run<T>(&mut self, rule: impl FnOnce(&mut Draft) -> T) -> T {
        let Ok(answer) = self.attempt(|draft| Ok::<_, Infallible>(rule(draft)));
        answer
    }

    /// A draft of the next second, for a story that does not mean to commit it.
    pub(crate) fn draft(&mut self) -> Draft {
        self.now = self.now + Duration::from_secs((!self.is_large).into());
        self.drafts += 1;
        let mut seed = [0; 32];
        seed[..8].copy_from_slice(&self.drafts.to_le_bytes());
        Draft::new(&self.zone, self.now, seed)
    }

    /// Changes a record behind the back of the rules.
    #[track_caller]
    pub(crate) fn rewrite(&mut self, hostname: &str, change: impl FnOnce(&mut Node)) {
        let mut node = Node::clone(&self.node(hostname));
        change(&mut node);
        self.run(|draft| draft.put(node));
    }

    /// The record of the next host, which is not yet in the zone.
    pub(crate) fn next_host(&mut self, host: &Host) -> Node {
        self.hosts += 1;
        host.numbered(self.hosts)
    }

    /// Adds hosts and puts them in service.
    #[track_caller]
    pub(crate) fn add_hosts(&mut self, count: usize, host: Host) {
        let hosts: Vec<_> = (0..count).map(|_| self.next_host(&host)).collect();
        self.commission(hosts);
    }

    /// Adds nodes and readies them, in the order given.
    #[track_caller]
    pub(crate) fn commission(&mut self, nodes: impl IntoIterator<Item = Node>) {
        let nodes = Vec::from_iter(nodes);
        let outcome = self.attempt(|draft| {
            lifecycle::add(draft, nodes.clone(), Agent::Operator)?;
            nodes.iter().try_for_each(|node| Verb::Ready.apply(draft, &node.hostname))
        });
        outcome.unwrap();
    }

    #[track_caller]
    pub(crate) fn add(&mut self, nodes: impl IntoIterator<Item = Node>) -> Result<(), NodeError> {
        self.attempt(|draft| lifecycle::add(draft, Vec::from_iter(nodes), Agent::Operator))
    }

    /// Does something to each of the nodes named.
    #[track_caller]
    pub(crate) fn must(&mut self, verb: Verb, hostnames: &str) {
        for hostname in hostnames.split_whitespace() {
            self.attempt(|draft| verb.apply(draft, &the(hostname))).unwrap();
        }
    }

    #[track_caller]
    pub(crate) fn refuses(&mut self, verb: Verb, hostname: &str) -> NodeError {
        self.attempt(|draft| verb.apply(draft, &the(hostname))).unwrap_err()
    }

    #[track_caller]
    pub(crate) fn patch(&mut self, hostname: &str, fill: impl FnOnce(&mut Patch)) -> Result<(), NodeError> {
        let mut patch = Patch::default();
        fill(&mut patch);
        self.attempt(|draft| lifecycle::patch(draft, &the(hostname), &patch))
    }

    /// Files a report on a node, or deletes it if it is `null`.
    #[track_caller]
    pub(crate) fn report(&mut self, hostname: &str, id: &str, report: serde_json::Value) {
        let changes = [(id.to_owned(), report.as_object().cloned())];
        self.patch(hostname, |it| it.reports = Some(Some(changes.into()))).unwrap();
    }

    #[track_caller]
    pub(crate) fn provision_infrastructure(&mut self) {
        self.pass(super::job("InfrastructureProvisioner"));
    }

    #[track_caller]
    pub(crate) fn deploy(&mut self, id: &str, clusters: impl IntoIterator<Item = Cluster>) -> Deployment {
        self.try_deploy(id, clusters).unwrap()
    }

    #[track_caller]
    pub(crate) fn try_deploy(
        &mut self,
        id: &str,
        clusters: impl IntoIterator<Item = Cluster>,
    ) -> Result<Deployment, DeployError> {
        self.attempt(|draft| deployment::deploy(draft, &the(id), document(clusters), Mode::Converge))
    }

    /// Why there is no room for these clusters.
    #[track_caller]
    pub(crate) fn shortage(&mut self, id: &str, clusters: impl IntoIterator<Item = Cluster>) -> Shortage {
        match self.try_deploy(id, clusters) {
            Err(DeployError::NoRoom { shortage, .. }) => *shortage,
            other => panic!("expected a lack of room, and got {other:?}"),
        }
    }

    /// Deploys the document that the application has.
    #[track_caller]
    pub(crate) fn redeploy(&mut self, id: &str) -> Deployment {
        self.redeploy_in(Mode::Converge, id).unwrap()
    }

    #[track_caller]
    pub(crate) fn redeploy_in(&mut self, mode: Mode, id: &str) -> Result<Deployment, DeployError> {
        let document = self.application(id).document.clone().unwrap();
        self.attempt(|draft| deployment::deploy(draft, &the(id), document, mode))
    }

    #[track_caller]
    pub(crate) fn prepare(&mut self, id: &str, clusters: impl IntoIterator<Item = Cluster>) -> Deployment {
        self.attempt(|draft| deployment::prepare(draft, &the(id), document(clusters), Mode::Converge)).unwrap()
    }

    #[track_caller]
    pub(crate) fn activate(&mut self, id: &str) -> Result<Deployment, DeployError> {
        self.attempt(|draft| deployment::activate(draft, &the(id)))
    }

    #[track_caller]
    pub(crate) fn remove_application(&mut self, id: &str) {
        let give_up_data = self.zone.nodes_of(&the(id)).filter_map(|node| Some(node.cluster()?.id.clone())).collect();
        self.attempt(|draft| deployment::remove(draft, &the(id), &give_up_data)).unwrap();
    }
}
