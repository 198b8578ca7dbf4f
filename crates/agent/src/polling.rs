//! The long poll by which the agent gets its assignments.

use std::rc::Rc;
use std::time::Duration;

use api::ErrorCode;
use api::zone_v1::{AGENT_PROTOCOL, Poll};
use tokio::time::{Instant, sleep};

use crate::folders::stop_all;
use crate::host::Host;
use crate::link::Topic;
use crate::node_tasks::{NodeTasks, Source};
use crate::orders::Orders;
use crate::platform::Platform;
use crate::server::{CALL_TIMEOUT, LinkError, Server};

/// After a reboot, the zone takes an agent for a second one until its earlier run has been silent for four heartbeats.
/// An agent that is refused for this many heartbeats is a copy.
const HEARTBEATS_UNTIL_COPY: u32 = 10;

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

/// What this run of the agent has heard from its zone.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Contact {
    NotYet,
    /// No server has been in reach, so the agent has started the nodes that it may start by itself.
    Offline,
    /// The agent has been offline, and the zone has refused it since this time.
    RefusedSince(Instant),
    Answered,
}

struct Poller<'a, P> {
    host: &'a Rc<Host<P>>,
    tasks: NodeTasks,
    contact: Contact,
    /// The last orders that the agent has accepted, in this run or in an earlier one.
    latest: Option<Rc<Orders>>,
    /// The digest of the orders in force. There is none after a failed poll, so that the next is answered at once.
    seen: Option<String>,
    is_saved: bool,
}

pub(crate) async fn run<P: Platform>(host: &Rc<Host<P>>) {
    let latest = host.store.orders().map(Rc::new);
    let mut poller =
        Poller { host, tasks: NodeTasks::default(), contact: Contact::NotYet, latest, seen: None, is_saved: true };
    if let Some(stored) = &poller.latest {
        poller.tasks.update(host, stored, Source::Disk);
    }
    let mut last_logged = None;
    loop {
        let problem = poller.poll().await.err().map(|error| error.to_string());
        if let Some(problem) = &problem {
            if last_logged.as_ref() != Some(problem) {
                tracing::warn!(problem, "out of touch with the zone; the nodes stay as they are");
            }
            poller.seen = None;
            sleep(host.link.pause_after_failure(poller.heartbeat_interval())).await;
        }
        last_logged = problem;
    }
}

impl<P: Platform> Poller<'_, P> {
    fn heartbeat_interval(&self) -> Duration {
        self.latest.as_ref().map(|orders| orders.heartbeat_interval()).unwrap_or_default()
    }

    async fn poll(&mut self) -> Result<(), PollError> {
        let Host { link, platform, .. } = &**self.host;
        let latest = self.latest.as_ref().map(|orders| &orders.assignment);
        let poll = Poll {
            protocol: Some(AGENT_PROTOCOL),
            seen: self.seen.clone(),
            acls: platform.wants_acls(),
            instance: Some(link.instance.clone()),
            epoch: latest.map(|it| it.epoch),
            revision: latest.map(|it| it.revision),
            issuer: latest.and_then(|it| it.issuer),
        };
        let answer = tokio::select! {
            biased;
            answer = platform.server().poll(&poll) => answer,
            () = link.displaced.notified() => return Ok(()),
            () = sleep(CALL_TIMEOUT), if self.contact == Contact::NotYet => Err(LinkError::Timeout),
        };
        match answer {
            // An older assignment could have a node wiped that is in use by now.
            Ok(Some(sent)) if latest.is_some_and(|it| (sent.epoch, sent.revision) < (it.epoch, it.revision)) => {
                link.set_status(Topic::Assignment, Some(PollError::OlderZone.to_string()));
                return Err(PollError::OlderZone);
            }
            Ok(Some(sent)) => self.accept(Orders::decode(sent, latest.map_or(&[], |it| &it.nodes)).into()).await,
            Ok(None) => self.host.orders().iter().for_each(|orders| self.review(orders)),
            Err(error) if error.refusal() == Some(ErrorCode::Unauthorized) => {
                self.contact = Contact::Answered;
                return Err(PollError::UnknownToken);
            }
            Err(error) => {
                if error.is_second_agent() {
                    self.stand_down().await
                } else {
                    self.go_offline().await
                }
                return Err(PollError::Link(error));
            }
        }
        Ok(())
    }

    async fn accept(&mut self, orders: Rc<Orders>) {
        let host = self.host;
        self.contact = Contact::Answered;
        self.latest = Some(orders.clone());
        let is_new = self.seen.replace(orders.assignment.digest.clone()) != self.seen;
        self.is_saved &= !is_new;
        self.review(&orders);
        let not_understood = orders.not_understood.values().next().map(|reason| {
            format!(
                "its agent leaves {} untouched, since {reason}",
                types::counted(orders.not_understood.len(), "node")
            )
        });
        host.link.set_status(Topic::NotUnderstood, not_understood);
        if is_new {
            host.link.news.notify_one();
            host.orders.send_replace(Some(orders.clone()));
            host.platform.protect(&orders.assignment.nodes).await;
            self.tasks.update(host, &orders, Source::Zone);
        }
    }

    /// Saves the orders unless that is done, and reports the folders that they do not account for.
    fn review(&mut self, orders: &Orders) {
        let Host { store, link, .. } = &**self.host;
        if !self.is_saved {
            let outcomes =
                [store.track_external_data(orders), store.save_orders(orders), store.note_accepted(&link.instance)];
            let failure = outcomes.into_iter().find_map(Result::err);
            self.is_saved = failure.is_none();
            link.set_status(Topic::Store, failure.map(|error| format!("its agent cannot save its state: {error}")));
        }
        let strays = store.strays(orders.node_ids());
        let message = (!strays.is_empty()).then(|| {
            format!(
                "it has the data, and perhaps the services, of nodes that are not on record: {}; to take one back, run \
                 `noderepo recover ID`, and to delete one, stop the agent and run `noderepo agent --discard ID`",
                types::listed(strays.iter().map(|folder| folder.name()))
            )
        });
        link.set_status(Topic::Assignment, message);
        link.set_strays(strays.iter().filter_map(|folder| folder.as_stray()).collect());
    }

    /// Lets the stored orders start the nodes that cannot have been replaced, if the zone has yet to be heard.
    async fn go_offline(&mut self) {
        if let Some(stored) = self.latest.clone().filter(|_| self.contact == Contact::NotYet) {
            self.contact = Contact::Offline;
            self.host.platform.protect(&stored.assignment.nodes).await;
            self.tasks.update(self.host, &stored, Source::DiskAlone);
        }
    }

    /// Stops the nodes of an agent that another has taken over from. An agent that was never accepted has started none,
    /// unless it has been offline.
    async fn stand_down(&mut self) {
        let host = self.host;
        self.tasks = NodeTasks::default();
        self.contact = match self.contact {
            Contact::Offline => Contact::RefusedSince(Instant::now()),
            Contact::NotYet => Contact::Answered,
            contact => contact,
        };
        let patience = HEARTBEATS_UNTIL_COPY * self.heartbeat_interval();
        let is_copy = matches!(self.contact, Contact::RefusedSince(at) if at.elapsed() > patience);
        if host.orders.send_replace(None).is_some() || is_copy || host.store.has_accepted(&host.link.instance) {
            let _exclusive = host.supervision.write().await;
            if let Err(error) = stop_all(&host.store, host.runtime()).await {
                tracing::warn!(%error, "cannot stop the nodes that another agent now runs");
            }
        }
    }
}
