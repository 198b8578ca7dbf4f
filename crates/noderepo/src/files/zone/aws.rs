//! `[aws]`: where in AWS the zone makes its hosts and load balancers.

use std::collections::BTreeMap;

use cloud::aws::{AgentSetup, Kind, OtherAccount, Place, Setup, VolumeSpeed};
use schemars::JsonSchema;
use serde::Deserialize;
use types::{CloudAccount, Flat, Market, StorageType};
use zone::{Flavor, Hardware, Settings};

use super::overlay::Overlay;
use crate::problem::Problem;

/// The keys of `[aws]`, besides those of the zone's own [`Place`].
#[derive(Deserialize, JsonSchema)]
pub(super) struct AwsKeys {
    /// The AWS region, such as "eu-north-1". Required.
    region: String,
    /// The URLs at which agents reach the servers, with commas between. Required.
    server: String,
    /// More arguments for `noderepo agent`, such as `--reboot-command`. Default: none.
    #[serde(default)]
    agent_arguments: Vec<String>,
    /// Whether agents run with `--firewall`. Default: true if the zone has network load balancers.
    firewall: Option<bool>,
    /// The Route 53 zone for `zone.domain`, in which each host and node gets an A record. Default: none.
    hosted_zone: Option<String>,
    /// The IOPS of each gp3 data volume, up to 80000. Default: 3000.
    volume_iops: Option<i32>,
    /// The throughput of each gp3 data volume in MiB/s, up to 2000. Default: 125.
    volume_mib_per_second: Option<i32>,
    /// The other accounts that applications may name, under `cloud.allow_enclave`. Default: none.
    #[serde(default)]
    #[schemars(with = "BTreeMap<CloudAccount, Flat<OtherAccount, Place>>")]
    accounts: BTreeMap<CloudAccount, OtherAccount>,
}

impl AwsKeys {
    /// Builds the provider's setup, and gives the zone its subnets' failure domains unless `[cloud]` names some.
    pub(super) fn setup(mut self, file: &Overlay, settings: &mut Settings) -> Result<Setup, Problem> {
        let volume_speed = self.volume_speed(file)?;
        let place = checked(file, file.get(&["aws"])?, "subnets")?;
        if let Some(buying) = &mut settings.cloud.buying {
            if buying.failure_domains.is_empty() {
                buying.failure_domains = place.subnets.keys().cloned().collect();
            }
            let have_subnets = buying.failure_domains.iter().all(|domain| place.subnets.contains_key(domain));
            let remedy = "each needs its aws.subnets; leave this out to have all of those";
            file.require(have_subnets, "cloud", "failure_domains", remedy)?;
        }
        let are_urls = self.server.split(',').all(|url| url.starts_with("https://") || url.starts_with("http://"));
        let remedy = "say where agents reach the servers, as in \"https://cfg1.example:4080\"";
        file.require(are_urls, "aws", "server", remedy)?;
        let remedy = "applications can name another account only with cloud.allow_enclave; set it";
        file.require(self.accounts.is_empty() || settings.cloud.allow_enclave, "aws", "accounts", remedy)?;
        let places: BTreeMap<CloudAccount, Place> = file.get(&["aws", "accounts"])?;
        for (account, place) in self.accounts.values_mut().zip(places.into_values()) {
            account.place = checked(file, place, "accounts")?;
        }
        let mut arguments = self.agent_arguments;
        let has_firewall = self.firewall.unwrap_or(settings.balancing.registers_slowly());
        if has_firewall && !arguments.iter().any(|argument| argument == "--firewall") {
            arguments.push("--firewall".into());
        }
        Ok(Setup {
            region: self.region,
            account: settings.cloud.account.clone(),
            place,
            others: self.accounts,
            hosted_zone: self.hosted_zone,
            domain: settings.domain.clone(),
            flavors: settings.flavors.iter().map(|(name, flavor)| (name.clone(), kind(flavor))).collect(),
            agent: AgentSetup { server: self.server, arguments, authority: None },
            volume_speed,
            drain: settings.balancing.drain.duration().unwrap_or_default(),
        })
    }

    fn volume_speed(&self, file: &Overlay) -> Result<VolumeSpeed, Problem> {
        let [least, most] = [VolumeSpeed::BASELINE, VolumeSpeed::GREATEST];
        let iops = self.volume_iops.unwrap_or(least.iops);
        let mib_per_second = self.volume_mib_per_second.unwrap_or(least.mib_per_second);
        let refuse = |key, remedy| Err(file.refuse("aws", key, remedy));
        if !(least.iops..=most.iops).contains(&iops) {
            refuse("volume_iops", "a gp3 volume has from 3000 to 80000 IOPS; choose a number in that range")
        } else if !(least.mib_per_second..=most.mib_per_second).contains(&mib_per_second) {
            refuse("volume_mib_per_second", "a gp3 volume has from 125 to 2000 MiB/s; choose a number in that range")
        } else if mib_per_second > iops / 4 {
            refuse("volume_mib_per_second", "a gp3 volume needs 4 IOPS for each MiB/s; raise aws.volume_iops")
        } else {
            Ok(VolumeSpeed { iops, mib_per_second })
        }
    }
}

/// Refuses a place whose subnets are missing or are not ids. `key` is where missing subnets are reported.
fn checked(file: &Overlay, place: Place, key: &str) -> Result<Place, Problem> {
    let are_ids = |subnets: &Vec<String>| subnets.iter().all(|id| id.starts_with("subnet-"));
    let has_subnets = !place.subnets.is_empty() && place.subnets.values().all(|it| !it.is_empty() && are_ids(it));
    let remedy = "list the subnets of each availability zone, as in eu-north-1a = [\"subnet-0a1b\"]";
    file.require(has_subnets, "aws", key, remedy)?;
    file.require(are_ids(&place.public_subnets), "aws", "public_subnets", "give ids, as in [\"subnet-0a1b\"]")?;
    Ok(place)
}

fn kind(flavor: &Flavor) -> Kind {
    let Hardware { architecture, market, storage_type, .. } = flavor.resources.hardware;
    Kind { architecture, is_spot: market == Market::Spot, has_own_disk: storage_type == StorageType::Local }
}
