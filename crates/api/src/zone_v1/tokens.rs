//! Tokens, of which the zone keeps only the hashes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use types::{Hostname, RoleName, Span, Tenant};

/// The parameters of `POST /zone/v1/tokens/{name}`.
#[skip_serializing_none]
#[derive(Debug, Clone, Serialize)]
pub struct TokenRequest {
    pub role: RoleName,
    pub tenant: Option<Tenant>,
    pub host: Option<Hostname>,
    pub expires_in: Option<Span>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct NewToken {
    pub token: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Tokens {
    pub tokens: Vec<Token>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Token {
    pub name: String,
    pub role: RoleName,
    pub tenant: Option<Tenant>,
    pub host: Option<Hostname>,
    #[schemars(with = "Option<crate::DateTime>")]
    pub expires: Option<jiff::Timestamp>,
    pub expired: bool,
}

/// Who a token says that its bearer is.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Bearer {
    pub name: String,
    pub role: RoleName,
}
