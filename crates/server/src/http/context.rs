//! What a handler can ask for besides the parts of the request: the server's state, the caller, and the server's URL.

use axum::extract::FromRequestParts;
use axum::http::header::HOST;
use axum::http::request::Parts;

use super::contract::Describe;
use crate::app::App;
use crate::auth::Caller;
use crate::error::ApiError;

impl Describe for App {}
impl Describe for Caller {}

impl FromRequestParts<App> for App {
    type Rejection = ApiError;

    async fn from_request_parts(_: &mut Parts, app: &App) -> Result<Self, ApiError> {
        Ok(app.clone())
    }
}

/// The router has judged the caller before any handler runs.
impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        parts.extensions.remove().ok_or_else(|| ApiError::unauthorized("this needs a token"))
    }
}

/// The server's URL as the caller knows it.
pub(crate) struct Base(pub(crate) String);

impl Describe for Base {}

impl FromRequestParts<App> for Base {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, ApiError> {
        // The host is repeated for every node in a list, so it must be no longer than a real hostname.
        let host = parts.headers.get(HOST).and_then(|host| host.to_str().ok());
        let host = host.or(parts.uri.authority().map(|it| it.as_str())).filter(|host| host.len() <= 300);
        Ok(Self(format!("{}://{}", if app.is_secure { "https" } else { "http" }, host.unwrap_or("localhost"))))
    }
}
