//! The long poll by which the agent gets its assignments.

use std::rc::Rc;
use std::time::Duration;

use api::zone_v1::{AGENT_PROTOCOL, Assignment, Poll};
use api::{ClientError, ErrorCode};
use serde_json::Value;
use tokio::time::sleep;

use crate::folders::stop_all;
use crate::host::Host;
use crate::link::{LinkError, Topic, in_time};
use crate::node_tasks::NodeTasks;
use crate::orders::Orders;

/// This is a little longer than the server holds a poll for which it has nothing new.
const POLL_TIMEOUT: Duration = api::LONGEST_POLL.saturating_add(Duration::from_secs(10));

#[derive(Debug, thiserror::Error)]
enum PollError {
    #[error(
        "the zone is older than one that this agent has seen, so it is not obeyed; \
         to go on from a copy of a zone, use `noderepo backup` and `noderepo restore`"
    )]
    OlderZone,
    #[error("the zone does not know this agent's token; start it with --re-enrol and an enrolment token")]
    UnknownToken,
    #[error(transparent)]
    Link(LinkError),
}

struct Poller<'a> {
    host: &'a Rc<Host>,
    tasks: NodeTasks,
    /// The last orders that the agent has accepted, in this run or in an earlier one.
    latest: Option<Rc<Orders>>,
    /// The digest of the orders in force. There is none after a failed poll, so that the next is answered at once.
    seen: Option<String>,
}

pub(crate) async fn run(host: &Rc<Host>) {
    let mut poller = Poller { host, tasks: NodeTasks::default(), latest: host.store.orders().map(Rc::new), seen: None };
    if let Some(stored) = &poller.latest {
        poller.tasks.update(host, stored, false);
    }
    let mut last_logged = None;
    loop {
        let problem = poller.poll().await.err().map(|error| error.to_string());
        if let Some(problem) = &problem {
            if last_logged.as_ref() != Some(problem) {
                tracing::warn!(problem, "out of touch with the zone; the nodes stay as they are");
            }
            poller.seen = None;
            sleep(host.link.pause_after_failure()).await;
        }
        last_logged = problem;
    }
}

impl Poller<'_> {
    async fn poll(&mut self) -> Result<(), PollError> {
        let link = &self.host.link;
        let latest = self.latest.as_ref().map(|orders| &orders.assignment);
        let poll = Poll {
            protocol: Some(AGENT_PROTOCOL),
            seen: self.seen.clone(),
            acls: self.host.firewall.is_some(),
            instance: Some(link.instance.clone()),
            epoch: latest.map(|it| it.epoch),
            revision: latest.map(|it| it.revision),
            issuer: latest.and_then(|it| it.issuer),
        };
        let answer = tokio::select! {
            answer = in_time(POLL_TIMEOUT, link.client.next_assignment::<Assignment<Value>>(&link.hostname, &poll)) => answer,
            () = link.displaced.notified() => return Ok(()),
        };
        match answer {
            // An older assignment could have a node wiped that is in use by now.
            Ok(Some(sent)) if latest.is_some_and(|it| (sent.epoch, sent.revision) < (it.epoch, it.revision)) => {
                link.set_status(Topic::Assignment, Some(PollError::OlderZone.to_string()));
                return Err(PollError::OlderZone);
            }
            Ok(Some(sent)) => self.accept(Orders::decode(sent, latest.map_or(&[], |it| &it.nodes)).into()).await,
            Ok(None) => self.host.orders().iter().for_each(|orders| self.report_strays(orders)),
            Err(LinkError::Client(ClientError::Refused(body))) if body.code == ErrorCode::Unauthorized => {
                return Err(PollError::UnknownToken);
            }
            Err(error) => {
                if error.is_second_agent() {
                    self.stand_down().await;
                }
                return Err(PollError::Link(error));
            }
        }
        Ok(())
    }

    async fn accept(&mut self, orders: Rc<Orders>) {
        let host = self.host;
        if let Err(error) = host.store.track_external_data(&orders) {
            tracing::warn!(%error, "cannot remember the nodes whose data others keep here");
        }
        self.report_strays(&orders);
        let not_understood = orders.not_understood.values().next().map(|reason| {
            format!(
                "its agent leaves {} untouched, since {reason}",
                types::counted(orders.not_understood.len(), "node")
            )
        });
        host.link.set_status(Topic::NotUnderstood, not_understood);
        self.latest = Some(orders.clone());
        if self.seen.replace(orders.assignment.digest.clone()) == self.seen {
            return;
        }
        if let Err(error) = host.store.save_orders(&orders).and_then(|()| host.store.note_accepted(&host.link.instance))
        {
            tracing::warn!(%error, "cannot remember the assignment");
        }
        host.link.news.notify_one();
        host.orders.send_replace(Some(orders.clone()));
        // The host's table must be in force before a node starts. A container's own table follows its start.
        if !host.enforce_firewall(false).await {
            host.firewall_due.notify_one();
        }
        self.tasks.update(host, &orders, true);
    }

    /// Stops the nodes of an agent that another has taken over from. An agent that was never accepted has started none.
    async fn stand_down(&mut self) {
        let host = self.host;
        self.tasks = NodeTasks::default();
        if host.orders.send_replace(None).is_some() || host.store.has_accepted(&host.link.instance) {
            let _exclusive = host.supervision.write().await;
            if let Err(error) = stop_all(&host.store, &host.runtime).await {
                tracing::warn!(%error, "cannot stop the nodes that another agent now runs");
            }
        }
    }

    fn report_strays(&self, orders: &Orders) {
        let strays = self.host.store.strays(orders.node_ids());
        let ids = types::listed(strays.iter().map(|folder| folder.name()));
        let message = format!(
            "it has the data, and perhaps the services, of nodes that are not on record: {ids}; to take one back, run \
             `noderepo recover ID`, and to delete one, stop the agent and run `noderepo agent --discard ID`"
        );
        self.host.link.set_status(Topic::Assignment, (!strays.is_empty()).then_some(message));
        self.host.link.set_strays(strays.iter().filter_map(|folder| folder.as_stray()).collect());
    }
}
