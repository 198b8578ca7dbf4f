//! An engine whose callers are driven step by step, so that a test decides what shares a batch.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::task::{Context, Waker};
use std::time::Duration;

use engine::{Applied, Clock, Compaction, Engine, Failure, Running};
use journal::{Cause, Journal, SqliteStore};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use types::{Environment, Hostname, NodeType, Profile, Timestamp};
use zone::{Draft, Node, Resources, Revision, Settings, Zone};

use crate::gated_store::{Append, GatedStore};

/// Only a test that is about to fail waits this long.
const TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) type RuleResult = Result<(), &'static str>;
pub(crate) type CommitResult = Result<Applied<()>, Failure<&'static str>>;

pub(crate) struct Harness {
    /// This field comes first, so that an append that is held up ends before the rest is dropped.
    appends: Receiver<Append>,
    pub(crate) engine: Engine,
    running: Option<Running>,
    journal: Journal,
    runtime: Runtime,
    _folder: TempDir,
}

/// A call that has been begun.
pub(crate) struct Call<T>(Pin<Box<dyn Future<Output = T>>>);

impl Harness {
    pub(crate) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let runtime = Runtime::new().unwrap();
        let (gate, appends) = GatedStore::before(SqliteStore::open(folder.path()).unwrap());
        let journal = Journal::new(gate);
        let settings = Settings::new(Profile::Generic, Environment::Prod);
        // With a clock that stands still no job runs, so every write is the test's.
        let clock = Clock::stopped_at(Timestamp::default());
        let start = async {
            Engine::start(
                journal.clone(),
                journal.load()?,
                Arc::new(settings),
                clock,
                Compaction::default(),
                engine::ExternalServices::default(),
            )
        };
        let running = runtime.block_on(start).unwrap();
        Self { appends, engine: running.engine().clone(), running: Some(running), journal, runtime, _folder: folder }
    }

    /// Takes a call as far as its first wait.
    pub(crate) fn begin<T>(&self, call: impl Future<Output = T> + 'static) -> Call<T> {
        let _inside = self.runtime.enter();
        let mut call = Call(Box::pin(call));
        assert!(call.is_waiting());
        call
    }

    /// Puts a rule in the writer's queue.
    pub(crate) fn queue(&self, rule: impl FnOnce(&mut Draft) -> RuleResult + Send + 'static) -> Call<CommitResult> {
        // The rule waits until the call has been begun, which would otherwise race with the answer.
        let (begun, is_begun) = std::sync::mpsc::channel::<()>();
        let engine = self.engine.clone();
        let rule = move |draft: &mut Draft| {
            is_begun.recv().unwrap_err();
            rule(draft)
        };
        let call = self.begin(async move { engine.commit(Cause::new("admin", "a test"), rule).await });
        drop(begun);
        call
    }

    /// Adds the host `first`, and holds the writer in its append. What is queued meanwhile makes the next batch.
    pub(crate) fn hold_the_writer(&self) -> Append {
        drop(self.queue(add("first")));
        self.next_append()
    }

    pub(crate) fn next_append(&self) -> Append {
        self.appends.recv_timeout(TIMEOUT).expect("no append came")
    }

    pub(crate) fn finish<T>(&self, call: impl IntoFuture<Output = T>) -> T {
        self.runtime.block_on(async { tokio::time::timeout(TIMEOUT, call).await }).expect("no answer came")
    }

    /// Commits a rule that changes something, and gives its revision.
    pub(crate) fn commit(&self, rule: impl FnOnce(&mut Draft) -> RuleResult + Send + 'static) -> Revision {
        let write = self.queue(rule);
        self.next_append().succeed();
        self.finish(write).unwrap().revision
    }

    /// Begins to stop, and returns once the writer has been told.
    pub(crate) fn begin_stopping(&mut self) -> Call<()> {
        let running = self.running.take().unwrap();
        self.begin(running.stop())
    }

    /// Readers must see these hosts, the store must hold the same zone, and no append may be waiting.
    #[track_caller]
    pub(crate) fn assert_settled(&self, revision: Revision, hosts: &[&str]) {
        let zone = self.engine.zone();
        assert_eq!((zone.revision(), hostnames(&zone).as_slice()), (revision, hosts));
        assert_eq!(self.journal.load().unwrap().records, zone.records());
        assert!(self.appends.try_recv().is_err());
    }
}

impl<T> Call<T> {
    pub(crate) fn is_waiting(&mut self) -> bool {
        self.0.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending()
    }
}

impl<T> IntoFuture for Call<T> {
    type Output = T;
    type IntoFuture = Pin<Box<dyn Future<Output = T>>>;

    fn into_future(self) -> Self::IntoFuture {
        self.0
    }
}

pub(crate) fn host(name: &'static str) -> Node {
    Node::new(Hostname::fixed(name), NodeType::Host, Resources::of_usual_host())
}

/// A rule that adds a host, and is refused if the name is taken.
pub(crate) fn add(name: &'static str) -> impl FnOnce(&mut Draft) -> RuleResult {
    move |draft| {
        if draft.node(&Hostname::fixed(name)).is_some() {
            return Err("the name is taken");
        }
        draft.put(host(name));
        Ok(())
    }
}

pub(crate) fn hostnames(zone: &Zone) -> Vec<&str> {
    zone.nodes().map(|node| node.hostname.as_str()).collect()
}
