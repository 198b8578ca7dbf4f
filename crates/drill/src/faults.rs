//! Making each fault, and waiting for the application to recover.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use api::WriteOptions;
use api::zone_v1::{Node, Operation};
use futures_util::future::{join_all, try_join_all};
use rustix::process::Signal;
use tokio::time::sleep;
use types::{ClusterId, Hostname, Quantity, Range};

use crate::Error;
use crate::director::{Director, MOST_GROWTH, add_hosts, wait_until};
use crate::plan::Fault;
use crate::programs::{signal, start_time};

/// A host is frozen or cut off for longer than the zone takes to notice, and for less than its grace period.
const ABSENCE: Duration = Duration::from_secs(10);

impl Director<'_> {
    async fn recover(&self, is_unwanted: impl Fn(&Node) -> bool) -> Result<(), Error> {
        self.settle("it has not recovered", is_unwanted).await
    }

    /// Waits until none of the services that run now is left, as after a restart, and the application has recovered.
    async fn restart_by(
        &self,
        cluster: Option<&ClusterId>,
        order: impl AsyncFnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut before = BTreeMap::new();
        for node in self.nodes().into_iter().filter(|node| cluster.is_none() || node.cluster.as_ref() == cluster) {
            let host = self.site.hosts.get(host_of(&node)?)?;
            let pids = host.read().await.services.processes(Some(&node.hostname)).await;
            before.insert(
                node.hostname,
                Vec::from_iter(pids.into_iter().filter_map(|pid| Some((pid, start_time(pid)?)))),
            );
        }
        order().await?;
        let is_running = |&(pid, began): &(i32, u64)| start_time(pid) == Some(began);
        self.recover(|node| before.get(&node.hostname).is_some_and(|processes| processes.iter().any(is_running))).await
    }

    async fn deploy(&self) -> Result<(), Error> {
        Ok(self.client.deploy(&self.plan.id, &self.document, &WriteOptions::default()).await.map(drop)?)
    }

    async fn operate(&self, verb: &str, host: &Hostname, force: bool) -> Result<(), Error> {
        let operation = Operation { hostnames: vec![host.clone()], force, give_up_data: Vec::new() };
        Ok(self.client.operate(verb, &operation, &WriteOptions::default()).await.map(drop)?)
    }

    /// Cuts the power of these hosts at one moment, does something meanwhile, and brings them back.
    async fn power_cycle(&self, names: &[Hostname], meanwhile: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        let hosts = names.iter().map(|name| self.site.hosts.get(name)).collect::<io::Result<Vec<_>>>()?;
        let mut hosts = join_all(hosts.iter().map(|host| host.write())).await;
        join_all(hosts.iter().map(|host| host.freeze())).await;
        try_join_all(hosts.iter_mut().map(|host| host.power_off())).await?;
        meanwhile()?;
        try_join_all(hosts.iter_mut().map(|host| host.power_on())).await.map(drop)
    }

    /// Makes a fault that hits this node, its host or its cluster, and waits until the application has recovered.
    pub(crate) async fn inflict(&mut self, fault: Fault, victim: &Node) -> Result<(), Error> {
        let name = host_of(victim)?;
        let host = self.site.hosts.get(name)?;
        match fault {
            Fault::Crash => signal(&host.read().await.services.processes(Some(&victim.hostname)).await, Signal::KILL),
            Fault::Freeze => {
                // No client reaches a frozen host.
                let host = host.write().await;
                let processes = host.freeze().await;
                sleep(ABSENCE).await;
                signal(&processes, Signal::CONT);
            }
            Fault::CutOff => {
                self.set_plugged(name, false).await?;
                sleep(ABSENCE).await;
                self.set_plugged(name, true).await?;
            }
            Fault::PowerCycle => self.power_cycle(std::slice::from_ref(name), || Ok(())).await?,
            Fault::PowerCut => self.power_cycle(&self.site.hosts.names(), || Ok(())).await?,
            Fault::Blank => {
                let data = host.read().await.services.data_folder(&victim.hostname)?;
                self.power_cycle(std::slice::from_ref(name), || std::fs::remove_dir_all(data)).await?;
                return self.recover(|node| (&node.cluster, node.index) == (&victim.cluster, victim.index)).await;
            }
            Fault::Lose | Fault::Isolate | Fault::Move => {
                drop(host);
                return self.do_without(name, fault).await;
            }
            Fault::Resize => return self.resize(cluster_of(victim)?).await,
            Fault::Scale => return self.scale(cluster_of(victim)?).await,
            Fault::Restart => {
                let filter = [("application", self.plan.id.to_string())];
                return self
                    .restart_by(None, async || {
                        Ok(self.client.restart(&filter, &WriteOptions::default()).await.map(drop)?)
                    })
                    .await;
            }
        }
        self.recover(|_| false).await
    }

    async fn set_plugged(&self, name: &Hostname, is_plugged: bool) -> io::Result<()> {
        self.site.hosts.get(name)?.read().await.socket.set_plugged(is_plugged).await?;
        self.clients.cut_off.replace((!is_plugged).then(|| name.clone()));
        Ok(())
    }

    /// A host that has failed is parked afterwards, or it would count against the zone's limit on failures in a day.
    async fn do_without(&mut self, name: &Hostname, fault: Fault) -> Result<(), Error> {
        match fault {
            Fault::Lose => self.site.hosts.get(name)?.write().await.power_off().await?,
            Fault::Isolate => self.set_plugged(name, false).await?,
            _ => self.operate("retire", name, false).await?,
        }
        self.recover(|node| node.host.as_ref() == Some(name)).await?;
        if fault == Fault::Isolate {
            self.set_plugged(name, true).await?;
            sleep(ABSENCE).await;
            self.recover(|_| false).await?;
        }
        if fault != Fault::Move {
            self.operate("park", name, true).await?;
        }
        let filter = [("hostname", name.to_string()), ("state", "parked".into())];
        let is_in_use =
            async || Ok(self.client.hosts(&filter).await?.hosts.is_empty().then(|| format!("{name} is not parked")));
        wait_until(self.plan, "the zone has not let its host go", is_in_use).await?;
        self.site.remove_host(name).await?;
        add_hosts(self.plan, self.client, self.site).await
    }

    async fn resize(&mut self, id: &ClusterId) -> Result<(), Error> {
        let original = self.plan.document.clusters.get(id).and_then(|cluster| cluster.resources.memory_gb);
        let present =
            self.nodes().iter().find(|node| node.cluster.as_ref() == Some(id)).map(|it| it.resources.memory_gb);
        if let Some((cluster, present)) = self.document.clusters.get_mut(id).zip(present) {
            let memory = &mut cluster.own.resources.own.memory_gb;
            *memory = if *memory == original { Some(Range::exactly(present + Quantity::whole(1))) } else { original };
        }
        self.restart_by(Some(id), async || self.deploy().await).await
    }

    async fn scale(&mut self, id: &ClusterId) -> Result<(), Error> {
        let Some(original) = self.plan.document.clusters.get(id) else { return Ok(()) };
        let more = original.nodes.map_or(1, |nodes| nodes.min()) + if original.shared.quorum { MOST_GROWTH } else { 1 };
        for nodes in [Some(Range::exactly(more)), original.nodes] {
            self.document.clusters.entry(id.clone()).and_modify(|cluster| cluster.own.nodes = nodes);
            self.deploy().await?;
            self.recover(|_| false).await?;
        }
        Ok(())
    }
}

fn host_of(node: &Node) -> io::Result<&Hostname> {
    node.host.as_ref().ok_or(io::ErrorKind::NotFound.into())
}

fn cluster_of(node: &Node) -> io::Result<&ClusterId> {
    node.cluster.as_ref().ok_or(io::ErrorKind::NotFound.into())
}
