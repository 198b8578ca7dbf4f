//! Instances, once they are launched.

use std::net::IpAddr;

use aws_sdk_ec2::types::{Filter, Instance, InstanceStateName as State};
use types::provider::{CloudError, Delivery, Handle, Listed};
use types::{CloudAccount, CloudErrorKind, Hostname, MachineId, ZoneId};

use crate::accounts::Account;
use crate::errors::{Sent, fatal, given, not_ready};
use crate::{Aws, AwsResult, tags};

/// The most instances that EC2 lists on one page.
pub(crate) const PAGE: i32 = 1000;

impl Account {
    /// Lists instances over all pages. A page can be empty and still have another after it.
    async fn instances(&self, filter: Filter) -> AwsResult<Vec<Instance>> {
        let pages = self.ec2.describe_instances().filters(filter).max_results(PAGE).into_paginator().items().send();
        let reservations = pages.try_collect().await.of("ec2:DescribeInstances")?;
        Ok(reservations.into_iter().flat_map(|it| it.instances.unwrap_or_default()).collect())
    }

    /// Finds one instance. A terminated instance is still found for about an hour.
    pub(crate) async fn instance(&self, filter: Filter) -> AwsResult<Option<Instance>> {
        Ok(self.instances(filter).await?.into_iter().min_by_key(is_terminated))
    }

    async fn start(&self, instance: &Instance) -> AwsResult {
        match state_of(instance) {
            State::Running => return Ok(()),
            State::Stopped => {
                self.ec2
                    .start_instances()
                    .instance_ids(id_of(instance)?.as_str())
                    .send()
                    .await
                    .of("ec2:StartInstances")?;
            }
            _ => {}
        }
        not_ready("the instance does not run yet")
    }
}

impl Aws {
    async fn find(&self, machine: &Handle) -> AwsResult<(&Account, Option<Instance>)> {
        let account = self.account(machine.account.as_ref())?;
        let filter = match (&machine.id, &machine.token) {
            (Some(id), _) => tags::filter("instance-id", [id]),
            (None, token) => tags::tagged(tags::TOKEN, given(token.as_ref(), "machine")?),
        };
        match account.instance(filter).await? {
            None if machine.id.as_ref().is_some_and(|id| self.is_too_new_to_show(id)) => {
                not_ready("EC2 does not show it yet")
            }
            found => Ok((account, found)),
        }
    }

    /// Finds a machine's instance. The error is fatal if the instance is gone or is being terminated.
    pub(crate) async fn living(&self, machine: &Handle) -> AwsResult<(&Account, Instance)> {
        match self.find(machine).await? {
            (_, None) => fatal("EC2 has no such instance"),
            (_, Some(instance)) if matches!(state_of(&instance), State::ShuttingDown | State::Terminated) => {
                let reason = instance.state_reason().and_then(|it| it.message()).unwrap_or("EC2 gives no reason");
                fatal(format!("the instance is terminated: {reason}"))
            }
            (account, Some(instance)) => Ok((account, instance)),
        }
    }

    async fn ensure_running(&self, machine: &Handle) -> AwsResult<(&Account, Instance)> {
        let (account, instance) = self.living(machine).await?;
        account.start(&instance).await.map(|()| (account, instance))
    }

    pub(crate) async fn start(&self, machine: &Handle) -> AwsResult {
        self.ensure_running(machine).await.map(|_| ())
    }

