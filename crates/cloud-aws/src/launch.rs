//! Launching the one instance that a token is good for.
//!
//! EC2 honours a client token within an availability zone, and only for a request that is the same in all else. So an
//! order always leads to the same availability zone, and a request that differs is told of the earlier one.
//!
//! Even a launch that fails can bind its client token, so each subnet has its own. An order that is repeated goes on in
//! the subnet that it had reached, since an instance may be there that EC2 does not show yet.

use std::sync::PoisonError;
use std::time::{Duration, Instant};

use aws_sdk_ec2::operation::run_instances::builders::RunInstancesFluentBuilder;
use aws_sdk_ec2::types::{
    BlockDeviceMapping, EbsBlockDevice, HttpTokensState, Instance, InstanceMarketOptionsRequest,
    InstanceMetadataOptionsRequest, InstanceNetworkInterfaceSpecification, LaunchTemplateSpecification, MarketType,
    ResourceType, VolumeType,
};
use cloud::aws::{Kind, instance_type};
use sha2::{Digest, Sha256};
use types::provider::{CloudError, Order};
use types::{CloudErrorKind, FailureDomain, MachineId, RequestToken};

use crate::accounts::Account;
use crate::disks::{DATA_DEVICE, gibibytes};
use crate::errors::{Sent, fatal, given, not_ready, of_launch};
use crate::machines::id_of;
use crate::{Aws, AwsResult, tags, user_data};

/// AWS advises waiting up to this long for an instance to show.
const PROPAGATION: Duration = Duration::from_mins(5);

impl Aws {
    pub(crate) async fn order(&self, order: &Order) -> AwsResult<MachineId> {
        let account = self.account(order.account.as_ref()).or_else(fatal)?;
        let [.., lot] = <[u8; 32]>::from(Sha256::digest(order.token.as_str())).map(usize::from);
        let _turn = given(self.turns.get(lot % self.turns.len()), "turn")?.lock().await;
        if let Some(instance) = account.instance(tags::tagged(tags::TOKEN, &order.token)).await? {
            return id_of(&instance);
        }
        let subnets = &account.place.subnets;
        let domain = order.failure_domain.as_ref().or_else(|| subnets.keys().nth(lot % subnets.len().max(1)));
        let mut refusal =
            CloudError::new(CloudErrorKind::OutOfAddresses, "the zone file has no subnet for this failure domain");
        let Some((domain, subnets)) = domain.and_then(|domain| subnets.get_key_value(domain)) else {
            return Err(refusal);
        };
        let request = self.request(account, order, domain).await?;
        for (position, subnet) in subnets.iter().enumerate().skip(self.subnet_reached(&order.token)) {
            self.note_subnet(&order.token, position);
            let request = request.clone().network_interfaces(interface(account, order, subnet));
            match launch(account, &client_token(order, subnet), request).await {
                Err(error) if error.kind == CloudErrorKind::OutOfAddresses => refusal = error,
                launched => return id_of(&launched?).inspect(|id| self.note_launch(id)),
            }
        }
        self.note_subnet(&order.token, 0);
        Err(refusal)
    }

