//! Running a node's hooks, so that one which hangs holds up nothing else.
//!
//! The supervisor waits for a hook only briefly. A slower hook runs on in the background, its last answer counts
//! meanwhile, and the supervisor is woken when it ends. A hook that is dropped here is killed.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use tokio::time::{Instant, timeout};
use types::CommandLine;

use crate::command::{CommandError, CommandResult, within};
use crate::launch::{Environment, Launch};
use crate::runtime::Runtime;

/// The wait for a hook whose last answer can stand in for the next.
const SHORT_WAIT: Duration = Duration::from_secs(1);
const LONG_WAIT: Duration = Duration::from_secs(10);

/// A hook that has said yes rests for this many times as long as it ran, so that checks take little of a host's CPU.
const REST_AFTER_YES: u32 = 30;
const REST_AFTER_NO: u32 = 2;
const SHORTEST_REST: Duration = Duration::from_millis(500);
const LONGEST_REST: Duration = Duration::from_secs(10);

pub(crate) type Answer = Result<String, Rc<CommandError>>;

/// Which answers of a hook will do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Freshness {
    Latest,
    /// Only an answer that has not been given before will do. Without one the error is `Unfinished`.
    New,
}

pub(crate) struct Calls<'a, R> {
    runtime: &'a R,
    all: BTreeMap<(Vec<String>, Environment), Call<'a>>,
}

#[derive(Default)]
struct Call<'a> {
    running: Option<(Instant, LocalBoxFuture<'a, CommandResult>)>,
    last: Option<Answer>,
    /// The last answer has come in the background, and has not been given yet.
    is_unread: bool,
    rests_until: Option<Instant>,
    /// The hook has been asked since the last pruning.
    is_in_use: bool,
}

impl Call<'_> {
    fn poll(&mut self, context: &mut std::task::Context<'_>) -> Poll<()> {
        let Some((began, future)) = &mut self.running else { return Poll::Pending };
        let answer = std::task::ready!(future.poll_unpin(context));
        let rest = began.elapsed() * if answer.is_ok() { REST_AFTER_YES } else { REST_AFTER_NO };
        self.rests_until = (rest >= SHORTEST_REST).then(|| Instant::now() + rest.min(LONGEST_REST));
        self.running = None;
        self.last = Some(answer.map_err(Rc::new));
        self.is_unread = true;
        Poll::Ready(())
    }
}

impl<'a, R: Runtime> Calls<'a, R> {
    pub(crate) fn new(runtime: &'a R) -> Self {
        Self { runtime, all: BTreeMap::new() }
    }

    /// Fills in a hook or a check, and runs it unless it is running or resting. A missing hook says yes.
    pub(crate) async fn ask(&mut self, launch: &Rc<Launch>, line: &CommandLine, freshness: Freshness) -> Answer {
        self.ask_with(launch, line, Environment::new(), launch.hook_timeout(), freshness).await
    }

    pub(crate) async fn ask_with(
        &mut self,
        launch: &Rc<Launch>,
        line: &CommandLine,
        extra: Environment,
        time_limit: Duration,
        freshness: Freshness,
    ) -> Answer {
        if line.is_empty() {
            return Ok(String::new());
        }
        let command = launch.fill(line);
        let call = self.all.entry((command.clone(), extra.clone())).or_default();
        call.is_in_use = true;
        let takes_last = freshness == Freshness::Latest && call.last.is_some();
        let is_resting = takes_last && call.rests_until.is_some_and(|until| Instant::now() < until);
        if call.running.is_some() {
            poll_fn(|context| Poll::Ready(call.poll(context))).await.is_ready();
        } else if !call.is_unread && !is_resting {
            let runtime = self.runtime;
            let launch = launch.clone();
            let future = async move { within(time_limit, runtime.call(&launch, command, extra)).await };
            call.running = Some((Instant::now(), future.boxed_local()));
            let _ =
                timeout(if takes_last { SHORT_WAIT } else { LONG_WAIT }, poll_fn(|context| call.poll(context))).await;
        }
        let will_do = std::mem::take(&mut call.is_unread) || takes_last;
        call.last.clone().filter(|_| will_do).unwrap_or_else(|| Err(CommandError::Unfinished.into()))
    }

    /// Waits until a hook that runs in the background ends.
    pub(crate) async fn answered(&mut self) {
        poll_fn(|context| match self.all.values_mut().any(|call| call.poll(context).is_ready()) {
            true => Poll::Ready(()),
            false => Poll::Pending,
        })
        .await;
    }

    /// Ends and forgets the hooks that have not been asked since the last pruning.
    pub(crate) fn prune(&mut self) {
        self.all.retain(|_, call| std::mem::take(&mut call.is_in_use));
    }

    pub(crate) fn forget_answers(&mut self) {
        self.all.values_mut().for_each(|call| call.last = None);
    }

    pub(crate) fn clear(&mut self) {
        self.all.clear();
    }
}
