//! Saving a node's data, and restoring it.
//!
//! The node is stopped for either, and only once the store has been seen to work.

use std::io;
use std::rc::Rc;
use std::time::Duration;

use api::zone_v1::{NodeRequest, SnapshotOrder};
use blobstore::{BlobStore, DataKey, RestoreError};
use tokio::time::{Instant, timeout};
use types::Folder;

use super::Supervisor;
use crate::calls::Freshness;
use crate::files::run_blocking;
use crate::health::{examine, waiting};
use crate::launch::Launch;
use crate::link::Link;
use crate::runtime::Runtime;
use crate::store::Subfolder;

/// The pause after a failure that has cost the node nothing.
const SHORT_PAUSE: Duration = Duration::from_secs(10);
/// The pause after a failure for which the node was stopped.
const LONG_PAUSE: Duration = Duration::from_mins(5);

/// The timeout is short, since the node's health is not checked while the store is probed.
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

/// The result of the last attempt at an order.
pub(super) enum Attempt {
    /// The attempt is over, and this request tells the zone how it went.
    Ended(NodeRequest),
    Failed {
        error: RestoreError,
        retry_at: Instant,
    },
}

pub(super) enum Transfer {
    /// The node is to be left as it is for now.
    InProgress,
    /// The node is to run meanwhile, with this status message.
    Postponed(String),
}

impl<R: Runtime, L: Link> Supervisor<'_, R, L> {
    pub(super) async fn transfer(&mut self, launch: &Rc<Launch>, order: &SnapshotOrder) -> io::Result<Transfer> {
        let node = &launch.node;
        let fate = if order.is_restore { "restored" } else { "saved" };
        match self.transfer.as_ref().filter(|(tried, _)| tried == order).map(|(_, attempt)| attempt) {
            // The node stays stopped until the zone has answered, since the zone may want it to stay so.
            Some(Attempt::Ended(request)) => drop(self.link.ask(node, request.clone()).await),
            Some(Attempt::Failed { error, retry_at }) if Instant::now() < *retry_at => {
                let why = format!("it is to be {fate}, but {error}");
                // A node that was started with no data would pass for the member that it was.
                if !order.is_restore || self.folder.has_data() {
                    return Ok(Transfer::Postponed(why));
                }
                self.report(node, waiting(why)).await;
            }
            _ => self.transfer = self.attempt(launch, order, fate).await?.map(|attempt| (order.clone(), attempt)),
        }
        Ok(Transfer::InProgress)
    }

    /// Stops the node, and saves or restores its data. There is no attempt while the gate denies the stop.
    async fn attempt(&mut self, launch: &Rc<Launch>, order: &SnapshotOrder, fate: &str) -> io::Result<Option<Attempt>> {
        let node = &launch.node;
        let snapshot = order.id.clone();
        let failed = |error, pause| Attempt::Failed { error, retry_at: Instant::now() + pause };
        if order.is_restore && order.fills_only && self.folder.has_data() {
            let reason = "the node has data, which may be newer".into();
            return Ok(Some(Attempt::Ended(NodeRequest::NotRestored { snapshot, reason })));
        }
        if self.key.as_ref().is_none_or(|(of, _)| of != order) {
            match self.probe_and_fetch_key(launch, order).await {
                Ok(key) => self.key = Some((order.clone(), key)),
                Err(error) => return Ok(Some(failed(error.into(), SHORT_PAUSE))),
            }
        }
        if self.runtime.find(&self.folder).await?.is_none() {
            let _ = self.link.ask(node, NodeRequest::Suspend).await;
            self.halt(node, &format!("it is being {fate}")).await?;
        } else {
            let present = self.started(node)?.unwrap_or_else(|| launch.clone());
            let condition = examine(&mut self.calls, &present, Freshness::New).await;
            if !self.stop_when_suspended(launch, condition, Ok(()), fate).await? {
                return Ok(None);
            }
        }
        let Some((order, key)) = self.key.take() else { return Ok(None) };
        let folder = self.folder.clone();
        let is_restore = order.is_restore;
        if is_restore || node.data.is_none_or(|data| data.folder == Folder::Unused) {
            folder.make(&[Subfolder::Data])?;
        }
        let work = move || {
            let blobstore = BlobStore::open(&order.store)?;
            let name = order.id.as_str();
            match is_restore {
                true => folder.replace_data(|incoming| blobstore.restore(name, &key, incoming)),
                false if folder.is_torn() => Err(RestoreError::Damaged("its data is half replaced")),
                false => Ok(blobstore.save(name, &key, &folder.own_data()?)?),
            }
        };
        let outcome = run_blocking(&*self.folder.disk, work).await?;
        let error = outcome.as_ref().err().map(ToString::to_string);
        tracing::info!(node = %node.member.hostname, %snapshot, error, "{fate}");
        Ok(Some(match outcome {
            Ok(()) if is_restore => {
                self.claim_new_data(node).map(|()| Attempt::Ended(NodeRequest::Restored { snapshot }))?
            }
            Ok(()) => Attempt::Ended(NodeRequest::Saved { snapshot }),
            Err(RestoreError::Damaged(fault)) if is_restore && self.folder.has_data() => {
                Attempt::Ended(NodeRequest::NotRestored { snapshot, reason: fault.into() })
            }
            Err(error) => failed(error, LONG_PAUSE),
        }))
    }

    async fn probe_and_fetch_key(&self, launch: &Launch, order: &SnapshotOrder) -> io::Result<DataKey> {
        let SnapshotOrder { id, is_restore, store, .. } = order.clone();
        let probe = move || {
            let blobstore = BlobStore::open(&store)?;
            if is_restore { blobstore.has(id.as_str()).map(drop) } else { blobstore.probe(id.as_str()) }
        };
        let no_answer = |_| io::Error::other(format!("{} does not answer", order.store));
        timeout(PROBE_TIMEOUT, run_blocking(&*self.folder.disk, probe)).await.map_err(no_answer)???;
        self.link.snapshot_key(&launch.node.member.hostname, &order.id).await.map_err(io::Error::other)
    }
}