    async fn request(
        &self,
        account: &Account,
        order: &Order,
        domain: &FailureDomain,
    ) -> AwsResult<RunInstancesFluentBuilder> {
        let Some(&Kind { architecture, is_spot, has_own_disk }) = self.setup.flavors.get(&order.flavor) else {
            return fatal(format!("the zone has no flavor {}", order.flavor));
        };
        let template = match &account.place.launch_template {
            id if id.starts_with("lt-") => LaunchTemplateSpecification::builder().launch_template_id(id),
            name => LaunchTemplateSpecification::builder().launch_template_name(name),
        };
        // With one hop, a container on a network of its own cannot read the user data or the host's credentials.
        let metadata = InstanceMetadataOptionsRequest::builder().http_tokens(HttpTokensState::Required);
        let spot = InstanceMarketOptionsRequest::builder().market_type(MarketType::Spot).build();
        let speed = self.setup.volume_speed.for_size(gibibytes(order.disk_gb));
        let volume = EbsBlockDevice::builder()
            .volume_type(VolumeType::Gp3)
            .volume_size(gibibytes(order.disk_gb))
            .iops(speed.iops)
            .throughput(speed.mib_per_second)
            .encrypted(true)
            .set_kms_key_id(account.place.kms_key.clone())
            .delete_on_termination(true);
        let data = BlockDeviceMapping::builder().device_name(DATA_DEVICE).ebs(volume.build()).build();
        let tags = [
            ("Name", order.hostname.to_string()),
            (tags::ZONE, order.zone.to_string()),
            (tags::EPOCH, order.epoch.to_string()),
            (tags::TOKEN, order.token.to_string()),
            (tags::HOSTNAME, order.hostname.to_string()),
            (tags::FLAVOR, order.flavor.to_string()),
            (tags::FAILURE_DOMAIN, domain.to_string()),
            (tags::NODE_ADDRESSES, order.node_addresses.to_string()),
        ];
        let tagged = [ResourceType::Instance, ResourceType::Volume, ResourceType::NetworkInterface];
        Ok((account.ec2.run_instances().min_count(1).max_count(1))
            .launch_template(template.build())
            .instance_type(instance_type(&order.flavor).into())
            .set_image_id(self.image_to_launch(order.os_version.as_ref(), architecture).await?)
            .set_instance_market_options(is_spot.then_some(spot))
            .set_block_device_mappings((!has_own_disk).then(|| vec![data]))
            .metadata_options(metadata.http_put_response_hop_limit(1).build())
            .user_data(user_data::encoded(&self.setup, order, has_own_disk).or_else(fatal)?)
            .set_tag_specifications(Some(tagged.map(|resource| tags::on(resource, &tags)).into())))
    }

    fn subnet_reached(&self, token: &RequestToken) -> usize {
        let reached = self.subnets_reached.lock().unwrap_or_else(PoisonError::into_inner);
        reached.get(token).map_or(0, |&(position, _)| position)
    }

    fn note_subnet(&self, token: &RequestToken, position: usize) {
        let mut reached = self.subnets_reached.lock().unwrap_or_else(PoisonError::into_inner);
        reached.retain(|_, (_, at)| at.elapsed() < PROPAGATION);
        reached.insert(token.clone(), (position, Instant::now()));
    }

    fn note_launch(&self, id: &MachineId) {
        let mut launched = self.launched.lock().unwrap_or_else(PoisonError::into_inner);
        launched.retain(|_, at| at.elapsed() < PROPAGATION);
        launched.insert(id.clone(), Instant::now());
    }

    pub(crate) fn is_too_new_to_show(&self, id: &MachineId) -> bool {
        self.launched
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get(id)
            .is_some_and(|at| at.elapsed() < PROPAGATION)
    }
}

/// The instance's network interface. The nodes' addresses are requested with the interface, so that a subnet which
/// lacks them refuses the launch.
fn interface(account: &Account, order: &Order, subnet: &str) -> InstanceNetworkInterfaceSpecification {
    (InstanceNetworkInterfaceSpecification::builder().device_index(0).subnet_id(subnet).delete_on_termination(true))
        .set_groups(Some(account.place.security_groups.clone()).filter(|groups| !groups.is_empty()))
        .set_secondary_private_ip_address_count(order.node_addresses.try_into().ok().filter(|&count| count > 0))
        .build()
}

/// The client token of an order in one subnet, which has the 64 characters that EC2 allows.
fn client_token(order: &Order, subnet: &str) -> String {
    hex::encode(Sha256::digest(format!("{} {subnet}", order.token)))
}

async fn launch(account: &Account, client_token: &str, request: RunInstancesFluentBuilder) -> AwsResult<Instance> {
    match request.client_token(client_token).send().await.of("ec2:RunInstances") {
        Ok(reservation) => given(reservation.instances.into_iter().flatten().next(), "instance"),
        Err(failure) if failure.is(&["IdempotentParameterMismatch", "IdempotentInstanceTerminated"]) => {
            let earlier = account.instance(tags::filter("client-token", [client_token])).await?;
            earlier
                .map_or_else(|| not_ready("EC2 has launched an instance for this order, and does not show it yet"), Ok)
        }
        Err(failure) => Err(failure.meaning(of_launch)),
    }
}
