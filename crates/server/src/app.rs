//! What every handler can reach.

use std::ops::Deref;
use std::sync::Arc;

use engine::Engine;
use rules::filter::Filter;
use tokio::sync::watch;
use types::Hostname;
use zone::{Node, Zone};

use crate::Vault;
use crate::certificates::Expiries;
use crate::error::ApiError;
use crate::limits::Limits;
use crate::sent_assignments::SentAssignments;

/// The server's shared state. It is behind one pointer, because each request clones it several times.
#[derive(Clone)]
pub(crate) struct App(Arc<Parts>);

pub(crate) struct Parts {
    pub(crate) engine: Engine,
    pub(crate) vault: Vault,
    pub(crate) peers: reqwest::Client,
    pub(crate) url: String,
    pub(crate) is_secure: bool,
    pub(crate) requests: prometheus::HistogramVec,
    pub(crate) stopping: watch::Receiver<bool>,
    pub(crate) limits: Limits,
    pub(crate) sent_assignments: SentAssignments,
    pub(crate) expiries: Expiries,
}

impl Deref for App {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl App {
    pub(crate) fn new(parts: Parts) -> Self {
        Self(Arc::new(parts))
    }

    /// Resolves when the server begins to stop. Streams and long polls end on it.
    pub(crate) async fn stopping(&self) {
        let _ = self.stopping.clone().wait_for(|&stopping| stopping).await;
    }

    /// Does slow work on a snapshot, away from the threads that serve.
    pub(crate) async fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Arc<Zone>) -> T + Send + 'static,
    ) -> Result<T, ApiError> {
        let slot = self.limits.compute().await?;
        Ok(self.engine.compute(move |zone| (work(zone), slot).0).await?)
    }

    /// A snapshot and its matching nodes.
    pub(crate) async fn select(
        &self,
        filter: Filter,
    ) -> Result<(Arc<Zone>, impl ExactSizeIterator<Item = Arc<Node>> + use<>), ApiError> {
        self.select_page(filter, None, usize::MAX, |_| true)
            .await
            .and_then(|(zone, nodes)| Ok((zone, self.hold(nodes)?)))
    }

    pub(crate) async fn select_page(
        &self,
        filter: Filter,
        after: Option<Hostname>,
        most: usize,
        is_shown: impl Fn(&Node) -> bool + Send + 'static,
    ) -> Result<(Arc<Zone>, Vec<Arc<Node>>), ApiError> {
        let is_narrow = filter.is_narrow();
        let select = move |zone: &Arc<Zone>| (zone.clone(), filter.page(zone, after.as_ref(), most, is_shown));
        if is_narrow { Ok(select(&self.engine.zone())) } else { self.compute(select).await }
    }

    /// Iterates over the items of an answer. A list longer than a page holds a slot until its last item is sent.
    pub(crate) fn hold<T>(&self, items: Vec<T>) -> Result<impl ExactSizeIterator<Item = T> + use<T>, ApiError> {
        let slot = (items.len() > api::LONGEST_LIST).then(|| self.limits.long_answers.take()).transpose()?;
        Ok(items.into_iter().inspect(move |_| _ = slot.is_some()))
    }
}
