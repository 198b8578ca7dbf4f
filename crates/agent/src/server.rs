//! The calls that an agent makes to its zone. The simulator has a network of its own behind them.

use std::time::Duration;

use api::zone_v1::{Assignment, Heartbeat, HeartbeatResponse, Poll};
use api::{Client, ClientError, ErrorCode};
use blobstore::{DataKey, KeyError, SecretKey};
use serde_json::Value;
use types::{Hostname, SnapshotId};

/// The time after which the agent gives up on a call that the server would answer at once.
pub const CALL_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    /// The zone has denied a request, in these words.
    #[error("{0}")]
    Denied(String),
    /// The zone has granted a suspension, which must not be used until a load balancer has drained the node.
    #[error("{0}")]
    Early(String),
    #[error("the server does not answer")]
    Timeout,
    #[error("the key that the server has sent does not open")]
    UnusableKey,
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error(transparent)]
    Key(#[from] KeyError),
}

impl LinkError {
    /// The code with which a server has refused the call, if one has.
    pub(crate) fn refusal(&self) -> Option<ErrorCode> {
        if let Self::Client(ClientError::Refused(body)) = self { Some(body.code) } else { None }
    }

    /// Whether the zone has refused this agent because another has its identity.
    pub(crate) fn is_second_agent(&self) -> bool {
        self.refusal() == Some(ErrorCode::Conflict)
    }
}

/// Every call ends in bounded time.
#[expect(async_fn_in_trait, reason = "an agent runs on one thread")]
pub trait Server {
    /// Waits for an assignment other than the one that the agent has seen, and gives up after a while.
    async fn poll(&self, poll: &Poll) -> Result<Option<Assignment<Value>>, LinkError>;

    async fn tell(&self, heartbeat: Heartbeat) -> Result<HeartbeatResponse, LinkError>;

    async fn snapshot_key(&self, node: &Hostname, id: &SnapshotId) -> Result<DataKey, LinkError>;
}

pub(crate) struct HttpServer {
    pub(crate) client: Client,
    pub(crate) hostname: Hostname,
}

async fn in_time<T>(most: Duration, call: impl Future<Output = Result<T, ClientError>>) -> Result<T, LinkError> {
    Ok(tokio::time::timeout(most, call).await.or(Err(LinkError::Timeout))??)
}

impl Server for HttpServer {
    async fn poll(&self, poll: &Poll) -> Result<Option<Assignment<Value>>, LinkError> {
        in_time(api::LONGEST_POLL + CALL_TIMEOUT, self.client.next_assignment(&self.hostname, poll)).await
    }

    async fn tell(&self, heartbeat: Heartbeat) -> Result<HeartbeatResponse, LinkError> {
        in_time(CALL_TIMEOUT, self.client.tell(&self.hostname, &heartbeat)).await
    }

    /// The server seals the snapshot's key to a key that is made for this one answer.
    async fn snapshot_key(&self, node: &Hostname, id: &SnapshotId) -> Result<DataKey, LinkError> {
        let own = SecretKey::generate()?;
        let answer = in_time(CALL_TIMEOUT, self.client.snapshot_key(node, id, own.public().to_string())).await?;
        own.open(id, &answer.sealed_shared_key).ok_or(LinkError::UnusableKey)
    }
}
