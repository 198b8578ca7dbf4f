//! Hosts from EC2, names in Route 53, and network load balancers.
//!
//! AWS answers from copies that can be minutes old. So what is not seen is never taken for proof that it is not there:
//! whatever is made has a token or a name under which AWS makes it only once.

mod accounts;
mod balancers;
mod catalog;
mod disks;
mod errors;
mod events;
mod images;
mod launch;
mod machines;
mod names;
mod private_services;
mod tags;
mod targets;
mod user_data;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

pub use aws_config::SdkConfig;
use cloud::aws::Setup;
use cloud::{Balancers, Provider};
use futures_util::future::BoxFuture;
use types::balancer::{self, Finding, Spec};
use types::provider::{Answer, Call, CloudError, Reply};
use types::{CloudAccount, CloudErrorKind, MachineId, RequestToken, Timestamp, ZoneId};

use self::accounts::Account;
pub use self::accounts::connect;
pub use self::catalog::{InstanceType, instance_types};
use self::names::Names;

/// The time limit for one call of the zone's, which can take many calls to AWS.
const LONGEST_CALL: Duration = Duration::from_mins(5);

pub struct Aws {
    setup: Setup,
    own: Account,
    others: BTreeMap<CloudAccount, Account>,
    names: Option<Names>,
    /// When each recent instance was launched, since EC2 may deny it for a while.
    launched: Mutex<BTreeMap<MachineId, Instant>>,
    /// The position of the subnet in which each recent order was last tried, and when that was.
    subnets_reached: Mutex<BTreeMap<RequestToken, (usize, Instant)>>,
    /// Orders with the same token take turns, by its hash.
    turns: [tokio::sync::Mutex<()>; 64],
}

type AwsResult<T = ()> = Result<T, CloudError>;

impl Aws {
    /// Creates the provider without calling AWS, so that a server starts whether or not AWS can be reached.
    pub async fn new(config: &SdkConfig, setup: Setup) -> Self {
        let mut others = BTreeMap::new();
        for (id, other) in &setup.others {
            others.insert(id.clone(), Account::assumed(config, id, other).await);
        }
        Self {
            own: Account::new(config, None, setup.place.clone()),
            others,
            names: setup.hosted_zone.as_ref().map(|id| Names::new(config, id, &setup.domain)),
            launched: Mutex::default(),
            subnets_reached: Mutex::default(),
            turns: std::array::from_fn(|_| Default::default()),
            setup,
        }
    }

    fn account(&self, id: Option<&CloudAccount>) -> AwsResult<&Account> {
        let Some(id) = id.filter(|&id| Some(id) != self.setup.account.as_ref()) else { return Ok(&self.own) };
        let unknown =
            || CloudError::new(CloudErrorKind::Other, format!("the zone file has no [aws.accounts.\"{id}\"]; add it"));
        self.others.get(id).ok_or_else(unknown)
    }

    /// The zone's own account, and each account of `ids` that the zone has a role in.
    fn accounts<'a>(&'a self, ids: &[CloudAccount]) -> Vec<&'a Account> {
        [&self.own].into_iter().chain(self.others.iter().filter(|(id, _)| ids.contains(id)).map(|(_, it)| it)).collect()
    }

    async fn answer(&self, call: &Call) -> Answer {
        let done = |()| Reply::Done;
        match call {
            Call::Order(order) => self.order(order).await.map(Reply::Ordered),
            Call::Provision(machine) => self.provision(machine).await.map(Reply::Delivered),
            Call::Destroy(machine) => self.destroy(machine).await.map(done),
            Call::ReplaceRootDisk { machine, request, os_version } => {
                self.replace_root_disk(machine, request, os_version.as_ref()).await.map(done)
            }
            Call::GrowDisk { machine, disk_gb } => self.grow_disk(machine, *disk_gb).await.map(done),
            Call::Start(machine) => self.start(machine).await.map(done),
            Call::Events { accounts } => self.events(accounts).await.map(Reply::Events),
            Call::NewerFlavors { flavors } => {
                Ok(Reply::NewerFlavors(catalog::successors(&self.setup.flavors, flavors)))
            }
            Call::OsVersions { account, major, .. } => {
                self.os_versions(account.as_ref(), *major).await.map(Reply::OsVersions)
            }
            Call::List { zone, accounts } => self.list(zone, accounts).await.map(Reply::Machines),
        }
    }
}

impl Provider for Aws {
    fn call<'a>(&'a self, call: &'a Call, _: Timestamp) -> BoxFuture<'a, Answer> {
        bounded(self.answer(call))
    }
}

impl Balancers for Aws {
    fn call<'a>(&'a self, call: &'a balancer::Call) -> BoxFuture<'a, balancer::Answer> {
        bounded(async move {
            let account = self.account(call.spec().account.as_ref())?;
            match call {
                balancer::Call::Apply(spec) => account.apply_balancer(spec, self.setup.drain).await.map(Some),
                balancer::Call::Remove(spec) => account.remove_balancer(spec).await.map(|()| None),
            }
        })
    }

    fn examine<'a>(&'a self, spec: &'a Spec) -> BoxFuture<'a, AwsResult<Finding>> {
        bounded(async { Ok(Finding::of(spec, self.account(spec.account.as_ref())?.healthy_targets(spec).await?)) })
    }

    fn list<'a>(&'a self, zone: &'a ZoneId) -> BoxFuture<'a, AwsResult<Vec<balancer::Listed>>> {
        bounded(async {
            let mut all = Vec::new();
            for account in [&self.own].into_iter().chain(self.others.values()) {
                all.extend(account.list_balancers(zone).await?);
            }
            Ok(all)
        })
    }
}

fn bounded<'a, T>(call: impl Future<Output = AwsResult<T>> + Send + 'a) -> BoxFuture<'a, AwsResult<T>> {
    let call = Box::pin(call);
    let too_slow = |_| Err(CloudError::new(CloudErrorKind::Other, "AWS took over 5 minutes to answer"));
    Box::pin(async move { tokio::time::timeout(LONGEST_CALL, call).await.unwrap_or_else(too_slow) })
}
