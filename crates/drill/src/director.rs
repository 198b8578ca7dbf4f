//! What a drill knows of its application, and waiting for that to be in good order.

use std::collections::BTreeMap;
use std::time::Duration;

use api::Client;
use api::zone_v1::{DeploymentStatus, Document, Node};
use tokio::time::{Instant, sleep};
use types::{ClusterId, Copies, State};

use crate::Error;
use crate::load::Clients;
use crate::plan::Plan;
use crate::programs::POLL;
use crate::site::Site;

/// The application counts as recovered once it has been so for this long, in which its agents would have said otherwise.
const STEADY: Duration = Duration::from_secs(3);

/// A quorum grows by two, and so keeps an odd number of members.
pub(crate) const MOST_GROWTH: u32 = 2;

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

    /// Waits until the application has all its nodes, none of them in trouble or unwanted, and takes writes.
    pub(crate) async fn settle(&self, what: &'static str, is_unwanted: impl Fn(&Node) -> bool) -> Result<(), Error> {
        let mut troubled_at = Instant::now();
        let outcome = wait_until(self.plan, what, async || {
            let trouble = self.trouble(&is_unwanted).await?;
            self.clients.may_write.update(|may| may || trouble.is_none());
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
}
