//! Making each fault, and waiting for the application to recover.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use api::zone_v1::{DeploymentStatus, Document, Node, Operation};
use api::{Client, WriteOptions};
use clap::ValueEnum;
use futures_util::future::{join_all, try_join_all};
use rustix::process::Signal;
use tokio::time::{Instant, sleep};
use types::{ClusterId, Copies, Hostname, Quantity, Range, State};

use crate::Error;
use crate::load::Clients;
use crate::plan::{Fault, Plan};
use crate::programs::{POLL, is_running, signal};
use crate::site::Site;

/// A host is frozen or cut off for longer than the zone takes to notice, and for less than its grace period.
const ABSENCE: Duration = Duration::from_secs(10);

/// The application counts as recovered once it has been so for this long, in which its agents would have said otherwise.
const STEADY: Duration = Duration::from_secs(3);

/// A quorum grows by two, and so keeps an odd number of members.
const MOST_GROWTH: u32 = 2;

pub(crate) struct Director<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) client: &'a Client,
    pub(crate) site: &'a mut Site,
    pub(crate) clients: &'a Clients<'a>,
    /// The document as it was last deployed.
    pub(crate) document: Document,
    pub(crate) copies: BTreeMap<ClusterId, Copies>,
}

/// Waits until a check finds nothing amiss. The check says what is amiss otherwise.
pub(crate) async fn wait_until(
    plan: &Plan,
    what: &'static str,
    mut check: impl AsyncFnMut() -> Result<Option<String>, Error>,
) -> Result<(), Error> {
    let began = Instant::now();
    while let Some(cause) = check().await? {
        if types::Span::from(began.elapsed()) >= plan.timeout {
            return Err(Error::TimedOut { what, timeout: plan.timeout, cause });
        }
        sleep(POLL).await;
    }
    Ok(())
}

/// Starts hosts until there is one for each node, and some to spare.
pub async fn add_hosts(plan: &Plan, client: &Client, site: &mut Site) -> Result<(), Error> {
    while site.hosts.names().len() < (plan.nodes() + MOST_GROWTH) as usize {
        site.add_host().await?;
    }
    wait_until(plan, "the hosts have not come up", async || {
        let active = client.hosts(&[("state", "active".into())]).await?.hosts;
        let missing = site.hosts.names().into_iter().find(|name| active.iter().all(|host| host.hostname != *name));
        Ok(missing.map(|name| format!("{name} is not active")))
    })
    .await
}

