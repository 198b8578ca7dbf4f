//! Network load balancers.

use std::collections::BTreeSet;

use cloud::Balancers;
use types::balancer::{Answer, Call, Exposure, Real, Spec};
use types::{AllowedUrn, CloudErrorKind, EndpointStatus, UrnType};

use crate::region::Region;
use crate::suite::the;

/// Real 7 is at 10.0.0.7.
fn reals(numbers: &[u8]) -> BTreeSet<Real> {
    numbers
        .iter()
        .map(|n| Real { hostname: the(&format!("h{n}-1")), address: the(&format!("10.0.0.{n}:8080")) })
        .collect()
}

impl Region {
    fn spec(&self, numbers: &[u8]) -> Spec {
        Spec {
            zone: self.trial.zone.clone(),
            seed: ":shop:search:default:web:".into(),
            id: the("shop:search:default:web"),
            account: None,
            port: 443,
            exposure: Exposure { public: false, ..Exposure::default() },
            reals: reals(numbers),
            leaving: BTreeSet::new(),
            standbys: BTreeSet::new(),
        }
    }

    async fn apply(&self, spec: &Spec) -> Answer {
        self.aws.call(&Call::Apply(spec.clone())).await
    }

    fn targets_in(&self, action: &str) -> Vec<String> {
        let parameters = self.relay.requests(action).into_iter().flatten();
        parameters.filter(|(key, _)| key.ends_with(".Id")).map(|(_, address)| address).collect()
    }

    fn next_health(&self, targets: &[(u8, &str)]) {
        let member = |(n, state): &(u8, &str)| {
            let target = format!("<Target><Id>10.0.0.{n}</Id><Port>8080</Port></Target>");
            format!("<member>{target}<TargetHealth><State>{state}</State></TargetHealth></member>")
        };
        let all = format!(
            "<TargetHealthDescriptions>{}</TargetHealthDescriptions>",
            String::from_iter(targets.iter().map(member))
        );
        self.relay
            .reply("DescribeTargetHealth", &format!("<DescribeTargetHealthResult>{all}</DescribeTargetHealthResult>"));
    }
}

#[tokio::test]
#[ignore = "it needs moto"]
async fn one_is_made_once_follows_its_spec_and_leaves_nothing_behind() {
    let region = Region::new().await;
    let spec = region.spec(&[1, 2]);
    assert_eq!(region.apply(&spec).await.unwrap_err().kind, CloudErrorKind::NotReady);
    let instance = region.apply(&spec).await.unwrap().unwrap();
    assert_eq!(instance.networks, [the("10.0.0.0/24"), the("10.0.1.0/24")].into());
    assert_eq!(region.aws.examine(&spec).await.unwrap().status, EndpointStatus::Available);

    // The id changes, as it does when a load balancer is taken from the pool.
    let spec = Spec { id: the("shop:cart:default:web"), port: 8443, ..region.spec(&[2, 3]) };
    assert_eq!(region.apply(&spec).await, Ok(Some(instance)));
    assert_eq!(region.targets_in("RegisterTargets"), ["10.0.0.1", "10.0.0.2", "10.0.0.3"]);
    assert_eq!(region.targets_in("DeregisterTargets"), ["10.0.0.1"]);
    assert_eq!(region.relay.requests("ModifyListener")[0]["Port"], "8443");

    for _ in 0..2 {
        assert_eq!(region.aws.call(&Call::Remove(spec.clone())).await, Ok(None));
    }
    let actions =
        ["CreateLoadBalancer", "CreateTargetGroup", "CreateListener", "DeleteLoadBalancer", "DeleteTargetGroup"];
    assert_eq!(actions.map(|action| region.relay.requests(action).len()), [1; 5]);
}

#[tokio::test]
#[ignore = "it needs moto"]
async fn a_target_that_leaves_in_good_order_stays_until_the_new_one_is_checked_and_a_failed_one_does_not() {
    let region = Region::new().await;
    let _ = region.apply(&region.spec(&[1, 2])).await;
    let spec = Spec { leaving: reals(&[1]), ..region.spec(&[3]) };
    assert_eq!(region.apply(&spec).await.unwrap_err().kind, CloudErrorKind::NotReady);
    region.next_health(&[(1, "healthy"), (2, "draining"), (3, "initial")]);
    assert_eq!(region.apply(&spec).await.unwrap_err().kind, CloudErrorKind::NotReady);
    assert_eq!(region.targets_in("DeregisterTargets"), ["10.0.0.2"]);

    region.apply(&spec).await.unwrap();
    assert_eq!(region.targets_in("DeregisterTargets"), ["10.0.0.2", "10.0.0.1"]);
    region.next_health(&[(3, "unhealthy")]);
    assert_eq!(region.aws.examine(&spec).await.unwrap().status, EndpointStatus::ContainersUnhealthy);
}

#[tokio::test]
#[ignore = "it needs moto"]
async fn a_private_one_gets_an_endpoint_service_that_admits_just_those_named() {
    let region = Region::new().await;
    let allowing = |account: &str| {
        let urn = AllowedUrn { urn_type: UrnType::AwsPrivateLink, urn: the(&format!("arn:aws:iam::{account}:root")) };
        let exposure = Exposure { public: false, private: true, allowed_urns: [urn].into(), ..Exposure::default() };
        Spec { exposure, ..region.spec(&[1]) }
    };
    let _ = region.apply(&region.spec(&[1])).await;
    let first = region.apply(&allowing("111111111111")).await.unwrap().unwrap();
    assert_eq!((first.service_ids.len(), region.apply(&allowing("222222222222")).await), (1, Ok(Some(first))));
    let change = region.relay.requests("ModifyVpcEndpointServicePermissions").pop().unwrap();
    assert!(change["AddAllowedPrincipals.1"].contains("2222") && change["RemoveAllowedPrincipals.1"].contains("1111"));

    region.aws.call(&Call::Remove(allowing("222222222222"))).await.unwrap();
    let actions = ["CreateVpcEndpointServiceConfiguration", "DeleteVpcEndpointServiceConfigurations"];
    assert_eq!(actions.map(|action| region.relay.requests(action).len()), [1; 2]);
}

#[tokio::test]
#[ignore = "it needs moto"]
async fn a_public_one_is_refused_for_good_without_public_subnets() {
    let region = Region::new().await;
    let error = region.apply(&Spec { exposure: Exposure::default(), ..region.spec(&[]) }).await.unwrap_err();
    assert!(error.kind == CloudErrorKind::Fatal && error.message.contains("aws.public_subnets"));
}

#[tokio::test]
#[ignore = "it needs moto"]
async fn a_hand_over_to_a_standby_registers_and_deregisters_nothing() {
    let region = Region::new().await;
    let _ = region.apply(&Spec { standbys: reals(&[2, 3]), ..region.spec(&[1]) }).await;
    region.next_health(&[(1, "healthy"), (2, "unhealthy"), (3, "unhealthy")]);
    region.apply(&Spec { standbys: reals(&[1, 3]), ..region.spec(&[2]) }).await.unwrap();
    assert_eq!(region.targets_in("RegisterTargets"), ["10.0.0.1", "10.0.0.2", "10.0.0.3"]);
    assert_eq!((region.relay.requests("RegisterTargets").len(), region.targets_in("DeregisterTargets").len()), (1, 0));
}
