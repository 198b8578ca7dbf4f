//! `[maintenance]`: when the gate allows planned disruption, and how much.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use types::Schedule;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Gate {
    /// The windows that planned disruption is confined to.
    #[serde(skip)]
    pub schedule: Schedule,
    /// How many config servers, or controllers, there should be. Missing ones count as down. Default: 3.
    #[schemars(range(min = 1))]
    pub config_servers: u32,
    /// How many proxies there should be. Missing ones count as down. Default: any number.
    #[schemars(range(min = 1))]
    pub proxies: Option<u32>,
    /// The percentage of hosts that may be down at once. Default: 20.
    pub hosts_percent: u32,
    /// The percentage of proxies that may be down at once. Default: 10.
    pub proxies_percent: u32,
    /// Whether stateful clusters that are only allocated move their own data, so that timers alone replace and wipe
    /// their nodes. Default: false, or true in the profile `vespa`.
    pub trust_unmanaged_content: bool,
    /// Whether something else installs and watches the config servers, so that a new one counts without a report.
    #[schemars(skip)]
    pub trust_config_servers: bool,
}

impl Default for Gate {
    fn default() -> Self {
        Self {
            schedule: Schedule::default(),
            config_servers: 3,
            proxies: None,
            hosts_percent: 20,
            proxies_percent: 10,
            trust_unmanaged_content: false,
            trust_config_servers: false,
        }
    }
}
