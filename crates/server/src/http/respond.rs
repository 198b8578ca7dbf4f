//! Writing answers.

use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde::Serialize;

/// A long list is sent in pieces of about this size, so that it never stands in memory whole.
const PIECE: usize = 64 << 10;

fn as_json(body: impl Into<Body>) -> Response {
    ([(CONTENT_TYPE, HeaderValue::from_static("application/json"))], body.into()).into_response()
}

pub(crate) fn json(value: &impl Serialize) -> Response {
    serde_json::to_vec(value).map_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response(), as_json)
}

/// `{"name": [items]}`. Each item is made only when the caller is ready for it.
pub(crate) fn list<T: Serialize + Send + 'static>(
    name: &str,
    items: impl Iterator<Item = T> + Send + 'static,
) -> Response {
    lists([(format!("{{\"{name}\":"), items)], "}")
}

/// Several lists, each after JSON text of its own, and then a closing text.
pub(crate) fn lists<T: Serialize + Send + 'static, I: Iterator<Item = T> + Send + 'static>(
    sections: impl IntoIterator<Item = (String, I), IntoIter: Send + 'static>,
    closing: impl Into<String>,
) -> Response {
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