    pub(crate) async fn provision(&self, machine: &Handle) -> AwsResult<Delivery> {
        let (account, instance) = self.ensure_running(machine).await?;
        let mut interfaces = instance.network_interfaces().iter();
        let interface = interfaces.find(|it| it.attachment().and_then(|it| it.device_index()) == Some(0));
        let Some(interface) = interface else { return not_ready("EC2 does not show its network interface yet") };
        let own: IpAddr = given(interface.private_ip_address().and_then(|it| it.parse().ok()), "address")?;
        let all = interface.private_ip_addresses().iter().filter_map(|it| it.private_ip_address()?.parse().ok());
        let mut node_addresses: Vec<IpAddr> = all.filter(|&address| address != own).collect();
        let ordered: usize = tags::read(instance.tags(), tags::NODE_ADDRESSES).unwrap_or(0);
        if let Some(missing) = ordered.checked_sub(node_addresses.len()).filter(|&missing| missing > 0) {
            let request = account
                .ec2
                .assign_private_ip_addresses()
                .set_network_interface_id(interface.network_interface_id.clone());
            let request = request.set_secondary_private_ip_address_count(missing.try_into().ok());
            request.send().await.of("ec2:AssignPrivateIpAddresses")?;
            return not_ready("it is getting its nodes' addresses");
        }
        node_addresses.sort();
        node_addresses.truncate(ordered);

        if let Some((names, host)) = self.names.as_ref().zip(tags::read::<Hostname>(instance.tags(), tags::HOSTNAME)) {
            let children = (1..).map_while(|number| host.child(number)).zip(node_addresses.iter().copied());
            names
                .publish(&id_of(&instance)?, &Vec::from_iter([(host.clone(), own)].into_iter().chain(children)))
                .await?;
        }
        let failure_domain = tags::read(instance.tags(), tags::FAILURE_DOMAIN);
        Ok(Delivery { addresses: vec![own], node_addresses, failure_domain, extra_id: None })
    }

    /// Terminates an instance, which also deletes its volumes and its network interface.
    pub(crate) async fn destroy(&self, machine: &Handle) -> AwsResult {
        let (account, instance) = self.find(machine).await?;
        let id = instance.as_ref().map(id_of).transpose()?.or_else(|| machine.id.clone());
        match (instance.as_ref().map(state_of), id, &self.names) {
            (None | Some(State::Terminated), Some(id), Some(names)) => names.withdraw(&id).await,
            (None | Some(State::Terminated), ..) => Ok(()),
            (Some(State::ShuttingDown), ..) => not_ready("the instance is shutting down"),
            (_, id, _) => {
                let request = account.ec2.terminate_instances().instance_ids(given(id, "instance id")?.as_str());
                request.send().await.of("ec2:TerminateInstances")?;
                not_ready("the instance is shutting down")
            }
        }
    }

    pub(crate) async fn list(&self, zone: &ZoneId, accounts: &[CloudAccount]) -> AwsResult<Vec<Listed>> {
        let mut machines = Vec::new();
        for account in self.accounts(accounts) {
            let instances = account.instances(tags::tagged(tags::ZONE, zone)).await?;
            machines.extend(instances.iter().filter(|it| !is_terminated(it)).filter_map(|it| listed(account, it)));
        }
        Ok(machines)
    }
}

/// An instance as a listing shows it. An instance whose tags have been tampered with is left out, and so is never
/// swept.
fn listed(account: &Account, instance: &Instance) -> Option<Listed> {
    let tags = instance.tags();
    Some(Listed {
        id: id_of(instance).ok()?,
        token: tags::read(tags, tags::TOKEN)?,
        zone: tags::read(tags, tags::ZONE)?,
        epoch: tags::read(tags, tags::EPOCH)?,
        hostname: tags::read(tags, tags::HOSTNAME)?,
        flavor: tags::read(tags, tags::FLAVOR)?,
        failure_domain: tags::read(tags, tags::FAILURE_DOMAIN),
        account: account.id.clone(),
    })
}

pub(crate) fn id_of(instance: &Instance) -> AwsResult<MachineId> {
    given(instance.instance_id(), "instance id")?.parse().map_err(|error| CloudError::new(CloudErrorKind::Other, error))
}

fn state_of(instance: &Instance) -> State {
    instance.state().and_then(|state| state.name.clone()).unwrap_or(State::Pending)
}

fn is_terminated(instance: &Instance) -> bool {
    state_of(instance) == State::Terminated
}
