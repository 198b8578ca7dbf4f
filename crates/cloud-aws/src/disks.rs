//! An instance's volumes. The root can be replaced, and the one for data grown, while the other stays as it is.

use aws_sdk_ec2::types::{ReplaceRootVolumeTaskState as State, ResourceType};
use types::provider::Handle;
use types::{Quantity, RequestToken, Version};

use crate::errors::{Sent, fatal, given, not_ready, of_root_volume};
use crate::images::architecture;
use crate::machines::id_of;
use crate::{Aws, AwsResult, tags};

pub(crate) const DATA_DEVICE: &str = "/dev/sdf";

const MOST_REPLACEMENTS: usize = 3;

/// The size in GiB of the smallest volume that holds `disk_gb`.
pub(crate) fn gibibytes(disk_gb: Quantity) -> i32 {
    (disk_gb.as_f64().ceil() as i32).max(1)
}

impl Aws {
    /// Replaces the root volume. EC2 does that only for a running instance, and reboots the instance.
    pub(crate) async fn replace_root_disk(
        &self,
        machine: &Handle,
        request: &RequestToken,
        version: Option<&Version>,
    ) -> AwsResult {
        let (account, instance) = self.living(machine).await?;
        let id = id_of(&instance)?;
        let tasks = account.ec2.describe_replace_root_volume_tasks().filters(tags::filter("instance-id", [&id]));
        let mut tasks =
            tasks.into_paginator().items().send().try_collect().await.of("ec2:DescribeReplaceRootVolumeTasks")?;
        tasks.retain(|task| tags::read(task.tags(), tags::TOKEN).as_ref() == Some(request));
        let count =
            |states: &[State]| tasks.iter().filter(|it| it.task_state().is_some_and(|it| states.contains(it))).count();
        match count(&[State::Failed, State::FailedDetached]) {
            _ if count(&[State::Succeeded]) > 0 => Ok(()),
            failed if failed < tasks.len() => not_ready("its root volume is being replaced"),
            failed @ MOST_REPLACEMENTS.. => {
                fatal(format!("EC2 has failed {failed} times to replace the root volume of {id}"))
            }
            failed => {
                self.start(machine).await?;
                let image = match (version, instance.architecture().and_then(|it| architecture(it.as_str()))) {
                    (Some(version), Some(architecture)) => Some(self.image_of(version, architecture).await?),
                    _ => None,
                };
                let zone = tags::read(instance.tags(), tags::ZONE).unwrap_or_default();
                let tags = [(tags::ZONE, zone), (tags::TOKEN, request.to_string())];
                let task = (account.ec2.create_replace_root_volume_task().instance_id(id.as_str()).set_image_id(image))
                    .client_token(format!("{:.60}-{failed}", request.as_str()))
                    .delete_replaced_root_volume(true)
                    .tag_specifications(tags::on(ResourceType::ReplaceRootVolumeTask, &tags))
                    .tag_specifications(tags::on(ResourceType::Volume, &tags));
                task.send().await.of("ec2:CreateReplaceRootVolumeTask").map_err(|it| it.meaning(of_root_volume))?;
                not_ready("its root volume is being replaced")
            }
        }
    }

    /// Grows the data volume. The instance grows the file system when it sees the room.
    pub(crate) async fn grow_disk(&self, machine: &Handle, disk_gb: Quantity) -> AwsResult {
        let (account, instance) = self.living(machine).await?;
        let mapping = instance.block_device_mappings().iter().find(|it| it.device_name() == Some(DATA_DEVICE));
        let Some(id) = mapping.and_then(|it| it.ebs()?.volume_id()) else {
            return fatal(format!("the instance has no volume at {DATA_DEVICE}"));
        };
        let volumes = account.ec2.describe_volumes().volume_ids(id).send().await.of("ec2:DescribeVolumes")?;
        let volume = given(volumes.volumes().first(), "volume")?;
        if given(volume.size, "volume size")? >= gibibytes(disk_gb) {
            return Ok(());
        }
        // A volume that was too small for the zone's configured speed gets faster now. No volume is made slower.
        let speed = self.setup.volume_speed.for_size(gibibytes(disk_gb));
        let raised = |present: Option<i32>, wanted| present.is_some_and(|it| it < wanted).then_some(wanted);
        let request = (account.ec2.modify_volume().volume_id(id).size(gibibytes(disk_gb)))
            .set_iops(raised(volume.iops, speed.iops))
            .set_throughput(raised(volume.throughput, speed.mib_per_second));
        request.send().await.of("ec2:ModifyVolume")?;
        not_ready("its volume is growing")
    }
}
