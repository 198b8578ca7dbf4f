//! The status and code that each kind of error is answered with.

use std::convert::Infallible;

use api::{ErrorBody, ErrorCode, JsonError};
use axum::extract::rejection::RawPathParamsRejection;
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
pub(crate) struct ApiError {
    status: StatusCode,
    pub(crate) body: ErrorBody,
    /// Whether another server, or this one in a moment, may succeed.
    is_transient: bool,
}

impl ApiError {
    pub(crate) fn new(code: ErrorCode, message: impl ToString) -> Self {
        use ErrorCode::*;
        let status = match code {
            BadRequest | QuotaExceeded | NodeAllocationFailure => StatusCode::BAD_REQUEST,
            Unauthorized => StatusCode::UNAUTHORIZED,
            Forbidden => StatusCode::FORBIDDEN,
            NotFound => StatusCode::NOT_FOUND,
            MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Conflict | ParentHostNotReady | LoadBalancerNotReady | RequestedNodesMissing => StatusCode::CONFLICT,
            Gone => StatusCode::GONE,
            InsufficientStorage => StatusCode::INSUFFICIENT_STORAGE,
            ServiceUnavailable => StatusCode::SERVICE_UNAVAILABLE,
            InternalServerError | Unknown => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self { status, body: ErrorBody::new(code, message.to_string()), is_transient: false }
    }

    pub(crate) fn bad_request(message: impl ToString) -> Self {
        Self::new(ErrorCode::BadRequest, message)
    }

    /// A bad request that has a more specific status than 400.
    pub(crate) fn bad_request_with(status: StatusCode, message: impl ToString) -> Self {
        Self { status, ..Self::bad_request(message) }
    }

    fn conflict(message: impl ToString) -> Self {
        Self::new(ErrorCode::Conflict, message)
    }

    pub(crate) fn not_found(message: impl ToString) -> Self {
        Self::new(ErrorCode::NotFound, message)
    }

    pub(crate) fn unauthorized(message: impl ToString) -> Self {
        Self::new(ErrorCode::Unauthorized, message)
    }

    pub(crate) fn unavailable(message: impl ToString) -> Self {
        Self { is_transient: true, ..Self::new(ErrorCode::ServiceUnavailable, message) }
    }

    /// The failure of a write that may still have taken effect.
    pub(crate) fn in_doubt(message: impl ToString) -> Self {
        let mut refusal = Self::unavailable(message);
        refusal.body.in_doubt = true;
        refusal
    }

    pub(crate) fn internal(message: impl ToString) -> Self {
        Self::new(ErrorCode::InternalServerError, message)
    }

    /// Says which part of the request's body is at fault.
    pub(crate) fn at(mut self, path: Vec<String>) -> Self {
        self.body.path = path;
        self
    }
}

impl IntoResponse for ApiError {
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

/// Says how each type of error is answered, by matching on the error.
macro_rules! conversions {
    ($error:ident: $($type:ty { $($arms:tt)* })+) => {
        $(impl From<$type> for ApiError {
            fn from($error: $type) -> Self {
                match $error { $($arms)* }
            }
        })+
    };
}

conversions! { error:
    Infallible {}
    RawPathParamsRejection { _ => Self::bad_request(error) }
    Invalid { _ => Self::bad_request(error) }
    FlagError { _ => Self::bad_request(error) }
    KeyError { _ => Self::bad_request(error) }
    NoExclave { _ => Self::bad_request(error) }
    UpgradeError { _ => Self::bad_request(error) }
    JsonError { _ => Self::bad_request(&error).at(error.path) }
    SecondAgent { _ => Self::conflict(error) }
    BalancerError { BalancerError::NotFound(_) => Self::not_found(error), _ => Self::bad_request(error) }
    SecretError { SecretError::NotFound(_) => Self::not_found(error), _ => Self::bad_request(error) }
    StrayError { StrayError::NotFound(_) => Self::not_found(error), _ => Self::bad_request(error) }
    TokenError { TokenError::NotFound(_) => Self::not_found(error), _ => Self::bad_request(error) }
    SnapshotError { SnapshotError::Node(error) => error.into(), _ => Self::bad_request(error) }
    NodeError {
        NodeError::NotFound(_) | NodeError::NoContentNodes(_) => Self::not_found(error),
        // Existing clients tell a hostname that is taken by this status.
        NodeError::Exists { .. } => Self::internal(error),
        _ => Self::bad_request(error),
    }
    GateError {
        GateError::Denied(_) => Self::conflict(error),
        GateError::NotFound(_) | GateError::NoApplication(_) => Self::not_found(error),
    }
    OperationError {
        OperationError::Node(error) => error.into(),
        OperationError::NotOfCluster(_) | OperationError::Ambiguous { .. } => Self::bad_request(error),
        OperationError::NeedsForce(_) | OperationError::LastCopy(_) => Self::conflict(error),
        OperationError::Leased { .. } => Self::conflict(error),
    }
    EngineError {
        EngineError::Store(StoreError::Pruned { .. }) => Self::new(ErrorCode::Gone, error),
        EngineError::Store(StoreError::Full { .. }) => Self::new(ErrorCode::InsufficientStorage, error),
        EngineError::Store(StoreError::Unusable { .. }) => Self::new(ErrorCode::ServiceUnavailable, error),
        EngineError::Store(StoreError::Unsettled { .. }) => Self::in_doubt(error),
        EngineError::Store(_) | EngineError::Stopping => Self::unavailable(error),
        EngineError::Repeated(_) => Self::conflict(error),
        EngineError::Bug | EngineError::System(_) => Self::internal(error),
    }
}

impl From<DeployError> for ApiError {
    fn from(error: DeployError) -> Self {
        let code = match error {
            DeployError::NotFound(_) => ErrorCode::NotFound,
            DeployError::ClusterOverQuota { .. } | DeployError::OverBudget { .. } => ErrorCode::QuotaExceeded,
            DeployError::NoRoom { .. } | DeployError::CannotBuy { .. } | DeployError::RoomTaken { .. } => {
                ErrorCode::NodeAllocationFailure
            }
            DeployError::NodesMissing { .. } | DeployError::Stale(_) => ErrorCode::RequestedNodesMissing,
            _ => ErrorCode::BadRequest,
        };
        Self::new(code, &error).at(error.path())
    }
}

impl<E: Into<ApiError>> From<Failure<E>> for ApiError {
    fn from(failure: Failure<E>) -> Self {
        match failure {
            Failure::Refused(error) => error.into(),
            Failure::Engine(error) => error.into(),
        }
    }
}
