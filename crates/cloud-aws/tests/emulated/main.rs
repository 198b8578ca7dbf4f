//! The provider against moto, with scripted replies for what moto does not do. `scripts/test-services aws` runs these.

#![allow(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

#[macro_use]
#[path = "../../../cloud/tests/contract/suite.rs"]
mod suite;

mod balancers;
mod launching;
mod maintenance;
mod region;
mod relay;

hold_to_contract!(contract, region::Region::new().await.trial, #[ignore = "it needs moto"]);
