//! A zone that is being changed.

use std::ops::Deref;
use std::sync::Arc;

use imbl::OrdMap;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use types::{ApplicationId, BalancerId, Grounds, Hostname, Timestamp, Uptime};
use uuid::Uuid;

use crate::{
    Application, Balancer, Change, ChangeSet, Control, Memory, Node, NodeId, Permit, Revision, Secret, SecretId,
    Snapshot, SnapshotName, Zone,
};

/// A host remembers this many freed names. Any name that it has forgotten was freed earlier, and is used again sooner.
const FREED_NAMES_KEPT: usize = 64;

/// All the randomness that one draft has.
pub type Seed = [u8; 32];

/// The records of one kind that a draft has written, each as it was before the first write. A new record has `None`.
type Originals<K, T> = OrdMap<K, Option<Arc<T>>>;

/// A draft reads as a zone, and sees its own writes. Nothing else sees them until the draft is finished and committed,
/// so a rule that fails halfway, like a dry run, is undone by dropping the draft.
#[derive(Clone)]
pub struct Draft {
    zone: Zone,
    now: Timestamp,
    random: ChaCha8Rng,
    nodes_before: Originals<Hostname, Node>,
    applications_before: Originals<ApplicationId, Application>,
    secrets_before: Originals<SecretId, Secret>,
    snapshots_before: Originals<SnapshotName, Snapshot>,
    balancers_before: Originals<BalancerId, Balancer>,
    control_before: Arc<Control>,
    grounds: OrdMap<Hostname, Grounds>,
}

impl Draft {
    pub fn new(zone: &Zone, now: Timestamp, seed: Seed) -> Self {
        Self {
            zone: zone.clone(),
            now,
            random: ChaCha8Rng::from_seed(seed),
            nodes_before: OrdMap::new(),
            applications_before: OrdMap::new(),
            secrets_before: OrdMap::new(),
            snapshots_before: OrdMap::new(),
            balancers_before: OrdMap::new(),
            control_before: zone.control.clone(),
            grounds: OrdMap::new(),
        }
    }

    /// The one instant at which everything in this draft happens.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// The zone's uptime at the draft's instant.
    pub fn uptime(&self) -> Uptime {
        self.uptime_at(self.now)
    }

    /// The tag of the zone's machines and load balancers. The tag is made when it is first needed.
    pub fn tag(&mut self) -> crate::Tag {
        self.control().tag.clone().unwrap_or_else(|| {
            let tag = crate::Tag { zone: self.new_id(), epoch: 1 };
            self.control_mut().tag.insert(tag).clone()
        })
    }

    /// A new unique id, such as a request token.
    pub fn new_id<T: From<Uuid>>(&mut self) -> T {
        self.new_uuid().into()
    }

    pub fn new_node_id(&mut self) -> NodeId {
        NodeId::new(self.new_uuid().hyphenated().encode_lower(&mut Uuid::encode_buffer()))
    }

    pub fn new_transfer_key(&mut self) -> crate::TransferKey {
        let mut key = [0; 32];
        self.random.fill_bytes(&mut key);
        crate::TransferKey(key)
    }

    /// A random number below a bound, or 0 if the bound is 0.
    pub fn random_below(&mut self, bound: usize) -> usize {
        (self.random.next_u64() as usize).checked_rem(bound).unwrap_or(0)
    }

    fn new_uuid(&mut self) -> Uuid {
        let mut bytes = [0; 16];
        self.random.fill_bytes(&mut bytes);
        uuid::Builder::from_random_bytes(bytes).into_uuid()
    }

    /// Adds a node, or replaces the one with its hostname.
    pub fn put(&mut self, node: impl Into<Arc<Node>>) {
        let mut node = node.into();
        let stage = |node: &Node| (node.state, node.is_retired());
        if self.node(&node.hostname).is_none_or(|before| stage(before) != stage(&node)) {
            Arc::make_mut(&mut node).since = self.uptime();
        }
        self.store(node);
    }

    /// Deletes a node's record, which is all that the zone has to find its data by.
    pub fn delete(&mut self, hostname: &Hostname, permit: Permit) {
        let Some(node) = self.remove(hostname) else { return };
        if node.is_holder() {
            self.grounds.insert(hostname.clone(), permit.grounds());
        }
        let was_in_use = node.provenance.has_been_active;
        if let Some(host) = self.host_of(&node).filter(|_| was_in_use && self.settings.reuses_oldest_names) {
            let mut host = Node::clone(host);
            let names = &mut host.site.freed_names;
            names.retain(|name| name != hostname);
            names.push(hostname.clone());
            names.drain(..names.len().saturating_sub(FREED_NAMES_KEPT));
            self.put(host);
        }
    }

    /// Takes a node, or its deletion, as another server has committed it.
    pub fn replay_node(&mut self, hostname: &Hostname, node: Option<Node>) {
        match node {
            Some(node) => self.store(node.into()),
            None => _ = self.remove(hostname),
        }
    }

    /// Takes the uptime of a commit that another server has made.
    pub fn replay_uptime(&mut self, uptime: Uptime) {
        self.zone.stored_uptime = self.zone.stored_uptime.max(uptime);
    }

