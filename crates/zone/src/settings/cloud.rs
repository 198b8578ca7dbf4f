//! `[cloud]` and the flavors: where hosts come from, and how they are shared.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use types::{CloudAccount, FailureDomain, Labels, Machine, ProviderKind, Quantity};

use crate::{Amounts, Resources};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Cloud {
    /// How hosts are bought, in a zone that has a provider.
    #[serde(skip)]
    pub buying: Option<Buying>,
    /// Whether nodes may share a host. If not, each node has a host to itself. Default: true.
    pub host_sharing: bool,
    /// Whether container clusters get hosts of their own, outside test and staging. Default: false.
    pub isolate_containers: bool,
    /// The zone's cloud account: `aws:111222333444`, `gcp:PROJECT` or `azure:UUID`. Default: none.
    pub account: Option<CloudAccount>,
    /// Whether applications may name accounts of their own. This needs `account`. Default: false.
    pub allow_enclave: bool,
    /// Whether applications' own accounts have networks of their own, so that private addresses repeat. Default: false.
    pub isolated_accounts: bool,
    /// What each host keeps for itself. Nodes bear it in proportion to their size. Default: nothing.
    pub overhead: Amounts,
}

impl Default for Cloud {
    fn default() -> Self {
        Self {
            buying: None,
            host_sharing: true,
            isolate_containers: false,
            account: None,
            allow_enclave: false,
            isolated_accounts: false,
            overhead: Amounts::default(),
        }
    }
}

/// The keys of `[cloud]` that say how a zone buys its hosts.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Buying {
    /// Who supplies the hosts. Default: `none`, so operators add them.
    pub provider: ProviderKind,
    /// Where hosts are ordered. Default: wherever the provider chooses, or with `aws` the keys of `aws.subnets`.
    pub failure_domains: Vec<FailureDomain>,
    /// How many nodes on a shared host get addresses of their own, at most 1000. With 0, nodes have the host's address.
    /// Default: 0, or 16 with `zone.require_addresses`.
    pub node_addresses: u32,
    /// The number of hosts past which nothing is bought. Default: no limit.
    pub max_hosts: Option<usize>,
    /// The hourly cost past which nothing is bought. Default: no limit.
    pub max_cost_per_hour: Option<Quantity>,
    /// Whether the provider can give a machine a new OS, and keep its other disks. Default: false.
    pub replaces_root_disks: bool,
}

/// A kind of host.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Flavor {
    /// The resources that the flavor advertises.
    pub resources: Resources,
    pub machine: Machine,
    /// How many of the advertised vcpu one core counts as.
    pub cpu_speedup: Quantity,
    pub cost_per_hour: Quantity,
    /// The labels of the hosts that are bought of this flavor.
    pub labels: Labels,
}

impl Flavor {
    /// On bare metal a faster core counts as more than one vcpu. A virtual machine's vcpu are sold as they are.
    pub fn new(mut resources: Resources, machine: Machine, cpu_speedup: Quantity, cost_per_hour: Quantity) -> Self {
        let cpu_speedup = if machine == Machine::BareMetal { cpu_speedup } else { Quantity::whole(1) };
        resources.amounts.vcpu = resources.amounts.vcpu.times(cpu_speedup);
        Self { resources, machine, cpu_speedup, cost_per_hour, labels: Labels::new() }
    }
}

impl Cloud {
    /// Whether this account is an application's own, rather than the zone's.
    pub fn is_enclave(&self, account: Option<&CloudAccount>) -> bool {
        account.is_some() && account != self.account.as_ref()
    }

    /// Whether this account is on a network of its own.
    pub fn is_exclave(&self, account: Option<&CloudAccount>) -> bool {
        self.isolated_accounts && self.is_enclave(account)
    }

    /// The account, if it is an application's own.
    pub fn enclave<'a>(&self, account: Option<&'a CloudAccount>) -> Option<&'a CloudAccount> {
        account.filter(|_| self.is_enclave(account))
    }

    /// What is left of `advertised` on a host of size `host`. The overhead is borne in proportion to size, so a host
    /// bears all of it, and so do children that fill the host.
    pub fn real(&self, advertised: Amounts, host: Amounts) -> Amounts {
        let share = |overhead: Quantity, own, whole| own - overhead.share(own, whole).min(own);
        Amounts {
            vcpu: share(self.overhead.vcpu, advertised.vcpu, host.vcpu),
            memory_gb: share(self.overhead.memory_gb, advertised.memory_gb, host.memory_gb),
            disk_gb: share(self.overhead.disk_gb, advertised.disk_gb, host.disk_gb),
            ..advertised
        }
    }

    /// What a node must ask for on a host of size `host` to be left with `real`.
    pub fn advertised(&self, real: Amounts, host: Amounts) -> Amounts {
        let left = self.real(host, host);
        Amounts {
            vcpu: real.vcpu.share(host.vcpu, left.vcpu),
            memory_gb: real.memory_gb.share(host.memory_gb, left.memory_gb),
            disk_gb: real.disk_gb.share(host.disk_gb, left.disk_gb),
            ..real
        }
    }
}
