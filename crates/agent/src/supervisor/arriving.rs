//! The target's side of a relocation.

use std::io;
use std::time::Duration;

use api::zone_v1::{AssignedNode, NodeRequest, RelocationOrder};

use super::{Supervisor, TickResult, settled_if};
use crate::copying::Incoming;
use crate::launch::Launch;
use crate::link::Link;
use crate::runtime::{NotReady, Runtime};

const CLOSING_POLL: Duration = Duration::from_millis(2);

pub(super) struct Arrival {
    incoming: Box<dyn Incoming>,
    /// The zone knows that the agent listens.
    is_announced: bool,
}

impl<R: Runtime, L: Link> Supervisor<'_, R, L> {
    /// Listens for a reserved node's data. No source is stopped for a host that could not run its service.
    pub(super) async fn receive(&mut self, launch: &Launch, order: &RelocationOrder) -> TickResult {
        let node = &launch.node;
        let listen = || self.folder.make(&[]).and_then(|()| self.link.receive_folder(&self.folder, order));
        let arrival = match (self.prepare(launch).await, self.arrival.take()) {
            (_, Some(arrival)) => Ok(arrival),
            (Err(NotReady::Pulling(_)), None) => return TickResult::Busy,
            (Err(obstacle), None) => Err(obstacle.to_string()),
            (Ok(()), None) => {
                listen().map(|incoming| Arrival { incoming, is_announced: false }).map_err(|it| it.to_string())
            }
        };
        match arrival {
            Ok(arrival) => {
                let is_announced =
                    arrival.is_announced || self.link.ask(node, NodeRequest::ReadyToReceive).await.is_ok();
                self.arrival = Some(Arrival { is_announced, ..arrival });
                settled_if(is_announced)
            }
            Err(obstacle) => {
                let reason = format!("{} cannot take it: {obstacle}", order.host);
                let _ =
                    self.link.ask(node, NodeRequest::AbortRelocation { target: order.target.clone(), reason }).await;
                TickResult::Failed
            }
        }
    }

    /// Ends a copy that is no longer ordered, and takes its data if the zone has made the node active.
    pub(super) async fn end_arrival(&mut self, node: &AssignedNode) -> io::Result<()> {
        if let Some(Arrival { incoming, .. }) = self.arrival.take() {
            while !incoming.close() {
                tokio::time::sleep(CLOSING_POLL).await;
            }
        }
        self.folder.take_arrival(node)
    }
}
