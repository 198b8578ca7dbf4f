//! Network load balancers. Each load balancer has one TCP listener and one target group. The load balancer and its
//! group are named by a hash of the zone and the seed.

use std::collections::BTreeSet;
use std::time::Duration;

use aws_sdk_elasticloadbalancingv2::types::{
    Action, ActionTypeEnum, LoadBalancer, LoadBalancerSchemeEnum as Scheme, LoadBalancerStateEnum as State,
    LoadBalancerTypeEnum, ProtocolEnum, Tag, TargetGroupAttribute, TargetTypeEnum,
};
use ipnet::IpNet;
use sha2::{Digest, Sha256};
use types::ZoneId;
use types::balancer::{Instance, Listed, Spec};

use crate::accounts::Account;
use crate::errors::{Failure, Sent, fatal, given, not_ready, of_balancer, unless};
use crate::{AwsResult, tags};

const NAME_PREFIX: &str = "noderepo-";

/// The name of a load balancer and its target group, within the 32 characters that AWS allows.
fn name(zone: &ZoneId, seed: &str) -> String {
    format!("{NAME_PREFIX}{:.23}", hex::encode(Sha256::digest(format!("{zone} {seed}"))))
}

pub(crate) fn name_of(spec: &Spec) -> String {
    name(&spec.zone, &spec.seed)
}

fn tags_of(spec: &Spec) -> Option<Vec<Tag>> {
    let tags = [(tags::ZONE, spec.zone.as_str()), (tags::BALANCER, &spec.seed)];
    Some(tags.map(|(key, value)| Tag::builder().key(key).value(value).build()).into())
}

fn made<T>(result: Result<T, Failure>) -> AwsResult<T> {
    result.map_err(|failure| failure.meaning(of_balancer))
}

impl Account {
    pub(crate) async fn apply_balancer(&self, spec: &Spec, drain: Duration) -> AwsResult<Instance> {
        let balancer = match self.balancer(spec).await? {
            Some(balancer) => balancer,
            None => self.create_balancer(spec).await?,
        };
        let group = match self.target_group(spec).await? {
            Some(group) => group,
            None => self.create_target_group(spec, &balancer).await?,
        };
        let arn = given(balancer.load_balancer_arn(), "load balancer")?;
        self.set_attributes(&group, drain).await?;
        self.listen(spec, arn, &group).await?;
        self.set_targets(spec, &group).await?;
        match balancer.state().map(|state| (state.code(), state.reason().unwrap_or("AWS gives no reason"))) {
            Some((Some(State::Active | State::ActiveImpaired), _)) => {}
            Some((Some(State::Failed), reason)) => {
                return fatal(format!("the load balancer could not be set up: {reason}"));
            }
            _ => return not_ready("the load balancer is being set up"),
        }
        Ok(Instance {
            dns_zone: balancer.canonical_hosted_zone_id.clone(),
            networks: self.networks(&balancer).await?,
            service_ids: Vec::from_iter(self.offer_privately(spec, arn).await?),
            ..Instance::at(given(balancer.dns_name().and_then(|name| name.parse().ok()), "DNS name")?)
        })
    }

    /// Deletes a load balancer's resources in order, since each is in use until the previous one is gone.
    pub(crate) async fn remove_balancer(&self, spec: &Spec) -> AwsResult {
        if let Some(arn) = self.balancer(spec).await?.and_then(|it| it.load_balancer_arn) {
            self.end_private_service(spec, &arn).await?;
            self.elb
                .delete_load_balancer()
                .load_balancer_arn(arn)
                .send()
                .await
                .of("elasticloadbalancing:DeleteLoadBalancer")?;
        }
        if let Some(arn) = self.target_group(spec).await? {
            self.elb
                .delete_target_group()
                .target_group_arn(arn)
                .send()
                .await
                .of("elasticloadbalancing:DeleteTargetGroup")?;
        }
        Ok(())
    }

    /// AWS cannot filter load balancers by tag, and gives the tags of at most 20 in a call.
    pub(crate) async fn list_balancers(&self, zone: &ZoneId) -> AwsResult<Vec<Listed>> {
        let pages = self.elb.describe_load_balancers().into_paginator().items().send();
        let all = pages.try_collect().await.of("elasticloadbalancing:DescribeLoadBalancers")?;
        let ours = all.iter().filter(|it| it.load_balancer_name().is_some_and(|name| name.starts_with(NAME_PREFIX)));
        let mut listed = Vec::new();
        for some in Vec::from_iter(ours.filter_map(|it| it.load_balancer_arn.clone())).chunks(20) {
            let found = self.elb.describe_tags().set_resource_arns(Some(some.into())).send().await;
            for description in found.of("elasticloadbalancing:DescribeTags")?.tag_descriptions() {
                let value = |key| description.tags().iter().find(|tag| tag.key() == Some(key))?.value();
                if let Some(seed) = value(tags::BALANCER).filter(|_| value(tags::ZONE) == Some(zone.as_str())) {
                    listed.push(Listed { name: name(zone, seed), seed: seed.into(), account: self.id.clone() });
                }
            }
        }
        Ok(listed)
    }

