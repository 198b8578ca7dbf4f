//! What stands for `aws.rs` in a build without the SDK.

use std::process::ExitCode;
use std::sync::Arc;

use cloud::aws::Setup;

use crate::arguments::Catalog;
use crate::output::Output;
use crate::problem::Problem;

const ABSENT: &str = "this build has no AWS; make one that has with `cargo build --release --features aws`";

/// A provider that also makes load balancers.
type Cloud = (Arc<dyn cloud::Provider>, Arc<dyn cloud::Balancers>);

pub(super) async fn open(_: Setup) -> Result<Cloud, Problem> {
    Err(Problem::new(ABSENT))
}

pub(super) async fn catalog(_: Catalog, _: &Output) -> Result<ExitCode, Problem> {
    Err(Problem::new(ABSENT))
}
