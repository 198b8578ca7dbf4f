//! How hard a zone that buys its hosts works at paying less.

use types::{Quantity, Span};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Consolidation {
    /// Whether nodes are moved so that hosts can be given back.
    pub enabled: bool,
    /// Whether a new node gets a host that suits it, rather than room on a dear one that it might be left alone on.
    pub buy_despite_room: bool,
    pub every: Span,
    pub moves_per_node_day: Quantity,
    /// How long a node takes to catch up and hand over, during which it has two hosts.
    pub stateful_move: Span,
    pub stateless_move: Span,
}

impl Default for Consolidation {
    fn default() -> Self {
        Self {
            enabled: true,
            buy_despite_room: true,
            every: Span::from_mins(20),
            moves_per_node_day: Quantity::hundredths(10),
            stateful_move: Span::from_mins(20),
            stateless_move: Span::from_mins(10),
        }
    }
}
