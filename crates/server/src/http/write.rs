//! What every write has: an author, a reason and a dry run.

use std::sync::Arc;

use api::zone_v1::{HolderChange, Message, Outcome};
use axum::body::Bytes;
use axum::extract::FromRequestParts;
use axum::http::header::USER_AGENT;
use axum::http::request::Parts;
use engine::Applied;
use journal::Cause;
use rules::forecast::{Reach, forecast};
use sha2::{Digest, Sha256};
use types::Agent;
use zone::{Draft, Note, Revision, Role, Zone};

use super::contract::{Contract, Describe, Parameter};
use super::{Answer, Params, QueryParameters, Reply, Unparsed, json, query};
use crate::app::App;
use crate::auth::Caller;
use crate::error::ApiError;
use crate::limits::Slot;
use crate::translate;

const LONGEST_REASON: usize = 1000;

query! { WriteQuery:
    /// Gives the same answer, and changes nothing
    dry_run: bool = switch,
    /// Why, for the zone's events
    reason: Option<String> = first,
}

pub(crate) struct Write {
    app: App,
    key: Option<String>,
    reason: Option<String>,
    pub(crate) caller: Caller,
    pub(crate) dry_run: bool,
    /// The agent that a node's history records for the write.
    pub(crate) agent: Agent,
    /// Holding the body keeps it counted against the server's limit while what was parsed from it waits in the queue.
    _body: Bytes,
}

/// What came of a write, or in a dry run would come of it.
pub(crate) struct Written<T> {
    pub(crate) value: T,
    pub(crate) zone: Arc<Zone>,
    pub(crate) revision: Revision,
    pub(crate) notes: Vec<Note>,
    /// Whether the request had been carried out before.
    pub(crate) is_repeat: bool,
    pub(crate) holders: Vec<HolderChange>,
}

impl<T> Written<T> {
    fn new(Applied { value, zone, revision, notes, is_repeat, .. }: Applied<T>, holders: Vec<HolderChange>) -> Self {
        Self { value, zone, revision, notes, is_repeat, holders }
    }

    pub(crate) fn into_outcome(self, warnings: impl FnOnce(T) -> Vec<String>) -> Reply<Outcome> {
        let Self { value, revision, notes, holders, .. } = self;
        json(&Outcome { revision, changes: translate::changes(notes), holders, warnings: warnings(value) })
    }

    /// Only the message of a dry run lists the changes.
    pub(crate) fn into_message(self, write: &Write, words: impl FnOnce(T) -> String) -> Message {
        let changes = write.dry_run.then(|| translate::changes(self.notes));
        let holders = if write.dry_run { self.holders } else { Vec::new() };
        Message { id: None, message: words(self.value), changes, holders }
    }

    /// Refuses the repetition of a request whose answer was made anew, and so differs from what was stored.
    pub(crate) fn unless_repeated(self) -> Result<Self, ApiError> {
        if self.is_repeat { Err(engine::EngineError::Repeated(self.revision).into()) } else { Ok(self) }
    }
}

/// A change that cannot fail, as a rule.
pub(crate) fn infallible<T>(change: impl FnOnce(&mut Draft) -> T) -> impl FnOnce(&mut Draft) -> Result<T, ApiError> {
    |draft| Ok(change(draft))
}

impl Describe for Write {
    fn describe(contract: &mut Contract) {
        // An agent's poll may write, but it is a GET, and takes neither a dry run nor a reason.
        if !contract.is_read {
            let about = "A write that is sent again with the same key is carried out once";
            contract.headers.push(Parameter::of::<String>("Idempotency-Key", about));
            contract.query.extend(WriteQuery::parameters());
        }
    }
}

impl FromRequestParts<App> for Write {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, ApiError> {
        let params = Params::of(&parts.uri);
        params.refuse_other_spellings_of("dry_run")?;
        let caller = Caller::from_request_parts(parts, app).await?;
        let WriteQuery { dry_run, reason } = WriteQuery::read(&params)?;
        let reason = reason.filter(|reason| !reason.is_empty());
        if reason.as_ref().is_some_and(|it| it.chars().count() > LONGEST_REASON || it.contains(char::is_control)) {
            return Err(ApiError::bad_request(format!("a reason is one line of up to {LONGEST_REASON} characters")));
        }
        let claims_to_be_agent =
            parts.headers.get(USER_AGENT).is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"node-admin"));
        let is_agent = matches!(caller.role, Role::Host(_)) || (caller.is_admin() && claims_to_be_agent);
        let agent = if is_agent { Agent::NodeAdmin } else { Agent::Operator };
        let body = Unparsed::<()>::of(parts).bytes;
        let key = key(parts, &caller, &body);
        Ok(Self { app: app.clone(), key, caller, reason, dry_run, agent, _body: body })
    }
}