    async fn balancer(&self, spec: &Spec) -> AwsResult<Option<LoadBalancer>> {
        let found = self.elb.describe_load_balancers().names(name_of(spec)).send().await;
        let found = unless(&["LoadBalancerNotFound"], found.of("elasticloadbalancing:DescribeLoadBalancers"))?;
        Ok(found.and_then(|it| it.load_balancers?.pop()))
    }

    pub(crate) async fn target_group(&self, spec: &Spec) -> AwsResult<Option<String>> {
        let found = self.elb.describe_target_groups().names(name_of(spec)).send().await;
        let found = unless(&["TargetGroupNotFound"], found.of("elasticloadbalancing:DescribeTargetGroups"))?;
        Ok(found.and_then(|it| it.target_groups?.pop()?.target_group_arn))
    }

    async fn create_balancer(&self, spec: &Spec) -> AwsResult<LoadBalancer> {
        let (scheme, subnets) = match spec.exposure.public {
            true => (Scheme::InternetFacing, self.place.public_subnets.clone()),
            false => (Scheme::Internal, self.place.subnets.values().filter_map(|it| it.first().cloned()).collect()),
        };
        if subnets.is_empty() {
            return fatal(
                "a public load balancer needs aws.public_subnets in the zone file; add them, or set public = false",
            );
        }
        let request = self.elb.create_load_balancer().name(name_of(spec)).r#type(LoadBalancerTypeEnum::Network);
        let created = request.scheme(scheme).set_subnets(Some(subnets)).set_tags(tags_of(spec)).send().await;
        let created = made(created.of("elasticloadbalancing:CreateLoadBalancer"))?;
        given(created.load_balancers.and_then(|mut it| it.pop()), "load balancer")
    }

    /// Creates a target group. The group's port is never used, since each target has its own.
    async fn create_target_group(&self, spec: &Spec, balancer: &LoadBalancer) -> AwsResult<String> {
        let request = (self.elb.create_target_group().name(name_of(spec)).set_vpc_id(balancer.vpc_id.clone()))
            .protocol(ProtocolEnum::Tcp)
            .port(spec.port.into())
            .target_type(TargetTypeEnum::Ip)
            .health_check_interval_seconds(5)
            .health_check_timeout_seconds(4)
            .healthy_threshold_count(2)
            .unhealthy_threshold_count(2);
        let created = made(request.set_tags(tags_of(spec)).send().await.of("elasticloadbalancing:CreateTargetGroup"))?;
        given(created.target_groups.and_then(|mut it| it.pop()?.target_group_arn), "target group")
    }

    /// Sets the drain time, and lets traffic cross availability zones. Otherwise a client would reach a primary only
    /// from the primary's availability zone.
    async fn set_attributes(&self, group: &str, drain: Duration) -> AwsResult {
        let attributes = [
            ("deregistration_delay.timeout_seconds", drain.as_secs().to_string()),
            ("deregistration_delay.connection_termination.enabled", true.to_string()),
            ("load_balancing.cross_zone.enabled", true.to_string()),
        ];
        let attributes = attributes.map(|(key, value)| TargetGroupAttribute::builder().key(key).value(value).build());
        let request =
            self.elb.modify_target_group_attributes().target_group_arn(group).set_attributes(Some(attributes.into()));
        made(request.send().await.of("elasticloadbalancing:ModifyTargetGroupAttributes")).map(|_| ())
    }

    async fn listen(&self, spec: &Spec, balancer: &str, group: &str) -> AwsResult {
        let found = self.elb.describe_listeners().load_balancer_arn(balancer).send().await;
        match made(found.of("elasticloadbalancing:DescribeListeners"))?.listeners() {
            [] => {
                let forward = Action::builder().r#type(ActionTypeEnum::Forward).target_group_arn(group).build();
                let request = self.elb.create_listener().load_balancer_arn(balancer).protocol(ProtocolEnum::Tcp);
                let request = request.port(spec.port.into()).default_actions(forward).set_tags(tags_of(spec));
                made(request.send().await.of("elasticloadbalancing:CreateListener")).map(|_| ())
            }
            all if all.iter().any(|listener| listener.port == Some(spec.port.into())) => Ok(()),
            [first, ..] => {
                let request =
                    self.elb.modify_listener().set_listener_arn(first.listener_arn.clone()).port(spec.port.into());
                made(request.send().await.of("elasticloadbalancing:ModifyListener")).map(|_| ())
            }
        }
    }

    /// The load balancer's own subnets, which TCP connections come from when the targets are addresses.
    async fn networks(&self, balancer: &LoadBalancer) -> AwsResult<BTreeSet<IpNet>> {
        let ids = balancer.availability_zones().iter().filter_map(|zone| zone.subnet_id.clone());
        let subnets =
            self.ec2.describe_subnets().set_subnet_ids(Some(ids.collect())).send().await.of("ec2:DescribeSubnets")?;
        Ok(subnets.subnets().iter().filter_map(|subnet| subnet.cidr_block()?.parse().ok()).collect())
    }
}
