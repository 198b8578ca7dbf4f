//! The part of the zone file that says where hosts come from.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use cloud::Exec;
use schemars::JsonSchema;
use serde::Deserialize;
use types::{CloudAccount, FailureDomain, ProviderKind, Quantity, Span};
use zone::Settings;

use super::limits::SizeKeys;
use super::{Mistake, set};

/// Far above what any cloud gives one machine.
const MOST_NODE_ADDRESSES: u32 = 1000;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct CloudKeys {
    pub(super) provider: ProviderKind,
    pub(super) catalog: Option<PathBuf>,
    command: Option<Vec<String>>,
    timeout: Option<Span>,
    failure_domains: Option<BTreeSet<FailureDomain>>,
    node_addresses: Option<u32>,
    max_hosts: Option<usize>,
    pub(super) max_cost_per_hour: Option<Quantity>,
    replaces_root_disks: Option<bool>,
    host_sharing: Option<bool>,
    isolate_containers: Option<bool>,
    account: Option<CloudAccount>,
    allow_enclave: Option<bool>,
    isolated_accounts: Option<bool>,
    overhead: SizeKeys,
}

pub(crate) enum Provider {
    None,
    Simulated,
    Local,
    Exec(Exec),
    Aws,
}

impl CloudKeys {
    /// `folder` is the zone file's.
    pub(super) fn provider(&self, folder: &Path) -> Result<Provider, Mistake> {
        if self.provider != ProviderKind::Exec {
            return match (self.command.is_some() || self.timeout.is_some(), self.provider) {
                (true, ProviderKind::None) => Err((["cloud", "command"], "this goes with provider = \"exec\"")),
                (_, ProviderKind::None) => Ok(Provider::None),
                (_, ProviderKind::Local) => Ok(Provider::Local),
                (_, ProviderKind::Aws) => Ok(Provider::Aws),
                _ => Ok(Provider::Simulated),
            };
        }
        let no_command =
            (["cloud", "provider"], "say what to run, as in command = [\"./provider\", \"--region\", \"north\"]");
        let (program, arguments) = self.command.as_deref().and_then(<[_]>::split_first).ok_or(no_command)?;
        let timeout = self.timeout.unwrap_or(Span::from_mins(1)).duration().filter(|timeout| !timeout.is_zero());
        let folder = std::path::absolute(folder.join(".")).unwrap_or_else(|_| folder.into());
        if program.contains('/') && !folder.join(program).is_file() {
            return Err((["cloud", "command"], "there is no such program; its path starts from this file's folder"));
        }
        Ok(Provider::Exec(Exec {
            // As in a shell, a name without a slash is looked for in PATH.
            program: if program.contains('/') { folder.join(program) } else { program.into() },
            arguments: arguments.into(),
            folder,
            timeout: timeout.ok_or((["cloud", "timeout"], "a call must end some time; give at least 1s"))?,
        }))
    }

    pub(super) fn apply(self, settings: &mut Settings) -> Result<(), Mistake> {
        let cloud = &mut settings.cloud;
        if self.allow_enclave == Some(true) && self.account.is_none() {
            return Err((
                ["cloud", "allow_enclave"],
                "enclaves are told from the zone's own account; set cloud.account",
            ));
        }
        let types = [
            ("failure_domains", self.failure_domains.is_some()),
            ("node_addresses", self.node_addresses.is_some()),
            ("replaces_root_disks", self.replaces_root_disks.is_some()),
            ("max_hosts", self.max_hosts.is_some()),
            ("max_cost_per_hour", self.max_cost_per_hour.is_some()),
        ];
        if let Some((key, _)) = types.into_iter().find(|&(_, is_set)| is_set && cloud.buying.is_none()) {
            return Err((
                ["cloud", key],
                "this concerns only hosts that are bought; set cloud.provider, or leave it out",
            ));
        }
        if let Some(buying) = &mut cloud.buying {
            set(&mut buying.failure_domains, self.failure_domains.map(Vec::from_iter));
            set(&mut buying.node_addresses, self.node_addresses);
            set(&mut buying.replaces_root_disks, self.replaces_root_disks);
            (buying.max_hosts, buying.max_cost_per_hour) = (self.max_hosts, self.max_cost_per_hour);
            if !(u32::from(settings.require_addresses)..=MOST_NODE_ADDRESSES).contains(&buying.node_addresses) {
                return Err((
                    ["cloud", "node_addresses"],
                    "this is at most 1000, and with require_addresses at least 1",
                ));
            }
        }
        set(&mut cloud.host_sharing, self.host_sharing);
        set(&mut cloud.isolate_containers, self.isolate_containers);
        set(&mut cloud.account, self.account.map(Some));
        set(&mut cloud.allow_enclave, self.allow_enclave);
        set(&mut cloud.isolated_accounts, self.isolated_accounts);
        self.overhead.apply(&mut cloud.overhead);
        Ok(())
    }
}
