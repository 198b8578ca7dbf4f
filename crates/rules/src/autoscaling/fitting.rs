//! Turning the resources that a node needs into resources that the zone can give it. Free room is not consulted.

use types::{Quantity, StorageType};
use zone::{Amounts, Cloud, ClusterRequest, Dimension, Floor, Resources, SizeRange, Zone};

use crate::placement::Exclusivity;
use crate::sizing::{DumpDisk, floor};

/// Smaller flavors are not bought for sharing, and their overhead would mislead.
const SMALLEST_SHARED_VCPU: Quantity = Quantity::whole(2);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Fit {
    pub(super) advertised: Resources,
    pub(super) real: Amounts,
}

pub(super) struct Fitter<'a> {
    cloud: &'a Cloud,
    limits: &'a SizeRange,
    floor: Floor,
    dumps: Option<DumpDisk>,
    hosts: Hosts<'a>,
}

enum Hosts<'a> {
    /// The host sizes, where a node takes a whole host.
    Whole(Vec<&'a Resources>),
    /// The host sizes, smallest first, each with the most that one node may take of it.
    Shared(Vec<(Amounts, Amounts)>),
}

impl<'a> Fitter<'a> {
    pub(super) fn new(
        zone: &'a Zone,
        request: &ClusterRequest,
        exclusivity: Exclusivity,
        limits: &'a SizeRange,
    ) -> Self {
        let settings = zone.settings();
        let is_labelled =
            |labels: &zone::Labels| request.host_labels.iter().all(|(key, it)| labels.get(key) == Some(it));
        let mut sizes: Vec<_> = match settings.is_dynamic() {
            true => settings.flavors.values().filter(|it| is_labelled(&it.labels)).map(|it| &it.resources).collect(),
            false => zone.host_sizes().collect(),
        };
        sizes.retain(|host| host.hardware.unlike(&limits.hardware).is_none() && host.amounts.covers(&limits.least));

        let must_fill = exclusivity.alone && !settings.cloud.host_sharing;
        let may_fill = must_fill || (exclusivity.alone && settings.is_dynamic());
        let whole = Vec::from_iter(sizes.iter().copied().filter(|host| may_fill && is_within(host, limits)));
        let hosts = if must_fill || !whole.is_empty() {
            Hosts::Whole(whole)
        } else {
            // A node of half a host is easier to pack, but that limit never rules out what the owner has asked for.
            let halved = |vcpu: Quantity| vcpu.times(Quantity::hundredths(50)).max(limits.least.vcpu);
            let is_halved = !settings.is_dynamic() && !exclusivity.alone;
            let usable =
                |host: Amounts| Amounts { vcpu: if is_halved { halved(host.vcpu) } else { host.vcpu }, ..host };
            let smallest =
                if settings.is_dynamic() { SMALLEST_SHARED_VCPU.min(limits.most.vcpu) } else { Quantity::ZERO };
            let large_enough = sizes.iter().map(|host| host.amounts).filter(|host| host.vcpu >= smallest);
            let mut shared = Vec::from_iter(large_enough.map(|host| (host, usable(host))));
            shared.sort();
            Hosts::Shared(shared)
        };
        let floor = floor(settings, request, exclusivity);
        let dumps = DumpDisk::of(settings, request.cluster_type);
        Self { cloud: &settings.cloud, limits, floor, dumps, hosts }
    }

    /// Whether any change of a node's resources takes a new node.
    pub(super) fn fills_hosts(&self) -> bool {
        matches!(self.hosts, Hosts::Whole(_))
    }

    /// The real resources that [`Self::fits`] assumes a node of this advertised size to have.
    pub(super) fn real_of(&self, advertised: Amounts) -> Amounts {
        let largest = if let Hosts::Shared(hosts) = &self.hosts { hosts.last() } else { None };
        self.cloud.real(advertised, largest.map_or(advertised, |&(host, _)| host))
    }

