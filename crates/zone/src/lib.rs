//! The zone: every node and application, as one immutable value.
//!
//! A [`Zone`] is cloned in constant time, and answers questions through indexes. It is changed only through a
//! [`Draft`], which yields the next zone and a [`ChangeSet`]. [`violations`] says whether a zone is sound.
//!
//! This crate reads no clock, does no I/O and knows no wire format. What may change, and when, is for `rules`.

mod application;
mod balancer;
mod changes;
mod clock;
mod contacts;
mod control;
mod draft;
mod flag;
mod index;
mod invariants;
mod memory;
mod network;
mod node;
mod notes;
mod repack;
mod resources;
mod secret;
mod settings;
mod snapshot;
mod zone;

pub use application::*;
pub use balancer::{Backing, Balancer};
pub use changes::{Change, ChangeSet, Revision};
pub use contacts::Contacts;
pub use control::{ArchiveOwner, Control, Identity, OsTarget, Pause, Role, Tag, Token, TokenHash};
pub use draft::{Draft, Seed};
pub use flag::{Condition, FlagData, FlagRule, Test};
pub use index::{Availability, CapacityIndex, Envelope, HostClass, Offer, Search, Tags, Tenancy};
pub use invariants::{Violation, violations};
pub use memory::{
    Backoff, DuplicateAgent, Falls, Losses, Memory, ProviderState, ScalingState, Shortfall, SpareCapacity, Stray,
    StrayFolder, Subject,
};
pub use network::{AddressClash, is_private};
pub use node::*;
pub use notes::Note;
pub use repack::{ConsolidationPlan, Destination, Repack, Repacks, SkipReason};
pub use resources::{Amounts, Dimension, Resources};
pub use secret::{Rotation, Secret, SecretId};
pub use settings::*;
pub use snapshot::{SealedKey, Snapshot, SnapshotName};
pub use types::{DisruptionPolicy, Hardware, Labels};
pub use zone::{Records, Zone};
