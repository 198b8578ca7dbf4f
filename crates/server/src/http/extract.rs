//! The parts of a request, with failures in the shape that all errors have.

use api::{ErrorCode, LARGEST_BODY};
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::StatusCode;
use axum::http::header::HOST;
use axum::http::request::Parts;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;

use super::Refusal;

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

impl<S: Send + Sync> FromRequestParts<S> for Base {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        // It is repeated for every node in a list, so it must be no longer than a real one.
        let host = parts.headers.get(HOST).and_then(|host| host.to_str().ok()).filter(|host| host.len() <= 300);
        Ok(Self(format!("http://{}", host.unwrap_or("localhost"))))
    }
}

/// The whole body, whatever its content type.
pub(crate) struct Body(pub(crate) Vec<u8>);

impl<S: Send + Sync> FromRequest<S> for Body {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Result<Self, Refusal> {
        // Many clients send all before they read, and would see a broken connection in place of the refusal.
        const WORTH_DRAINING: usize = 4 * LARGEST_BODY;
        let mut chunks = request.into_body().into_data_stream();
        let (mut body, mut size) = (Vec::new(), 0);
        while size <= WORTH_DRAINING
            && let Some(chunk) = chunks.next().await
        {
            let chunk = chunk.map_err(|error| Refusal::bad_request(format!("the body was cut short: {error}")))?;
            size += chunk.len();
            if size <= LARGEST_BODY {
                body.extend_from_slice(&chunk);
            }
        }
        if size > LARGEST_BODY {
            let message = format!("the body is over {} MB; send it in several requests", LARGEST_BODY >> 20);
            return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, ErrorCode::BadRequest, message));
        }
        Ok(Self(body))
    }
}
