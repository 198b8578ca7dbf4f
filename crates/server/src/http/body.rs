//! A request's body.
//!
//! The body is read before the request is routed or refused. A connection with an unread body has to be closed, and a
//! client that sends all before it reads would then see a broken pipe in place of the answer.

use std::marker::PhantomData;
use std::time::Duration;

use api::{LARGEST_BODY, read_object};
use axum::body::Bytes;
use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;

use super::contract::{Content, Contract, Describe};
use crate::error::ApiError;
use crate::limits::{Pool, Slot};

/// Past this size, a clean refusal is not worth the time.
const WORTH_DRAINING: usize = 4 * LARGEST_BODY;

/// A body of up to this size, such as a heartbeat, is always accepted and is quick to read.
pub(crate) const SMALL: usize = 64 << 10;

const BODY_TIMEOUT: Duration = Duration::from_mins(1);

/// The whole body, whatever its content type.
#[derive(Clone, Default)]
pub(crate) struct Body(pub(crate) Bytes);

/// A body whose bytes count against the server's limit until nothing refers to them.
struct Buffer {
    bytes: Vec<u8>,
    slots: Vec<Slot>,
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Body {
    /// Reads a body, and keeps it if it is no larger than `most`.
    pub(crate) async fn read(body: axum::body::Body, most: usize, pool: &Pool) -> Result<Self, ApiError> {
        let timeout = if most == 0 { BODY_TIMEOUT / 10 } else { BODY_TIMEOUT };
        tokio::time::timeout(timeout, Self::gather(body, most, pool)).await.unwrap_or_else(|_| {
            let message = format!(
                "the body did not come within {} seconds; send it again, or in several requests",
                timeout.as_secs()
            );
            Err(ApiError::bad_request_with(StatusCode::REQUEST_TIMEOUT, message))
        })
    }

    async fn gather(body: axum::body::Body, most: usize, pool: &Pool) -> Result<Self, ApiError> {
        let mut chunks = body.into_data_stream();
        let mut size = 0;
        let mut kept = Ok(Buffer { bytes: Vec::new(), slots: Vec::new() });
        while size <= WORTH_DRAINING
            && let Some(chunk) = chunks.next().await
        {
            let chunk = chunk.map_err(|error| ApiError::bad_request(format!("the body was cut short: {error}")))?;
            size += chunk.len();
            kept = match size > most {
                true => Err(Self::too_large("the body", most, "send it in several requests")),
                false => kept.and_then(|mut kept| {
                    kept.slots.extend((size > SMALL).then(|| pool.take_many(chunk.len())).transpose()?);
                    kept.bytes.extend_from_slice(&chunk);
                    Ok(kept)
                }),
            };
        }
        kept.map(|kept| Self(Bytes::from_owner(kept)))
    }

    pub(crate) fn too_large(what: &str, most: usize, remedy: &str) -> ApiError {
        let message = format!("{what} is over {} MB; {remedy}", most >> 20);
        ApiError::bad_request_with(StatusCode::PAYLOAD_TOO_LARGE, message)
    }
}

/// A body of type `T` that the handler parses itself.
pub(crate) struct Unparsed<T> {
    pub(crate) bytes: Bytes,
    content: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> Unparsed<T> {
    pub(crate) fn parse(&self) -> Result<T, api::JsonError> {
        read_object(&self.bytes)
    }
}

impl<T> Unparsed<T> {
    pub(super) fn of(parts: &Parts) -> Self {
        Self { bytes: parts.extensions.get::<Body>().cloned().unwrap_or_default().0, content: PhantomData }
    }
}

impl<T, S: Sync> FromRequestParts<S> for Unparsed<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        Ok(Self::of(parts))
    }
}

impl<T: Content> Describe for Unparsed<T> {
    fn describe(contract: &mut Contract) {
        contract.body = T::MEDIA;
    }
}

/// A body that is a JSON object of type `T`.
pub(crate) struct Json<T>(pub(crate) T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Json<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        Ok(Self(Unparsed::of(parts).parse()?))
    }
}

impl<T: Content> Describe for Json<T> {
    fn describe(contract: &mut Contract) {
        contract.body = T::MEDIA;
    }
}

/// Refuses a body on a route that only its parameters narrow, where ignoring a body would widen the order.
pub(crate) struct NoBody;

impl Describe for NoBody {}

impl<S: Sync> FromRequestParts<S> for NoBody {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        match Unparsed::<()>::of(parts).bytes.trim_ascii() {
            b"" | b"{}" | b"null" => Ok(Self),
            _ => Err(ApiError::bad_request("this route takes no body; give the filter as parameters of the URL")),
        }
    }
}
