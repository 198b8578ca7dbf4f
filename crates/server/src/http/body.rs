//! A request's body.
//!
//! It is read before the request is routed or refused. A connection with an unread body has to be closed, and a client
//! that sends all before it reads would then see a broken pipe in place of the answer.

use api::{ErrorCode, LARGEST_BODY};
use axum::body::Bytes;
use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use futures_util::StreamExt;

use super::Refusal;

/// Past this much, a clean refusal is not worth the time.
const WORTH_DRAINING: usize = 4 * LARGEST_BODY;

/// The whole body, whatever its content type.
#[derive(Clone, Default)]
pub(crate) struct Body(pub(crate) Bytes);

impl Body {
    /// Reads a body, and keeps it if it is no larger than `most`.
    pub(super) async fn read(body: axum::body::Body, most: usize) -> Result<Self, Refusal> {
        let mut chunks = body.into_data_stream();
        let (mut kept, mut size) = (Vec::new(), 0);
        while size <= WORTH_DRAINING
            && let Some(chunk) = chunks.next().await
        {
            let chunk = chunk.map_err(|error| Refusal::bad_request(format!("the body was cut short: {error}")))?;
            size += chunk.len();
            if size <= most {
                kept.extend_from_slice(&chunk);
            }
        }
        if size > most {
            let message = format!("the body is over {} MB; send it in several requests", most >> 20);
            return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, ErrorCode::BadRequest, message));
        }
        Ok(Self(kept.into()))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Body {
    type Rejection = std::convert::Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Self::Rejection> {
        Ok(parts.extensions.remove().unwrap_or_default())
    }
}
