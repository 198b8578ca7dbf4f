//! Offering a load balancer to other networks, as an endpoint service of PrivateLink.

use std::collections::BTreeSet;

use aws_sdk_ec2::types::{ResourceType, ServiceConfiguration, ServiceState};
use types::UrnType;
use types::balancer::Spec;

use crate::accounts::Account;
use crate::errors::{Sent, given, not_ready};
use crate::{AwsResult, tags};

impl Account {
    /// Makes the endpoint service match the spec, and returns the name that others connect to. A service that is no
    /// longer wanted admits nobody new, and is deleted once its last connection has ended.
    pub(crate) async fn offer_privately(&self, spec: &Spec, balancer: &str) -> AwsResult<Option<String>> {
        let service = match (self.private_service(spec, balancer).await?, spec.exposure.private) {
            (None, false) => return Ok(None),
            (None, true) => self.create_private_service(spec, balancer).await?,
            (Some(service), _) => service,
        };
        let id = given(service.service_id(), "service id")?;
        let urns = spec.exposure.allowed_urns.iter().filter(|it| it.urn_type == UrnType::AwsPrivateLink);
        self.admit(id, urns.map(|it| it.urn.to_string()).collect()).await?;
        if !spec.exposure.private {
            return self.delete_private_service(id).await.map(|_| None);
        }
        Ok(service.service_name)
    }

    pub(crate) async fn end_private_service(&self, spec: &Spec, balancer: &str) -> AwsResult {
        let Some(id) = self.private_service(spec, balancer).await?.and_then(|it| it.service_id) else { return Ok(()) };
        if self.delete_private_service(&id).await? {
            return Ok(());
        }
        let request = self.ec2.describe_vpc_endpoint_connections().filters(tags::filter("service-id", [&id]));
        let pages = request.filters(tags::filter("vpc-endpoint-state", ["available"])).into_paginator().items().send();
        for connection in pages.try_collect().await.of("ec2:DescribeVpcEndpointConnections")? {
            let request = self.ec2.reject_vpc_endpoint_connections().service_id(&id);
            let request = request.set_vpc_endpoint_ids(connection.vpc_endpoint_id.map(|it| vec![it]));
            request.send().await.of("ec2:RejectVpcEndpointConnections")?;
        }
        not_ready("the connections to its endpoint service are being ended")
    }

    async fn private_service(&self, spec: &Spec, balancer: &str) -> AwsResult<Option<ServiceConfiguration>> {
        let request =
            self.ec2.describe_vpc_endpoint_service_configurations().filters(tags::tagged(tags::BALANCER, &spec.seed));
        let services = request.into_paginator().items().send().try_collect().await;
        let is_it = |service: &ServiceConfiguration| {
            !matches!(service.service_state, Some(ServiceState::Deleting | ServiceState::Deleted))
                && service.network_load_balancer_arns().iter().any(|arn| arn == balancer)
        };
        Ok(services.of("ec2:DescribeVpcEndpointServiceConfigurations")?.into_iter().find(is_it))
    }

    /// Creates an endpoint service. A load balancer can have only one service, so EC2 refuses a second.
    async fn create_private_service(&self, spec: &Spec, balancer: &str) -> AwsResult<ServiceConfiguration> {
        let tags = [(tags::ZONE, spec.zone.to_string()), (tags::BALANCER, spec.seed.clone())];
        let request = self.ec2.create_vpc_endpoint_service_configuration().network_load_balancer_arns(balancer);
        let request =
            request.acceptance_required(false).tag_specifications(tags::on(ResourceType::VpcEndpointService, &tags));
        given(
            request.send().await.of("ec2:CreateVpcEndpointServiceConfiguration")?.service_configuration,
            "endpoint service",
        )
    }

    /// Deletes an endpoint service, and returns whether it is gone. A service stays while it has connections.
    async fn delete_private_service(&self, id: &str) -> AwsResult<bool> {
        let answer = self.ec2.delete_vpc_endpoint_service_configurations().service_ids(id).send().await;
        Ok(answer.of("ec2:DeleteVpcEndpointServiceConfigurations")?.unsuccessful().is_empty())
    }

    async fn admit(&self, id: &str, wanted: BTreeSet<String>) -> AwsResult {
        let pages = self.ec2.describe_vpc_endpoint_service_permissions().service_id(id).into_paginator().items().send();
        let admitted = pages.try_collect().await.of("ec2:DescribeVpcEndpointServicePermissions")?;
        let admitted = BTreeSet::from_iter(admitted.into_iter().filter_map(|it| it.principal));
        if admitted != wanted {
            let some = |principals| Some(Vec::from_iter(principals)).filter(|it| !it.is_empty());
            let request = (self.ec2.modify_vpc_endpoint_service_permissions().service_id(id))
                .set_add_allowed_principals(some(&wanted - &admitted))
                .set_remove_allowed_principals(some(&admitted - &wanted));
            request.send().await.of("ec2:ModifyVpcEndpointServicePermissions")?;
        }
        Ok(())
    }
}
