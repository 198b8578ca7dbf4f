//! `/zone/v1`. What is sent refuses unknown keys; what is answered may gain some.

mod agent;
mod archives;
mod capacity;
mod changes;
mod charts;
mod consolidation;
mod data;
mod document;
mod endpoints;
mod flags;
mod heartbeat;
mod inventory;
mod load;
mod operations;
mod secrets;
mod snapshots;
mod tokens;
mod upgrades;
mod views;

pub use self::agent::*;
pub use self::archives::*;
pub use self::capacity::*;
pub use self::changes::*;
pub use self::charts::*;
pub use self::consolidation::*;
pub use self::data::*;
pub use self::document::*;
pub use self::endpoints::*;
pub use self::flags::*;
pub use self::heartbeat::*;
pub use self::inventory::*;
pub use self::load::*;
pub use self::operations::*;
pub use self::secrets::*;
pub use self::snapshots::*;
pub use self::tokens::*;
pub use self::upgrades::*;
pub use self::views::*;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
