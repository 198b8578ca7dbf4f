//! Between Vespa's formats and the model, in both directions.

mod imported;
mod node;
mod writes;

pub(super) use self::imported::imported_node;
pub(super) use self::node::{node_url, show_node, show_resources};
pub(super) use self::writes::{new_node, patch};
