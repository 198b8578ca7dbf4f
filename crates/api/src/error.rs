//! The body of every refusal.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error, JsonSchema)]
#[error("{message}")]
pub struct ErrorBody {
    #[serde(rename = "error-code")]
    pub code: ErrorCode,
    pub message: String,
    /// The keys and positions that lead to the part of the request's body that is at fault.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub path: Vec<String>,
    /// Whether the write may have taken effect although it is answered with an error.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_doubt: bool,
}

impl ErrorBody {
    pub fn new(code: ErrorCode, message: String) -> Self {
        Self { code, message, path: Vec::new(), in_doubt: false }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ErrorCode {
    BadRequest,
    Unauthorized,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    Conflict,
    Gone,
    QuotaExceeded,
    NodeAllocationFailure,
    ParentHostNotReady,
    LoadBalancerNotReady,
    RequestedNodesMissing,
    InsufficientStorage,
    ServiceUnavailable,
    InternalServerError,
    /// A code that only a newer server knows.
    #[serde(other)]
    Unknown,
}
