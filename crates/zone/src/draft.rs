//! A zone that is being changed.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use terms::{ApplicationId, Hostname, Timestamp};
use uuid::Uuid;

use crate::{Application, Change, ChangeSet, Control, Memory, Node, NodeId, Revision, Secret, SecretId, Zone};

/// All the randomness that one draft has.
pub type Seed = [u8; 32];

/// Reads as a zone, and sees its own writes. Nothing else does until it is finished and committed, so a rule that
/// fails halfway, like a dry run, is undone by dropping the draft.
#[derive(Clone)]
pub struct Draft {
    zone: Zone,
    now: Timestamp,
    random: ChaCha8Rng,
    nodes_before: BTreeMap<Hostname, Option<Arc<Node>>>,
    applications_before: BTreeMap<ApplicationId, Option<Arc<Application>>>,
    secrets_before: BTreeMap<SecretId, Option<Arc<Secret>>>,
    control_before: Arc<Control>,
}

impl Draft {
    pub fn new(zone: &Zone, now: Timestamp, seed: Seed) -> Self {
        Self {
            zone: zone.clone(),
            now,
            random: ChaCha8Rng::from_seed(seed),
            nodes_before: BTreeMap::new(),
            applications_before: BTreeMap::new(),
            secrets_before: BTreeMap::new(),
            control_before: zone.control.clone(),
        }
    }

    /// The one instant at which everything in this draft happens.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// A token or the like, which nothing else has.
    pub fn new_id<T: From<Uuid>>(&mut self) -> T {
        self.new_uuid().into()
    }

    pub fn new_node_id(&mut self) -> NodeId {
        NodeId::new(self.new_uuid().hyphenated().encode_lower(&mut Uuid::encode_buffer()))
    }

    /// It is 0 if the bound is.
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
        let node = node.into();
        let before = self.zone.nodes.insert(node.hostname.clone(), node.clone());
        self.zone.indexes.update(before.as_ref(), Some(&node));
        self.nodes_before.entry(node.hostname.clone()).or_insert(before);
    }

    pub fn delete(&mut self, hostname: &Hostname) {
        let before = self.zone.nodes.remove(hostname);
        self.zone.indexes.update(before.as_ref(), None);
        before.iter().for_each(|node| self.zone.memory.forget_node(node));
        self.nodes_before.entry(hostname.clone()).or_insert(before);
    }

    pub fn put_application(&mut self, application: Application) {
        let id = application.id.clone();
        match application.is_unfinished() {
            true => self.zone.unfinished.insert(id.clone()),
            false => self.zone.unfinished.remove(&id),
        };
        let before = self.zone.applications.insert(id.clone(), Arc::new(application));
        self.applications_before.entry(id).or_insert(before);
    }

    pub fn delete_application(&mut self, id: &ApplicationId) {
        let before = self.zone.applications.remove(id);
        self.zone.unfinished.remove(id);
        self.zone.memory.forget_application(id);
        self.applications_before.entry(id.clone()).or_insert(before);
    }

    pub fn put_secret(&mut self, secret: Secret) {
        let id = secret.id.clone();
        let before = self.zone.secrets.insert(id.clone(), Arc::new(secret));
        self.secrets_before.entry(id).or_insert(before);
    }

    pub fn delete_secret(&mut self, id: &SecretId) {
        let before = self.zone.secrets.remove(id);
        self.secrets_before.entry(id.clone()).or_insert(before);
    }

    pub fn control_mut(&mut self) -> &mut Control {
        Arc::make_mut(&mut self.zone.control)
    }

    pub fn memory_mut(&mut self) -> &mut Memory {
        &mut self.zone.memory
    }

    /// Runs a rule within another. If it fails, what it wrote is undone and the draft can go on.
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
        let Self { mut zone, nodes_before, applications_before, secrets_before, control_before, .. } = self;
        let changes = ChangeSet {
            nodes: (nodes_before.into_iter())
                .filter_map(|(hostname, before)| Change::between(before, zone.node(&hostname).cloned()))
                .collect(),
            applications: (applications_before.into_iter())
                .filter_map(|(id, before)| Change::between(before, zone.application(&id).cloned()))
                .collect(),
            secrets: (secrets_before.into_iter())
                .filter_map(|(id, before)| Change::between(before, zone.secrets.get(&id).cloned()))
                .collect(),
            control: Change::between(Some(control_before), Some(zone.control.clone())),
        };
        zone.revision += u64::from(!changes.is_empty());
        (zone, changes)
    }
}

impl Deref for Draft {
    type Target = Zone;

    fn deref(&self) -> &Zone {
        &self.zone
    }
}
