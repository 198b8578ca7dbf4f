//! The part of the zone file that says where in AWS things are made.

use std::collections::BTreeMap;

use cloud::aws::{AgentSetup, Kind, OtherAccount, Place, Setup, VolumeSpeed};
use schemars::JsonSchema;
use serde::Deserialize;
use types::{CloudAccount, FailureDomain, Market, StorageType};
use zone::{Flavor, Hardware, Settings};

use super::Mistake;

type Subnets = BTreeMap<FailureDomain, Vec<String>>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct AwsKeys {
    region: String,
    server: String,
    #[serde(default)]
    agent_arguments: Vec<String>,
    /// Whether agents run with `--firewall`. By default they do if the zone has network load balancers.
    firewall: Option<bool>,
    hosted_zone: Option<String>,
    launch_template: String,
    subnets: Subnets,
    #[serde(default)]
    public_subnets: Vec<String>,
    #[serde(default)]
    security_groups: Vec<String>,
    kms_key: Option<String>,
    volume_iops: Option<i32>,
    volume_mib_per_second: Option<i32>,
    #[serde(default)]
    accounts: BTreeMap<CloudAccount, AccountKeys>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AccountKeys {
    role: String,
    external_id: Option<String>,
    launch_template: String,
    subnets: Subnets,
    #[serde(default)]
    public_subnets: Vec<String>,
    #[serde(default)]
    security_groups: Vec<String>,
    kms_key: Option<String>,
}

impl AwsKeys {
    /// It draws on the flavors, `[cloud]` and `[load_balancers]`, and so comes after those.
    pub(super) fn apply(self, settings: &mut Settings) -> Result<Setup, Mistake> {
        let volume_speed = self.volume_speed()?;
        let Self { launch_template, security_groups, subnets, public_subnets, kms_key, .. } = self;
        let place = checked(Place { launch_template, security_groups, subnets, public_subnets, kms_key }, "subnets")?;
        if let Some(buying) = &mut settings.cloud.buying {
            if buying.failure_domains.is_empty() {
                buying.failure_domains = place.subnets.keys().cloned().collect();
            }
            if !buying.failure_domains.iter().all(|domain| place.subnets.contains_key(domain)) {
                return Err((
                    ["cloud", "failure_domains"],
                    "each needs its aws.subnets; leave this out to have all of those",
                ));
            }
        }
        if !self.server.split(',').all(|url| url.starts_with("https://") || url.starts_with("http://")) {
            return Err((["aws", "server"], "say where agents reach the servers, as in \"https://cfg1.example:4080\""));
        }
        if !self.accounts.is_empty() && !settings.cloud.allow_enclave {
            return Err((
                ["aws", "accounts"],
                "applications can name another account only with cloud.allow_enclave; set it",
            ));
        }
        let other = |(id, keys): (CloudAccount, AccountKeys)| {
            let AccountKeys { role, external_id, launch_template, subnets, public_subnets, security_groups, kms_key } =
                keys;
            let place =
                checked(Place { launch_template, security_groups, subnets, public_subnets, kms_key }, "accounts")?;
            Ok((id, OtherAccount { role, external_id, place }))
        };
        let mut arguments = self.agent_arguments;
        let has_firewall = self.firewall.unwrap_or(settings.balancing.registers_slowly());
        if has_firewall && !arguments.iter().any(|argument| argument == "--firewall") {
            arguments.push("--firewall".into());
        }
        Ok(Setup {
            region: self.region,
            account: settings.cloud.account.clone(),
            place,
            others: self.accounts.into_iter().map(other).collect::<Result<_, _>>()?,
            hosted_zone: self.hosted_zone,
            domain: settings.domain.clone(),
            flavors: settings.flavors.iter().map(|(name, flavor)| (name.clone(), kind(flavor))).collect(),
            agent: AgentSetup { server: self.server, arguments, authority: None },
            volume_speed,
            drain: settings.balancing.drain.duration().unwrap_or_default(),
        })
    }

    fn volume_speed(&self) -> Result<VolumeSpeed, Mistake> {
        let (least, most) = (VolumeSpeed::BASELINE, VolumeSpeed::GREATEST);
        let iops = self.volume_iops.unwrap_or(least.iops);
        let mib_per_second = self.volume_mib_per_second.unwrap_or(least.mib_per_second);
        if !(least.iops..=most.iops).contains(&iops) {
            Err((["aws", "volume_iops"], "a gp3 volume has from 3000 to 80000 IOPS; choose a number in that range"))
        } else if !(least.mib_per_second..=most.mib_per_second).contains(&mib_per_second) {
            Err((
                ["aws", "volume_mib_per_second"],
                "a gp3 volume has from 125 to 2000 MiB/s; choose a number in that range",
            ))
        } else if mib_per_second > iops / 4 {
            Err((["aws", "volume_mib_per_second"], "a gp3 volume needs 4 IOPS for each MiB/s; raise aws.volume_iops"))
        } else {
            Ok(VolumeSpeed { iops, mib_per_second })
        }
    }
}

fn checked(place: Place, key: &'static str) -> Result<Place, Mistake> {
    let are_ids = |subnets: &Vec<String>| subnets.iter().all(|id| id.starts_with("subnet-"));
    if place.subnets.is_empty() || !place.subnets.values().all(|it| !it.is_empty() && are_ids(it)) {
        return Err((
            ["aws", key],
            "list the subnets of each availability zone, as in eu-north-1a = [\"subnet-0a1b\"]",
        ));
    }
    are_ids(&place.public_subnets)
        .then_some(place)
        .ok_or((["aws", "public_subnets"], "give ids, as in [\"subnet-0a1b\"]"))
}

fn kind(flavor: &Flavor) -> Kind {
    let Hardware { architecture, market, storage_type, .. } = flavor.resources.hardware;
    Kind { architecture, is_spot: market == Market::Spot, has_own_disk: storage_type == StorageType::Local }
}
