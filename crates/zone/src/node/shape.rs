//! What must hold of one node, whatever the rest of the zone looks like.

use std::collections::BTreeSet;

use types::{NodeType, State};

use super::{Node, Report, Retirement};
use crate::Settings;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("{0} needs wantToRetire; set both")]
    NeedsRetirement(&'static str),
    #[error("wantToDeprovision and wantToRebuild exclude each other; clear one")]
    DeprovisionAndRebuild,
    #[error("a node on a host cannot have {0}; set that on the host")]
    NotForChildren(&'static str),
    #[error("only a node of type host can have {0}")]
    OnlyForTenantHosts(&'static str),
    #[error("a host cannot have {0}")]
    NotForHosts(&'static str),
    #[error("a node cannot be its own parent")]
    OwnParent,
    #[error("exclusiveTo must equal provisionedFor while that is set; clear provisionedFor first")]
    ProvisionedForAnother,
    #[error("a pool with both IP versions needs as many of each, and this has {v4} IPv4 and {v6} IPv6 addresses")]
    UnevenPool { v4: usize, v6: usize },
    #[error("{0} is listed twice; remove one")]
    Repeated(String),
    #[error("in this zone a node needs an IP address to be {0}; give it one")]
    NoAddress(State),
    #[error("in this zone a host needs a pool of addresses for its children to be ready; give it one")]
    NoPool,
    #[error("a node can have {1} {0} at most; remove some")]
    TooMany(&'static str, usize),
    #[error("a node needs an owner to be {0}")]
    NoOwner(State),
    #[error("a node cannot have an owner and be {0}")]
    StrayOwner(State),
    #[error("a node cannot be dirty while it holds data that has no grounds to be deleted; park it")]
    DirtyHolder,
}

impl Node {
    /// Checks that the record makes sense.
    pub fn check(&self, settings: &Settings) -> Result<(), Malformed> {
        self.retirement.check()?;
        self.check_role()?;
        self.check_addresses(settings)?;
        self.check_size()?;
        match &self.allocation {
            None if self.state.needs_allocation() => Err(Malformed::NoOwner(self.state)),
            Some(_) if !self.state.allows_allocation() => Err(Malformed::StrayOwner(self.state)),
            Some(_) if self.state == State::Dirty && self.holding().is_some() => Err(Malformed::DirtyHolder),
            _ => Ok(()),
        }
    }

    /// Limits the size of the record, since a record is written in full at each change, and is in every listing.
    fn check_size(&self) -> Result<(), Malformed> {
        let Self { site, status, .. } = self;
        let report =
            |(id, report): (&String, &Report)| id.len() + serde_json::to_vec(&report.0).map_or(0, |it| it.len());
        let key = status.wireguard.as_ref().map(|it| it.key.as_str());
        let texts =
            [Some(self.id.as_str()), site.extra_id.as_deref(), site.model.as_deref(), key].into_iter().flatten();
        let texts = texts.chain(status.trust_store.iter().map(|it| it.fingerprint.as_str()));
        let amounts = [
            ("bytes of reports", status.reports.iter().map(report).sum(), 256 << 10),
            ("bytes in an id, model, key or fingerprint", texts.map(str::len).max().unwrap_or(0), 1000),
            ("labels", site.labels.len(), 100),
            ("certificates", status.trust_store.len(), 1000),
            ("addresses of its own", self.addresses.len(), 100),
            ("addresses or names in its pool", site.pool.addresses.len().max(site.pool.hostnames.len()), 65_536),
        ];
        let excess = amounts.into_iter().find(|(_, amount, most)| amount > most);
        excess.map_or(Ok(()), |(what, _, most)| Err(Malformed::TooMany(what, most)))
    }

    fn check_role(&self) -> Result<(), Malformed> {
        fn forbid(fields: &[(bool, &'static str)], error: fn(&'static str) -> Malformed) -> Result<(), Malformed> {
            fields.iter().find(|(present, _)| *present).map_or(Ok(()), |&(_, field)| Err(error(field)))
        }
        let site = &*self.site;
        if self.is_host() {
            let fields = [(self.parent.is_some(), "a parent"), (self.status.image.is_some(), "currentDockerImage")];
            forbid(&fields, Malformed::NotForHosts)?;
        }
        if self.parent.is_some() {
            let fields = [
                (!site.pool.is_empty(), "a pool"),
                (site.model.is_some(), "modelName"),
                (site.switch.is_some(), "switchHostname"),
                (site.failure_domain.is_some(), "failureDomain"),
                (!site.labels.is_empty(), "labels"),
                (self.retirement.rebuild, "wantToRebuild"),
            ];
            forbid(&fields, Malformed::NotForChildren)?;
        }
        if self.node_type != NodeType::Host {
            let fields = [
                (site.reserved_to.is_some(), "reservedTo"),
                (site.provisioned_for.is_some(), "provisionedFor"),
                (site.exclusive_to.is_some(), "exclusiveTo"),
                (site.exclusive_to_cluster_type.is_some(), "exclusiveToClusterType"),
                (site.time_to_live.is_some(), "hostTTL"),
            ];
            forbid(&fields, Malformed::OnlyForTenantHosts)?;
        }
        if self.parent.as_ref() == Some(&self.hostname) {
            return Err(Malformed::OwnParent);
        }
        if site.provisioned_for.is_some() && site.provisioned_for != site.exclusive_to {
            return Err(Malformed::ProvisionedForAnother);
        }
        Ok(())
    }

    fn check_addresses(&self, settings: &Settings) -> Result<(), Malformed> {
        let pool = &self.site.pool;
        let (v4, v6) = pool.versions();
        if v4 > 0 && v6 > 0 && v4 != v6 {
            return Err(Malformed::UnevenPool { v4, v6 });
        }
        no_repeats(&self.addresses)?;
        no_repeats(&pool.addresses)?;
        no_repeats(&pool.hostnames)?;
        let ready_host = self.is_host() && self.state == State::Ready;
        if settings.require_addresses && self.addresses.is_empty() && (ready_host || self.is_active()) {
            return Err(Malformed::NoAddress(self.state));
        }
        if settings.require_addresses && ready_host && pool.addresses.is_empty() {
            return Err(Malformed::NoPool);
        }
        Ok(())
    }
}

fn no_repeats<T: Ord + ToString>(items: &[T]) -> Result<(), Malformed> {
    if items.is_sorted_by(|a, b| a < b) {
        return Ok(());
    }
    let mut seen = BTreeSet::new();
    items.iter().find(|&item| !seen.insert(item)).map_or(Ok(()), |item| Err(Malformed::Repeated(item.to_string())))
}

impl Retirement {
    fn check(self) -> Result<(), Malformed> {
        match self {
            Self { deprovision: true, retire: false, .. } => Err(Malformed::NeedsRetirement("wantToDeprovision")),
            Self { upgrade_flavor: true, retire: false, .. } => Err(Malformed::NeedsRetirement("wantToUpgradeFlavor")),
            Self { deprovision: true, rebuild: true, .. } => Err(Malformed::DeprovisionAndRebuild),
            _ => Ok(()),
        }
    }
}
