//! `[ports]`: the ports that access control lists open.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OpenPorts {
    /// The ports that are open to anyone, on every node. Default: 22.
    #[serde(rename = "all_nodes")]
    pub all_children: Vec<u16>,
    /// The ports that are open to anyone, on config servers. Default: none, or 4443 in the profile `vespa`.
    pub config: Vec<u16>,
    /// The ports that are open to tenant and proxy nodes, on config servers. Default: 4080, or 19070 in the profile
    /// `vespa`.
    pub config_from_nodes: Vec<u16>,
    /// The ports that are open to anyone, on proxies and controllers. Default: 443, and 4443 in the profile `vespa`.
    pub proxy: Vec<u16>,
    /// The UDP ports that are open to anyone, on config servers of a zone that allows enclaves. Default: 51820.
    pub wireguard: Vec<u16>,
    /// The ports of hosts' own services, which no node's firewall rules may close. Default: those of SSH and of the
    /// zone itself, which are always among them.
    pub hosts: BTreeSet<u16>,
}

impl Default for OpenPorts {
    fn default() -> Self {
        Self {
            all_children: vec![22],
            config: Vec::new(),
            config_from_nodes: vec![4080],
            proxy: vec![443],
            wireguard: vec![51820],
            hosts: [22].into(),
        }
    }
}
