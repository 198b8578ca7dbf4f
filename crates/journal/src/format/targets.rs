//! Where stored records go: into a zone that is being loaded, or into one that follows the log.

use std::collections::BTreeMap;
use std::sync::Arc;

use types::{ApplicationId, BalancerId, Hostname, Uptime};
use zone::{Application, Balancer, Control, Draft, Node, Records, Secret, SecretId, Snapshot, SnapshotName};

use super::Target;

fn set<K: Ord, V>(map: &mut BTreeMap<K, Arc<V>>, key: K, value: Option<V>) {
    match value {
        Some(value) => map.insert(key, Arc::new(value)),
        None => map.remove(&key),
    };
}

impl Target for Records {
    fn node(&mut self, hostname: Hostname, node: Option<Node>) {
        set(&mut self.nodes, hostname, node);
    }

    fn application(&mut self, id: ApplicationId, application: Option<Application>) {
        set(&mut self.applications, id, application);
    }

    fn secret(&mut self, id: SecretId, secret: Option<Secret>) {
        set(&mut self.secrets, id, secret);
    }

    fn snapshot(&mut self, name: SnapshotName, snapshot: Option<Snapshot>) {
        set(&mut self.snapshots, name, snapshot);
    }

    fn balancer(&mut self, id: BalancerId, balancer: Option<Balancer>) {
        set(&mut self.balancers, id, balancer);
    }

    fn control(&mut self, control: Control) {
        self.control = Arc::new(control);
    }

    fn uptime(&mut self, uptime: Uptime) {
        self.uptime = self.uptime.max(uptime);
    }
}

impl Target for Draft {
    fn node(&mut self, hostname: Hostname, node: Option<Node>) {
        self.replay_node(&hostname, node);
    }

    fn application(&mut self, id: ApplicationId, application: Option<Application>) {
        match application {
            Some(application) => self.put_application(application),
            None => self.delete_application(&id),
        }
    }

    fn secret(&mut self, id: SecretId, secret: Option<Secret>) {
        match secret {
            Some(secret) => self.put_secret(secret),
            None => self.delete_secret(&id),
        }
    }

    fn snapshot(&mut self, name: SnapshotName, snapshot: Option<Snapshot>) {
        match snapshot {
            Some(snapshot) => self.put_snapshot(snapshot),
            None => self.delete_snapshot(&name),
        }
    }

    fn balancer(&mut self, id: BalancerId, balancer: Option<Balancer>) {
        match balancer {
            Some(balancer) => self.put_balancer(balancer),
            None => self.delete_balancer(&id),
        }
    }

    fn control(&mut self, control: Control) {
        *self.control_mut() = control;
    }

    fn uptime(&mut self, uptime: Uptime) {
        self.replay_uptime(uptime);
    }
}
