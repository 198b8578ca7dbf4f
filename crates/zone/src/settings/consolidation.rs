//! `[consolidation]`: how hard a zone that buys its hosts works at paying less.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use types::{Quantity, Span};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Consolidation {
    /// Whether nodes are moved so that hosts can be given back. Default: true, or false in the profile `vespa`.
    pub enabled: bool,
    /// Whether a new node gets a host that suits it, rather than room on an expensive host that it might be left alone
    /// on. Default: true, or false in the profile `vespa`.
    pub buy_despite_room: bool,
    /// The time between planning passes. Default: 20m.
    pub every: Span,
    /// The budget of moves for each node and day. A week of the budget may be used in advance. Default: 0.1.
    pub moves_per_node_day: Quantity,
    /// How long a stateful node that moves is taken to need both hosts, to catch up and hand over. Default: 20m.
    pub stateful_move: Span,
    /// How long a stateless node that moves is taken to need both hosts. Default: 10m.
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
