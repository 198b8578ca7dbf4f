//! A record in Route 53 for each host and each of its nodes.
//!
//! An instance that is gone cannot be asked what it was called. So one more record lists the instance's records. That
//! record is named after the instance's id, and is made and deleted with the others.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use aws_config::SdkConfig;
use aws_sdk_route53::Client;
use aws_sdk_route53::error::BuildError;
use aws_sdk_route53::types::{
    Change, ChangeAction, ChangeBatch, ChangeInfo, ChangeStatus, ResourceRecord, ResourceRecordSet, RrType,
};
use types::provider::CloudError;
use types::{CloudErrorKind, Hostname, MachineId};

use crate::AwsResult;
use crate::accounts::impatient;
use crate::errors::{Sent, given, not_ready, unless};

const TTL: i64 = 60;

pub(crate) struct Names {
    client: Client,
    hosted_zone: String,
    domain: Hostname,
    /// The id of each change that has not reached all of Route 53's servers.
    spreading: Mutex<BTreeMap<MachineId, String>>,
}

impl Names {
    pub(crate) fn new(config: &SdkConfig, hosted_zone: &str, domain: &Hostname) -> Self {
        let client = Client::new(&impatient(config));
        Self { client, hosted_zone: hosted_zone.into(), domain: domain.clone(), spreading: Mutex::default() }
    }

    /// Publishes a machine's records. The call is not ready until every DNS server has the records, since a resolver
    /// that asks too early remembers that they were not there.
    pub(crate) async fn publish(&self, id: &MachineId, names: &[(Hostname, IpAddr)]) -> AwsResult {
        let earlier = self.spreading().get(id).cloned();
        let known = match earlier {
            Some(change) => {
                let found = self.client.get_change().id(change).send().await.of("route53:GetChange");
                unless(&["NoSuchChange"], found)?.and_then(|it| it.change_info)
            }
            None => None,
        };
        let change = match known {
            Some(change) => Some(change),
            None => {
                let entries = Vec::from_iter(names.iter().map(|(name, address)| format!("\"{name} {address}\"")));
                let records = names.iter().map(|(name, address)| address_record(name.as_str(), &address.to_string()));
                let records = records.chain([record(&self.list_name(id), RrType::Txt, &entries)]);
                self.change(ChangeAction::Upsert, records.collect::<Result<_, _>>().map_err(unbuilt)?, &[]).await?
            }
        };
        let ChangeInfo { id: change, status, .. } = given(change, "change")?;
        if status == ChangeStatus::Insync {
            self.spreading().remove(id);
            return Ok(());
        }
        self.spreading().insert(id.clone(), change);
        not_ready("its names are spreading through Route 53")
    }

    /// Deletes a machine's records. Route 53 deletes a record only if it matches exactly, so a name that another
    /// machine has taken over stays.
    pub(crate) async fn withdraw(&self, id: &MachineId) -> AwsResult {
        self.spreading().remove(id);
        let name = self.list_name(id);
        let request =
            self.client.list_resource_record_sets().hosted_zone_id(&self.hosted_zone).start_record_name(&name);
        let next =
            request.start_record_type(RrType::Txt).max_items(1).send().await.of("route53:ListResourceRecordSets")?;
        let Some(list) = next.resource_record_sets.into_iter().find(|it| it.name == name) else { return Ok(()) };
        let entries = list.resource_records().iter().filter_map(|it| it.value.trim_matches('"').split_once(' '));
        let mut records = entries
            .map(|(name, address)| address_record(name, address))
            .collect::<Result<Vec<_>, _>>()
            .map_err(unbuilt)?;
        records.push(list);
        // A single record that differs fails the whole batch.
        let differs = ["InvalidChangeBatch"];
        if self.change(ChangeAction::Delete, records.clone(), &differs).await?.is_none() {
            for record in records {
                self.change(ChangeAction::Delete, vec![record], &differs).await?;
            }
        }
        Ok(())
    }

    async fn change(
        &self,
        action: ChangeAction,
        records: Vec<ResourceRecordSet>,
        excused: &[&str],
    ) -> AwsResult<Option<ChangeInfo>> {
        let changes =
            records.into_iter().map(|it| Change::builder().action(action.clone()).resource_record_set(it).build());
        let batch =
            changes.collect::<Result<_, _>>().and_then(|it| ChangeBatch::builder().set_changes(Some(it)).build());
        let request = self
            .client
            .change_resource_record_sets()
            .hosted_zone_id(&self.hosted_zone)
            .change_batch(batch.map_err(unbuilt)?);
        Ok(unless(excused, request.send().await.of("route53:ChangeResourceRecordSets"))?.and_then(|it| it.change_info))
    }

    fn list_name(&self, id: &MachineId) -> String {
        format!("{id}._noderepo.{}.", self.domain)
    }

    fn spreading(&self) -> MutexGuard<'_, BTreeMap<MachineId, String>> {
        self.spreading.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn address_record(name: &str, address: &str) -> Result<ResourceRecordSet, BuildError> {
    record(&format!("{name}."), RrType::A, &[address.into()])
}

fn record(name: &str, kind: RrType, values: &[String]) -> Result<ResourceRecordSet, BuildError> {
    let values = values.iter().map(|value| ResourceRecord::builder().value(value).build()).collect::<Result<_, _>>()?;
    ResourceRecordSet::builder().name(name).r#type(kind).ttl(TTL).set_resource_records(Some(values)).build()
}

fn unbuilt(error: BuildError) -> CloudError {
    CloudError::new(CloudErrorKind::Other, error)
}
