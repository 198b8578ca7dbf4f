//! What runs a node's service.

use std::io;
use std::time::Duration;

use api::zone_v1::Generations;
use serde::{Deserialize, Serialize};

use crate::launch::{Environment, Launch};
use crate::store::NodeFolder;

/// What a service was started as.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Edition {
    pub(crate) release: String,
    /// A start carries out every restart and reboot that was wanted by then.
    pub(crate) generations: Generations,
}

/// A runtime keeps nothing in memory: it finds a service by the node's folder, whichever agent started it.
pub(crate) trait Runtime {
    /// Why it cannot run this, if it cannot.
    fn objection(&self, launch: &Launch) -> Option<&'static str>;

    /// What runs for a node, if anything does.
    async fn find(&self, folder: &NodeFolder) -> io::Result<Option<Edition>>;

    async fn start(&self, launch: &Launch<'_>, edition: &Edition) -> io::Result<()>;

    /// It returns once nothing of the service is left, and kills what is left after `patience`.
    async fn stop(&self, folder: &NodeFolder, patience: Duration) -> io::Result<()>;

    /// Runs a hook or a check beside the service. It gives what that printed, or why it failed.
    async fn call(&self, launch: &Launch<'_>, command: Vec<String>, extra: Environment) -> Result<String, String>;
}
