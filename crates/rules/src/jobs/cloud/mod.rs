//! The jobs that deal with a provider.
//!
//! Each job has two pure halves: which call the zone needs, and what an answer changes. The intent is committed before
//! the call is made, and the call follows from the zone alone, so a call that is cut short is simply made again.

pub(super) mod capacity;
mod common;
pub(super) mod consolidation;
pub(super) mod disks;
pub(super) mod events;
pub(super) mod flavors;
pub(super) mod growth;
pub(super) mod losses;
mod names;
pub(super) mod offers;
pub(super) mod orders;
pub(super) mod returns;
pub(super) mod sweep;
