//! The files that users write. Whatever is wrong with one is reported at its line.

mod application;
mod hosts;
#[cfg(test)]
mod mangled;
#[cfg(feature = "aws")]
mod prices;
mod recipe;
mod source;
mod spellings;
mod table;
mod traffic;
mod workload;
mod zone;

pub(crate) use self::application::ApplicationFile;
pub(crate) use self::hosts::Tables;
#[cfg(feature = "aws")]
pub(crate) use self::prices::{Price, read_prices};
pub(crate) use self::recipe::{Recipe, application_schema};
pub(crate) use self::source::Source;
pub(crate) use self::table::DecimalMark;
pub(crate) use self::traffic::read_traffic;
pub(crate) use self::workload::read_workload;
pub(crate) use self::zone::{Provider, Service, ZoneFile};