/// The idempotency key. It is a digest of the whole request, so a key that is used again for something else is not
/// taken for a repetition.
fn key(parts: &Parts, caller: &Caller, body: &[u8]) -> Option<String> {
    let given = parts.headers.get(api::IDEMPOTENCY_KEY)?;
    let uri = parts.uri.path_and_query()?;
    let pieces =
        [given.as_bytes(), caller.name.as_bytes(), parts.method.as_str().as_bytes(), uri.as_str().as_bytes(), body];
    let digest = pieces.into_iter().fold(Sha256::new(), |digest, piece| digest.chain_update(piece).chain_update([0]));
    digest.finalize().get(..16).map(hex::encode)
}

impl Write {
    /// The caller's reason, if one was given.
    pub(crate) fn reason_or(&self, otherwise: &str) -> String {
        self.reason.clone().unwrap_or_else(|| otherwise.into())
    }

    /// Applies a rule, or in a dry run tries it. `what` names the request in the zone's events.
    pub(crate) async fn apply<T: Send + 'static, E: Into<ApiError> + Send + 'static>(
        &self,
        what: String,
        rule: impl FnOnce(&mut Draft) -> Result<T, E> + Send + 'static,
    ) -> Result<Written<T>, ApiError> {
        let applied = self.apply_in(async { self.app.limits.writes.take() }, what, rule).await?;
        let now = self.app.engine.now();
        let with_holders = move |applied: Applied<T>, reach| {
            let found = forecast(&applied.before, &applied.zone, &applied.notes, reach, now);
            Written::new(applied, found.into_iter().filter_map(translate::holder_change).collect())
        };
        match self.dry_run {
            true => self.app.compute(move |_| with_holders(applied, Reach::Trial)).await,
            false => Ok(with_holders(applied, Reach::Changed)),
        }
    }

    /// Applies a rule, and answers with what it changed.
    pub(crate) async fn outcome<E: Into<ApiError> + Send + 'static>(
        &self,
        what: String,
        rule: impl FnOnce(&mut Draft) -> Result<(), E> + Send + 'static,
    ) -> Answer<Outcome> {
        Ok(self.apply(what, rule).await?.into_outcome(|()| Vec::new()))
    }

    /// Applies a rule, and answers with the sentence that the rule returns.
    pub(crate) async fn message<E: Into<ApiError> + Send + 'static>(
        &self,
        what: String,
        rule: impl FnOnce(&mut Draft) -> Result<String, E> + Send + 'static,
    ) -> Answer<Message> {
        Ok(json(&self.apply(what, rule).await?.into_message(self, |words| words)))
    }

    /// Applies a report of health, which waits for its turn however busy the server is.
    pub(crate) async fn report<T: Send + 'static, E: Into<ApiError> + Send + 'static>(
        &self,
        what: String,
        rule: impl FnOnce(&mut Draft) -> Result<T, E> + Send + 'static,
    ) -> Result<Written<T>, ApiError> {
        Ok(Written::new(self.apply_in(self.app.limits.reports.wait(), what, rule).await?, Vec::new()))
    }

    async fn apply_in<T: Send + 'static, E: Into<ApiError> + Send + 'static>(
        &self,
        queue: impl Future<Output = Result<Slot, ApiError>>,
        what: String,
        rule: impl FnOnce(&mut Draft) -> Result<T, E> + Send + 'static,
    ) -> Result<Applied<T>, ApiError> {
        let slot = if self.dry_run { self.app.limits.compute().await? } else { queue.await? };
        // The slot goes with the rule, which stays in the queue if its caller leaves.
        let rule = move |draft: &mut Draft| (rule(draft), slot).0;
        if self.dry_run {
            return Ok(self.app.engine.dry_run(rule).await?);
        }
        let reason = self.reason.as_ref().map(|reason| format!("{what}: {reason}")).unwrap_or(what);
        let cause = Cause { key: self.key.clone(), ..Cause::new(&self.caller.name, reason) };
        Ok(self.app.engine.commit(cause, rule).await?)
    }
}
