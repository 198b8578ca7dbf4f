//! The parts of a request, with failures in the shape that all errors have.

use axum::extract::{FromRequestParts, Path};
use axum::http::header::HOST;
use axum::http::request::Parts;
use serde::de::DeserializeOwned;

use super::Refusal;
use crate::App;

/// The variable segments of the path, as text.
pub(crate) struct Segments<T>(pub(crate) T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Segments<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let path = Path::from_request_parts(parts, state).await;
        path.map(|Path(segments)| Self(segments)).map_err(|error| Refusal::bad_request(error.body_text()))
    }
}

/// The server's URL as the caller knows it.
#[derive(Clone)]
pub(crate) struct Base(pub(crate) String);

impl FromRequestParts<App> for Base {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Refusal> {
        // It is repeated for every node in a list, so it must be no longer than a real one.
        let host = parts.headers.get(HOST).and_then(|host| host.to_str().ok());
        let host = host.or(parts.uri.authority().map(|it| it.as_str())).filter(|host| host.len() <= 300);
        Ok(Self(format!("{}://{}", if app.is_secure { "https" } else { "http" }, host.unwrap_or("localhost"))))
    }
}
