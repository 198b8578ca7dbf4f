//! The tests, which `hold_to_contract!` runs on a provider.

use std::collections::BTreeSet;
use std::path::Path;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use cloud::Provider;
use types::provider::{Answer, Call, CloudError, Delivery, Handle, Listed, Order, Reply};
use types::{CloudErrorKind, FlavorName, MachineId, NodeType, Quantity, Sharing, Timestamp, ZoneId};

/// The attempts in ten minutes, which a real cloud may need.
const MOST_ATTEMPTS: u32 = 600;

pub(crate) fn the<T: FromStr<Err: std::fmt::Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

/// A provider, and a zone of its own for one test.
pub(crate) struct Trial {
    pub(crate) provider: Box<dyn Provider>,
    flavor: FlavorName,
    pub(crate) zone: ZoneId,
    _folder: tempfile::TempDir,
}

impl Trial {
    pub(crate) fn new(flavor: &str, provider: impl FnOnce(&Path) -> Box<dyn Provider>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let zone = the(&format!("trial-{}", SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos()));
        Self { provider: provider(folder.path()), flavor: the(flavor), zone, _folder: folder }
    }

    /// The first answer that is neither a request to wait nor one that `is_early`.
    pub(crate) async fn ask_until(&self, call: &Call, is_early: impl Fn(&Reply) -> bool) -> Answer {
        for _ in 0..MOST_ATTEMPTS {
            match self.provider.call(call, Timestamp::default()).await {
                Err(CloudError { kind: CloudErrorKind::NotReady | CloudErrorKind::Throttled, .. }) => {}
                Ok(reply) if is_early(&reply) => {}
                answer => return answer,
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        panic!("no final answer to {call:?}");
    }

    pub(crate) async fn ask(&self, call: Call) -> Answer {
        self.ask_until(&call, |_| false).await
    }

    pub(crate) fn order_of(&self, name: &str) -> Order {
        Order {
            token: the(&format!("{}-{name}", self.zone)),
            zone: self.zone.clone(),
            epoch: 7,
            hostname: the(&format!("{name}.trial.internal")),
            host_type: NodeType::Host,
            flavor: self.flavor.clone(),
            disk_gb: Quantity::whole(20),
            failure_domain: None,
            account: None,
            sharing: Sharing::Shared,
            owner: None,
            cluster_type: None,
            node_addresses: 2,
            os_version: None,
            enrolment_token: None,
        }
    }

    pub(crate) async fn buy(&self, order: Order) -> Handle {
        let token = Some(order.token.clone());
        match self.ask(Call::Order(order.into())).await.unwrap() {
            Reply::Ordered(id) => Handle { token, id: Some(id), account: None },
            other => panic!("{other:?}"),
        }
    }

    pub(crate) async fn delivery(&self, machine: &Handle) -> Delivery {
        match self.ask(Call::Provision(machine.clone())).await.unwrap() {
            Reply::Delivered(delivery) => delivery,
            other => panic!("{other:?}"),
        }
    }

    pub(crate) async fn finish(&self, call: Call) {
        assert_eq!(self.ask(call).await, Ok(Reply::Done));
    }

    /// The listing, once it has just these machines.
    pub(crate) async fn listing_of(&self, machines: &[&Handle]) -> Vec<Listed> {
        let expected: BTreeSet<&MachineId> = machines.iter().filter_map(|machine| machine.id.as_ref()).collect();
        let is_lagging = |reply: &Reply| matches!(reply, Reply::Machines(all) if BTreeSet::from_iter(all.iter().map(|it| &it.id)) != expected);
        match self.ask_until(&Call::List { zone: self.zone.clone(), accounts: Vec::new() }, is_lagging).await.unwrap() {
            Reply::Machines(machines) => machines,
            other => panic!("{other:?}"),
        }
    }
}

pub(crate) async fn a_token_buys_one_machine_however_often_it_is_sent(trial: Trial) {
    let buy = || trial.buy(trial.order_of("a"));
    let (first, second, third) = tokio::join!(buy(), buy(), buy());
    assert_eq!([&first, &first], [&second, &third]);
    trial.listing_of(&[&first]).await;

    trial.finish(Call::Destroy(first.clone())).await;
    assert_eq!(buy().await, first);
    trial.listing_of(&[]).await;
}

pub(crate) async fn each_machine_has_addresses_of_its_own_that_stay(trial: Trial) {
    let machines = [trial.buy(trial.order_of("a")).await, trial.buy(trial.order_of("b")).await];
    let mut seen = BTreeSet::new();
    for machine in &machines {
        let delivery = trial.delivery(machine).await;
        assert_eq!(trial.delivery(machine).await, delivery);
        assert!(!delivery.addresses.is_empty() && delivery.node_addresses.len() >= 2, "{delivery:?}");
        assert!(delivery.addresses.iter().chain(&delivery.node_addresses).all(|&it| seen.insert(it)), "{delivery:?}");
    }
    for machine in machines {
        trial.finish(Call::Destroy(machine)).await;
    }
}

pub(crate) async fn a_machine_is_destroyed_by_its_id_or_its_token_and_never_its_namesake(trial: Trial) {
    let old = trial.buy(trial.order_of("a")).await;
    trial.finish(Call::Destroy(Handle { token: None, ..old.clone() })).await;
    assert_eq!(trial.ask(Call::Provision(old.clone())).await.unwrap_err().kind, CloudErrorKind::Fatal);

    let new = trial.buy(Order { hostname: trial.order_of("a").hostname, ..trial.order_of("b") }).await;
    trial.finish(Call::Destroy(old)).await;
    trial.delivery(&new).await;
    trial.finish(Call::Destroy(Handle { id: None, ..new })).await;
    trial.listing_of(&[]).await;
}

pub(crate) async fn a_machine_that_never_was_is_gone(trial: Trial) {
    trial.finish(Call::Destroy(Handle { token: Some(trial.order_of("a").token), id: None, account: None })).await;
}

pub(crate) async fn a_listing_has_the_tags_of_the_zones_machines_and_no_other_zones(trial: Trial) {
    let order = trial.order_of("a");
    let ours = trial.buy(order.clone()).await;
    let theirs = trial.buy(Order { zone: the(&format!("other-{}", trial.zone)), ..trial.order_of("b") }).await;
    let Listed { token, zone, epoch, hostname, flavor, .. } = trial.listing_of(&[&ours]).await.remove(0);
    assert_eq!((token, zone, epoch, hostname, flavor), (order.token, order.zone, 7, order.hostname, order.flavor));
    for machine in [ours, theirs] {
        trial.finish(Call::Destroy(machine)).await;
    }
}

pub(crate) async fn a_machine_keeps_its_addresses_through_a_new_root_disk(trial: Trial) {
    let machine = trial.buy(trial.order_of("a")).await;
    let before = trial.delivery(&machine).await;
    let replace =
        Call::ReplaceRootDisk { machine: machine.clone(), request: trial.order_of("b").token, os_version: None };
    for call in [replace.clone(), replace, Call::Start(machine.clone()), Call::Start(machine.clone())] {
        trial.finish(call).await;
    }
    assert_eq!(trial.delivery(&machine).await, before);
    trial.finish(Call::Destroy(machine)).await;
}

pub(crate) async fn a_disk_can_be_grown_however_often_that_is_asked(trial: Trial) {
    let machine = trial.buy(trial.order_of("a")).await;
    let before = trial.delivery(&machine).await;
    for disk_gb in [30, 30, 20].map(Quantity::whole) {
        trial.finish(Call::GrowDisk { machine: machine.clone(), disk_gb }).await;
    }
    assert_eq!(trial.delivery(&machine).await, before);
    trial.finish(Call::Destroy(machine)).await;
}

pub(crate) async fn every_question_has_its_own_kind_of_answer(trial: Trial) {
    assert!(matches!(trial.ask(Call::Events { accounts: Vec::new() }).await, Ok(Reply::Events(_))));
    assert!(matches!(
        trial.ask(Call::OsVersions { account: None, major: 9, wanted: "9.4".parse().unwrap() }).await,
        Ok(Reply::OsVersions(_))
    ));
    let flavors = vec![trial.flavor.clone()];
    assert!(matches!(trial.ask(Call::NewerFlavors { flavors }).await, Ok(Reply::NewerFlavors(_))));
}

macro_rules! hold_to_contract {
    ($provider:ident, $trial:expr $(, #[$attribute:meta])?) => {
        mod $provider {
            use super::*;

            hold_to_contract!(@tests $trial, [$(#[$attribute])?],
                a_token_buys_one_machine_however_often_it_is_sent
                each_machine_has_addresses_of_its_own_that_stay
                a_machine_is_destroyed_by_its_id_or_its_token_and_never_its_namesake
                a_machine_that_never_was_is_gone
                a_listing_has_the_tags_of_the_zones_machines_and_no_other_zones
                a_machine_keeps_its_addresses_through_a_new_root_disk
                a_disk_can_be_grown_however_often_that_is_asked
                every_question_has_its_own_kind_of_answer
            );
        }
    };
    (@tests $trial:expr, $attributes:tt, $($test:ident)+) => {
        $(hold_to_contract!(@test $trial, $attributes, $test);)+
    };
    (@test $trial:expr, [$(#[$attribute:meta])?], $test:ident) => {
        #[tokio::test]
        $(#[$attribute])?
        async fn $test() {
            $crate::suite::$test($trial).await;
        }
    };
}