    /// Returns the sizes that the zone can give a node which needs the real resources `wanted`.
    pub(super) fn fits(&self, wanted: Amounts) -> Vec<Fit> {
        match &self.hosts {
            Hosts::Shared(hosts) => Vec::from_iter(self.share(hosts, wanted)),
            Hosts::Whole(hosts) => {
                let (sound, cramped): (Vec<_>, _) = hosts
                    .iter()
                    .filter_map(|host| self.fill(host, wanted))
                    .partition(|fit| self.dumps.is_none_or(|dumps| dumps.is_enough(fit.advertised.amounts)));
                if sound.is_empty() { cramped } else { sound }
            }
        }
    }

    /// Sizes a node for the shared host with the least overhead, unless the host with the most would then leave the
    /// node too little.
    fn share(&self, hosts: &[(Amounts, Amounts)], wanted: Amounts) -> Option<Fit> {
        let smallest_for = |node: Amounts| hosts.iter().find(|(_, usable)| usable.covers(&node)).map(|&(host, _)| host);
        let sized_for = |host: Amounts| {
            let advertised = self.within_limits(self.raised(self.cloud.advertised(wanted, host)));
            let worst = smallest_for(advertised)?;
            let real = self.cloud.real(advertised, host);
            let fit = Fit { advertised: Resources::new(advertised, self.limits.hardware.clone()), real };
            Some(if self.cloud.real(advertised, worst).covers(&self.floor.real) { Ok(fit) } else { Err(worst) })
        };
        sized_for(hosts.last()?.0)?.map_or_else(|worst| sized_for(worst)?.ok(), Some)
    }

    fn fill(&self, host: &Resources, wanted: Amounts) -> Option<Fit> {
        let mut amounts = Amounts { bandwidth_gbps: wanted.bandwidth_gbps, ..host.amounts };
        if host.hardware.storage_type == StorageType::Remote {
            let asked = self.within_limits(Amounts { disk_gb: wanted.disk_gb + self.cloud.overhead.disk_gb, ..wanted });
            let advised = Some(self.raised(asked).disk_gb).filter(|&advised| advised <= self.limits.most.disk_gb);
            amounts.disk_gb = advised.unwrap_or(asked.disk_gb.max(self.floor.advertised.disk_gb)).min(amounts.disk_gb);
        }
        let real = self.cloud.real(amounts, amounts);
        let is_allowed = amounts.covers(&self.floor.advertised) && real.covers(&self.floor.real);
        is_allowed.then(|| Fit { advertised: Resources::new(amounts, host.hardware.clone()), real })
    }

    fn raised(&self, mut amounts: Amounts) -> Amounts {
        amounts.disk_gb =
            self.dumps.map(|it| it.advised_for(amounts.memory_gb)).unwrap_or_default().max(amounts.disk_gb);
        amounts.zip(self.floor.advertised, Ord::max)
    }

    /// Clamps amounts to the limits, after rounding them up to hundredths so that sizes are easy to read.
    fn within_limits(&self, amounts: Amounts) -> Amounts {
        let rounded = amounts.zip(amounts, |amount, _| (amount + Quantity::from_millionths(4999)).rounded(2));
        let Amounts { vcpu, memory_gb, disk_gb, .. } =
            rounded.zip(self.limits.least, Ord::max).zip(self.limits.most, Ord::min);
        Amounts { vcpu, memory_gb, disk_gb, ..self.limits.least }
    }
}

/// Whether a host size is within the limits. A remote disk is exempt, since a flavor states the largest that can be
/// attached.
fn is_within(host: &Resources, limits: &SizeRange) -> bool {
    let is_free = |dimension| dimension == Dimension::Disk && host.hardware.storage_type == StorageType::Remote;
    host.amounts.gpus == limits.least.gpus
        && Dimension::SCALED.into_iter().all(|it| is_free(it) || host.amounts.get(it) <= limits.most.get(it))
}
