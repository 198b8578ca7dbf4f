//! Between the types of `/zone/v1` and the model's, in both directions.

mod capacity;
mod data;
mod document;
mod flags;
mod inventory;
mod upgrades;
mod views;

pub(crate) use self::capacity::{shortage, view_loss};
pub(crate) use self::data::{data_copy, holder_change, unrecorded_copy};
pub use self::document::document;
pub(crate) use self::document::show_document;
pub use self::flags::flag_data;
pub(crate) use self::flags::{show_definition, show_flag};
pub use self::inventory::host_facts;
pub(crate) use self::inventory::running_node;
pub(crate) use self::upgrades::fleet_upgrade;
pub(crate) use self::views::{changes, node_details, totals, view_host, view_member, view_node, view_resources};
