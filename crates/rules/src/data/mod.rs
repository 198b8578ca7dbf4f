//! Where a cluster's data is, and when a copy of it may go.
//!
//! A *holder* is a node that has data. `copies` counts the holders that must be away before data is out of reach, and
//! `tracking` records how each holder comes and goes. `guard` turns that record into a permit or an obstacle, and
//! nothing is wiped, destroyed or forgotten without a permit. The other modules serve operators.

mod copies;
pub mod guard;
mod listing;
mod moving;
mod root_disk;
mod tracking;

pub use self::copies::{LastCopy, Shortfall, copies, meaning, shortfalls};
pub(crate) use self::copies::{check_other_copy, check_replaceable, has_copy, is_unfilled_newcomer};
pub(crate) use self::listing::deletion;
pub use self::listing::{Copy, Deletion, expires_at, list, stray_folders, unchecked_hosts};
pub use self::moving::{Method, source_of, target_of};
pub(crate) use self::moving::{
    displaced_copy, hands_over, is_movable, method, needs_relocation, predecessor, with_same_index,
};
pub use self::root_disk::is_held;
pub(crate) use self::root_disk::{at_risk, keeps_data_on_root_disk};
pub(crate) use self::tracking::{
    Exit, after_report, depart, distrust, distrust_releases, distrust_reservation, follow_document, give_up, join,
    next_join_order, note_catching_up, note_loss, note_lost_folder, restore_size, review, shrink,
};
