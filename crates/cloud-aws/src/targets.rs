//! The targets that a load balancer routes to.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use aws_sdk_elasticloadbalancingv2::types::{
    TargetDescription, TargetHealthDescription, TargetHealthStateEnum as Health,
};
use types::balancer::{Real, Spec};

use crate::AwsResult;
use crate::accounts::Account;
use crate::errors::{Sent, not_ready};

impl Account {
    /// Makes the targets match the spec. A new target gets no traffic until it has passed its first checks, which takes
    /// minutes. Until then, targets that are leaving in good order stay. Standbys are registered ahead of their turn,
    /// and fail their checks until their turn comes.
    pub(crate) async fn set_targets(&self, spec: &Spec, group: &str) -> AwsResult {
        let addresses = |reals: &BTreeSet<Real>| BTreeSet::from_iter(reals.iter().map(|real| real.address));
        let wanted = addresses(&spec.reals);
        let leaving = addresses(&spec.leaving);
        let mut present = self.targets(group).await?;
        present.retain(|_, health| !matches!(health, Health::Draining | Health::UnhealthyDraining));

        let registered = &wanted | &addresses(&spec.standbys);
        let missing = Vec::from_iter(registered.iter().filter(|it| !present.contains_key(it)).map(description));
        let is_new = wanted.iter().any(|it| !present.contains_key(it));
        let has = |health| wanted.iter().any(|it| present.get(it) == Some(&health));
        let is_early = is_new || has(Health::Initial) || (has(Health::Unhealthy) && !has(Health::Healthy));
        if !missing.is_empty() {
            let request = self.elb.register_targets().target_group_arn(group).set_targets(Some(missing));
            request.send().await.of("elasticloadbalancing:RegisterTargets")?;
        }
        let unwanted = present.keys().filter(|it| !registered.contains(it));
        let (staying, going): (Vec<_>, Vec<_>) = unwanted.partition(|it| is_early && leaving.contains(it));
        if !going.is_empty() {
            let targets = going.into_iter().map(description).collect();
            let request = self.elb.deregister_targets().target_group_arn(group).set_targets(Some(targets));
            request.send().await.of("elasticloadbalancing:DeregisterTargets")?;
        }
        if staying.is_empty() { Ok(()) } else { not_ready("its new targets have not passed their first health checks") }
    }

    pub(crate) async fn healthy_targets(&self, spec: &Spec) -> AwsResult<usize> {
        let Some(group) = self.target_group(spec).await? else { return Ok(0) };
        Ok(self.targets(&group).await?.values().filter(|&health| *health == Health::Healthy).count())
    }

    async fn targets(&self, group: &str) -> AwsResult<BTreeMap<SocketAddr, Health>> {
        let target = |TargetHealthDescription { target, target_health, .. }| {
            let TargetDescription { id, port, .. } = target?;
            Some((SocketAddr::new(id?.parse().ok()?, port?.try_into().ok()?), target_health?.state?))
        };
        let found = self.elb.describe_target_health().target_group_arn(group).send().await;
        let found = found.of("elasticloadbalancing:DescribeTargetHealth")?.target_health_descriptions;
        Ok(found.into_iter().flatten().filter_map(target).collect())
    }
}

fn description(address: &SocketAddr) -> TargetDescription {
    TargetDescription::builder().id(address.ip().to_string()).port(address.port().into()).build()
}
