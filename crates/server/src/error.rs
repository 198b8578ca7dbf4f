//! The status and code that each kind of error is answered with.

use api::{ErrorBody, ErrorCode, JsonError};
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use blobstore::KeyError;
use engine::{EngineError, Failure};
use journal::StoreError;
use rules::agents::SecondAgent;
use rules::archives::NoExclave;
use rules::balancing::BalancerError;
use rules::deployment::DeployError;
use rules::flags::FlagError;
use rules::jobs::StrayError;
use rules::lifecycle::NodeError;
use rules::operations::OperationError;
use rules::orchestrator::GateError;
use rules::secrets::SecretError;
use rules::snapshots::SnapshotError;
use rules::tokens::TokenError;
use rules::upgrades::UpgradeError;
use types::Invalid;

#[derive(Debug)]
pub(crate) struct Refusal {
    status: StatusCode,
    pub(crate) body: ErrorBody,
    /// Another server, or this one in a moment, may do better.
    is_transient: bool,
}

impl Refusal {
    pub(crate) fn new(status: StatusCode, code: ErrorCode, message: impl ToString) -> Self {
        Self { status, body: ErrorBody::new(code, message.to_string()), is_transient: false }
    }

    pub(crate) fn bad_request(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, ErrorCode::BadRequest, message)
    }

    pub(crate) fn not_found(message: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, ErrorCode::NotFound, message)
    }

    pub(crate) fn unauthorized(message: impl ToString) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, ErrorCode::Unauthorized, message)
    }

    pub(crate) fn unavailable(message: impl ToString) -> Self {
        Self {
            is_transient: true,
            ..Self::new(StatusCode::SERVICE_UNAVAILABLE, ErrorCode::ServiceUnavailable, message)
        }
    }

    /// The failure of a write that may still have taken effect.
    pub(crate) fn in_doubt(message: impl ToString) -> Self {
        let mut refusal = Self::unavailable(message);
        refusal.body.in_doubt = true;
        refusal
    }

    pub(crate) fn internal(message: impl ToString) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, ErrorCode::InternalServerError, message)
    }

    /// Says which part of the request's body is at fault.
    pub(crate) fn at(mut self, path: Vec<String>) -> Self {
        self.body.path = path;
        self
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        tracing::debug!(status = self.status.as_u16(), message = self.body.message, "refused");
        let mut response = (self.status, axum::Json(&self.body)).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        if self.is_transient {
            response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response
    }
}

macro_rules! bad_requests {
    ($($error:ty),+) => {
        $(impl From<$error> for Refusal {
            fn from(error: $error) -> Self {
                Self::bad_request(error)
            }
        })+
    };
}

bad_requests!(
    std::convert::Infallible,
    axum::extract::rejection::RawPathParamsRejection,
    Invalid,
    FlagError,
    KeyError,
    NoExclave,
    UpgradeError
);

impl From<SnapshotError> for Refusal {
    fn from(error: SnapshotError) -> Self {
        if let SnapshotError::Node(error) = error { error.into() } else { Self::bad_request(error) }
    }
}

impl From<JsonError> for Refusal {
    fn from(error: JsonError) -> Self {
        Self::bad_request(&error).at(error.path)
    }
}

impl From<NodeError> for Refusal {
    fn from(error: NodeError) -> Self {
        match error {
            NodeError::NotFound(_) | NodeError::NoContentNodes(_) => Self::not_found(error),
            // Existing clients tell a hostname that is taken by this status.
            NodeError::Exists { .. } => Self::internal(error),
            _ => Self::bad_request(error),
        }
    }
}

impl From<DeployError> for Refusal {
    fn from(error: DeployError) -> Self {
        let (status, code) = match error {
            DeployError::NotFound(_) => (StatusCode::NOT_FOUND, ErrorCode::NotFound),
            DeployError::ClusterOverQuota { .. } | DeployError::OverBudget { .. } => {
                (StatusCode::BAD_REQUEST, ErrorCode::QuotaExceeded)
            }
            DeployError::NoRoom { .. } | DeployError::CannotBuy { .. } | DeployError::RoomTaken { .. } => {
                (StatusCode::BAD_REQUEST, ErrorCode::NodeAllocationFailure)
            }
            DeployError::NodesMissing { .. } | DeployError::Stale(_) => {
                (StatusCode::CONFLICT, ErrorCode::RequestedNodesMissing)
            }
            _ => (StatusCode::BAD_REQUEST, ErrorCode::BadRequest),
        };
        Self::new(status, code, &error).at(error.path())
    }
}

macro_rules! bad_requests_unless_not_found {
    ($($error:ident),+) => {
        $(impl From<$error> for Refusal {
            fn from(error: $error) -> Self {
                if matches!(error, $error::NotFound(_)) { Self::not_found(error) } else { Self::bad_request(error) }
            }
        })+
    };
}

bad_requests_unless_not_found!(BalancerError, SecretError, StrayError, TokenError);

impl From<GateError> for Refusal {
    fn from(error: GateError) -> Self {
        match error {
            GateError::Denied(_) => Self::new(StatusCode::CONFLICT, ErrorCode::Conflict, error),
            GateError::NotFound(_) | GateError::NoApplication(_) => Self::not_found(error),
        }
    }
}

impl From<OperationError> for Refusal {
    fn from(error: OperationError) -> Self {
        match error {
            OperationError::Node(error) => error.into(),
            OperationError::NotOfCluster(_) | OperationError::Ambiguous { .. } => Self::bad_request(error),
            OperationError::NeedsForce(_) | OperationError::LastCopy(_) | OperationError::Leased { .. } => {
                Self::new(StatusCode::CONFLICT, ErrorCode::Conflict, error)
            }
        }
    }
}

impl From<SecondAgent> for Refusal {
    fn from(error: SecondAgent) -> Self {
        Self::new(StatusCode::CONFLICT, ErrorCode::Conflict, error)
    }
}

impl From<EngineError> for Refusal {
    fn from(error: EngineError) -> Self {
        let (status, code) = match error {
            EngineError::Store(StoreError::Pruned { .. }) => (StatusCode::GONE, ErrorCode::Gone),
            EngineError::Store(StoreError::Full { .. }) => {
                (StatusCode::INSUFFICIENT_STORAGE, ErrorCode::InsufficientStorage)
            }
            EngineError::Store(StoreError::Unusable { .. }) => {
                (StatusCode::SERVICE_UNAVAILABLE, ErrorCode::ServiceUnavailable)
            }
            EngineError::Store(StoreError::Unsettled { .. }) => return Self::in_doubt(error),
            EngineError::Store(_) | EngineError::Stopping => return Self::unavailable(error),
            EngineError::Repeated(_) => (StatusCode::CONFLICT, ErrorCode::Conflict),
            EngineError::Bug | EngineError::System(_) => return Self::internal(error),
        };
        Self::new(status, code, error)
    }
}

impl<E: Into<Refusal>> From<Failure<E>> for Refusal {
    fn from(failure: Failure<E>) -> Self {
        match failure {
            Failure::Refused(error) => error.into(),
            Failure::Engine(error) => error.into(),
        }
    }
}
