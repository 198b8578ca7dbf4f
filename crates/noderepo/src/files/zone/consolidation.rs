//! `[consolidation]`.

use schemars::JsonSchema;
use serde::Deserialize;
use types::{Quantity, Span};
use zone::Consolidation;

use super::{Mistake, set};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ConsolidationKeys {
    enabled: Option<bool>,
    buy_despite_room: Option<bool>,
    every: Option<Span>,
    moves_per_node_day: Option<Quantity>,
    stateful_move: Option<Span>,
    stateless_move: Option<Span>,
}

impl ConsolidationKeys {
    pub(super) fn apply(self, settings: &mut Consolidation) -> Result<(), Mistake> {
        let times = [
            ("every", self.every, &mut settings.every),
            ("stateful_move", self.stateful_move, &mut settings.stateful_move),
            ("stateless_move", self.stateless_move, &mut settings.stateless_move),
        ];
        for (key, given, setting) in times {
            set(setting, given);
            if !(Span::from_secs(1)..=Span::from_hours(7 * 24)).contains(setting) {
                return Err((["consolidation", key], "this must be from 1s to 7d"));
            }
        }
        set(&mut settings.moves_per_node_day, self.moves_per_node_day);
        if !(Quantity::from_millionths(1000)..=Quantity::whole(100)).contains(&settings.moves_per_node_day) {
            let remedy = "this must be from 0.001 to 100; to have no moves, set enabled = false";
            return Err((["consolidation", "moves_per_node_day"], remedy));
        }
        set(&mut settings.enabled, self.enabled);
        set(&mut settings.buy_despite_room, self.buy_despite_room);
        Ok(())
    }
}
