//! Whom a cluster keeps off its hosts.

use types::{ClusterType, Environment};
use zone::{ClusterRequest, Document, Zone};

use crate::flags;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Exclusivity {
    /// The cluster asked for hosts of its own, and the zone grants that.
    pub(crate) granted: bool,
    /// The cluster's hosts carry no other application, whether the cluster asked or the zone insists.
    pub(crate) alone: bool,
    /// The cluster's hosts are bought for its application, so that no other application has ever used them.
    pub(crate) first_user: bool,
    /// The cluster's hosts carry no other type of cluster.
    pub(crate) by_type: bool,
}

impl Exclusivity {
    pub(crate) fn of(zone: &Zone, document: &Document, request: &ClusterRequest) -> Self {
        let asked = request.exclusive || document.account.is_some();
        let granted = asked && (request.required || zone.settings().environment == Environment::Prod);
        Self::of_type(zone, request.cluster_type, granted)
    }

    pub(crate) fn of_type(zone: &Zone, cluster_type: ClusterType, granted: bool) -> Self {
        let settings = zone.settings();
        let shared = flags::shared_hosts(zone);
        let cloud = &settings.cloud;
        let isolated = cloud.isolate_containers && cluster_type.is_container() && !settings.environment.is_for_tests();
        let may_share = cloud.host_sharing || shared.sizes_for(cluster_type).next().is_some();
        Self {
            granted,
            alone: granted || isolated || !may_share,
            first_user: granted && !cloud.host_sharing && settings.is_dynamic(),
            by_type: shared.sizes_for(cluster_type).any(|size| size.cluster_type.is_some()),
        }
    }
}
