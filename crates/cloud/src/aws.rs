//! What the zone file says about AWS. The provider is in `cloud-aws`, which not every build has.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use types::{Architecture, CloudAccount, FailureDomain, FlavorName, Hostname};

/// The suffix of a flavor that is bought as spot capacity. The rest of a flavor's name is its instance type.
pub const SPOT_SUFFIX: &str = "-spot";

#[derive(Debug, Clone)]
pub struct Setup {
    pub region: String,
    /// The zone's own account, and where in it things are made.
    pub account: Option<CloudAccount>,
    pub place: Place,
    pub others: BTreeMap<CloudAccount, OtherAccount>,
    /// The id of the hosted zone, in the zone's own account, that has `domain`.
    pub hosted_zone: Option<String>,
    pub domain: Hostname,
    pub flavors: BTreeMap<FlavorName, Kind>,
    pub agent: AgentSetup,
    pub volume_speed: VolumeSpeed,
    /// How long a target that is taken out keeps its connections.
    pub drain: Duration,
}

/// Where in one account instances and load balancers are made. The fields are keys of the zone file.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct Place {
    /// The name or id of the launch template, whose default version is used. Required.
    pub launch_template: String,
    /// The security groups of instances. Default: none.
    #[serde(default)]
    pub security_groups: Vec<String>,
    /// The ids of the subnets in each availability zone. The availability zones are the failure domains. Required.
    pub subnets: BTreeMap<FailureDomain, Vec<String>>,
    /// One subnet in each availability zone, for public load balancers. Default: none.
    #[serde(default)]
    pub public_subnets: Vec<String>,
    /// The KMS key of data volumes. Default: the account's default key.
    pub kms_key: Option<String>,
}

/// An account that applications may name. The fields, and those of `place`, are keys of the zone file.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct OtherAccount {
    /// The ARN of the role that the servers assume in this account. Required.
    pub role: String,
    /// The external id that the role asks for. Default: none.
    pub external_id: Option<String>,
    #[serde(skip)]
    pub place: Place,
}

/// What launching needs to know of a flavor.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Kind {
    pub architecture: Architecture,
    pub is_spot: bool,
    /// Whether the nodes' data is on the instance store.
    pub has_own_disk: bool,
}

#[derive(Debug, Clone, Default)]
pub struct AgentSetup {
    pub server: String,
    pub arguments: Vec<String>,
    /// The certificates, in PEM format, by which agents trust the servers. With none, agents use the image's
    /// certificates.
    pub authority: Option<String>,
}

/// What a gp3 volume is provisioned with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct VolumeSpeed {
    pub iops: i32,
    pub mib_per_second: i32,
}

impl VolumeSpeed {
    /// The speed that every volume has at no extra cost.
    pub const BASELINE: Self = Self { iops: 3000, mib_per_second: 125 };
    pub const GREATEST: Self = Self { iops: 80_000, mib_per_second: 2000 };

    /// As much of this speed as EBS allows: 500 IOPS for each GiB above the baseline, and 1 MiB/s for every 4 IOPS.
    pub fn for_size(self, gibibytes: i32) -> Self {
        let iops = self.iops.min(gibibytes.saturating_mul(500)).max(Self::BASELINE.iops);
        Self { iops, mib_per_second: self.mib_per_second.min(iops / 4) }
    }
}

pub fn instance_type(flavor: &FlavorName) -> &str {
    flavor.as_str().strip_suffix(SPOT_SUFFIX).unwrap_or(flavor.as_str())
}
