//! A host's dealings with its provider. Each step is on record before the provider hears of it.

use types::provider::Handle;
use types::{MachineId, Quantity, RequestToken, Sharing, State, Timestamp, Version};

use super::{Node, Permit};

/// The order by which a host was bought.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Purchase {
    /// Every attempt sends this token, so neither a crash nor a lost reply can buy a second machine.
    pub token: RequestToken,
    pub stage: Stage,
    /// When the order was first sent. Until it is sent, this is when it was decided.
    pub at: Timestamp,
    pub sharing: Sharing,
    /// How many of the host's nodes are to have addresses of their own.
    pub node_addresses: u32,
    /// What was ordered, or what the provider has since grown the disk to.
    pub disk_gb: Quantity,
    /// The host is to replace what has failed, and so goes ahead of others.
    pub is_urgent: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Stage {
    /// The provider has not heard of the order.
    Wanted,
    /// The provider may have heard of the order, so there may be a machine.
    Sent,
    Accepted(MachineId),
    /// The machine's addresses are on record.
    Delivered(MachineId),
}

/// What is being done to a machine. What its provider may have begun cannot be cancelled.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Intent {
    Destroy(Permit),
    /// The data of the host's nodes is being saved, and the nodes stay stopped once it is. The next two intents follow.
    SaveData,
    /// The host's agent has been stopping its nodes since this time, and the nodes stay stopped. `ReplaceRootDisk`
    /// follows.
    StopNodes(Timestamp),
    ReplaceRootDisk(RequestToken, Permit),
}

/// A provider's refusal to give a machine a new root disk.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DiskRefusal {
    /// The OS that the disk was to have.
    pub os_version: Option<Version>,
    pub cause: String,
}

impl Node {
    pub fn stage(&self) -> Option<&Stage> {
        self.site.purchase.as_ref().map(|purchase| &purchase.stage)
    }

    /// Whether the host is bought, and its addresses are yet to come.
    pub fn is_on_order(&self) -> bool {
        self.state != State::Deprovisioned && self.stage().is_some_and(|stage| !matches!(stage, Stage::Delivered(_)))
    }

    /// The provider's id for the machine. For a host that the zone did not buy, this is the id that it was added with.
    pub fn machine_id(&self) -> Option<MachineId> {
        match self.stage() {
            Some(Stage::Accepted(id) | Stage::Delivered(id)) => Some(id.clone()),
            Some(Stage::Wanted | Stage::Sent) => None,
            None => self.id.parse().ok().filter(|_| self.is_host()),
        }
    }

    /// How a provider knows the host. A host that was added without an id is not a provider's.
    pub fn handle(&self) -> Option<Handle> {
        let token = self.site.purchase.as_ref().map(|purchase| purchase.token.clone());
        let id = self.machine_id();
        (token.is_some() || id.is_some()).then(|| Handle { token, id, account: self.account.clone() })
    }

    pub fn is_being_destroyed(&self) -> bool {
        matches!(self.site.intent, Some(Intent::Destroy(_)))
    }

    /// Whether the node is out of use and marked to be destroyed. Only the guard can say that its data may go.
    pub fn is_disposable(&self) -> bool {
        let is_out_of_use = matches!(self.state, State::Parked | State::Failed) && !self.is_lost_voter();
        self.retirement.deprovision && is_out_of_use && !(self.is_holder() && self.is_managed())
    }
}
