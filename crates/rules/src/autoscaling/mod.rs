//! Keeping each cluster at the cheapest size within its limits that holds its load at the ideal.
//!
//! Samples are taken in by `intake`. A [`Model`] says what they mean for one cluster at one instant, a `Search` ranks
//! the sizes that it could have, and `decision` says whether the best is worth going to. A decision only sets a
//! *target*. Nodes are moved by an ordinary deployment, and so pass the gate like any others.

mod cluster;
mod decision;
mod figures;
mod fitting;
mod intake;
mod layout;
mod model;
mod review;
mod search;
mod suggestions;
mod traffic;
mod usage;

pub use self::cluster::{Cluster, ScalingTimes};
pub(crate) use self::decision::{Proposal, describe_dimension};
pub(crate) use self::figures::figures;
pub use self::intake::{Reading, SampleError, aggregate, take, watch};
pub use self::model::Model;
pub(crate) use self::review::{Review, give_up_targets, given_up, record_decision, review};
pub(crate) use self::search::at_unchanged_load;
pub(crate) use self::suggestions::suggest;
pub use self::traffic::Traffic;
pub use self::usage::{Statistics, Usage, statistics};
