//! Whether a cluster keeps other applications off its hosts.

use terms::Environment;
use zone::{ClusterRequest, Document, Settings};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Exclusivity {
    /// The cluster asked for it, and the zone grants that.
    pub(super) granted: bool,
    /// Its hosts carry no other application, whether it asked or the zone insists.
    pub(super) alone: bool,
}

impl Exclusivity {
    pub(super) fn of(settings: &Settings, document: &Document, request: &ClusterRequest) -> Self {
        let asked = request.exclusive || document.account.is_some();
        let granted = asked && (request.required || settings.environment == Environment::Prod);
        let cloud = &settings.cloud;
        let isolated =
            cloud.isolate_containers && request.cluster_type.is_container() && !settings.environment.is_for_tests();
        Self { granted, alone: granted || isolated || !cloud.host_sharing }
    }
}