impl Director<'_> {
    pub(crate) fn nodes(&self) -> Vec<Node> {
        self.clients.nodes.borrow().clone()
    }

    fn copies_of(&self, node: &Node) -> Copies {
        node.cluster.as_ref().and_then(|cluster| self.copies.get(cluster)).copied().unwrap_or(Copies::NONE)
    }

    /// Whether the zone may replace a node that is gone.
    fn is_replaceable(&self, node: &Node) -> bool {
        let is_alone = self.nodes().iter().filter(|other| other.cluster == node.cluster).count() == 1;
        let cluster = node.cluster.as_ref().and_then(|id| self.document.clusters.get(id));
        let is_bare_majority =
            cluster.is_some_and(|it| it.shared.quorum && it.nodes.is_none_or(|nodes| nodes.min() < 3));
        self.copies_of(node) == Copies::NONE || (self.copies_of(node) > Copies::ONE && !is_alone && !is_bare_majority)
    }

    /// Whether a node's cluster can shrink with no data given up.
    fn can_shrink(&self, node: &Node) -> bool {
        let Some(cluster) = node.cluster.as_ref().and_then(|id| self.document.clusters.get(id)) else { return false };
        let hooks = cluster.run.as_ref().map(|run| run.hooks.clone()).unwrap_or_default();
        let has_all =
            cluster.shared.copies.map_or(cluster.shared.quorum || !hooks.role.is_empty(), |it| it == Copies::All);
        cluster.groups.is_none() && (!hooks.drain.is_empty() || (has_all && !hooks.caught_up.is_empty()))
    }

    /// The nodes that a fault can hit, by cluster and index.
    pub(crate) fn victims(&self, fault: Fault) -> Vec<Node> {
        let mut nodes = self.nodes();
        nodes.retain(|node| match fault {
            Fault::CutOff => self.site.can_cut_off(),
            Fault::Blank => self.is_replaceable(node) && self.copies_of(node) != Copies::NONE,
            Fault::Lose => self.nodes().iter().all(|other| other.host != node.host || self.is_replaceable(other)),
            Fault::Scale => self.can_shrink(node),
            _ => true,
        });
        nodes.sort_by_key(|node| (node.cluster.clone(), node.index));
        nodes
    }

    /// The kinds of fault that can be made, and a note on each of the others.
    pub(crate) fn possible_faults(&self) -> (Vec<Fault>, Vec<String>) {
        let asked =
            Fault::value_variants().iter().filter(|it| self.plan.only.is_empty() || self.plan.only.contains(it));
        let (possible, others): (Vec<Fault>, _) = asked.partition(|&&fault| !self.victims(fault).is_empty());
        let why = |fault| match fault {
            Fault::CutOff => "No host was cut off, which takes root, iproute2, and nodes that are plain processes.",
            Fault::Blank => "No disk came back blank, since no node's data has another copy.",
            Fault::Lose => "No host was lost for good, since each has the only copy of some data.",
            _ => "No cluster grew and shrank, since none can hand a node's data to the others.",
        };
        let is_gentle = !self.site.loses_unsynced_data()
            && possible.iter().any(|it| matches!(it, Fault::PowerCut | Fault::PowerCycle));
        let gentle = "Data that was not synced has survived the power cuts. To lose it takes root, iproute2, xfsprogs, loop \
                      devices, and nodes that are plain processes.";
        (possible, others.into_iter().map(why).chain(is_gentle.then_some(gentle)).map(Into::into).collect())
    }

    /// Waits until the application has all its nodes, none of them in trouble or unwanted, and takes writes.
    pub(crate) async fn settle(&self, what: &'static str, is_unwanted: impl Fn(&Node) -> bool) -> Result<(), Error> {
        let mut troubled_at = Instant::now();
        let outcome = wait_until(self.plan, what, async || {
            let trouble = self.trouble(&is_unwanted).await?;
            troubled_at = if trouble.is_some() { Instant::now() } else { troubled_at };
            let ledgers = self.clients.ledgers.borrow();
            let silent = ledgers.values().find(|ledger| ledger.times.last().is_none_or(|&at| at <= troubled_at));
            let refusal = silent.map(|ledger| ledger.last_refusal.clone().unwrap_or("it takes no writes".into()));
            Ok(trouble.or(refusal).or_else(|| (troubled_at.elapsed() < STEADY).then(|| "it does not stay up".into())))
        });
        let (timeout, cause) = match outcome.await {
            Err(Error::TimedOut { timeout, cause, .. }) => (timeout, cause),
            outcome => return outcome,
        };
        let explanation = self.client.explain(self.plan.id.as_str()).await?;
        let waits = explanation.waits.iter().map(|wait| format!("{}: {}", wait.subject, wait.obstacle));
        let lines = Vec::from_iter([cause].into_iter().chain(explanation.facts).chain(waits));
        Err(Error::TimedOut { what, timeout, cause: lines.join("\n  ") })
    }

    async fn trouble(&self, is_unwanted: impl Fn(&Node) -> bool) -> Result<Option<String>, Error> {
        let deployment = self.client.application(&self.plan.id).await?;
        let nodes = Vec::from_iter(deployment.nodes.into_iter().filter(|node| node.state == State::Active));
        let is_short = |(id, cluster): (&ClusterId, &types::Flat<api::zone_v1::Cluster, _>)| {
            let count = nodes.iter().filter(|node| node.cluster.as_ref() == Some(id)).count() as u32;
            let is_right = cluster.nodes.is_none_or(|wanted| (wanted.min()..=wanted.max()).contains(&count));
            (!is_right).then(|| format!("cluster {id} has {}", types::counted(count as usize, "node")))
        };
        let of_node = |node: &Node| match node.remarks.first() {
            Some(remark) => Some(format!("{}: {remark}", node.hostname)),
            None => (node.retired || is_unwanted(node)).then(|| format!("{} is still there", node.hostname)),
        };
        let waiting = (deployment.status != DeploymentStatus::Active).then(|| "its deployment waits".into());
        let trouble = nodes.iter().find_map(of_node).or_else(|| self.document.clusters.iter().find_map(is_short));
        self.clients.nodes.replace(nodes);
        Ok(trouble.or(waiting))
    }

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
            before.insert(node.hostname.clone(), host.read().await.services.processes(Some(&node.hostname)).await);
        }
        order().await?;
        self.recover(|node| before.get(&node.hostname).is_some_and(|pids| pids.iter().copied().any(is_running))).await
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
                host.read().await.socket.set_plugged(false).await?;
                sleep(ABSENCE).await;
                host.read().await.socket.set_plugged(true).await?;
            }
            Fault::PowerCycle => self.power_cycle(std::slice::from_ref(name), || Ok(())).await?,
            Fault::PowerCut => self.power_cycle(&self.site.hosts.names(), || Ok(())).await?,
            Fault::Blank => {
                let data = host.read().await.services.data_folder(&victim.hostname)?;
                self.power_cycle(std::slice::from_ref(name), || std::fs::remove_dir_all(data)).await?;
                return self.recover(|node| (&node.cluster, node.index) == (&victim.cluster, victim.index)).await;
            }
            Fault::Lose | Fault::Move => {
                drop(host);
                return self.do_without(name, fault == Fault::Lose).await;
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

    /// A host that is lost is parked afterwards, or it would count against the zone's limit on failures in a day.
    async fn do_without(&mut self, name: &Hostname, is_lost: bool) -> Result<(), Error> {
        match is_lost {
            true => self.site.hosts.get(name)?.write().await.power_off().await?,
            false => self.operate("retire", name, false).await?,
        }
        self.recover(|node| node.host.as_ref() == Some(name)).await?;
        if is_lost {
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