    fn store(&mut self, node: Arc<Node>) {
        let before = self.zone.nodes.insert(node.hostname.clone(), node.clone());
        self.zone.indexes.update(before.as_ref(), Some(&node));
        self.nodes_before.entry(node.hostname.clone()).or_insert(before);
    }

    fn remove(&mut self, hostname: &Hostname) -> Option<Arc<Node>> {
        let before = self.zone.nodes.remove(hostname);
        self.zone.indexes.update(before.as_ref(), None);
        before.iter().for_each(|node| self.zone.memory.forget_node(node));
        self.nodes_before.entry(hostname.clone()).or_insert(before.clone());
        before
    }

    pub fn put_application(&mut self, application: Application) {
        let id = application.id.clone();
        if id.has_capitals() {
            self.zone.capitalised.insert(id.clone());
        }
        match application.is_unfinished() {
            true => self.zone.unfinished.insert(id.clone()),
            false => self.zone.unfinished.remove(&id),
        };
        write(&mut self.zone.applications, &mut self.applications_before, id, Some(application));
    }

    pub fn delete_application(&mut self, id: &ApplicationId) {
        write(&mut self.zone.applications, &mut self.applications_before, id.clone(), None);
        self.zone.unfinished.remove(id);
        self.zone.capitalised.remove(id);
        self.zone.memory.forget_application(id);
    }

    pub fn put_secret(&mut self, secret: Secret) {
        write(&mut self.zone.secrets, &mut self.secrets_before, secret.id.clone(), Some(secret));
    }

    pub fn delete_secret(&mut self, id: &SecretId) {
        write(&mut self.zone.secrets, &mut self.secrets_before, id.clone(), None);
    }

    pub fn put_snapshot(&mut self, snapshot: Snapshot) {
        write(&mut self.zone.snapshots, &mut self.snapshots_before, snapshot.name.clone(), Some(snapshot));
    }

    pub fn delete_snapshot(&mut self, name: &SnapshotName) {
        write(&mut self.zone.snapshots, &mut self.snapshots_before, name.clone(), None);
        self.zone.memory.backoffs.remove(&crate::Subject::Snapshot(name.clone()));
    }

    pub fn put_balancer(&mut self, balancer: Balancer) {
        write(&mut self.zone.balancers, &mut self.balancers_before, balancer.id.clone(), Some(balancer));
    }

    pub fn delete_balancer(&mut self, id: &BalancerId) {
        write(&mut self.zone.balancers, &mut self.balancers_before, id.clone(), None);
        self.zone.memory.forget_balancer(id);
    }

    pub fn control_mut(&mut self) -> &mut Control {
        Arc::make_mut(&mut self.zone.control)
    }

    pub fn memory_mut(&mut self) -> &mut Memory {
        &mut self.zone.memory
    }

    /// Runs a rule within another. If the inner rule fails, what it wrote is undone and the draft can go on.
    pub fn attempt<T, E>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T, E>) -> Result<T, E> {
        let saved = self.clone();
        rule(self).inspect_err(|_| *self = saved)
    }

    /// Whether any node differs from what it is in an earlier state of this draft.
    pub fn has_changed_nodes_since(&self, earlier: &Zone) -> bool {
        self.nodes_before.keys().any(|hostname| self.node(hostname) != earlier.node(hostname))
    }

    /// The zone at a revision, for a draft into which the commits up to that have been read.
    pub fn finish_at(self, revision: Revision) -> Zone {
        Zone { revision, ..self.zone }
    }

    /// The next zone, and how it differs. What was written back as it was is no change, and a draft without changes
    /// leaves the revision alone.
    pub fn finish(self) -> (Zone, ChangeSet) {
        let uptime = self.uptime();
        let mut zone = self.zone;
        let changes = ChangeSet {
            nodes: changes(self.nodes_before, &zone.nodes),
            applications: changes(self.applications_before, &zone.applications),
            secrets: changes(self.secrets_before, &zone.secrets),
            snapshots: changes(self.snapshots_before, &zone.snapshots),
            balancers: changes(self.balancers_before, &zone.balancers),
            control: Change::between(Some(self.control_before), Some(zone.control.clone())),
            grounds: self.grounds.into_iter().collect(),
            uptime,
        };
        if !changes.is_empty() {
            zone.revision += 1;
            zone.stored_uptime = uptime;
        }
        (zone, changes)
    }
}

/// Puts a record in a table, or deletes it if there is none, and remembers the original.
fn write<K: Ord + Clone, T>(table: &mut OrdMap<K, Arc<T>>, originals: &mut Originals<K, T>, key: K, record: Option<T>) {
    let before = match record {
        Some(record) => table.insert(key.clone(), Arc::new(record)),
        None => table.remove(&key),
    };
    originals.entry(key).or_insert(before);
}

fn changes<K: Ord + Clone, T: Eq>(before: Originals<K, T>, after: &OrdMap<K, Arc<T>>) -> Vec<Change<T>> {
    before.into_iter().filter_map(|(key, before)| Change::between(before, after.get(&key).cloned())).collect()
}

impl Deref for Draft {
    type Target = Zone;

    fn deref(&self) -> &Zone {
        &self.zone
    }
}
