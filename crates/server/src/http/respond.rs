//! Writing answers.

use std::marker::PhantomData;

use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde::Serialize;

use super::contract::{Content, Contract, Describe};
use crate::error::ApiError;

/// A long list is sent in pieces of about this size, so that it never stands in memory whole.
const PIECE: usize = 64 << 10;

pub(crate) type Answer<T> = Result<Reply<T>, ApiError>;

/// A response whose content is a `T`. The content is already encoded, so a large one can be made on another thread.
pub(crate) struct Reply<T>(Response, PhantomData<fn() -> T>);

impl<T> Reply<T> {
    pub(crate) fn new(response: impl IntoResponse) -> Self {
        Self(response.into_response(), PhantomData)
    }
}

impl<T> IntoResponse for Reply<T> {
    fn into_response(self) -> Response {
        self.0
    }
}

impl<T: Content> Describe for Reply<T> {
    fn describe(contract: &mut Contract) {
        contract.answer = T::MEDIA;
        contract.is_deniable = T::IS_DENIABLE;
    }
}

fn as_json<T>(body: impl Into<Body>) -> Reply<T> {
    Reply::new(([(CONTENT_TYPE, HeaderValue::from_static("application/json"))], body.into()))
}

pub(crate) fn json<T: Serialize>(value: &T) -> Reply<T> {
    serde_json::to_vec(value).map_or_else(|_| Reply::new(StatusCode::INTERNAL_SERVER_ERROR), as_json)
}

/// Streams `{"name": [items]}`. Each item is made only when the caller is ready for it.
pub(crate) fn list<A, T: Serialize + Send + 'static>(
    name: &str,
    items: impl Iterator<Item = T> + Send + 'static,
) -> Reply<A> {
    lists([(format!("{{\"{name}\":"), items)], "}")
}

/// Streams several lists, each after JSON text of its own, and then a closing text.
pub(crate) fn lists<A, T: Serialize + Send + 'static, I: Iterator<Item = T> + Send + 'static>(
    sections: impl IntoIterator<Item = (String, I), IntoIter: Send + 'static>,
    closing: impl Into<String>,
) -> Reply<A> {
    let mut fragments = (sections.into_iter())
        .flat_map(|(opening, items)| {
            let items = items.enumerate().map(|(position, item)| Fragment::Item { item, is_first: position == 0 });
            [Fragment::Text(opening + "[")].into_iter().chain(items).chain([Fragment::Text("]".into())])
        })
        .chain([Fragment::Text(closing.into())]);
    let mut pieces = std::iter::from_fn(move || {
        let mut piece = Vec::new();
        while piece.len() < PIECE
            && let Some(fragment) = fragments.next()
        {
            if let Err(error) = fragment.write_to(&mut piece) {
                return Some(Err(error));
            }
        }
        (!piece.is_empty()).then_some(Ok(piece))
    });
    match pieces.next() {
        Some(Ok(whole)) if whole.len() < PIECE => as_json(whole),
        first => as_json(Body::from_stream(stream::iter(first.into_iter().chain(pieces)).then(async |piece| {
            // A fast reader would otherwise keep this thread from every other request.
            tokio::task::yield_now().await;
            piece
        }))),
    }
}

enum Fragment<T> {
    Text(String),
    Item { item: T, is_first: bool },
}

impl<T: Serialize> Fragment<T> {
    fn write_to(self, piece: &mut Vec<u8>) -> serde_json::Result<()> {
        match self {
            Self::Text(text) => piece.extend(text.as_bytes()),
            Self::Item { item, is_first } => {
                piece.extend((!is_first).then_some(b','));
                serde_json::to_writer(piece, &item)?;
            }
        }
        Ok(())
    }
}
