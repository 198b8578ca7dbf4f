//! Saving a node's data, and restoring it.
//!
//! The node is stopped for either, and only once the store has been seen to work.

use std::io;
use std::time::Duration;

use api::zone_v1::{AgentRequest, SnapshotOrder};
use blobstore::{BlobStore, DataKey, RestoreError};
use tokio::time::{Instant, timeout};
use types::Folder;

use super::Supervisor;
use crate::aside;
use crate::health::held_up;
use crate::launch::Launch;
use crate::link::Link;
use crate::runtime::Runtime;
use crate::store::Room;

/// Before another try, after a failure that cost the node nothing, and after one that it was stopped for.
const SHORT_PAUSE: Duration = Duration::from_secs(10);
const LONG_PAUSE: Duration = Duration::from_mins(5);

/// The node runs meanwhile, with nobody to mind its health.
const TO_PROBE: Duration = Duration::from_secs(10);

/// What came of the last try at an order.
pub(super) enum Attempt {
    /// The zone is to be told this.
    Ended(AgentRequest),
    Failed {
        why: String,
        retry_at: Instant,
    },
}

pub(super) enum Transfer {
    /// The node is to be left as it is for now.
    InHand,
    /// It is to run meanwhile, for this reason.
    PutOff(String),
}

impl<R: Runtime, L: Link> Supervisor<'_, R, L> {
    pub(super) async fn transfer(&mut self, launch: &Launch<'_>, order: &SnapshotOrder) -> io::Result<Transfer> {
        let (node, fate) = (launch.node, if order.is_restore { "restored" } else { "saved" });
        match self.transfer.as_ref().filter(|(tried, _)| tried == order).map(|(_, attempt)| attempt) {
            // It stays stopped until the zone has answered, since it may be meant to.
            Some(Attempt::Ended(request)) => drop(self.link.ask(request.clone()).await),
            Some(Attempt::Failed { why, retry_at }) if Instant::now() < *retry_at => {
                let why = format!("it is to be {fate}, but {why}");
                // Started with no data, it would pass for the member that it was.
                if !order.is_restore || self.folder.has_data() {
                    return Ok(Transfer::PutOff(why));
                }
                self.tell(node, held_up(why)).await;
            }
            _ => self.transfer = self.attempt(launch, order, fate).await?.map(|attempt| (order.clone(), attempt)),
        }
        Ok(Transfer::InHand)
    }

    /// There is none while the gate denies it.
    async fn attempt(&mut self, launch: &Launch<'_>, order: &SnapshotOrder, fate: &str) -> io::Result<Option<Attempt>> {
        let (node, id, snapshot) = (launch.node, launch.node.member.id.clone(), order.id.clone());
        let failed =
            |why: &dyn ToString, pause| Attempt::Failed { why: why.to_string(), retry_at: Instant::now() + pause };
        if order.is_restore && order.fills_only && self.folder.has_data() {
            let why = "the node has data, which may be newer".into();
            return Ok(Some(Attempt::Ended(AgentRequest::NotRestored(id, snapshot, why))));
        }
        if self.key.as_ref().is_none_or(|(of, _)| of != order) {
            match self.get_ready(launch, order).await? {
                Ok(key) => self.key = Some((order.clone(), key)),
                Err(why) => return Ok(Some(failed(&why, SHORT_PAUSE))),
            }
        }
        if self.runtime.find(&self.folder).await?.is_none() {
            let _ = self.link.ask(AgentRequest::Suspend(id.clone())).await;
            self.halt(node, &format!("it is being {fate}")).await?;
        } else if !self.stop_when_suspended(launch, Ok(()), fate).await? {
            return Ok(None);
        }
        let (Some((order, key)), folder) = (self.key.take(), self.folder.clone()) else { return Ok(None) };
        let is_restore = order.is_restore;
        if is_restore || node.data.is_none_or(|data| data.folder == Folder::Unused) {
            folder.make(&[Room::Data])?;
        }
        let work = move || {
            let (blobstore, name) = (BlobStore::open(&order.store)?, order.id.as_str());
            match is_restore {
                true => folder.replace_data(|incoming| blobstore.restore(name, &key, incoming)),
                false if folder.is_torn() => Err(RestoreError::Damaged("its data is half replaced")),
                false => Ok(blobstore.save(name, &key, &folder.own_data()?)?),
            }
        };
        let outcome = aside(work).await?;
        let error = outcome.as_ref().err().map(ToString::to_string);
        tracing::info!(node = %node.member.hostname, %snapshot, error, "{fate}");
        Ok(Some(match outcome {
            Ok(()) if is_restore => {
                self.claim_new_data(node).map(|()| Attempt::Ended(AgentRequest::Restored(id, snapshot)))?
            }
            Ok(()) => Attempt::Ended(AgentRequest::Saved(id, snapshot)),
            Err(RestoreError::Damaged(fault)) if is_restore && self.folder.has_data() => {
                Attempt::Ended(AgentRequest::NotRestored(id, snapshot, fault.into()))
            }
            Err(error) => failed(&error, LONG_PAUSE),
        }))
    }

    async fn get_ready(&self, launch: &Launch<'_>, order: &SnapshotOrder) -> io::Result<Result<DataKey, String>> {
        let SnapshotOrder { id, is_restore, store, .. } = order.clone();
        let probe = move || {
            let blobstore = BlobStore::open(&store)?;
            if is_restore { blobstore.has(id.as_str()).map(drop) } else { blobstore.probe(id.as_str()) }
        };
        let Ok(probed) = timeout(TO_PROBE, aside(probe)).await else {
            return Ok(Err(format!("{} does not answer", order.store)));
        };
        Ok(match probed? {
            Ok(()) => self.link.snapshot_key(&launch.node.member.hostname, &order.id).await,
            Err(error) => Err(error.to_string()),
        })
    }
}
