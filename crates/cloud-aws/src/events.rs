//! What EC2 plans to do to instances: maintenance, and taking spot capacity back.

use aws_sdk_ec2::types::{InstanceStatus, SpotInstanceRequest};
use types::CloudAccount;
use types::provider::MaintenanceEvent;

use crate::errors::Sent;
use crate::machines::PAGE;
use crate::{Aws, AwsResult, tags};

const MAINTENANCE: [&str; 5] =
    ["instance-reboot", "instance-retirement", "instance-stop", "system-maintenance", "system-reboot"];

/// When EC2 takes capacity back, the status is `instance-terminated-no-capacity` from the notice on, while the instance
/// still runs. The statuses that end in `by-user` are left out, since the zone's own terminations have them.
const INTERRUPTIONS: [&str; 9] = [
    "instance-stopped-by-price",
    "instance-stopped-no-capacity",
    "instance-terminated-by-price",
    "instance-terminated-by-schedule",
    "instance-terminated-by-service",
    "instance-terminated-launch-group-constraint",
    "instance-terminated-no-capacity",
    "marked-for-stop",
    "marked-for-termination",
];

impl Aws {
    pub(crate) async fn events(&self, accounts: &[CloudAccount]) -> AwsResult<Vec<MaintenanceEvent>> {
        let mut events = Vec::new();
        for account in self.accounts(accounts) {
            let request = account.ec2.describe_instance_status().include_all_instances(true).max_results(PAGE);
            let pages = request.filters(tags::filter("event.code", MAINTENANCE)).into_paginator().items().send();
            events.extend(pages.try_collect().await.of("ec2:DescribeInstanceStatus")?.iter().filter_map(maintenance));
            if self.setup.flavors.values().any(|kind| kind.is_spot) {
                let request = account.ec2.describe_spot_instance_requests().max_results(PAGE);
                let pages = request.filters(tags::filter("status-code", INTERRUPTIONS)).into_paginator().items().send();
                events.extend(
                    pages.try_collect().await.of("ec2:DescribeSpotInstanceRequests")?.iter().filter_map(interruption),
                );
            }
        }
        Ok(events)
    }
}

/// An event that is over stays for up to a week, and says so only in its description.
fn maintenance(status: &InstanceStatus) -> Option<MaintenanceEvent> {
    let mut events = status.events().iter().filter_map(|event| event.code().zip(event.description()));
    let (code, text) = events.find(|(_, text)| !text.starts_with("[Completed]") && !text.starts_with("[Canceled]"))?;
    Some(MaintenanceEvent { machine: status.instance_id()?.parse().ok()?, description: format!("{code}: {text}") })
}

fn interruption(request: &SpotInstanceRequest) -> Option<MaintenanceEvent> {
    let code = request.status()?.code().filter(|code| INTERRUPTIONS.contains(code))?;
    Some(MaintenanceEvent {
        machine: request.instance_id()?.parse().ok()?,
        description: format!("its spot request has the status {code}"),
    })
}
