//! What the agents' handlers use until they have typed signatures. The typed `Answer` and `json` are in `respond`.

use axum::response::{IntoResponse, Response};

pub(crate) type Answer = Result<Response, crate::error::Refusal>;

pub(crate) struct Segments<T>(pub(crate) T);

pub(crate) fn json(value: &impl serde::Serialize) -> Response {
    super::respond::json(value).into_response()
}
